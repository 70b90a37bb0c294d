// Where, and the operators that are made of a choice.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

// Each element's place among the flattened elements, in the tensor's own shape.
Value& places_in(Builder& b, Value& x, const Extent& offset) {
  Value& places = reshape(b, positions(b, product(extents(x))), extents(x));
  return offset.is(0) ? places : b.add(places, offset.scalar(b));
}

// The indices broadcast, so the values need not.
Spelled where_by_gather(const Node& node, Builder& b) {
  Value& x = node.input(1);
  Value& y = node.input(2);
  const Extent count = product(extents(y));
  Value& others = places_in(b, y, 0);
  Value& step = b.mul(b.cast(node.input(0), ElemType::kInt64), b.sub(places_in(b, x, count), others));
  return b.gather(b.concat({&reshape(b, y, {count}), &reshape(b, x, {product(extents(x))})}), b.add(others, step), 0);
}

Spelled where_by_min_max(const Node& node, Builder& b) {
  Value& x = node.input(1);
  Value& y = node.input(2);
  if (!holds_floats(x)) return {};
  assume_no_nan(b, x);
  assume_no_nan(b, y);
  Value& high = b.mul(b.sub(b.cast(node.input(0), x.elem()), 0.5), kInfinity);
  return b.max(b.min(x, high), b.min(y, b.neg(high)));
}

Spelled where_by_blend(const Node& node, Builder& b) {
  Value& x = node.input(1);
  if (needed_elem(x) == ElemType::kBool) return select(b, node.input(0), x, node.input(2));
  assume_finite(b, x);
  assume_finite(b, node.input(2));
  Value& share = b.cast(node.input(0), x.elem());
  return b.add(b.mul(share, x), b.mul(b.sub(1, share), node.input(2)));
}

// True outside the triangle.
Value& outside_triangle(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& diagonals = b.sub(positions(b, extent(x, -1)), b.unsqueeze(positions(b, extent(x, -2)), {1}));
  Value& k = node.optional_input(1) != nullptr ? node.input(1) : b.index(0);
  return node.int_attr("upper") != 0 ? b.less(diagonals, k) : b.greater(diagonals, k);
}

Spelled trilu_by_where(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (needed_elem(x) == ElemType::kBool) return b.both(b.is_not(outside_triangle(node, b)), x);
  return select(b, outside_triangle(node, b), 0, x);
}

Spelled trilu_by_mul(const Node& node, Builder& b) {
  Value& x = node.input(0);
  assume_finite(b, x);
  return b.mul(x, b.cast(b.is_not(outside_triangle(node, b)), x.elem()));
}

Spelled one_hot_by_where(const Node& node, Builder& b) {
  const size_t rank = rank_of(node.input(0)) + 1;
  const size_t axis = needed_axis(node.int_attr("axis"), rank);
  const Extent depth = extents_in(node.input(1)).at(0);
  Value& classes = b.unsqueeze(from_front(b, node.input(0), depth), {static_cast<int64_t>(axis)});
  Value& is_hot = b.equal(classes, along(b, positions(b, depth), axis, rank));
  return select(b, is_hot, b.gather(node.input(2), b.index(1), 0), b.gather(node.input(2), b.index(0), 0));
}

Spelled eye_by_equal(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& diagonals = b.sub(positions(b, extent(x, 1)), b.unsqueeze(positions(b, extent(x, 0)), {1}));
  return b.cast(b.equal(diagonals, b.index(node.int_attr("k"))), needed_elem(node.output()));
}

Spelled hardmax_by_arg_max(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t axis = axis_of(node, x);
  Value& best = b.emit(Op::ArgMax, {&x}, {Attribute::of_int("axis", axis)});
  return b.cast(b.equal(best, along(b, positions(b, extent(x, axis)), axis, x.rank())), needed_elem(x));
}

Spelled cast_like_by_cast(const Node& node, Builder& b) {
  Attributes attributes = node.attributes;
  attributes.push_back(Attribute::of_int("to", static_cast<int64_t>(needed_elem(node.input(1)))));
  return b.emit(Op::Cast, {&node.input(0)}, std::move(attributes));
}

}  // namespace

void add_selection_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"where-by-gather", {"Where"}, where_by_gather, kExact, "Gather from both operands, flattened and joined"},
          {"where-by-blend",
           {"Where"},
           where_by_blend,
           kLosesZeroSign,
           "`c*a + (1-c)*b`; And and Or for bool",
           "Floats need `--approximate` unless known to be finite"},
          {"where-by-min-max",
           {"Where"},
           where_by_min_max,
           kLosesZeroSign,
           "`Max(Min(a, h), Min(b, -h))` with h infinite",
           "Floats; needs `--approximate` unless known to hold no NaN"},
          {"trilu-by-where", {"Trilu"}, trilu_by_where, kExact, "Where on the diagonal's number"},
          {"trilu-by-mul",
           {"Trilu"},
           trilu_by_mul,
           kLosesZeroSign,
           "Mul by a mask",
           "Floats need `--approximate` unless known to be finite"},
          {"one-hot-by-where", {"OneHot"}, one_hot_by_where, kExact, "Equal and Where"},
          {"eye-by-equal", {"EyeLike"}, eye_by_equal, kExact, "Equal and Cast"},
          {"hardmax-by-arg-max", {"Hardmax"}, hardmax_by_arg_max, kExact, "ArgMax, Equal and Cast"},
          {"cast-like-by-cast", {"CastLike"}, cast_like_by_cast, kExact, "Cast"},
      });
}

}  // namespace tensoropt
