#include "passes/target/partitions.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "passes/target/audit.h"

namespace tensoropt {
namespace {

using Refused = absl::flat_hash_set<const Node*>;

bool is_dynamic(const Value* value) {
  return value != nullptr && value->type.is_tensor() && !(value->has_shape() && constant_values(value->shape()));
}

Refused refused_nodes(Model& model, const Legality& legality) {
  Refused refused;
  // A node cannot run there whole if one inside it cannot.
  const auto refuse = [&](const Node* node) {
    while (node != nullptr && refused.insert(node).second) node = node->graph().parent();
  };
  for (const Complaint& complaint : audit(model, legality)) refuse(complaint.node);
  // The audit names a dynamic dim only where it is born.
  if (!legality.profile().static_shapes) return refused;
  for_each_node(model.graph, [&](const Node& node) {
    if (std::ranges::any_of(node.inputs(), is_dynamic)) refuse(&node);
  });
  return refused;
}

struct Step {
  Node* node;
  bool is_refused;
  std::vector<size_t> producers;
  // The most pieces on a path that ends with it, and on one that starts with it.
  int64_t up_to = is_refused ? 0 : 1;
  int64_t from = up_to;
};

std::vector<Step> steps_of(Graph& graph, const Refused& refused) {
  std::vector<Step> steps;
  absl::flat_hash_map<const Node*, size_t> places;
  for (Node& node : graph.nodes()) {
    if (node.op == Op::Constant) continue;
    places[&node] = steps.size();
    Step& step = steps.emplace_back(Step{&node, refused.contains(&node)});
    for_each_dependency(node, [&](const Value& operand) {
      if (const auto place = places.find(operand.producer()); place != places.end())
        step.producers.push_back(place->second);
    });
  }
  return steps;
}

// A piece takes every node that is ready, so a new one starts only behind a refused node that needed the last.
void count_pieces(std::vector<Step>& steps) {
  const auto starts_piece = [](const Step& step, const Step& neighbour) {
    return !step.is_refused && neighbour.is_refused ? 1 : 0;
  };
  for (Step& step : steps) {
    for (const size_t i : step.producers)
      step.up_to = std::max(step.up_to, steps[i].up_to + starts_piece(step, steps[i]));
  }
  for (const Step& step : std::views::reverse(steps)) {
    for (const size_t i : step.producers)
      steps[i].from = std::max(steps[i].from, step.from + starts_piece(steps[i], step));
  }
}

void add_partitions(Graph& graph, const Refused& refused, Partitions& partitions) {
  std::vector<Step> steps = steps_of(graph, refused);
  count_pieces(steps);
  int64_t most = 0;
  std::vector<const Step*> splits;
  for (const Step& step : steps) {
    most = std::max(most, step.up_to);
    if (step.is_refused && step.up_to > 0 && step.from > 0) splits.push_back(&step);
  }
  partitions.count += most;
  std::ranges::stable_sort(splits, std::greater(), [](const Step* step) { return step->up_to + step->from; });
  for (const Step* step : splits) partitions.splits.push_back({qualified_op(*step->node), finding_name(*step->node)});
  // The fallback hands the subgraphs of its own nodes back, piece by piece.
  for (const Step& step : steps) {
    if (!step.is_refused) continue;
    for (const auto& subgraph : step.node->subgraphs) add_partitions(*subgraph, refused, partitions);
  }
}

}  // namespace

Partitions find_partitions(Model& model, const Legality& legality) {
  if (legality.allows_everything()) {
    const auto computes = [](const Node& node) { return node.op != Op::Constant; };
    return {std::ranges::any_of(model.graph.nodes(), computes) ? 1 : 0};
  }
  Partitions partitions;
  add_partitions(model.graph, refused_nodes(model, legality), partitions);
  return partitions;
}

}  // namespace tensoropt
