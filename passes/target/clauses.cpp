#include "passes/target/clauses.h"

#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/target/legality.h"
#include "support/text.h"

namespace tensoropt {
namespace {

Truth truth(bool value) { return value ? Truth::kTrue : Truth::kFalse; }

struct Parameter {
  std::vector<double> numbers;
  std::vector<std::string> words;
  bool is_list = false;
};

bool is_list(AttrKind kind) {
  return kind == AttrKind::kInts || kind == AttrKind::kFloats || kind == AttrKind::kStrings;
}

Parameter parameter_of(const Attribute& attribute) {
  Parameter parameter{{}, attribute.list<Attribute::Strings>(), is_list(attribute.kind)};
  for (const int64_t number : attribute.list<Ints>()) parameter.numbers.push_back(static_cast<double>(number));
  for (const float number : attribute.list<Attribute::Floats>()) parameter.numbers.push_back(number);
  return parameter;
}

std::optional<Parameter> parameter_of(const Value& value) {
  constexpr int64_t kLongest = 1 << 16;
  const bool is_list = !value.is_scalar();
  if (const auto ints = known_ints(value)) return Parameter{{ints->begin(), ints->end()}, {}, is_list};
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || !is_number(tensor->elem) || tensor->count() > kLongest) return std::nullopt;
  return Parameter{tensor->doubles(), {}, is_list};
}

Parameter default_of(const Node& node, std::string_view name) {
  const AttributeSchema* declared = node.schema != nullptr ? node.schema->attribute(name) : nullptr;
  if (declared != nullptr && !declared->fallback.empty()) {
    const bool is_text = declared->kind == AttrKind::kString || declared->kind == AttrKind::kStrings;
    Parameter parameter{.is_list = is_list(declared->kind)};
    for (const std::string& item : split(declared->fallback, ',')) {
      if (is_text) parameter.words.push_back(item);
      if (!is_text) parameter.numbers.push_back(std::stod(item));
    }
    return parameter;
  }
  // The standard gives these in words alone, since their length varies.
  const size_t axes = node.optional_input(0) != nullptr && node.input(0).has_shape()
                          ? std::max<size_t>(node.input(0).rank(), 3) - 2
                          : 1;
  if (name == "strides" || name == "dilations") return {std::vector<double>(axes, 1), {}, true};
  if (name == "pads" || name == "output_padding")
    return {std::vector<double>(name == "pads" ? 2 * axes : axes, 0), {}, true};
  return name == "steps" ? Parameter{{1}, {}, true} : Parameter{.is_list = true};
}

// An attribute, or the input that takes its place in another opset. Nothing if only a run would tell.
std::optional<Parameter> parameter_named(const Node& node, std::string_view name) {
  if (const Attribute* attribute = node.attribute(name))
    return attribute->reference.empty() ? std::optional(parameter_of(*attribute)) : std::nullopt;
  for (size_t i = 0; node.schema != nullptr && i < std::min(node.inputs().size(), node.schema->inputs.size()); ++i) {
    if (node.schema->inputs[i].name == name && node.inputs()[i] != nullptr) return parameter_of(node.input(i));
  }
  return default_of(node, name);
}

// An attribute holds a float, so 0.1 is not the double of that name.
bool same_number(double a, double b) {
  return a == b || (a != std::floor(a) && static_cast<float>(a) == static_cast<float>(b));
}

bool accepts(const ValueCondition& condition, double number) {
  if (condition.numbers.empty()) return condition.words.empty() && number >= condition.low && number <= condition.high;
  return std::ranges::any_of(condition.numbers, [&](double listed) { return same_number(listed, number); });
}

bool has_element(const ValueCondition& condition, const Parameter& parameter) {
  const auto is_listed = [&](const std::string& word) {
    return std::ranges::count(condition.words, lowercase(word), lowercase) > 0;
  };
  return std::ranges::any_of(parameter.numbers,
                             [&](double number) { return accepts(condition, number) != condition.is_negated; }) ||
         std::ranges::any_of(parameter.words,
                             [&](const std::string& word) { return is_listed(word) != condition.is_negated; });
}

Truth holds(const ValueCondition& condition, const std::optional<Parameter>& parameter, const Node& node) {
  using enum ValueCondition::Kind;
  if (!parameter) return Truth::kUnknown;
  const std::span<const double> numbers = parameter->numbers;
  const auto unless_negated = [&](bool value) { return truth(value != condition.is_negated); };
  if (condition.kind == kList && parameter->is_list)
    return unless_negated(std::ranges::equal(condition.numbers, numbers, same_number) &&
                          std::ranges::equal(condition.words, parameter->words, {}, lowercase, lowercase));
  if (condition.kind == kLength)
    return unless_negated(accepts(condition, static_cast<double>(numbers.size() + parameter->words.size())));
  if (condition.kind == kUneven)
    return unless_negated(!std::ranges::equal(numbers.first(numbers.size() / 2), numbers.last(numbers.size() / 2)));
  if (condition.kind != kLastAxis) return truth(has_element(condition, *parameter));
  if (numbers.empty()) return Truth::kFalse;
  if (std::ranges::count(numbers, -1) == std::ssize(numbers)) return unless_negated(true);
  const Value* counted =
      node.op == Op::Unsqueeze || node.op == Op::OneHot ? node.optional_output(0) : node.optional_input(0);
  if (counted == nullptr || !counted->has_shape()) return Truth::kUnknown;
  return unless_negated(numbers.size() == 1 && numbers[0] + 1 == static_cast<double>(counted->rank()));
}

Truth varies_along(const Node& node, const Value& operand, int64_t axis) {
  if (!operand.has_shape() || !node.output().has_shape()) return Truth::kUnknown;
  const auto index = normalize_axis(axis, node.output().rank());
  return truth(index && !aligned_dim(operand.shape(), *index, node.output().rank()).is(1));
}

bool is_made_by(const Value& value, const std::vector<std::string>& producers) {
  if (value.producer() != nullptr) return std::ranges::count(producers, qualified_op(*value.producer())) > 0;
  return std::ranges::count(producers, value.constant() != nullptr ? "Constant" : "input") > 0;
}

}  // namespace

