#include "backends/diagnose/isolate.h"

#include <algorithm>
#include <ranges>

#include "ir/clone.h"
#include "passes/rewrite/builder.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

using Span = std::span<Node* const>;

bool fails(Subject& subject, Span nodes) {
  return static_cast<bool>(subject.run(nodes, cat(nodes.size(), nodes.size() == 1 ? " node" : " nodes")));
}

// The least count in (passing, failing] for which `part` fails.
size_t least_failing(Subject& subject, size_t passing, size_t failing, const std::function<Span(size_t)>& part) {
  while (failing - passing > 1) {
    const size_t middle = (passing + failing) / 2;
    (fails(subject, part(middle)) ? failing : passing) = middle;
  }
  return failing;
}

// The nodes within so many steps before the last.
Nodes near_the_last(const Nodes& nodes, size_t steps) {
  std::unordered_map<const Node*, size_t> distance{{nodes.back(), 0}};
  Nodes near;
  for (Node* node : std::views::reverse(nodes)) {
    if (!distance.contains(node) || distance[node] > steps) continue;
    near.insert(near.begin(), node);
    for_each_dependency(*node, [&](const Value& value) {
      const auto [entry, is_new] = distance.try_emplace(value.producer(), distance[node] + 1);
      entry->second = std::min(entry->second, distance[node] + 1);
    });
  }
  return near;
}

// Both ends are needed. It drops halves, quarters and single nodes between them, as far as a bound on the runs allows.
Nodes thinned(Subject& subject, Nodes nodes) {
  int runs_left = 40;
  for (size_t size = nodes.size() - 2; size > 0; size /= 2) {
    for (size_t first = 1; first + 1 < nodes.size() && runs_left-- > 0;) {
      Nodes rest = nodes;
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(first),
                 rest.begin() + static_cast<ptrdiff_t>(std::min(first + size, nodes.size() - 1)));
      if (fails(subject, rest)) {
        nodes = std::move(rest);
      } else {
        first += size;
      }
    }
  }
  return nodes;
}

}  // namespace

Nodes isolate(Subject& subject, Nodes nodes) {
  while (nodes.size() > 1) {
    const Span all(nodes);
    const size_t half = all.size() / 2;
    const Span part = fails(subject, all.first(half)) ? all.first(half)
                                                      : (fails(subject, all.subspan(half)) ? all.subspan(half) : all);
    if (part.size() == all.size()) break;
    nodes = Nodes(part.begin(), part.end());
  }
  if (nodes.size() <= 2) return nodes;
  // It takes nodes of both halves.
  nodes.resize(
      least_failing(subject, nodes.size() / 2, nodes.size(), [&](size_t count) { return Span(nodes).first(count); }));
  for (const size_t steps : {1, 2, 4}) {
    if (Nodes near = near_the_last(nodes, steps); near.size() < nodes.size() && fails(subject, near)) {
      nodes = std::move(near);
      break;
    }
  }
  const Span window =
      Span(nodes).last(least_failing(subject, 0, nodes.size(), [&](size_t count) { return Span(nodes).last(count); }));
  return window.size() <= 2 ? Nodes(window.begin(), window.end())
                            : thinned(subject, Nodes(window.begin(), window.end()));
}

std::vector<Specimen> bodies_of(const Specimen& specimen, const Node& control) {
  std::vector<Specimen> bodies;
  for (size_t i = 0; i < control.subgraphs.size() && (control.op == Op::If || control.op == Op::Loop); ++i) {
    const Specimen copy{copy_of(*specimen.model)};
    Graph& graph = copy.model->graph;
    Node& node = *copy.maker_of(key_of(control));
    const Graph& body = *node.subgraphs[i];
    Builder builder(*copy.model, node);
    Cloner cloner;
    for (size_t input = 0; input < body.inputs().size(); ++input)
      cloner.map(
          *body.inputs()[input],
          input == 0 ? &builder.index(0) : (input == 1 ? &builder.scalar(ElemType::kBool, 1) : node.inputs()[input]));
    cloner.clone_body(body, graph, &node);
    while (!graph.outputs().empty()) graph.remove_output(graph.outputs().size() - 1);
    for (Value* output : body.outputs()) {
      Value& result = *cloner.mapped(output);
      if (output->type.is_tensor() && result.producer() != nullptr && !result.is_output())
        graph.add_output(result, {result.name});
    }
    if (auto made = completed(copy.model, specimen.inputs)) bodies.push_back(std::move(*made));
  }
  return bodies;
}

}  // namespace tensoropt::diagnosis
