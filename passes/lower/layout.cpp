// Operators that only move elements, or make sizes.
#include "passes/lower/formulas.h"
#include "passes/lower/tiling.h"
#include "passes/target/runtime_quirks.h"

namespace tensoropt {
namespace {

constexpr int64_t kMostCopies = 256;

// Calls `stretch` for each axis that may grow.
template <typename Stretch>
Spelled expand_each_axis(const Node& node, Builder& b, Stretch stretch) {
  const Extents wanted = broadcast(extents(node.input(0)), extents_in(node.input(1)));
  Value* result = &at_rank(b, node.input(0), wanted.size());
  const Shape own = needed_shape(*result);
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (!proven_equal(own[axis], wanted[axis].dim())) result = &stretch(*result, axis, wanted[axis]);
  }
  return *result;
}

Spelled expand_by_tile(const Node& node, Builder& b) {
  const Shape result = needed_shape(node.output());
  const auto sizes = [&]() -> Value& {
    const size_t missing = result.size() - static_cast<size_t>(needed_size(node.input(1), 0));
    return missing == 0 ? node.input(1) : b.concat({&b.ints(Ints(missing, 1)), &node.input(1)});
  };
  return tiled(b, at_rank(b, node.input(0), result.size()), result, sizes);
}

Spelled expand_by_mul(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (!is_number(elem)) return {};

  const Op op = elem == ElemType::kBool ? Op::And : Op::Mul;
  const auto ones = [&](Value& shape) -> Value& {
    const auto one = std::make_shared<const Tensor>(Tensor::from_ints(elem, {1}, Ints{1}));
    return b.emit(Op::ConstantOfShape, {&shape}, {Attribute::of_tensor("value", one)});
  };
  if (!known_ints(node.input(1)) || !node.input(0).has_shape()) return b.binary(op, node.input(0), ones(node.input(1)));
  // One short vector for each axis, where one constant would be as large as the result.
  return expand_each_axis(node, b, [&](Value& x, size_t axis, const Extent& size) -> Value& {
    return b.binary(op, x, along(b, ones(size.vector(b)), axis, x.rank()));
  });
}

Spelled expand_by_gather(const Node& node, Builder& b) {
  return expand_each_axis(node, b, [&](Value& x, size_t axis, const Extent& size) -> Value& {
    if (gathers_wrongly(x)) throw Refusal("ONNX Runtime's Gather loses strings");
    return b.gather(x, b.min(positions(b, size), (extent(x, axis) - 1).scalar(b)), axis);
  });
}

Value& copies(Builder& b, Value& x, size_t axis, int64_t count) {
  if (count > kMostCopies) throw Refusal(cat("it would join more than ", kMostCopies, " copies"));
  return count <= 0 ? part(b, x, axis, 0, 0) : b.concat(Values(count, &x), axis);
}

Spelled expand_by_concat(const Node& node, Builder& b) {
  return expand_each_axis(node, b, [&](Value& x, size_t axis, const Extent& size) -> Value& {
    needed_size(x, axis);
    return copies(b, x, axis, size.fixed());
  });
}

template <typename Repeat>
Spelled tile_each_axis(const Node& node, Repeat repeat) {
  const Extents counts = extents_in(node.input(1));
  if (counts.size() != rank_of(node.input(0))) throw Refusal("it has not one count for each axis");
  Value* result = &node.input(0);
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (!counts[axis].is(1)) result = &repeat(*result, axis, counts[axis]);
  }
  return *result;
}

Spelled tile_by_concat(const Node& node, Builder& b) {
  return tile_each_axis(
      node, [&](Value& x, size_t axis, const Extent& count) -> Value& { return copies(b, x, axis, count.fixed()); });
}

Spelled tile_by_expand(const Node& node, Builder& b) {
  return tile_each_axis(node, [&](Value& x, size_t axis, const Extent& count) -> Value& {
    const Extents before = extents(x, 0, axis);
    Value& repeated =
        expand(b, b.unsqueeze(x, {static_cast<int64_t>(axis)}), before + Extents{count} + extents(x, axis));
    return reshape(b, repeated, before + Extents{count * extent(x, axis)} + extents(x, axis + 1));
  });
}

Spelled tile_by_gather(const Node& node, Builder& b) {
  return tile_each_axis(node, [&](Value& x, size_t axis, const Extent& count) -> Value& {
    if (gathers_wrongly(x)) throw Refusal("ONNX Runtime's Gather loses strings");
    const Extent size = extent(x, axis);
    return b.gather(x,
                    b.binary(Op::Mod, positions(b, size * count),
                             proven_at_least(size.dim(), 1) ? size.scalar(b) : b.max(size.scalar(b), 1)),
                    axis);
  });
}

