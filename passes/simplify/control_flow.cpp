// An If whose condition is known is its taken branch, and a Loop of known trips is its body that many times.
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/clone.h"
#include "ir/node_queries.h"
#include "passes/rewrite/inlining.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Values inline_graph(const Graph& graph, const Values& inputs, Node& root, Rewriter& rewriter) {
  const InlinedGraph copy = copy_in_front(graph, inputs, root, rewriter);
  rewriter.adopt(copy.nodes);
  return copy.outputs;
}

Outcome inline_decided_if(Node& node, Rewriter& rewriter) {
  const auto condition = known_number(&node.input(0));
  if (!condition) return declined();
  const Graph& taken = *node.graph_attr(*condition != 0 ? "then_branch" : "else_branch");
  if (!taken.inputs().empty() || !can_inline(taken) || !can_dissolve(node)) return declined();
  return rewriter.replace(node, inline_graph(taken, {}, node, rewriter));
}

bool reads_only_constants(Node& loop) {
  bool only = is_deterministic(loop);
  for_each_dependency(loop, [&](const Value& value) {
    only &= value.constant() != nullptr || producer_if(value, Op::SequenceEmpty) != nullptr;
  });
  return only;
}

bool holds_a_loop(Node& node) {
  bool found = false;
  for (const auto& subgraph : node.subgraphs)
    for_each_node(*subgraph, [&](const Node& inner) { found |= inner.op == Op::Loop; });
  return found;
}

// One trip never adds nodes. More are unrolled only on constants, where they can fold away.
Outcome unroll_loop(Node& loop, Rewriter& rewriter) {
  constexpr int64_t kMostTrips = 16;
  constexpr size_t kLargestBody = 32;
  const Graph& body = *loop.graph_attr("body");
  const auto limit = known_number(loop.optional_input(0));
  const auto starts = loop.optional_input(1) != nullptr ? known_number(loop.optional_input(1)) : 1;
  const bool is_skipped = starts == 0 || limit.value_or(1) <= 0;
  if ((!is_skipped && (!limit || !starts)) || !can_dissolve(loop)) return declined();
  const int64_t trips = is_skipped ? 0 : *limit;
  if (trips > 1 && (trips > kMostTrips || body.nodes().size() > kLargestBody || !never_breaks(body) ||
                    !reads_only_constants(loop) || holds_a_loop(loop)))
    return declined();
  const size_t carried = body.inputs().size() - 2;
  const auto is_optional = [](const Value* input) {
    return input != nullptr && input->type.kind == TypeKind::kOptional;
  };
  if (std::ranges::any_of(loop.inputs(), is_optional)) return declined("the Loop unwraps an optional value");
  const auto is_used = [](const Value* output) { return output != nullptr && output->is_used(); };
  if (trips == 0 && std::ranges::any_of(std::span(loop.outputs()).subspan(carried), is_used))
    return declined("the shape of an empty scan is up to the runtime");
  if (trips > 0 && (!can_inline(body) || !body.inputs()[0]->has_shape() || !body.inputs()[1]->has_shape() ||
                    !rewriter.can_emit(Op::Unsqueeze)))
    return declined();

  Values results(loop.inputs().end() - static_cast<ptrdiff_t>(carried), loop.inputs().end());
  std::vector<Values> scans(loop.outputs().size() - carried);
  for (int64_t trip = 0; trip < trips; ++trip) {
    const auto input = [&](size_t index, int64_t value) {
      return &rewriter.constant(
          Tensor::from_ints(body.inputs()[index]->elem(), Ints(body.inputs()[index]->rank(), 1), {&value, 1}));
    };
    results.insert(results.begin(), {input(0, trip), input(1, 1)});
    const Values outputs = inline_graph(body, results, loop, rewriter);
    results.assign(outputs.begin() + 1, outputs.begin() + 1 + static_cast<ptrdiff_t>(carried));
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(&rewriter.unsqueeze(*outputs[1 + carried + i], {0}));
  }
  for (const Values& slices : scans) results.push_back(slices.empty() ? nullptr : &rewriter.concat(slices, 0));
  return rewriter.replace(loop, results);
}

// Whether each output is used. One always counts, since a node needs one.
std::vector<bool> used_outputs(const Node& node) {
  std::vector<bool> used;
  for (const Value* output : node.outputs()) used.push_back(output != nullptr && output->is_used());
  if (!used.empty() && std::ranges::count(used, true) == 0) used.back() = true;
  return used;
}

