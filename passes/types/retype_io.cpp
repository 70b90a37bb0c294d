#include "passes/types/retype_io.h"

#include <algorithm>

#include "ir/converted.h"
#include "passes/rewrite/intervals.h"
#include "passes/types/edits.h"
#include "passes/types/retype_node.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using enum ElemType;

// This changes the interface, which the rewriter exists to prevent, so it works with a builder alone.

// Where a profile speaks of operators alone, a type that cannot even be reshaped is one that the target lacks.
uint32_t inner_types(const Profile& profile) {
  Limits limits = profile.limits;
  if (const auto reshape = profile.operators.find("Reshape"); reshape != profile.operators.end() && !limits.types) {
    limits.override_with(reshape->second.limits);
    if (reshape->second.operands.contains({0})) limits.override_with(reshape->second.operands.at({0}).limits);
  }
  return limits.types.value_or(UINT32_MAX);
}

// None if the value's own type will do.
std::vector<ElemType> stand_ins(const Value& value, const Profile& profile) {
  const uint32_t allowed = profile.io_types.value_or(inner_types(profile));
  const bool is_allowed = (allowed & type_bit(value.elem())) != 0;
  if (!value.type.is_tensor() || value.is_pinned ||
      (is_allowed && (inner_types(profile) & type_bit(value.elem())) != 0))
    return {};
  std::vector<ElemType> types{kUint8, kInt32, kInt64, kFloat};
  std::erase_if(types, [&](ElemType to) {
    // A type that only the interface has gives way to a narrower one alone.
    return !is_stand_in(to, value.elem()) || (allowed & type_bit(to)) == 0 ||
           (is_allowed && bit_width(to) >= bit_width(value.elem()));
  });
  return types;
}

void set_output(Graph& graph, Value& old, Value& value) {
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    if (graph.outputs()[i] != &old) continue;
    graph.sink().set_input(i, &value);
    declare_elem(graph.output_infos[i], value.elem());
  }
}

bool survives(const Value& output, ElemType to, Intervals& intervals) {
  const Node* cast = producer_if(output, Op::Cast);
  const bool came_from_there =
      cast != nullptr && holds_all_of(output.elem(), to) && holds_all_of(to, cast->input(0).elem());
  return holds_all_of(to, output.elem()) || came_from_there || intervals.of(output).fits(to);
}

}  // namespace

std::vector<RetypedValue> retype_inputs(Rewriter& rewriter) {
  std::vector<RetypedValue> changed;
  Graph& graph = rewriter.model().graph;
  if (rewriter.model().opset_in(graph) < 6) return changed;
  for (Value* input : graph.inputs()) {
    const std::vector<ElemType> types = stand_ins(*input, rewriter.legality().profile());
    if (types.empty() || input->constant() != nullptr || input->sparse_data) continue;
    const ElemType from = input->elem();
    const ElemType to = types[0];
    if (input->data) {
      const auto tensor = std::make_shared<Tensor>(converted(*input->data, to));
      if (!is_float(from) && !converted(*tensor, from).same_value(*input->data)) continue;
      input->data = tensor;
    }
    Interval range = meet(rewriter.intervals().of(*input), Interval::of_type(to));
    if (is_float(to) && !is_float(from)) range = meet(range, Interval::whole(-0x1p24, 0x1p24));
    Builder builder(rewriter.model(), graph.sink());
    Value& back = retype_behind_cast(builder, *input, to);
    rewriter.intervals().learn(*input, range);
    if (is_half(from)) rewriter.intervals().needless_roundings.insert(back.id());
    changed.push_back({input->name, false, from, to});
    if (back.is_output()) changed.push_back({input->name, true, from, to});
    set_output(graph, back, *input);
  }
  return changed;
}

std::vector<RetypedValue> retype_outputs(Rewriter& rewriter) {
  std::vector<RetypedValue> changed;
  Graph& graph = rewriter.model().graph;
  for (size_t i = 0; rewriter.model().opset_in(graph) >= 6 && i < graph.outputs().size(); ++i) {
    Value& output = graph.output(i);
    const std::vector<ElemType> types = stand_ins(output, rewriter.legality().profile());
    const auto proven =
        std::ranges::find_if(types, [&](ElemType to) { return survives(output, to, rewriter.intervals()); });
    if (types.empty() || output.is_input || (proven == types.end() && !rewriter.options().approximate)) continue;
    const ElemType to = proven != types.end() ? *proven : types[0];
    if (proven == types.end())
      rewriter.statistics().note_approximation("output", cat("its ", output.elem(), " values are taken to fit ", to),
                                               0);
    changed.push_back({output.name, true, output.elem(), to});
    Value& result = Builder(rewriter.model(), graph.sink()).cast(output, to);
    std::swap(result.name, output.name);
    set_output(graph, output, result);
  }
  return changed;
}

}  // namespace tensoropt