Extents reshaped_extents(const Node& node) {
  Value& x = node.input(0);
  Extents sizes = extents(x);
  if (node.op == Op::Flatten) {
    const int64_t axis = node.int_attr("axis");
    const auto cut =
        static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + std::ssize(sizes) : axis, 0, std::ssize(sizes)));
    return {product(extents(x, 0, cut)), product(extents(x, cut))};
  }
  if (node.op == Op::Identity) return sizes;
  if (node.optional_input(1) == nullptr) {
    needed_dims(x);
    std::erase_if(sizes, [](const Extent& size) { return size.is(1); });
    return sizes;
  }
  const Ints axes = needed_ints(node, 1);
  const auto mask = axis_mask(axes, sizes.size() + (node.op == Op::Unsqueeze ? axes.size() : 0));
  if (!mask || axes.empty()) throw Refusal("its axes are out of range, repeated or none");
  Extents result;
  for (size_t axis = 0, next = 0; axis < mask->size(); ++axis) {
    if (!(*mask)[axis]) result.push_back(sizes[next]);
    if ((*mask)[axis] && node.op == Op::Unsqueeze) result.emplace_back(1);
    next += !(*mask)[axis] || node.op == Op::Squeeze ? 1 : 0;
  }
  return result;
}

Spelled reshaping_by_reshape(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (!x.type.is_tensor()) return {};
  if (node.op == Op::Identity && !x.has_shape()) return b.emit(Op::Reshape, {&x, &b.emit(Op::Shape, {&x})});
  Value& result = reshape(b, x, reshaped_extents(node));
  // An output needs a node to bear its name. Each 0 copies a dim.
  if (&result != &x || !node.output().is_output()) return result;
  Value& named = b.reshape(x, constant_reshape_target(x.shape(), x.shape()).value());
  // Between two Casts it would be dropped, and they would cancel to an Identity again.
  if ((b.legality().violated(*named.producer()) & Violation::kElementType) != 0)
    throw Refusal("it would need a Reshape of a type that the target does not take there");
  return named;
}

Spelled one_axis_at_a_time(const Node& node, Builder& b) {
  if (node.optional_input(1) == nullptr) return {};
  const auto mask = axis_mask(needed_ints(node, 1), rank_of(node.op == Op::Squeeze ? node.input(0) : node.output()));
  Ints axes = mask ? listed_axes(*mask) : Ints();
  if (axes.empty()) return {};
  if (node.op == Op::Squeeze) std::ranges::reverse(axes);
  Value* result = &node.input(0);
  for (const int64_t axis : axes) result = &b.emit(node.op, {result, &b.ints({axis})});
  return *result;
}

// Squeeze and Unsqueeze move only ones, and Flatten gives a matrix.
Spelled reshape_by_axes(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const auto ones_in = [](const Shape& shape) {
    Ints axes = axis_range(0, shape.size());
    std::erase_if(axes, [&](int64_t axis) { return !shape[axis].is(1); });
    return axes;
  };
  const Shape& wanted = needed_shape(node.output());
  Shape core = wanted;
  std::erase(core, Dim(1));
  Value* result = &b.squeeze(x, ones_in(needed_shape(x)));
  for (size_t axis = 0; !proven_equal(needed_shape(*result), core); ++axis) {
    if (axis > x.rank()) throw Refusal("it does more than flatten, or add and drop axes of size 1");
    result = &b.emit(Op::Flatten, {&x}, {Attribute::of_int("axis", axis)});
    result = &b.squeeze(*result, ones_in(needed_shape(*result)));
  }
  return b.unsqueeze(*result, ones_in(wanted));
}

// Splits the axes into `parts`, permutes those and merges them. Parts of size 1 are left out, to keep the rank low.
Value& shuffled(Builder& b, Value& x, Extents parts, Ints order, const Extents& result) {
  for (int64_t axis = std::ssize(parts); axis-- > 0;) {
    if (!parts[axis].is(1)) continue;
    parts.erase(parts.begin() + axis);
    std::erase(order, axis);
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
  }
  return reshape(b, b.transpose(reshape(b, x, parts), order), result);
}

Spelled depth_to_space_by_transpose(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Extent block = node.int_attr("blocksize");
  const Extent n = extent(x, 0), c = extent(x, 1) / (block * block), h = extent(x, 2), w = extent(x, 3);
  const Extents result{n, c, h * block, w * block};
  if (node.string_attr("mode") == "CRD") return shuffled(b, x, {n * c, block, block, h, w}, {0, 3, 1, 4, 2}, result);
  return shuffled(b, x, {n, block, block, c, h, w}, {0, 3, 4, 1, 5, 2}, result);
}

Spelled space_to_depth_by_transpose(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Extent block = node.int_attr("blocksize");
  const Extent n = extent(x, 0), c = extent(x, 1), h = extent(x, 2) / block, w = extent(x, 3) / block;
  const Extents result{n, c * block * block, h, w};
  if (node.string_attr("mode") == "CRD") return shuffled(b, x, {n * c, h, block, w, block}, {0, 2, 4, 1, 3}, result);
  return shuffled(b, x, {n, c, h, block, w, block}, {0, 3, 5, 1, 2, 4}, result);
}

Spelled shape_by_constant(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (node.op == Op::Size) return b.index(product(extents(x)).fixed());
  const auto [first, end] = shape_span(node, rank_of(x));
  Ints sizes;
  for (size_t axis = first; axis < end; ++axis) sizes.push_back(needed_size(x, axis));
  return b.ints(sizes);
}

