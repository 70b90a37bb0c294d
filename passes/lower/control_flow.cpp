// If, Loop and Scan, without subgraphs.
#include "ir/shapes/inference.h"
#include "passes/lower/formulas.h"
#include "passes/rewrite/inlining.h"

namespace tensoropt {
namespace {

Values copy_of(const Node& holder, const Graph& graph, const Values& inputs, Builder& b) {
  if (!can_inline(graph) || !can_dissolve(holder) || graph.inputs().size() != inputs.size())
    throw Refusal("its subgraph cannot stand in its place");
  const InlinedGraph copy = copy_in_front(graph, inputs, b.next(), b);
  for (Node* node : copy.nodes) {
    b.draft().nodes.push_back(node);
    b.draft().inherited.insert(node);
    infer_node(b.model(), *node);
  }
  return copy.outputs;
}

void limit_copies(const Node& node, int64_t count) {
  int64_t nodes = std::ssize(node.outputs());
  uint64_t bytes = 0;
  for_each_graph(*node.subgraphs[0], [&](Graph& graph) {
    nodes += std::ssize(graph.nodes());
    // The copies of the body itself share its weights, but not those of a subgraph within it.
    for_each_value(graph, [&](const Value& value) {
      bytes += value.data && graph.parent() != &node ? value.data->byte_size() : 0;
    });
  });
  limit_nodes(std::min<int64_t>(count, INT32_MAX) * nodes);
  if (bytes * static_cast<uint64_t>(count) > kMostUnrolledBytes)
    throw Refusal(cat("it would copy more than ", format_bytes(kMostUnrolledBytes), " of weights"));
}

Value& stacked(Builder& b, Values slices, int64_t axis) {
  if (slices.empty()) throw Refusal("the shape of an empty scan is up to the runtime");
  for (Value*& slice : slices) slice = &b.unsqueeze(*slice, {axis});
  return b.concat(slices, axis);
}

// Whether running it where its results are not wanted can do no harm.
bool is_safe_to_run(Graph& graph) {
  bool is_safe = true;
  for_each_node(graph, [&](const Node& node) {
    const auto is_fixed = [&](size_t input) {
      return node.inputs()[input] == nullptr || node.input(input).constant() != nullptr;
    };
    const bool divides = (node.op == Op::Div || node.op == Op::Mod) && !is_float(node.output().elem());
    const bool indexes = node.op_type.starts_with("Gather") || node.op_type.starts_with("Scatter") ||
                         node.op_type.starts_with("Sequence");
    is_safe &= is_deterministic(node) && !node.cannot_run && node.op != Op::Loop &&
               ((!divides && !indexes) || (node.inputs().size() > 1 && is_fixed(1)));
    // A node may demand of a dynamic dim what holds only in its branch.
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.inputs()[i];
      const bool is_static = input == nullptr || (input->has_shape() && constant_values(input->shape()));
      is_safe &= is_static ? carries_data(node.role(i)) || node.role(i) == Role::kScalar || is_fixed(i)
                           : has_trait(node.op, kElementwise) && input->has_shape() &&
                                 input->shape() == node.output().type.shape;
    }
  });
  return is_safe;
}

Value& chosen(Builder& b, Value& condition, Value& x, Value& y) {
  if (!x.type.is_tensor() || !proven_equal(needed_shape(x), needed_shape(y)))
    throw Refusal("its results may differ in shape");
  return select(b, reshape(b, condition, {}), x, y);
}

Spelled if_by_where(const Node& node, Builder& b) {
  Graph& taken = *node.graph_attr("then_branch");
  Graph& other = *node.graph_attr("else_branch");
  if (!is_safe_to_run(taken) || !is_safe_to_run(other)) throw Refusal("a branch may fail where it is not taken");
  const Values firsts = copy_of(node, taken, {}, b);
  const Values seconds = copy_of(node, other, {}, b);
  Spelled results;
  for (size_t i = 0; i < firsts.size(); ++i) results.push_back(&chosen(b, node.input(0), *firsts[i], *seconds.at(i)));
  return results;
}

Spelled loop_unrolled(const Node& node, Builder& b) {
  Graph& body = *node.graph_attr("body");
  if (node.cannot_run || node.optional_input(0) == nullptr) throw Refusal("it has no count of trips");
  const int64_t trips = std::max<int64_t>(needed_ints(node, 0).at(0), 0);
  limit_copies(node, trips);
  const auto carried = static_cast<ptrdiff_t>(body.inputs().size() - 2);
  Value* goes_on = node.optional_input(1);
  // Where the condition may end it early, every trip is made, and those after the end change nothing.
  const bool may_end = (goes_on != nullptr && known_number(goes_on) != 1) || !never_breaks(body);
  if (may_end && (std::ssize(node.outputs()) > carried || !is_safe_to_run(body)))
    throw Refusal("its condition may end it early");
  const auto typed_as = [&](size_t input, int64_t value) {
    return &b.constant(
        Tensor::from_ints(needed_elem(*body.inputs()[input]), Ints(rank_of(*body.inputs()[input]), 1), Ints{value}));
  };
  Values states(node.inputs().end() - carried, node.inputs().end());
  if (std::ranges::any_of(states, [](const Value* state) { return state->type.kind == TypeKind::kOptional; }))
    throw Refusal("it unwraps an optional value");
  std::vector<Values> scans(node.outputs().size() - states.size());
  if (goes_on == nullptr) goes_on = typed_as(1, 1);
  for (int64_t trip = 0; trip < trips; ++trip) {
    Values inputs{typed_as(0, trip), typed_as(1, 1)};
    inputs.insert(inputs.end(), states.begin(), states.end());
    const Values outputs = copy_of(node, body, inputs, b);
    for (size_t i = 0; i < states.size(); ++i)
      states[i] = may_end ? &chosen(b, *goes_on, *outputs[1 + i], *states[i]) : outputs[1 + i];
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(outputs[1 + states.size() + i]);
    if (may_end) goes_on = &b.both(*goes_on, *outputs[0]);
  }
  for (const Values& slices : scans) states.push_back(&stacked(b, slices, 0));
  return states;
}

Spelled scan_unrolled(const Node& node, Builder& b) {
  const Graph& body = *node.graph_attr("body");
  const auto scanned = static_cast<size_t>(node.int_attr("num_scan_inputs"));
  if (node.version() < 9) throw Refusal("it scans a batch; --opset 9 would help");
  if (scanned < 1 || scanned > node.inputs().size() || body.outputs().size() != node.outputs().size() ||
      node.outputs().size() + scanned < node.inputs().size())
    throw Refusal("its body does not fit it");
  const auto entry = [&](std::string_view name, size_t index) {
    return node.ints_attr(name) != nullptr && index < node.ints_attr(name)->size() ? (*node.ints_attr(name))[index] : 0;
  };
  Values states(node.inputs().begin(), node.inputs().end() - static_cast<ptrdiff_t>(scanned));
  const int64_t steps = extent(node.input(states.size()), entry("scan_input_axes", 0)).fixed();
  limit_copies(node, steps);
  std::vector<Values> scans(node.outputs().size() - states.size());
  for (int64_t step = 0; step < steps; ++step) {
    Values inputs = states;
    for (size_t i = 0; i < scanned; ++i)
      inputs.push_back(&b.gather(node.input(states.size() + i),
                                 b.index(entry("scan_input_directions", i) != 0 ? steps - 1 - step : step),
                                 entry("scan_input_axes", i)));
    const Values outputs = copy_of(node, body, inputs, b);
    std::copy_n(outputs.begin(), states.size(), states.begin());
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(outputs[states.size() + i]);
  }
  for (size_t i = 0; i < scans.size(); ++i) {
    if (entry("scan_output_directions", i) != 0) std::ranges::reverse(scans[i]);
    states.push_back(&stacked(b, scans[i], entry("scan_output_axes", i)));
  }
  return states;
}

}  // namespace

void add_control_flow_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"if-by-where",
                                 {"If"},
                                 if_by_where,
                                 kExact,
                                 "Both branches, and Where",
                                 "Branches of one shape, that cannot fail"},
                                {"loop-unrolled",
                                 {"Loop"},
                                 loop_unrolled,
                                 kExact,
                                 "Its body for each trip",
                                 "A fixed count, within the cap. One that may end early must stack nothing"},
                                {"scan-unrolled",
                                 {"Scan"},
                                 scan_unrolled,
                                 kExact,
                                 "Its body for each step",
                                 "A fixed length, within the cap"},
                            });
}

}  // namespace tensoropt
