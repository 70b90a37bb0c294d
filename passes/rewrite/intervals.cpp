#include "passes/rewrite/intervals.h"

#include <ranges>
#include <utility>

#include "ir/node_queries.h"
#include "passes/rewrite/builder.h"

namespace tensoropt {
namespace {

Interval of_constant(const Tensor& tensor) {
  constexpr int64_t kMostFloats = 1 << 16;
  if (!is_number(tensor.elem) || (is_float(tensor.elem) && tensor.count() > kMostFloats)) return {};
  std::optional<Interval> all;
  for (const double number : tensor.doubles()) {
    if (!std::isfinite(number)) return {};
    const Interval point{number, number, number == std::floor(number)};
    all = hull(all.value_or(point), point);
  }
  return all.value_or(Interval::whole(0, 0));
}

// What the value's own type makes of an exact result.
Interval as_stored(Interval exact, ElemType elem) {
  if (!is_float(elem))
    return exact.is_whole && exact.lies_in(Interval::of_type(elem)) ? exact : Interval::of_type(elem);
  if (exact.fits(elem)) return exact;
  if (!std::isfinite(exact.magnitude()))
    return {exact.low >= 0 ? 0 : -HUGE_VAL, exact.high <= 0 ? 0 : HUGE_VAL, exact.is_whole};
  // Room for rounding, which keeps the sign.
  const double slack = is_half(elem) ? 0x1p-6 : 0x1p-10;
  exact.low -= std::abs(exact.low) * slack + (exact.low < 0 ? slack : 0);
  exact.high += std::abs(exact.high) * slack + (exact.high > 0 ? slack : 0);
  if (exact.low > 0 && exact.low < slack) exact.low = 0;
  if (exact.high < 0 && exact.high > -slack) exact.high = 0;
  return exact.magnitude() < largest_finite(elem) ? exact : Interval{.is_whole = exact.is_whole};
}

// Whether every element of every operand of its type is in its result.
bool keeps_all_elements(const Node& node) {
  if (node.op == Op::Cast)
    return is_integer(node.output().elem()) && holds_all_of(node.output().elem(), node.input(0).elem());
  return has_trait(node.op, kReshaping) || node.op == Op::Transpose || node.op == Op::Concat;
}

bool may_be_empty(const Value& value) {
  return !value.has_shape() || !proven_at_least(resolve(element_count(value.shape())), 1);
}

}  // namespace

void Intervals::forget() {
  known_ = {};
  largest_sizes_ = {};
  is_surveyed_ = false;
}

void Intervals::learn(const Value& value, const Interval& interval) {
  Interval& learned = learned_.try_emplace(value.id(), interval).first->second;
  learned = meet(learned, interval);
  if (const auto known = known_.find(value.id()); known != known_.end()) known->second = meet(known->second, interval);
}

IntervalContext Intervals::context() {
  return {[this](const Value& value) { return of(value); }, [this](Dim dim) { return size(dim); }};
}

Interval Intervals::size(Dim dim) const {
  dim = resolve(dim);
  if (dim.is_unknown()) return Interval::whole(0, kMostElements);
  const Range range = bounds(dim);
  const auto largest = dim.is_symbolic() ? largest_sizes_.find(&dim.expr()) : largest_sizes_.end();
  const double most =
      largest != largest_sizes_.end() ? largest->second : (dim.is_constant() ? HUGE_VAL : kMostElements);
  return Interval::whole(std::max(static_cast<double>(range.low), 0.0),
                         std::min(static_cast<double>(range.high), most));
}

void Intervals::learn_size(Dim size, double most) {
  if (!size.is_symbolic()) return;
  double& largest = largest_sizes_.try_emplace(&size.expr(), most).first->second;
  largest = std::min(largest, most);
}

void Intervals::learn_from_uses(const Node& node) {
  const auto bound = [&](size_t input, const Interval& interval) {
    // A node in a subgraph may never run, and so says nothing of an outer value.
    const Value* value = node.optional_input(input);
    if (value != nullptr && &value->graph() == &node.graph() && is_integer(value->elem())) learn(*value, interval);
  };
  const auto index_into = [&](const Value& data, std::optional<int64_t> axis) {
    const auto index = axis && data.has_shape() ? normalize_axis(*axis, data.rank()) : std::nullopt;
    const double most = size(index ? data.shape()[*index] : Dim::unknown()).high;
    return Interval::whole(-most, most - 1);
  };
  switch (node.op) {
    case Op::Gather:
    case Op::GatherElements:
    case Op::Scatter:
    case Op::ScatterElements: return bound(1, index_into(node.input(0), node.int_attr("axis")));
    case Op::GatherND:
    case Op::ScatterND: return bound(1, index_into(node.input(0), std::nullopt));
    case Op::Reshape:
    case Op::Expand:
    case Op::Split: return bound(1, Interval::whole(-1, kMostElements));
    case Op::ConstantOfShape: return bound(0, Interval::whole(0, kMostElements));
    default: break;
  }
  const Value* result = node.optional_output(0);
  const auto learned = result != nullptr ? learned_.find(result->id()) : learned_.end();
  if (learned == learned_.end()) return;
  const Interval used = learned->second;
  if (keeps_all_elements(node)) {
    for (size_t i = 0; i < (node.op == Op::Concat ? node.inputs().size() : 1); ++i) bound(i, used);
  }
  // Only one 64-bit number gives this sum, wrapped or not.
  if ((node.op != Op::Add && node.op != Op::Sub) || result->elem() != ElemType::kInt64) return;
  for (const size_t side : {0, 1}) {
    const Value& operand = node.input(side);
    const Interval other = of(node.input(1 - side));
    const bool is_all_read = !may_be_empty(node.input(1 - side)) || (operand.has_shape() && result->has_shape() &&
                                                                     proven_equal(operand.shape(), result->shape()));
    if (is_all_read && other.fits(ElemType::kDouble) && used.fits(ElemType::kDouble))
      bound(side, node.op == Op::Add ? used + -other : (side == 0 ? used + other : other + -used));
  }
}

void Intervals::survey() {
  if (std::exchange(is_surveyed_, true)) return;
  std::unordered_set<const Node*> tentative(draft_.nodes.begin(), draft_.nodes.end());
  for_each_value(model_.graph, [&](const Value& value) {
    if (!value.has_shape() || tentative.contains(value.producer())) return;
    double most = kMostElements;
    Dim all = 1;
    for (const Dim dim : value.shape()) {
      if (resolve(dim).is_constant()) most /= std::max(static_cast<double>(resolve(dim).value()), 1.0);
      if (resolve(dim).is_symbolic()) all = all * resolve(dim);
    }
    for (const Dim dim : value.shape()) learn_size(resolve(dim), std::floor(most));
    learn_size(all, std::floor(most));
  });
  for_each_graph(model_, [&](const Graph& graph) {
    for (const Node& node : std::views::reverse(graph.nodes())) {
      if (!tentative.contains(&node) && !node.cannot_run && !has_references(node)) learn_from_uses(node);
    }
  });
  known_ = {};
}

// A carried value is bounded if the body keeps it in bounds, or adds a bounded step for a bounded number of trips.
Interval Intervals::carried_by(const Node& loop, size_t slot) {
  const Graph& body = *loop.subgraphs[0];
  if (loop.optional_input(slot + 2) == nullptr || slot + 2 >= body.inputs().size() || slot + 1 >= body.outputs().size())
    return {};
  const Value& carried = *body.inputs()[slot + 2];
  const Value& next = body.output(slot + 1);
  const Interval first = of(loop.input(slot + 2));
  const Node* maker = next.producer();
  if (&next == &carried) return first;
  // While this is at work, `carried` stands for any value of its type.
  Interval others = first;
  if (maker != nullptr && (maker->op == Op::Concat || has_trait(maker->op, kReshaping))) {
    for (size_t i = 0; i < (maker->op == Op::Concat ? maker->inputs().size() : 1); ++i) {
      if (maker->inputs()[i] != &carried) others = hull(others, of(maker->input(i)));
    }
    return others;
  }
  if (maker != nullptr && maker->op == Op::Add && std::ranges::count(maker->inputs(), &carried) == 1 &&
      loop.optional_input(0) != nullptr && !is_float(next.elem())) {
    const Interval step = of(maker->input(maker->inputs()[0] == &carried ? 1 : 0));
    return first + hull(step, Interval::whole(0, 0)) * Interval::whole(0, std::max(of(loop.input(0)).high, 0.0));
  }
  return hull(first, of(next));
}

Interval Intervals::of_source(const Value& value) {
  const Graph& graph = value.graph();
  if (&graph == &model_.graph) {
    const auto promised = model_.input_bounds.find(value.name);
    if (promised == model_.input_bounds.end()) return {};
    return meet(Interval::of_type(value.elem()), {promised->second.first, promised->second.second});
  }
  const Node* parent = graph.parent();
  const auto place = static_cast<size_t>(std::ranges::find(graph.inputs(), &value) - graph.inputs().begin());
  if (parent == nullptr || place == graph.inputs().size()) return {};
  if (parent->op == Op::Scan && parent->version() >= 9 && place < parent->inputs().size() &&
      std::cmp_greater_equal(place + static_cast<size_t>(parent->int_attr("num_scan_inputs")), graph.inputs().size()))
    return of(parent->input(place));
  if (parent->op != Op::Loop || place == 1) return {};
  if (place > 1) return carried_by(*parent, place - 2);
  return parent->optional_input(0) != nullptr ? Interval::whole(0, std::max(of(parent->input(0)).high - 1, 0.0))
                                              : Interval();
}

Interval Intervals::of_control_flow(const Node& node, size_t output) {
  if (node.op == Op::If) return hull(of(node.subgraphs[0]->output(output)), of(node.subgraphs[1]->output(output)));
  if (node.op != Op::Loop || output + 1 >= node.subgraphs[0]->outputs().size()) return {};
  const Graph& body = *node.subgraphs[0];
  return of(output + 2 < body.inputs().size() ? *body.inputs()[output + 2] : body.output(output + 1));
}

Interval Intervals::derive(const Value& value) {
  if (value.constant() != nullptr) return meet(Interval::of_type(value.elem()), of_constant(*value.constant()));
  const Node* node = value.producer();
  if (node == nullptr) return as_stored(of_source(value), value.elem());
  const auto output = static_cast<size_t>(std::ranges::find(node->outputs(), &value) - node->outputs().begin());
  Interval interval;
  if (!node->cannot_run)
    interval = node->subgraphs.empty() ? result_interval(*node, output, context()) : of_control_flow(*node, output);
  interval = as_stored(interval, value.elem());
  if (!value.type.elements || !is_integer(value.elem())) return interval;
  std::optional<Interval> all;
  for (const Dim element : *value.type.elements) {
    const Dim dim = resolve(element);
    const Range range = bounds(dim);
    const bool is_size = dim.is_symbolic() && largest_sizes_.contains(&dim.expr());
    const Interval own =
        is_size ? size(dim) : Interval::whole(static_cast<double>(range.low), static_cast<double>(range.high));
    all = hull(all.value_or(own), own);
  }
  return meet(interval, all.value_or(Interval::whole(0, 0)));
}

Interval Intervals::of(const Value& value) {
  survey();
  // Operands first, on a stack of its own, so that a long chain is no deep recursion.
  std::vector<const Value*> pending{&value};
  while (!pending.empty()) {
    const Value& next = *pending.back();
    const size_t waiting = pending.size();
    if (next.producer() != nullptr && next.constant() == nullptr && !known_.contains(next.id()) &&
        next.producer()->op != Op::Shape) {
      for (const Value* input : next.producer()->inputs()) {
        if (input != nullptr && input->producer() != nullptr && !known_.contains(input->id())) pending.push_back(input);
      }
    }
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (!known_.try_emplace(next.id(), Interval::of_type(next.elem())).second) continue;
    const Interval derived = is_number(next.elem()) ? derive(next) : Interval();
    const auto learned = learned_.find(next.id());
    known_[next.id()] = learned != learned_.end() ? meet(derived, learned->second) : derived;
  }
  return known_.at(value.id());
}

Interval Intervals::unwrapped(const Node& node) {
  survey();
  return result_interval(node, 0, context());
}

}  // namespace tensoropt
