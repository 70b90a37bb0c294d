// GridSample and AffineGrid.
#include "passes/lower/formulas.h"
#include "passes/lower/interpolation.h"

namespace tensoropt {
namespace {

// Folds a coordinate back into [low, high] as two facing mirrors would.
Value& reflected(Builder& b, Value& x, double low, Value& high) {
  Value& span = b.sub(high, low);
  Value& period = b.max(b.mul(span, 2), 1e-20);
  Value& distance = b.abs(b.sub(x, low));
  Value& phase = b.min(b.max(b.sub(distance, b.mul(b.floor(b.div(distance, period)), period)), 0), period);
  return b.add(b.sub(span, b.abs(b.sub(phase, span))), low);
}

// Both are [N, points, taps].
struct GridTaps {
  Value* indices;
  Value* weights;
};

GridTaps taps_along(const Node& node, Builder& b, Value& normalized, const Extent& extent) {
  const std::string_view mode = node.string_attr("mode");
  const std::string_view padding = node.string_attr("padding_mode");
  const bool aligns = node.int_attr("align_corners") != 0;
  Value& size = extent.scalar(b, normalized.elem());
  Value& last = b.sub(size, 1);
  Value& share = b.add(normalized, 1);
  Value* x = aligns ? &b.mul(b.mul(share, 0.5), last) : &b.mul(b.sub(b.mul(share, size), 1), 0.5);
  const bool is_cubic = mode.ends_with("cubic");
  if (is_cubic && node.string_attr("padding_mode") == "border")
    throw Refusal("runtimes differ on where a cubic sample meets the border");
  Value* sources = &b.emit(Op::Round, {x});
  Value* weights = nullptr;
  if (mode != "nearest") {
    sources = &b.add(b.floor(*x), b.sub(positions(b, is_cubic ? 4 : 2, x->elem()), is_cubic ? 1 : 0));
    weights = is_cubic ? &cubic_weight(b, b.sub(*sources, *x), -0.75) : &linear_weight(b, b.sub(*sources, *x));
  }
  if (padding == "reflection")
    sources = &b.floor(b.add(reflected(b, *sources, aligns ? 0 : -0.5, aligns ? last : b.add(last, 0.5)), 0.5));
  Value& inside = b.min(b.max(*sources, 0), last);
  if (padding == "zeros") {
    Value& counts = b.cast(b.equal(inside, *sources), x->elem());
    weights = weights != nullptr ? &b.mul(*weights, counts) : &counts;
  }
  return {&b.cast(inside, ElemType::kInt64), weights};
}

// The grid's last axis goes (x, y, ...), which is the image's axes backwards.
Spelled grid_sample_by_gather(const Node& node, Builder& b) {
  Value& image = node.input(0);
  if (!holds_floats(image)) throw Refusal("it samples no floats");
  assume_finite(b, image);
  const size_t rank = rank_of(image);
  const Extent batch = extent(image, 0), channels = extent(image, 1);
  const Extents points = extents(node.input(1), 1, rank - 1);
  Value& grid = reshape(b, node.input(1), {batch, product(points), static_cast<int64_t>(rank) - 2});
  const auto outer = [&](Op op, Value& x, Value& y) {
    Value& pairs = b.binary(op, b.unsqueeze(x, {3}), b.unsqueeze(y, {2}));
    return &reshape(b, pairs, extents(pairs, 0, 2) + Extents{extent(x, 2) * extent(y, 2)});
  };
  GridTaps all{&b.unsqueeze(positions(b, batch), {1, 2}), nullptr};
  for (size_t axis = 2; axis < rank; ++axis) {
    const auto column = static_cast<int64_t>(rank - 1 - axis);
    const GridTaps own = taps_along(node, b, part(b, grid, 2, column, column + 1), extent(image, axis));
    all.indices = outer(Op::Add, b.mul(*all.indices, extent(image, axis).scalar(b)), *own.indices);
    all.weights = all.weights != nullptr ? outer(Op::Mul, *all.weights, *own.weights) : own.weights;
  }
  Value* samples = &b.gather(
      reshape(b, move_axis(b, image, 1, rank - 1), {batch * product(extents(image, 2)), channels}), *all.indices, 0);
  if (all.weights != nullptr) samples = &b.mul(*samples, b.unsqueeze(b.cast(*all.weights, image.elem()), {3}));
  return reshape(b, b.transpose(b.reduce(Op::ReduceSum, *samples, {2}, false), {0, 2, 1}),
                 Extents{batch, channels} + points);
}

// The centres or the corners of the cells, from -1 to 1.
Value& grid_coordinates(const Node& node, Builder& b, const Extent& count, ElemType elem) {
  Value& index = positions(b, count, elem);
  Value& cells = count.scalar(b, elem);
  if (node.int_attr("align_corners") == 0) return b.sub(b.div(b.add(b.add(index, index), 1), cells), 1);
  // From the end, since ONNX Runtime puts a single corner at 1.
  Value& last = b.sub(cells, 1);
  Value& share = b.div(b.sub(last, index), b.max(last, 1));
  return b.sub(1, b.add(share, share));
}

// The standard's form fails on a batch of 1.
Spelled affine_grid_by_arithmetic(const Node& node, Builder& b) {
  Value& theta = node.input(0);
  const Extents sizes = extents_in(node.input(1));
  if (sizes.size() != 4 && sizes.size() != 5) throw Refusal("its grid is neither 2-D nor 3-D");
  const size_t rank = sizes.size() - 2;
  const auto column = [&](size_t index) -> Value& {
    return b.unsqueeze(b.gather(theta, b.index(static_cast<int64_t>(index)), 2), axis_range(1, rank + 1));
  };
  Value* grid = &column(rank);
  // Column 0 goes with the last axis.
  for (size_t i = 0; i < rank; ++i) {
    Value& line = grid_coordinates(node, b, sizes[rank + 1 - i], needed_elem(theta));
    grid = &b.add(*grid, b.mul(b.unsqueeze(line, axis_range(1, i + 2)), column(i)));
  }
  return *grid;
}

}  // namespace

void add_sampling_lowerings(Lowerings& table) {
  table.insert(table.end(),
               {
                   {"grid-sample-by-gather",
                    {"GridSample"},
                    grid_sample_by_gather,
                    kRoundsAndZero,
                    "Gather at the corners, Mul and ReduceSum",
                    "Floats; needs `--approximate` unless known to be finite"},
                   {"affine-grid-by-arithmetic", {"AffineGrid"}, affine_grid_by_arithmetic, kRounds, "Mul and Add"},
               });
}

}  // namespace tensoropt
