// Siblings that each take one part of an axis, and together all of it, are one Split.
#include <algorithm>
#include <utility>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

constexpr size_t kMostSiblings = 256;

// A run of positions along one axis, and the value that holds it.
struct Part {
  size_t axis;
  int64_t first;
  int64_t count;
  Value* value;
};

std::optional<Part> part_taken(const Node& node) {
  if ((node.op != Op::Slice && node.op != Op::Gather) || node.is_kept || node.cannot_run) return std::nullopt;
  // A sibling may still be waiting for its shape to be inferred again.
  if (!node.output().has_shape()) return std::nullopt;
  const Shape& shape = node.input(0).shape();
  if (node.op == Op::Slice) {
    const auto axes = slice_axes(node, shape.size());
    if (!axes || axes->size() != 1 || !axes->front().step.is(1)) return std::nullopt;
    const SliceExtent extent = slice_extent(axes->front(), shape[axes->front().axis]);
    if (!extent.first.is_constant() || !extent.count.is_constant() || extent.count.is(0)) return std::nullopt;
    return Part{axes->front().axis, extent.first.value(), extent.count.value(), &node.output()};
  }
  const size_t axis = *normalize_axis(node.int_attr("axis"), shape.size());
  auto indices = known_ints(node.input(1));
  if (!indices || indices->empty() || node.input(1).rank() > 1 || !shape[axis].is_constant()) return std::nullopt;
  for (int64_t& index : *indices) index += index < 0 ? shape[axis].value() : 0;
  const auto first = static_cast<size_t>(indices->front());
  if (*indices != axis_range(first, first + indices->size())) return std::nullopt;
  return Part{axis, indices->front(), std::ssize(*indices), &node.output()};
}

// In order, if the nodes beside the value take all of `axis` between them, each position once.
std::vector<Part> partition(const Value& value, size_t axis) {
  std::vector<Part> parts;
  for (const Use& use : value.uses()) {
    const auto part = use.index == 0 && &use.node->graph() == &value.graph() ? part_taken(*use.node) : std::nullopt;
    if (part && part->axis == axis) parts.push_back(*part);
  }
  std::ranges::sort(parts, {}, &Part::first);
  int64_t covered = 0;
  for (const Part& part : parts) covered = part.first == covered ? covered + part.count : -1;
  return parts.size() > 1 && value.shape()[axis].is(covered) ? parts : std::vector<Part>();
}

void insert_right_after(const Value& value, Rewriter& rewriter) {
  Graph& graph = value.graph();
  rewriter.insert_before(value.producer() != nullptr ? *graph.node_after(*value.producer()) : graph.nodes().front());
}

Outcome siblings_to_split(Node& node, Rewriter& rewriter) {
  Value& x = node.input(0);
  // The dims of a shape are better had one by one.
  if (!x.has_shape() || x.type.elements || x.uses().size() < 2 || x.uses().size() > kMostSiblings ||
      &x.graph() != &node.graph())
    return declined();
  const auto own = part_taken(node);
  const std::vector<Part> parts = own && own->first == 0 ? partition(x, own->axis) : std::vector<Part>();
  // A part that drops its axis would need a Squeeze, unless a reshape follows anyway.
  const auto needs_squeeze = [&](const Part& part) {
    const Value& taken = *part.value;
    return taken.rank() != x.rank() && !(has_one_use(taken) && has_trait(taken.uses()[0].node->op, kReshaping));
  };
  if (parts.empty() || std::ranges::count_if(parts, needs_squeeze) + 1 >= std::ssize(parts)) return declined();
  insert_right_after(x, rewriter);
  Ints sizes;
  for (const Part& part : parts) sizes.push_back(part.count);
  const auto axis = static_cast<int64_t>(own->axis);
  const Node& split = rewriter.split(x, axis, sizes);
  std::vector<std::pair<Value*, Value*>> replacements;
  for (size_t i = 0; i < parts.size(); ++i) {
    replacements.emplace_back(parts[i].value, parts[i].value->rank() == x.rank()
                                                  ? &split.output(i)
                                                  : &rewriter.squeeze(split.output(i), {axis}));
  }
  return rewriter.replace_values(replacements);
}

// The values that are x[0], x[1], ... along the first axis, if nothing else reads x.
Values unstacked(const Value& x) {
  Values rows;
  if (const Node* split = only_user_if(x, Op::Split)) {
    if (normalize_axis(split->int_attr("axis"), x.rank()) != 0 || !x.shape()[0].is(std::ssize(split->outputs())))
      return {};
    for (const Value* part : split->outputs()) {
      Node* squeeze = has_one_use(*part) && part->has_rank(x.rank()) && part->shape()[0].is(1)
                          ? only_user_if(*part, part->uses()[0].node->op)
                          : nullptr;
      if (squeeze == nullptr || !has_trait(squeeze->op, kReshaping) || part->uses()[0].index != 0) return {};
      rows.push_back(&squeeze->output());
    }
  } else if (x.uses().size() <= kMostSiblings && !x.is_pinned) {
    for (const Part& part : partition(x, 0)) rows.push_back(part.value);
    if (rows.size() != x.uses().size() || !x.shape()[0].is(std::ssize(rows))) return {};
  }
  const auto is_row = [&](const Value* row) {
    return row->has_shape() && proven_equal(row->shape(), std::span(x.shape()).subspan(1));
  };
  return std::ranges::all_of(rows, is_row) ? rows : Values();
}

// Attention's q, k, v = Transpose(Reshape(y, [B,T,3,H,D]))[0..2] is a Split of the heads in Reshape(y, [B,T,3*H,D]).
Outcome unstack_to_split(Node& transpose, Rewriter& rewriter) {
  const Node* reshape = private_producer(transpose.input(0), Op::Reshape);
  if (reshape == nullptr || !reshape->output().has_shape() || reshape->output().rank() < 2) return declined();
  Shape shape = reshape->output().shape();
  Ints order = *permutation(transpose, shape.size());
  const auto stacked = static_cast<size_t>(order[0]);
  const Values rows = unstacked(transpose.output());
  if (rows.size() < 2 || stacked + 1 == shape.size() || !shape[stacked + 1].is_constant() || shape[stacked + 1].is(0))
    return declined();
  const int64_t size = shape[stacked + 1].value();
  shape[stacked + 1] = shape[stacked] * size;
  shape.erase(shape.begin() + order[0]);
  order.erase(order.begin());
  for (int64_t& axis : order) axis -= std::cmp_greater(axis, stacked) ? 1 : 0;
  Value* merged = rewriter.reshape_to(reshape->input(0), shape);
  if (merged == nullptr) return declined();
  const int64_t axis = std::ranges::find(order, static_cast<int64_t>(stacked)) - order.begin();
  const Ints sizes(rows.size(), size);
  const Node& split = rewriter.split(rewriter.transpose(*merged, order), axis, sizes);
  std::vector<std::pair<Value*, Value*>> replacements;
  for (size_t i = 0; i < rows.size(); ++i) replacements.emplace_back(rows[i], &split.output(i));
  return rewriter.replace_values(replacements);
}

}  // namespace

const Pass& splits_pass() {
  static const Pass kPass{"splits",
                          "Turn sibling Slices or Gathers that cover an axis into one Split",
                          {{"unstack-to-split", {Op::Transpose}, unstack_to_split},
                           {"siblings-to-split", {Op::Slice, Op::Gather}, siblings_to_split}}};
  return kPass;
}

}  // namespace tensoropt
