// An If whose condition is known is its taken branch, and a Loop of known trips is its body that many times.
#include <algorithm>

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

Outcome prune_if_outputs(Node& node, Rewriter& rewriter) {
  const auto unused = std::ranges::find_if(node.outputs(), [](const Value* output) { return !output->is_used(); });
  if (unused == node.outputs().end() || node.outputs().size() == 1) return declined();
  const auto index = static_cast<size_t>(unused - node.outputs().begin());
  for (const auto& branch : node.subgraphs) branch->remove_output(index);
  node.remove_output(index);
  return rewriter.changed_in_place(node);
}

// Whether nothing but its own next value depends on a carried value.
bool only_feeds_itself(const Graph& body, size_t carried) {
  constexpr size_t kLargestCycle = 64;
  Values reached{body.inputs()[carried + 2]};
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i]->is_pinned || reached.size() > kLargestCycle) return false;
    for (const Use& use : reached[i]->uses()) {
      const Node& user = *use.node;
      if (&user.graph() != &body || (user.op == Op::kReturn ? use.index != carried + 1 : !is_removable(user)))
        return false;
      for (Value* output : user.outputs()) {
        if (output != nullptr && std::ranges::count(reached, output) == 0) reached.push_back(output);
      }
    }
  }
  return true;
}

void erase_users(Value& value, Rewriter& rewriter) {
  while (!value.uses().empty()) {
    Node& user = *value.uses().back().node;
    for (Value* output : user.outputs()) {
      if (output != nullptr) erase_users(*output, rewriter);
    }
    static_cast<void>(rewriter.erase(user));
  }
}

Outcome prune_loop_outputs(Node& loop, Rewriter& rewriter) {
  Graph& body = *loop.graph_attr("body");
  const size_t carried = body.inputs().size() - 2;
  for (size_t index = 0; index < loop.outputs().size() && loop.outputs().size() > 1; ++index) {
    // A Loop must keep one carried value before opset 11.
    const bool is_carried = index < carried;
    if (loop.output(index).is_used() || (is_carried && (loop.version() < 11 || !only_feeds_itself(body, index))))
      continue;
    body.remove_output(index + 1);
    loop.remove_output(index);
    if (is_carried) {
      Value* state = body.inputs()[index + 2];
      erase_users(*state, rewriter);
      body.remove_inputs_if([&](const Value& input) { return &input == state; });
      Values inputs = loop.inputs();
      inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(index) + 2);
      loop.set_inputs(inputs);
    }
    return rewriter.changed_in_place(loop);
  }
  return declined();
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
