// Chains of Slice, Concat and Pad.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

using SliceAxes = std::vector<SliceAxis>;

std::optional<SliceAxes> axes_of(const Node& slice) {
  return slice.input(0).has_shape() ? slice_axes(slice, slice.input(0).rank()) : std::nullopt;
}

bool is_constant(const SliceAxis& axis) {
  return axis.start.is_constant() && axis.end.is_constant() && axis.step.is_constant();
}

Value& emit_constant_slice(Rewriter& rewriter, Value& value, const SliceAxes& slices) {
  Ints starts;
  Ints ends;
  Ints axes;
  Ints steps;
  for (const SliceAxis& slice : slices) {
    starts.push_back(slice.start.value());
    ends.push_back(slice.end.value());
    axes.push_back(static_cast<int64_t>(slice.axis));
    steps.push_back(slice.step.value());
  }
  return rewriter.slice(value, starts, ends, axes, steps);
}

// A computed bound that lies a fixed way from the end of its dim is a negative index.
Outcome make_slice_bounds_constant(Node& slice, Rewriter& rewriter) {
  auto axes = axes_of(slice);
  if (!axes || std::ranges::all_of(*axes, is_constant)) return declined();
  for (SliceAxis& axis : *axes) {
    const Dim size = resolve(slice.input(0).shape()[axis.axis]);
    for (Dim* bound : {&axis.start, &axis.end}) {
      if (bound->is_constant() || !proven_at_least(axis.step, 1) || !proven_at_least(*bound, 0)) continue;
      if (proven_at_least(*bound, size)) *bound = INT64_MAX;
      if (!bound->is_constant() && (*bound - size).is_constant()) *bound = *bound - size;
    }
  }
  return std::ranges::all_of(*axes, is_constant)
             ? rewriter.replace(slice, emit_constant_slice(rewriter, slice.input(0), *axes))
             : declined();
}

// The one slice that does both, on a dim of known size.
std::optional<SliceAxis> compose_slices(const SliceAxis& first, const SliceAxis& second, Dim size) {
  const SliceExtent outer = slice_extent(first, size);
  const SliceExtent inner = slice_extent(second, outer.count);
  const Dim step = first.step * second.step;
  const Dim start = outer.first + inner.first * first.step;
  const SliceAxis both{first.axis, start, start + (inner.count - 1) * step + 1, step};
  return is_constant(both) && proven_at_least(step, 1) && proven_at_least(inner.count, 1) ? std::optional(both)
                                                                                          : std::nullopt;
}

Outcome merge_slices(Node& slice, Rewriter& rewriter) {
  const Node* inner = private_producer(slice.input(0), Op::Slice);
  auto merged = inner != nullptr ? axes_of(*inner) : std::nullopt;
  const auto later = merged ? axes_of(slice) : std::nullopt;
  if (!later || !std::ranges::all_of(*merged, is_constant) || !std::ranges::all_of(*later, is_constant))
    return declined();
  for (const SliceAxis& axis : *later) {
    const auto earlier = std::ranges::find(*merged, axis.axis, &SliceAxis::axis);
    if (earlier == merged->end()) {
      merged->push_back(axis);
      continue;
    }
    const auto both = compose_slices(*earlier, axis, inner->input(0).shape()[axis.axis]);
    if (!both) return declined("the two slices of one axis do not compose");
    *earlier = *both;
  }
  return rewriter.replace(slice, emit_constant_slice(rewriter, inner->input(0), *merged));
}

std::optional<size_t> concat_axis(const Node& concat) {
  return concat.output().has_shape() ? normalize_axis(concat.int_attr("axis"), concat.output().rank()) : std::nullopt;
}

// A Slice that takes back exactly one input of a Concat.
Outcome slice_of_concat(Node& slice, Rewriter& rewriter) {
  const Node* concat = producer_if(slice.input(0), Op::Concat);
  const auto axes = concat != nullptr ? axes_of(slice) : std::nullopt;
  if (!axes || axes->size() != 1 || axes->front().axis != concat_axis(*concat) || !axes->front().step.is(1))
    return declined();
  const size_t axis = axes->front().axis;
  const Dim first = slice_extent(axes->front(), slice.input(0).shape()[axis]).first;
  Dim offset = 0;
  for (Value* part : concat->inputs()) {
    if (!part->has_rank(slice.input(0).rank())) break;
    if (proven_equal(offset, first) && same_shape(*part, slice.output())) return rewriter.replace(slice, *part);
    offset = offset + part->shape()[axis];
  }
  return declined();
}

// Only the outermost of a nest is rewritten, so that a long chain costs no more than its length.
Outcome merge_concats(Node& concat, Rewriter& rewriter) {
  const auto axis = concat_axis(concat);
  const auto nested = [&](const Value& value) {
    const Node* inner = private_producer(value, Op::Concat);
    return inner != nullptr && concat_axis(*inner) == axis ? inner : nullptr;
  };
  const Node* user = only_user_if(concat.output(), Op::Concat);
  if (!axis || (user != nullptr && concat_axis(*user) == axis)) return declined();
  if (std::ranges::none_of(concat.inputs(), [&](const Value* input) { return nested(*input) != nullptr; }))
    return declined();
  Values parts;
  for (Values pending(concat.inputs().rbegin(), concat.inputs().rend()); !pending.empty();) {
    Value* next = pending.back();
    pending.pop_back();
    const Node* inner = nested(*next);
    if (inner != nullptr) pending.insert(pending.end(), inner->inputs().rbegin(), inner->inputs().rend());
    if (inner == nullptr) parts.push_back(next);
  }
  return rewriter.replace_inputs(concat, parts);
}

Outcome concat_of_split(Node& concat, Rewriter& rewriter) {
  const Node* split = producer_if(concat.input(0), Op::Split);
  if (split == nullptr || split->outputs() != concat.inputs() || !concat_axis(concat)) return declined();
  if (normalize_axis(split->int_attr("axis"), concat.output().rank()) != concat_axis(concat)) return declined();
  return rewriter.replace(concat, split->input(0));
}

Outcome merge_pads(Node& pad, Rewriter& rewriter) {
  const Node* inner = private_producer(pad.input(0), Op::Pad);
  if (inner == nullptr || pad.version() < 2) return declined();
  auto amounts = zero_padding(*inner);
  const auto more = zero_padding(pad);
  if (!amounts || !more) return declined("only paddings with zeros add up");
  std::ranges::transform(*amounts, *more, amounts->begin(), std::plus());
  if (pad.version() < 11)
    return rewriter.replace(pad, rewriter.emit(Op::Pad, {&inner->input(0)}, {Attribute::of_ints("pads", *amounts)}));
  return rewriter.replace(pad, rewriter.emit(Op::Pad, {&inner->input(0), &rewriter.ints(*amounts)}));
}

}  // namespace

const Pass& slices_pass() {
  static const Pass kPass{"slices",
                          "Merge chains of Slice, Concat and Pad, and make Slice bounds constant",
                          {{"make-slice-bounds-constant", {Op::Slice}, make_slice_bounds_constant},
                           {"slice-of-concat", {Op::Slice}, slice_of_concat},
                           {"merge-slices", {Op::Slice}, merge_slices},
                           {"merge-concats", {Op::Concat}, merge_concats},
                           {"concat-of-split", {Op::Concat}, concat_of_split},
                           {"merge-pads", {Op::Pad}, merge_pads}}};
  return kPass;
}

}  // namespace tensoropt