Truth holds(const OperandCondition& condition, const Node& node, Operand operand) {
  const Value* value = operand.is_output ? node.optional_output(operand.index) : node.optional_input(operand.index);
  if (value == nullptr) return truth(condition.given == false);
  Truth all = truth(condition.given != false);
  const auto require = [&](Truth next) { all = std::min(all, next); };
  if (condition.ranks) {
    const Truth unranked =
        value->type.is_tensor() || value->type.kind == TypeKind::kUnknown ? Truth::kUnknown : Truth::kFalse;
    require(value->has_shape() ? truth(condition.ranks->test(std::min(value->rank(), limits::kRank))) : unranked);
  }
  if (condition.types)
    require(
        value->elem() == ElemType::kUndefined
            ? Truth::kUnknown
            : truth((*condition.types & (type_bit(value->elem()) | (type_bit(value->elem()) == 0 ? 1U : 0U))) != 0));
  if (condition.constant) require(truth(*condition.constant == (value->constant() != nullptr)));
  if (condition.empty)
    require(truth(*condition.empty == (value->has_shape() && std::ranges::count(value->shape(), Dim(0)) > 0)));
  if (condition.broadcast)
    require(truth(*condition.broadcast ==
                  (!operand.is_output && !meets_form(node, operand.index, BroadcastForm::kExplicit))));
  if (condition.shared) require(truth(*condition.shared == (value->uses().size() > 1)));
  const auto dims =
      value->has_shape() && (condition.dynamic || condition.shape) ? constant_values(value->shape()) : std::nullopt;
  if (condition.dynamic) require(truth(*condition.dynamic == !dims));
  if (condition.shape)
    require(dims ? holds(*condition.shape, Parameter{{dims->begin(), dims->end()}, {}, true}, node) : Truth::kUnknown);
  if (condition.varies_along) require(varies_along(node, *value, *condition.varies_along));
  if (!condition.producers.empty()) require(truth(is_made_by(*value, condition.producers)));
  if (condition.value && all != Truth::kFalse) require(holds(*condition.value, parameter_of(*value), node));
  return all;
}

Truth holds(const Clause& clause, const Node& node, int64_t opset) {
  Truth all = Truth::kTrue;
  const auto require_count = [&](const std::optional<ValueCondition>& condition, int64_t count) {
    if (condition) all = std::min(all, holds(*condition, Parameter{{static_cast<double>(count)}}, node));
  };
  require_count(clause.input_count, std::ssize(node.inputs()) - std::ranges::count(node.inputs(), nullptr));
  require_count(clause.opset, opset);
  for (const auto& [operand, condition] : clause.operands) {
    if (all != Truth::kFalse) all = std::min(all, holds(condition, node, operand));
  }
  for (const auto& [name, condition] : clause.attributes) {
    if (all != Truth::kFalse) all = std::min(all, holds(condition, parameter_named(node, name), node));
  }
  return all;
}

Limits limits_that_escape(const OperandCondition& condition, const Value& operand) {
  Limits escape;
  if (condition.broadcast == true) escape.broadcast = BroadcastForm::kExplicit;
  if (condition.constant == false) escape.constant = true;
  if (condition.types) escape.types = ~*condition.types;
  if (!condition.ranks || !operand.has_shape()) return escape;
  if (operand.is_scalar()) {
    escape.scalar = ScalarSupport::kNo;
    return escape;
  }
  // Axes of size 1 can always be added, where merging may not be possible.
  size_t rank = operand.rank();
  while (rank < condition.ranks->size() && condition.ranks->test(rank)) ++rank;
  if (rank < condition.ranks->size()) escape.min_rank = rank;
  for (rank = operand.rank(); !escape.min_rank && !escape.max_rank && rank-- > 1;) {
    if (!condition.ranks->test(rank)) escape.max_rank = rank;
  }
  return escape;
}

}  // namespace tensoropt
