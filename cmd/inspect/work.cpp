#include "cmd/inspect/work.h"

#include <algorithm>

#include "cmd/inspect/multiply_adds.h"
#include "ir/node_queries.h"

namespace tensoropt {
namespace {

std::optional<Dim> only_element(const Value* value) {
  if (value == nullptr || !value->type.elements || value->type.elements->size() != 1) return std::nullopt;
  const Dim element = value->type.elements->front();
  return element.is_unknown() ? std::nullopt : std::optional(element);
}

// For a Loop, the most that it allows.
std::optional<Dim> trips_of(const Node& loop) {
  if (loop.op == Op::Loop) {
    // Exporters write a while loop with a huge limit.
    const auto limit = only_element(loop.optional_input(0));
    if (!limit || (limit->is_constant() && limit->value() >= INT32_MAX)) return std::nullopt;
    return max(*limit, 0);
  }
  if (loop.op != Op::Scan || loop.version() < 9) return std::nullopt;
  const auto first_scanned = static_cast<size_t>(std::ssize(loop.inputs()) - loop.int_attr("num_scan_inputs"));
  const Value* scanned = loop.optional_input(first_scanned);
  if (scanned == nullptr || !scanned->has_shape()) return std::nullopt;
  const Ints* axes = loop.ints_attr("scan_input_axes");
  const auto axis = normalize_axis(axes != nullptr && !axes->empty() ? axes->front() : 0, scanned->rank());
  return axis ? std::optional(scanned->shape()[*axis]) : std::nullopt;
}

void add_graph(const Graph& graph, const Shape& repeats, Work& work);

void add_branch(const Node& choice, const Shape& repeats, Work& work) {
  const auto condition = only_element(choice.optional_input(0));
  const auto work_of = [&](std::string_view name, bool is_taken_if) {
    Work branch;
    const bool is_ruled_out = condition && condition->is_constant() && condition->is(0) == is_taken_if;
    if (!is_ruled_out && choice.graph_attr(name) != nullptr) add_graph(*choice.graph_attr(name), repeats, branch);
    return branch;
  };
  std::array branches{work_of("then_branch", true), work_of("else_branch", false)};
  const size_t costlier = branches[1].total().estimate() > branches[0].total().estimate() ? 1 : 0;
  std::ranges::move(branches[costlier].nodes, std::back_inserter(work.nodes));
  for (const Work& branch : branches) {
    std::ranges::copy(branch.uncounted, std::back_inserter(work.uncounted));
    std::ranges::copy(branch.open_loops, std::back_inserter(work.open_loops));
  }
}

void add_body(const Node& loop, Shape repeats, Work& work) {
  const auto trips = trips_of(loop);
  if (trips) repeats.push_back(*trips);
  const size_t counted_before = work.nodes.size();
  for (const auto& body : loop.subgraphs) add_graph(*body, repeats, work);
  if (!trips && work.nodes.size() > counted_before) work.open_loops.push_back(&loop);
}

void add_graph(const Graph& graph, const Shape& repeats, Work& work) {
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::If) {
      add_branch(node, repeats, work);
    } else if (!node.subgraphs.empty()) {
      add_body(node, repeats, work);
    }
    std::optional<Shape> factors = multiply_adds(node);
    if (!factors) continue;
    factors->insert(factors->end(), repeats.begin(), repeats.end());
    if (std::ranges::any_of(*factors, &Dim::is_unknown)) {
      work.uncounted.push_back(&node);
    } else if (std::ranges::count(*factors, Dim(0)) == 0) {
      work.nodes.push_back({&node, Amount(*factors)});
    }
  }
}

}  // namespace

Amount Work::total() const {
  Amount sum;
  for (const OfNode& each : nodes) sum.add(each.multiply_adds);
  return sum;
}

Work count_work(const Graph& graph) {
  Work work;
  add_graph(graph, {}, work);
  return work;
}

}  // namespace tensoropt
