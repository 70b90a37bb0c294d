#include "passes/types/half_plan.h"

#include <algorithm>
#include <ranges>

#include "passes/rewrite/interval.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using enum ElemType;

bool holds_floats(const Value* value) { return value != nullptr && innermost_elem(value->type) == kFloat; }

// ONNX Runtime's own operators whose floats are all of one type, which may be half.
bool is_contrib_with_half(const Node& node) {
  constexpr std::array<std::string_view, 14> kOps{"Attention",
                                                  "BiasAdd",
                                                  "BiasGelu",
                                                  "BiasSoftmax",
                                                  "EmbedLayerNormalization",
                                                  "FastGelu",
                                                  "FusedMatMul",
                                                  "Gelu",
                                                  "GroupQueryAttention",
                                                  "MultiHeadAttention",
                                                  "QuickGelu",
                                                  "RotaryEmbedding",
                                                  "SkipLayerNormalization",
                                                  "SkipSimplifiedLayerNormalization"};
  if (node.domain == "com.microsoft") return std::ranges::count(kOps, node.op_type) > 0;
  return node.domain.empty() && node.op_type == "SimplifiedLayerNormalization";
}

// An operand with a type of its own that holds no data.
bool is_parameter(const Node& node, size_t input) {
  const std::string_view own = node.schema->input(input)->type_parameter;
  if (input == 0 ? node.op != Op::OneHot
                 : own == node.schema->inputs[0].type_parameter || own == node.schema->outputs[0].type_parameter)
    return false;
  return !carries_data(node.role(input)) || node.op == Op::GridSample || node.op == Op::OneHot;
}

std::string_view fixed_reason(const Node& node) {
  if (node.is_kept) return "--keep names it";
  if (node.op == Op::kUnknown) return is_contrib_with_half(node) ? "" : "its operator is not known to take float16";
  if (has_trait(node.op, kQuantization)) return "it quantizes";
  if (has_trait(node.op, kRandom) && node.op != Op::Dropout) return "it would draw other numbers";
  if ((node.op == Op::ScatterElements || node.op == Op::ScatterND) && node.string_attr("reduction", "none") != "none")
    return "ONNX Runtime cannot reduce in float16 while it scatters";
  if (has_trait(node.op, kReduction) && node.input(0).has_shape() &&
      std::ranges::count(node.input(0).shape(), Dim(0)) > 0)
    return "ONNX Runtime crashes when it reduces no elements in float16";
  if (node.op == Op::BitCast || (node.op == Op::Optional && node.inputs().empty()) ||
      (node.op == Op::Cast && node.version() < 6) || node.cannot_run)
    return "ONNX fixes its type";
  return "";
}

}  // namespace

HalfPlan::HalfPlan(Model& model, const Options& options, const Legality& legality)
    : converts_outputs_(options.retype_io) {
  for (Value* input : model.graph.inputs()) {
    if (options.retype_io && holds_floats(input) && input->constant() == nullptr && !input->sparse_data)
      add({{{}, {input}}});
  }
  std::vector<bool> has_matched(options.keep_float.size());
  std::vector<std::string> names;
  std::vector<std::string> op_types;
  for_each_node(model.graph, [&](Node& node) {
    const size_t first = units.size();
    add_node(node, legality);
    for (size_t i = 0; i < has_matched.size(); ++i) {
      const std::string_view pattern = trim(options.keep_float[i]);
      const auto is_named = [&](const Value* output) {
        return output != nullptr && matches_pattern(pattern, output->name);
      };
      if (!matches_pattern(pattern, node.name) && !matches_pattern(lowercase(pattern), lowercase(node.op_type)) &&
          !matches_pattern(pattern, qualified_op(node)) && std::ranges::none_of(node.outputs(), is_named))
        continue;
      has_matched[i] = true;
      for (HalfUnit& unit : std::span(units).subspan(first)) unit.reason = "--keep-float names it";
    }
    if (has_matched.empty()) return;
    if (!node.name.empty()) names.push_back(node.name);
    if (std::ranges::count(op_types, node.op_type) == 0) op_types.push_back(node.op_type);
  });
  names.insert(names.end(), op_types.begin(), op_types.end());
  for (size_t i = 0; i < has_matched.size(); ++i) {
    if (!has_matched[i])
      model.warn(cat("--keep-float ", quote(options.keep_float[i]), " matches no node of the simplified model",
                     suggestion(options.keep_float[i], names)));
  }
}

void HalfPlan::add(HalfUnit unit) {
  if (unit.reads.empty() && unit.writes.empty()) return;
  if (std::ranges::any_of(unit.writes, &Value::is_pinned)) unit.reason = "something outside the graph names its result";
  for (const Use& use : unit.reads) readers_[{use.node, use.index}] = units.size();
  for (const Value* value : unit.writes) writers_[value] = units.size();
  units.push_back(std::move(unit));
}