Spelled size_by_shape(const Node& node, Builder& b) {
  return b.reduce(Op::ReduceProd, b.emit(Op::Shape, {&node.input(0)}), {}, false);
}

Spelled fill_by_expand(const Node& node, Builder& b) {
  const Tensor* value = node.tensor_attr("value");
  if (value != nullptr && value->count() != 1) throw Refusal("its value is not one element");
  Value& fill = value != nullptr ? b.constant(value->reshaped({})) : b.scalar(ElemType::kFloat, 0);
  return b.emit(Op::Expand, {&fill, &node.input(0)});
}

// How many elements a Range has, as int64[1].
Value& range_count(const Node& node, Builder& b) {
  if (single_number(node.input(0)) == 0.0 && single_number(node.input(2)) == 1.0 && !holds_floats(node.input(1)))
    return b.reshape(b.max(b.cast(node.input(1), ElemType::kInt64), 0), {1});
  const auto wide = [&](size_t input) -> Value& { return b.cast(node.input(input), ElemType::kDouble); };
  Value& steps = b.neg(b.floor(b.div(b.sub(wide(0), wide(1)), wide(2))));
  return b.reshape(b.max(b.cast(steps, ElemType::kInt64), 0), {1});
}

Value& range_from(const Node& node, Builder& b, Value& counted) {
  Value& places = b.cast(counted, needed_elem(node.input(0)));
  Value& scaled = single_number(node.input(2)) == 1.0 ? places : b.mul(places, node.input(2));
  return single_number(node.input(0)) == 0.0 ? scaled : b.add(scaled, node.input(0));
}

Spelled range_by_table(const Node& node, Builder& b) {
  constexpr int64_t kLongest = 1 << 20;
  const Dim count = resolve(needed_shape(node.output()).at(0));
  const int64_t most = bounds(count).high;
  if (most > kLongest) throw Refusal("a bound on its length, as from --assume, must be a constant");
  Value& table = b.ints(axis_range(0, static_cast<size_t>(most)));
  return range_from(node, b,
                    count.is_constant() ? table : b.emit(Op::Slice, {&table, &b.ints({0}), &range_count(node, b)}));
}

Spelled range_by_cum_sum(const Node& node, Builder& b) {
  Value& ones = b.emit(Op::Expand, {&b.ints({1}), &range_count(node, b)});
  return range_from(node, b, b.emit(Op::CumSum, {&ones, &b.index(0)}, {Attribute::of_int("exclusive", 1)}));
}

}  // namespace

void add_layout_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"expand-by-tile", {"Expand"}, expand_by_tile, kExact, "Tile"},
          {"expand-by-mul", {"Expand"}, expand_by_mul, kExact, "Mul by ones; And for bool"},
          {"expand-by-gather", {"Expand"}, expand_by_gather, kExact, "Gather for each axis"},
          {"expand-by-concat", {"Expand"}, expand_by_concat, kExact, "Concat of copies", "Fixed sizes, to 256"},
          {"tile-by-concat", {"Tile"}, tile_by_concat, kExact, "Concat of copies", "Fixed counts, to 256"},
          {"tile-by-expand", {"Tile"}, tile_by_expand, kExact, "Unsqueeze, Expand, Reshape"},
          {"tile-by-gather", {"Tile"}, tile_by_gather, kExact, "Gather at `i mod n`"},
          {"reshaping-by-reshape",
           {"Flatten", "Identity", "Squeeze", "Unsqueeze"},
           reshaping_by_reshape,
           kExact,
           "Reshape"},
          {"one-axis-at-a-time",
           {"Squeeze", "Unsqueeze"},
           one_axis_at_a_time,
           kExact,
           "Itself, once for each axis",
           "Fixed axes"},
          {"reshape-by-axes",
           {"Reshape"},
           reshape_by_axes,
           kExact,
           "Squeeze, Unsqueeze and Flatten",
           "It does no more than those can"},
          {"depth-to-space-by-transpose",
           {"DepthToSpace"},
           depth_to_space_by_transpose,
           kExact,
           "Reshape, Transpose, Reshape"},
          {"space-to-depth-by-transpose",
           {"SpaceToDepth"},
           space_to_depth_by_transpose,
           kExact,
           "Reshape, Transpose, Reshape"},
          {"shape-by-constant", {"Shape", "Size"}, shape_by_constant, kExact, "A constant", "Fixed dims"},
          {"size-by-shape", {"Size"}, size_by_shape, kExact, "Shape and ReduceProd"},
          {"fill-by-expand", {"ConstantOfShape"}, fill_by_expand, kExact, "Expand of a scalar"},
          {"range-by-table",
           {"Range"},
           range_by_table,
           kRounds,
           "Slice of a constant table",
           "A length that is fixed, or bounded by `--assume`"},
          {"range-by-cum-sum", {"Range"}, range_by_cum_sum, kRounds, "CumSum of ones"},
      });
}

}  // namespace tensoropt
