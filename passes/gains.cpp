#include "passes/gains.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "ir/runtime/evaluator.h"
#include "passes/rewrite/folding.h"
#include "support/text.h"

namespace tensoropt {
namespace {

int64_t first_opset_with(std::string_view op) { return schema_history("", op).front().since; }

bool loses_a_kernel(Model& model, int64_t opset) {
  std::set<std::string> tried;
  bool loses = false;
  for_each_node(model, [&](Node& node) {
    if (loses || node.op == Op::kUnknown || node.op == Op::Constant || !node.subgraphs.empty()) return;
    const Schema* newer = find_schema("", node.op_type, opset);
    if (newer == nullptr || newer == node.schema) return;
    std::string signature = node.op_type;
    for (const Value* input : node.inputs()) signature += cat(' ', input != nullptr ? input->elem() : ElemType());
    if (!tried.insert(signature).second) return;
    // A node is tried at the version of its schema.
    const Schema* own = std::exchange(node.schema, newer);
    const bool lacks_newer = lacks_kernel(node, opset);
    node.schema = own;
    loses = lacks_newer && !lacks_kernel(node, model.opset_in(node.graph()));
  });
  return loses;
}

// Those that would fold, or go into the weights of the layer before them, if callers could not replace initializers.
int64_t nodes_held_by_overridables(Graph& graph) {
  std::unordered_set<const Value*> held;
  for (const Value* value : graph.initializers()) {
    if (value->is_overridable) held.insert(value);
  }
  if (held.empty()) return 0;
  const auto is_held = [&](const Value* value) { return held.contains(value); };
  const auto is_fixed = [&](const Value* value) {
    return value == nullptr || value->constant() != nullptr || is_held(value);
  };
  int64_t count = 0;
  for (const Node& node : graph.nodes()) {
    if (node.inputs().empty() || !std::ranges::all_of(node.inputs() | std::views::drop(1), is_fixed)) continue;
    if (is_fixed(node.inputs()[0]) && std::ranges::any_of(node.inputs(), is_held) && is_foldable(node)) {
      held.insert(node.outputs().begin(), node.outputs().end());
      held.erase(nullptr);
      ++count;
    } else if (is_among(node.op, {Op::BatchNormalization, Op::Mul, Op::Div, Op::Add, Op::Sub})) {
      const Node* layer = node.input(0).uses().size() == 1 ? node.input(0).producer() : nullptr;
      if (layer != nullptr && is_among(layer->op, {Op::Conv, Op::ConvTranspose, Op::Gemm}) &&
          is_fixed(&layer->input(1)) && (is_held(&layer->input(1)) || std::ranges::any_of(node.inputs(), is_held)))
        ++count;
    }
  }
  return count;
}

}  // namespace

int64_t opset_worth_raising_to(Model& model, const Statistics& statistics, int64_t most) {
  std::set<int64_t, std::greater<>> opsets;
  for (const auto& [op, count] : statistics.missed_fusions) opsets.insert(first_opset_with(op));
  for (const int64_t opset : opsets) {
    if (opset <= most && !loses_a_kernel(model, opset)) return opset;
  }
  return opset_of(model.opsets);
}

std::vector<std::string> hints_for(Model& model, const Statistics& statistics) {
  std::map<int64_t, std::vector<std::string>> by_opset;
  for (const auto& [op, count] : statistics.missed_fusions)
    by_opset[first_opset_with(op)].push_back(cat(count, ' ', op));
  std::vector<std::string> gains;
  for (const auto& [opset, ops] : by_opset) gains.push_back(cat("--opset ", opset, " (", join(ops, ", "), ')'));
  std::vector<std::string> hints;
  if (!gains.empty()) hints.push_back(cat("More nodes would fuse with ", join(gains, "; "), '.'));
  if (const int64_t count = nodes_held_by_overridables(model.graph); count > 0)
    hints.push_back(cat("--freeze-initializers would let ", count, count == 1 ? " node" : " nodes", " fuse or fold."));
  if (const size_t count = statistics.maybe_empty_attentions.size(); count > 0)
    hints.push_back(
        cat(count, " Attention would fuse if no batch or sequence were empty: say so with --assume 'DIM>=1'."));
  if (statistics.assumes_no_empty_input)
    hints.emplace_back(
        "ONNX Runtime refuses an empty batch or sequence in an Attention; if yours may be empty, use --skip "
        "fuse-attention.");
  return hints;
}

}  // namespace tensoropt