// `kept` is for the items from `first` on, and those past its end stay.
template <typename Item>
std::vector<Item> only_kept(std::vector<Item> items, const std::vector<bool>& kept, size_t first) {
  std::vector<Item> rest;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i < first || i - first >= kept.size() || kept[i - first]) rest.push_back(std::move(items[i]));
  }
  return rest;
}

// Each subgraph's outputs from `first` on are the node's.
void keep_outputs(Node& node, const std::vector<bool>& kept, size_t first) {
  for (const auto& subgraph : node.subgraphs) {
    subgraph->sink().set_inputs(only_kept(subgraph->outputs(), kept, first));
    subgraph->output_infos = only_kept(std::move(subgraph->output_infos), kept, first);
  }
  for (size_t index = kept.size(); index-- > 0;) {
    if (!kept[index]) node.remove_output(index);
  }
}

Outcome prune_if_outputs(Node& node, Rewriter& rewriter) {
  const std::vector<bool> kept = used_outputs(node);
  if (std::ranges::count(kept, false) == 0) return declined();
  keep_outputs(node, kept, 0);
  return rewriter.changed_in_place(node);
}

// The nodes of a body that the kept outputs depend on. The carried values that they read become kept too.
std::unordered_set<const Node*> needed_nodes(Graph& body, std::vector<bool>& kept) {
  std::unordered_map<const Value*, size_t> carried;
  for (size_t i = 2; i < body.inputs().size(); ++i) carried[body.inputs()[i]] = i - 2;
  std::unordered_set<const Node*> needed;
  Values pending{&body.output(0)};
  const auto need = [&](Node& node) {
    if (needed.insert(&node).second) for_each_dependency(node, [&](Value& value) { pending.push_back(&value); });
  };
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) pending.push_back(&body.output(i + 1));
  }
  for_each_value(body, [&](Value& value) {
    if (value.is_pinned) pending.push_back(&value);
  });
  for (Node& node : body.nodes()) {
    if (!is_removable(node)) need(node);
  }
  while (!pending.empty()) {
    const Value& value = *pending.back();
    pending.pop_back();
    if (value.producer() != nullptr && &value.graph() == &body) need(*value.producer());
    const auto state = carried.find(&value);
    if (state == carried.end() || kept[state->second]) continue;
    kept[state->second] = true;
    pending.push_back(&body.output(state->second + 1));
  }
  return needed;
}

Outcome prune_loop_outputs(Node& loop, Rewriter& rewriter) {
  Graph& body = *loop.graph_attr("body");
  const size_t carried = body.inputs().size() - 2;
  std::vector<bool> kept = used_outputs(loop);
  if (kept.size() < carried || kept.size() + 1 != body.outputs().size()) return declined();
  // A Loop must keep one carried value before opset 11.
  if (loop.version() < 11) std::fill_n(kept.begin(), carried, true);
  if (std::ranges::count(kept, false) == 0) return declined();
  const auto needed = needed_nodes(body, kept);
  if (std::ranges::count(kept, false) == 0) return declined();
  keep_outputs(loop, kept, 1);
  std::vector<Node*> unneeded;
  for (Node& node : body.nodes()) {
    if (!needed.contains(&node)) unneeded.push_back(&node);
  }
  for (Node* node : std::views::reverse(unneeded)) static_cast<void>(rewriter.erase(*node));
  kept.resize(carried);
  const Values inputs = only_kept(body.inputs(), kept, 2);
  const std::unordered_set<const Value*> staying(inputs.begin(), inputs.end());
  body.remove_inputs_if([&](const Value& input) { return !staying.contains(&input); });
  loop.set_inputs(only_kept(loop.inputs(), kept, 2));
  return rewriter.changed_in_place(loop);
}

}  // namespace

const Pass& control_flow_pass() {
  static const Pass kPass{
      "control-flow",
      "Inline decided Ifs, Loops of no trip or one and short constant Loops, and drop their unused outputs",
      {{"inline-decided-if", {Op::If}, inline_decided_if},
       {"prune-if-outputs", {Op::If}, prune_if_outputs},
       {"unroll-loop", {Op::Loop}, unroll_loop},
       {"prune-loop-outputs", {Op::Loop}, prune_loop_outputs}}};
  return kPass;
}

}  // namespace tensoropt
