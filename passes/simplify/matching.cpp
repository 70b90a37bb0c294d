#include "passes/simplify/matching.h"

#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {

bool same_shape(const Value& a, const Value& b) {
  return a.has_shape() && b.has_shape() && proven_equal(a.shape(), b.shape());
}

std::optional<double> uniform_value(const Value& value) {
  constexpr int kFarthest = 4;
  const Value* source = &value;
  for (int step = 0; step < kFarthest; ++step) {
    if (const Tensor* tensor = source->constant()) return tensor->uniform_value();
    if (const Node* fill = producer_if(*source, Op::ConstantOfShape)) {
      return fill->tensor_attr("value") != nullptr ? fill->tensor_attr("value")->uniform_value() : 0.0;
    }
    const Node* node = producer_if(*source, kReshaping);
    if (node == nullptr) node = producer_if(*source, Op::Expand);
    if (node == nullptr) break;
    source = &node->input(0);
  }
  return std::nullopt;
}

std::optional<double> single_value(const Value& value) {
  const Tensor* tensor = value.constant();
  return tensor != nullptr && tensor->count() == 1 ? tensor->uniform_value() : std::nullopt;
}

Value* other_operand(const Node& node, const Value& value) {
  if (node.inputs().size() != 2) return nullptr;
  return &node.input(0) == &value ? &node.input(1) : (&node.input(1) == &value ? &node.input(0) : nullptr);
}

Node* only_user_if(const Value& value, Op op) {
  Node* user = has_one_use(value) ? value.uses()[0].node : nullptr;
  return user != nullptr && user->op == op && !user->is_kept && !user->cannot_run && &user->graph() == &value.graph()
             ? user
             : nullptr;
}

Node* private_producer(const Value& value, Op op) {
  return has_one_use(value) && &value.uses()[0].node->graph() == &value.graph() ? producer_if(value, op) : nullptr;
}

Node* private_producer(const Value& value) {
  return value.producer() != nullptr ? private_producer(value, value.producer()->op) : nullptr;
}

Value& unreshaped(Value& value) {
  Value* source = &value;
  while (const Node* reshape = producer_if(*source, kReshaping)) source = &reshape->input(0);
  return *source;
}

std::pair<Value*, double> split_off_factor(const Node* node) {
  if (node == nullptr || node->is_kept || node->cannot_run) return {nullptr, 0};
  if (node->op == Op::Mul) return split_off_number(node);
  const bool divides = node->op == Op::Div && node->role(0) == Role::kBothWays && is_float(node->output().elem());
  const auto divisor = divides ? single_value(node->input(1)) : std::nullopt;
  return divisor ? std::pair(&node->input(0), 1 / *divisor) : std::pair<Value*, double>();
}

std::pair<Value*, double> split_off_number(const Node* node) {
  for (size_t side = 0; node != nullptr && node->role(0) == Role::kBothWays && side < 2; ++side) {
    if (const auto value = single_value(node->input(side))) return {&node->input(1 - side), *value};
  }
  return {nullptr, 0};
}

bool is_power_of(const Value& value, const Value& base, int exponent) {
  if (const Node* power = producer_if(value, Op::Pow))
    return &power->input(0) == &base && single_value(power->input(1)) == exponent;
  const Node* square = producer_if(value, Op::Mul);
  return exponent == 2 && square != nullptr && &square->input(0) == &base && &square->input(1) == &base;
}

bool is_vouched_for(Op op, const Rewriter& rewriter) {
  return rewriter.legality().profile().unlisted != Unlisted::kUnknown || rewriter.legality().prefers(name_of(op));
}

Value* unexpanded(const Node& node, Rewriter& rewriter) {
  if (node.op == Op::Expand) return &node.input(0);
  const Tensor* filler = node.tensor_attr("value");
  if (filler == nullptr) return &rewriter.scalar(ElemType::kFloat, 0);
  return filler->count() == 1 ? &rewriter.constant(filler->reshaped({})) : nullptr;
}

bool counts_up_from_zero(const Value& value) {
  const Node* reshape = producer_if(value, kReshaping);
  const Value& flat = reshape != nullptr ? reshape->input(0) : value;
  if (const Node* range = producer_if(flat, Op::Range))
    return single_value(range->input(0)) == 0.0 && single_value(range->input(2)) == 1.0;
  const auto values = known_ints(flat);
  return values && *values == axis_range(0, values->size());
}

std::optional<size_t> wildcard_axis(const Node& node) {
  if (node.op != Op::Reshape || node.version() < 5 || !node.input(1).type.elements) return std::nullopt;
  const Shape& target = *node.input(1).type.elements;
  const auto found = std::ranges::find(target, Dim(-1));
  return found != target.end() ? std::optional<size_t>(found - target.begin()) : std::nullopt;
}

std::optional<Ints> zero_padding(const Node& pad) {
  const auto filler = pad.optional_input(2) != nullptr ? single_value(pad.input(2)) : pad.float_attr("value", 0);
  if (pad.string_attr("mode", "constant") != "constant" || filler != 0.0 || std::signbit(*filler) ||
      !pad.input(0).has_shape())
    return std::nullopt;
  const auto amounts = pad_amounts(pad, pad.input(0).rank());
  const auto is_small = [](Dim amount) {
    return amount.is_constant() && amount.value() >= 0 && amount.value() <= INT32_MAX;
  };
  return amounts && std::ranges::all_of(*amounts, is_small) ? constant_values(*amounts) : std::nullopt;
}

}  // namespace tensoropt
