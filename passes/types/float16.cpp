#include "passes/types/float16.h"

#include <algorithm>
#include <utility>

#include "ir/converted.h"
#include "passes/rewrite/direct_edits.h"
#include "passes/target/finding.h"
#include "passes/types/half_plan.h"

namespace tensoropt {
namespace {

using enum ElemType;

Values values_holding(Model& model, ElemType elem) {
  Values values;
  for_each_graph(model, [&](Graph& graph) {
    for_each_value(graph, [&](Value& value) {
      if (innermost_elem(value.type) == elem) values.push_back(&value);
    });
  });
  return values;
}

// With its data, the attribute that decides it, and the outputs that it is.
void change_type(Value& value, ElemType from, ElemType to) {
  set_elem(value, to);
  if (value.data) value.data = std::make_shared<Tensor>(converted(*value.data, to));
  Node* maker = value.producer();
  if (maker != nullptr && maker->op == Op::Constant && value.data)
    maker->attributes = {Attribute::of_tensor("value", value.data)};
  if (maker != nullptr && maker->op != Op::Constant && maker->outputs()[0] == &value)
    maker->attributes = with_result_type(*maker, from, to);
  for (const Use& use : value.uses()) {
    if (use.node->op == Op::kReturn) declare_elem(use.node->graph().output_infos[use.index], to);
  }
}

bool is_main_output(const Use& use) { return use.node->op == Op::kReturn && use.node->graph().parent() == nullptr; }

// Gives these uses the value in another type.
void reroute(Model& model, Value& value, const std::vector<Use>& uses, ElemType to) {
  Value* shared = nullptr;
  for (const Use& use : uses) {
    const bool is_output = use.node->op == Op::kReturn;
    // A subgraph makes its own outputs.
    const bool needs_own = is_output && &use.node->graph() != &value.graph();
    if (!needs_own && shared == nullptr) shared = &Builder(model, place_after(value)).cast(value, to);
    Value& cast = needs_own ? Builder(model, *use.node).cast(value, to) : *shared;
    use.node->set_input(use.index, &cast);
    if (is_output) declare_elem(use.node->graph().output_infos[use.index], to);
    if (is_main_output(use) && cast.name.empty()) {
      std::swap(cast.name, value.name);
      value.declared = nullptr;
    }
  }
}

class Converter {
 public:
  Converter(Builder& builder, const std::map<std::string, double>& observed)
      : model_(builder.model()),
        converts_outputs_(builder.options().retype_io),
        plan_(model_, builder.options(), builder.legality()),
        unfit_(keep_hazards_in_float(plan_, builder, observed)) {}

  HalfConversion run() {
    plan_.close();
    const Node* last = nullptr;
    for (const HalfUnit& unit : plan_.units) {
      result_.converted_nodes += unit.is_half() && unit.node != nullptr ? 1 : 0;
      if (!unit.is_half() && unit.node != nullptr && std::exchange(last, unit.node) != unit.node)
        result_.kept.push_back({qualified_op(*unit.node), finding_name(*unit.node), unit.reason});
    }
    for (Value* value : values_holding(model_, kFloat)) convert(*value);
    return std::move(result_);
  }

 private:
  bool wants_half(const Value& value, const Use& use) {
    if (!is_main_output(use)) return plan_.reader(use) != nullptr && plan_.reader(use)->is_half();
    // An input that is an output too has one type.
    return value.is_input || !value.type.is_tensor() ? plan_.is_half(value)
                                                     : converts_outputs_ && !unfit_.contains(&value);
  }

  void convert(Value& value) {
    constexpr uint64_t kCheapToCopy = 4096;
    std::vector<Use> as_half;
    std::vector<Use> as_float;
    for (const Use& use : value.uses()) {
      if (!HalfPlan::takes_any_type(use)) (wants_half(value, use) ? as_half : as_float).push_back(use);
    }
    const bool is_constant = value.constant() != nullptr;
    const auto reads_digits = [](const Use& use) { return use.node->op == Op::Cast; };
    const bool is_half = is_constant ? !as_half.empty() && as_float.empty() && !value.is_pinned &&
                                           std::ranges::none_of(value.uses(), reads_digits)
                                     : plan_.is_half(value);
    if (is_half && value.is_input && !is_constant && value.graph().parent() == nullptr)
      result_.retyped.push_back({value.name, false, kFloat, kFloat16});
    if (std::ranges::any_of(as_half, is_main_output)) result_.retyped.push_back({value.name, true, kFloat, kFloat16});
    if (is_half) change_type(value, kFloat, kFloat16);
    if (!is_half && is_constant && !as_half.empty() && value.data->byte_size() <= kCheapToCopy) {
      Value& copy = Builder(model_, place_after(value)).constant(converted(*value.data, kFloat16));
      std::erase_if(as_half, [&](const Use& use) {
        if (use.node->op != Op::kReturn) use.node->set_input(use.index, &copy);
        return use.node->op != Op::kReturn;
      });
    }
    reroute(model_, value, is_half ? as_float : as_half, is_half ? kFloat : kFloat16);
  }

  Model& model_;
  bool converts_outputs_;
  HalfPlan plan_;
  std::unordered_set<const Value*> unfit_;
  HalfConversion result_;
};

}  // namespace

HalfConversion convert_to_half(Builder& builder, const std::map<std::string, double>& observed) {
  return Converter(builder, observed).run();
}

void spell_out_half_rounding(Model& model) {
  const Values halves = values_holding(model, kFloat16);
  for (Value* value : halves) change_type(*value, kFloat16, kFloat);
  for (Value* value : halves) {
    const Node* maker = value->producer();
    const bool is_exact = value->constant() != nullptr || (value->is_input && value->graph().parent() != nullptr) ||
                          (maker != nullptr && (has_trait(maker->op, kReshaping) || !maker->subgraphs.empty()));
    if (is_exact || !value->type.is_tensor()) continue;
    const std::vector<Use> uses = value->uses();
    Builder builder(model, place_after(*value));
    Value& rounded = builder.cast(builder.cast(*value, kFloat16), kFloat);
    for (const Use& use : uses) {
      if (!value->is_input || use.node->op != Op::kReturn) use.node->set_input(use.index, &rounded);
    }
    if (value->is_input) continue;
    std::swap(rounded.name, value->name);
    value->declared = nullptr;
  }
}

}  // namespace tensoropt