void HalfPlan::add_node(Node& node, const Legality& legality) {
  if (node.op == Op::Constant) return;
  HalfUnit unit{{}, &node, std::string(fixed_reason(node))};
  const auto add_if_taken = [&](HalfUnit next) {
    Values operands = next.writes;
    for (const Use& use : next.reads) operands.push_back(&use.node->input(use.index));
    std::erase_if(operands, [](const Value* value) { return !value->type.is_tensor(); });
    if (next.is_half() && !target_takes(node, operands, kFloat16, legality))
      next.reason = "the target lacks float16 here";
    add(std::move(next));
  };
  if (const std::vector<Slot> slots = slots_of(node); !slots.empty()) {
    for (const Slot& slot : slots) {
      if (!slot.writes.empty() && holds_floats(slot.writes[0])) add_if_taken({slot, &node, unit.reason});
    }
    return;
  }
  if (!node.subgraphs.empty()) unit.reason = "its operator is not known to take float16";
  const auto allows_half = [&](const OperandSchema* operand) {
    return operand->takes_containers || (operand->tensor_types & type_bit(kFloat16)) != 0;
  };
  const bool is_standard = node.op != Op::kUnknown;
  for (uint32_t i = 0; i < node.inputs().size(); ++i) {
    if (!holds_floats(node.inputs()[i]) || takes_any_type({&node, i})) continue;
    if (is_standard && (is_parameter(node, i) || (i > 0 && !allows_half(node.schema->input(i))))) {
      if (!has_trait(node.op, kQuantization)) parameters.push_back(node.inputs()[i]);
      continue;
    }
    if (is_standard && !allows_half(node.schema->input(i)) && unit.is_half()) unit.reason = "ONNX fixes its type";
    unit.reads.push_back({&node, i});
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!holds_floats(node.outputs()[i])) continue;
    // A normalization gives its statistics in the type that it computes them in.
    const bool is_statistic =
        i > 0 && (is_standard ? !allows_half(node.schema->output(i))
                              : node.op_type.ends_with("LayerNormalization") && i < 3 && node.op_type[0] == 'S');
    if (is_statistic) continue;
    if (is_standard && !allows_half(node.schema->output(i)) && unit.is_half()) unit.reason = "ONNX fixes its type";
    unit.writes.push_back(node.outputs()[i]);
  }
  add_if_taken(std::move(unit));
}

bool HalfPlan::takes_any_type(const Use& use) {
  const Op op = use.node->op;
  return !use.node->is_kept && (op == Op::Shape || op == Op::Size || op == Op::Cast);
}

HalfUnit* HalfPlan::reader(const Use& use) {
  const auto found = readers_.find({use.node, use.index});
  return found != readers_.end() ? &units[found->second] : nullptr;
}

HalfUnit* HalfPlan::writer(const Value& value) {
  const auto found = writers_.find(&value);
  return found != writers_.end() ? &units[found->second] : nullptr;
}

// No Cast converts a sequence, so all that touch one have one type.
void HalfPlan::close_containers() {
  Values pending;
  const auto note = [&](const HalfUnit& unit) {
    for (const Use& use : unit.reads) pending.push_back(&use.node->input(use.index));
    pending.insert(pending.end(), unit.writes.begin(), unit.writes.end());
  };
  for (const HalfUnit& unit : units) note(unit);
  while (!pending.empty()) {
    const Value& value = *pending.back();
    pending.pop_back();
    if (value.type.is_tensor()) continue;
    std::vector<HalfUnit*> touching{writer(value)};
    for (const Use& use : value.uses()) {
      if (!converts_outputs_ || use.node->op != Op::kReturn || use.node->graph().parent() != nullptr)
        touching.push_back(reader(use));
    }
    if (std::ranges::all_of(touching, [](const HalfUnit* unit) { return unit != nullptr && unit->is_half(); }))
      continue;
    for (HalfUnit* unit : touching) {
      if (unit == nullptr || !unit->is_half()) continue;
      unit->reason = "it shares a sequence with the interface or with a float node";
      note(*unit);
    }
  }
}

void HalfPlan::close_moves() {
  const auto moves = [](const HalfUnit& unit) {
    return unit.node != nullptr &&
           (only_moves_elements(*unit.node) || unit.node->op == Op::Cast || !unit.node->subgraphs.empty() ||
            unit.node->op_type.find("Sequence") != std::string::npos);
  };
  const auto is_float_source = [&](const Use& use) {
    const Value& value = use.node->input(use.index);
    return value.constant() == nullptr && !is_half(value);
  };
  std::vector<bool> reaches_float(units.size());
  const auto wants_float = [&](const Use& use) {
    const HalfUnit* unit = reader(use);
    if (unit == nullptr) return use.node->op == Op::kReturn ? !converts_outputs_ : !takes_any_type(use);
    return !unit->is_half() || reaches_float[static_cast<size_t>(unit - units.data())];
  };
  for (size_t i = units.size(); i-- > 0;) {
    reaches_float[i] = moves(units[i]) && std::ranges::any_of(units[i].writes, [&](const Value* value) {
                         return std::ranges::any_of(value->uses(), wants_float);
                       });
  }
  for (size_t i = 0; i < units.size(); ++i) {
    HalfUnit& unit = units[i];
    if (!unit.is_half() || !reaches_float[i]) continue;
    // A Cast that makes a float for a float node has no reason to round it.
    const bool is_fed = unit.node->op == Op::Cast ||
                        (unit.node->subgraphs.empty() ? std::ranges::any_of(unit.reads, is_float_source) : false);
    if (is_fed) unit.reason = "it lies between float nodes";
  }
}

void HalfPlan::close() {
  const auto halves = [&] { return std::ranges::count_if(units, &HalfUnit::is_half); };
  for (ptrdiff_t before = -1; std::exchange(before, halves()) != before;) {
    close_containers();
    close_moves();
  }
}

}  // namespace tensoropt
