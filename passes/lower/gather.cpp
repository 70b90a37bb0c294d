// Taking parts of a tensor: the Gathers, Slice, Split and Pad.
#include "passes/lower/formulas.h"
#include "passes/lower/places.h"
#include "passes/target/runtime_quirks.h"

namespace tensoropt {
namespace {

constexpr size_t kMostRuns = 256;

void refuse_strings(const Value& x) {
  if (gathers_wrongly(x)) throw Refusal("ONNX Runtime's Gather loses strings");
}

Extents gathered_extents(const Node& node, size_t axis) {
  return extents(node.input(0), 0, axis) + extents(node.input(1)) + extents(node.input(0), axis + 1);
}

Spelled gather_by_slices(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t axis = axis_of(node, x);
  const Ints indices = needed_ints(node, 1);
  Values runs;
  for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
    while (end < indices.size() && indices[end] == indices[end - 1] + 1 && indices[end] != 0) ++end;
    if (runs.size() == kMostRuns) throw Refusal(cat("it would take more than ", kMostRuns, " Slices"));
    // The slice [-1, 0) would be empty.
    runs.push_back(&b.slice(x, {indices[first]}, {indices[end - 1] == -1 ? INT64_MAX : indices[end - 1] + 1},
                            {static_cast<int64_t>(axis)}));
  }
  return reshape(b, runs.empty() ? part(b, x, axis, 0, 0) : b.concat(runs, axis), gathered_extents(node, axis));
}

// As [before, axis, after].
Value& around_axis(Builder& b, Value& x, size_t axis) {
  return reshape(b, x, {product(extents(x, 0, axis)), extent(x, axis), product(extents(x, axis + 1))});
}

Spelled gather_by_elements(const Node& node, Builder& b) {
  const size_t axis = axis_of(node, node.input(0));
  Value& x = around_axis(b, node.input(0), axis);
  const Extent count = product(extents(node.input(1)));
  Value& indices = expand(b, reshape(b, node.input(1), {1, count, 1}), {extent(x, 0), count, extent(x, 2)});
  return reshape(b, b.emit(Op::GatherElements, {&x, &indices}, {Attribute::of_int("axis", 1)}),
                 gathered_extents(node, axis));
}

Spelled gather_by_one_hot(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t axis = axis_of(node, x);
  const Extent size = extent(x, axis);
  const Extent count = product(extents(node.input(1)));
  limit_elements(size * count);
  assume_finite(b, x);
  Value& is_hot = b.equal(reshape(b, from_front(b, node.input(1), size), {count, 1}), positions(b, size));
  Value& rows = axis == 0 ? reshape(b, x, {size, product(extents(x, 1))}) : around_axis(b, x, axis);
  return reshape(b, b.matmul(b.cast(is_hot, x.elem()), rows), gathered_extents(node, axis));
}

Spelled gather_by_index_matrix(const Node& node, Builder& b) {
  if (rank_of(node.input(1)) == 2) return {};
  Value& indices = reshape(b, node.input(1), {1, product(extents(node.input(1)))});
  const size_t axis = axis_of(node, node.input(0));
  return reshape(b, b.gather(node.input(0), indices, axis), gathered_extents(node, axis));
}

Spelled gather_elements_by_gather(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return b.gather(reshape(b, x, {product(extents(x))}), element_places(b, x, node.input(1), axis_of(node, x)), 0);
}

Spelled gather_nd_by_gather(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const auto batch = static_cast<size_t>(node.int_attr("batch_dims"));
  Value& places = slice_places(b, x, node.input(1), batch);
  const size_t indexed = batch + static_cast<size_t>(extent(node.input(1), -1).fixed());
  Value& rows = reshape(b, x, Extents{product(extents(x, 0, indexed))} + extents(x, indexed));
  refuse_strings(rows);
  return b.gather(rows, places, 0);
}

Spelled split_by_slices(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t axis = axis_of(node, x);
  const Extent size = extent(x, axis);
  const int64_t count = std::ssize(node.outputs());
  Extents sizes =
      node.optional_input(1) != nullptr ? extents_in(node.input(1)) : Extents(count, (size + (count - 1)) / count);
  if (std::ssize(sizes) != count) throw Refusal("it has not one size for each output");
  Spelled parts;
  Extent first = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Extent end = i + 1 == count ? size : first + sizes[i];
    parts.push_back(&part(b, x, axis, first, end));
    first = end;
  }
  return parts;
}

// What a Slice takes from one axis.
struct Stride {
  Extent first;
  Extent count;
  int64_t step;
};

Extent clamped(const Extent& index, const Extent& size, int64_t low, const Extent& high, Dim known) {
  return {known, [=](Builder& b) -> Value& {
            return b.min(b.max(from_front(b, index.vector(b), size), low), high.vector(b));
          }};
}

template <typename Take>
Spelled slice_each_axis(const Node& node, Take take) {
  Value& x = node.input(0);
  if (node.optional_input(3) != nullptr) needed_ints(node, 3);
  const auto axes = slice_axes(node, rank_of(x));
  const Extents starts = extents_in(node.input(1));
  const Extents ends = extents_in(node.input(2));
  if (!axes || starts.size() != axes->size() || ends.size() != axes->size())
    throw Refusal("its axes do not fit its bounds");
  Value* result = &x;
  for (size_t i = 0; i < axes->size(); ++i) {
    const SliceAxis& axis = (*axes)[i];
    const int64_t step = node.optional_input(4) != nullptr ? needed_ints(node, 4).at(i) : 1;
    if (step == 0 || step == INT64_MIN || (step < 0 && (ends[i].is(INT32_MAX) || ends[i].is(INT64_MAX))))
      throw Refusal("runtimes differ on this step and end");
    const Extent size = extent(x, axis.axis);
    const Extent high = step > 0 ? size : size - 1;
    const SliceExtent known = slice_extent(axis, size.dim());
    const Extent first = clamped(starts[i], size, 0, high, known.first);
    const Extent last = clamped(ends[i], size, step > 0 ? 0 : -1, high, Dim::unknown());
    const int64_t stride = std::min<int64_t>(std::abs(step), INT32_MAX);
    const Extent count(known.count, [=](Builder& b) -> Value& {
      return b.div(b.add(b.max((step > 0 ? last - first : first - last).vector(b), 0), stride - 1), stride);
    });
    result = &take(*result, axis.axis, Stride{first, count, step > 0 ? stride : -stride});
  }
  return *result;
}

Spelled slice_by_gather(const Node& node, Builder& b) {
  refuse_strings(node.input(0));
  return slice_each_axis(node, [&](Value& x, size_t axis, const Stride& taken) -> Value& {
    return b.gather(x, b.add(b.mul(positions(b, taken.count), taken.step), taken.first.scalar(b)), axis);
  });
}

Spelled slice_by_split(const Node& node, Builder& b) {
  return slice_each_axis(node, [&](Value& x, size_t axis, const Stride& taken) -> Value& {
    if (taken.step != 1) throw Refusal("it has a step other than 1");
    const int64_t first = taken.first.fixed();
    const int64_t rest = needed_size(x, axis) - first - taken.count.fixed();
    Ints sizes{taken.count.fixed()};
    if (first > 0) sizes.insert(sizes.begin(), first);
    if (rest > 0) sizes.push_back(rest);
    return sizes.size() == 1 ? x : b.split(x, axis, sizes).output(first > 0 ? 1 : 0);
  });
}

// The axis is folded into rows of one step, and a column of those is taken.
Spelled slice_by_reshape(const Node& node, Builder& b) {
  if (node.optional_input(4) == nullptr) return {};
  return slice_each_axis(node, [&](Value& x, size_t axis, const Stride& taken) -> Value& {
    if (taken.step < 0) throw Refusal("it goes backwards");
    if (taken.step == 1 || proven_at_least(1, taken.count.dim()))
      return part(b, x, axis, taken.first, taken.first + taken.count);
    const Extent span = taken.count * taken.step;
    const int64_t overhang = std::max<int64_t>((taken.first + span - extent(x, axis)).fixed(), 0);
    const int64_t column = overhang == 0 ? 0 : std::min(overhang, taken.first.fixed());
    Ints amounts(2 * x.rank());
    amounts[x.rank() + axis] = overhang - column;
    Value& whole_rows = part(b, pad(b, x, amounts), axis, taken.first - column, taken.first - column + span);
    const Extents before = extents(x, 0, axis), after = extents(x, axis + 1);
    Value& rows = reshape(b, whole_rows, {product(before) * taken.count, taken.step, product(after)});
    return reshape(b, part(b, rows, 1, column, column + 1), before + Extents{taken.count} + after);
  });
}

// Crops first, and then calls `widen` with the amounts for each axis that grows.
template <typename Widen>
Spelled pad_each_axis(const Node& node, Builder& b, Widen widen) {
  const size_t rank = rank_of(node.input(0));
  const Extents given = extents_in(node.input(1));
  const Ints axes = node.optional_input(3) != nullptr ? needed_ints(node, 3) : axis_range(0, rank);
  if (given.size() != 2 * axes.size()) throw Refusal("it has not two amounts for each axis");
  Value* result = &node.input(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = needed_axis(axes[i], rank);
    const auto growth = [](const Extent& amount) {
      return Extent(max(amount.dim(), 0), [=](Builder& at) -> Value& { return at.max(amount.vector(at), 0); });
    };
    const Extent before = growth(given[i]), after = growth(given[axes.size() + i]);
    const auto crop = [&] {
      result = &part(b, *result, axis, before - given[i], extent(*result, axis) - (after - given[axes.size() + i]));
    };
    // A crop may reach into what the other end gains.
    const bool crops_last = node.string_attr("mode") == "constant";
    if (!crops_last) crop();
    if (!before.is(0) || !after.is(0)) result = &widen(*result, axis, before, after);
    if (crops_last) crop();
  }
  return *result;
}

Spelled pad_by_concat(const Node& node, Builder& b) {
  const std::string_view mode = node.string_attr("mode");
  return pad_each_axis(node, b, [&](Value& x, size_t axis, const Extent& before, const Extent& after) -> Value& {
    const Extent size = extent(x, axis);
    const auto border = [&](const Extent& amount, bool is_first) -> Value& {
      const Extents shape = extents(x, 0, axis) + Extents{amount} + extents(x, axis + 1);
      if (mode == "constant")
        return expand(
            b, node.optional_input(2) != nullptr ? reshape(b, node.input(2), {}) : b.scalar(needed_elem(x), 0), shape);
      const Ints on{static_cast<int64_t>(axis)};
      if (mode == "edge")
        return expand(b, is_first ? b.slice(x, {0}, {1}, on) : b.slice(x, {-1}, {INT64_MAX}, on), shape);
      const int64_t count = amount.fixed();
      // Runtimes refuse a wider reflection, but wrap as often as it takes.
      if (mode == "wrap" ? !proven_at_least(size.dim(), count) : proven_at_least(count, size.dim()))
        throw Refusal("it may pad by more than its axis holds");
      if (mode == "wrap") return is_first ? b.slice(x, {-count}, {INT64_MAX}, on) : b.slice(x, {0}, {count}, on);
      return is_first ? b.slice(x, {count}, {0}, on, {-1}) : b.slice(x, {-2}, {-2 - count}, on, {-1});
    };
    Values parts{&x};
    if (!before.is(0)) parts.insert(parts.begin(), &border(before, true));
    if (!after.is(0)) parts.push_back(&border(after, false));
    return b.concat(parts, axis);
  });
}

Spelled pad_by_gather(const Node& node, Builder& b) {
  const std::string_view mode = node.string_attr("mode");
  if (mode == "constant") return {};
  refuse_strings(node.input(0));
  return pad_each_axis(node, b, [&](Value& x, size_t axis, const Extent& before, const Extent& after) -> Value& {
    const Extent size = extent(x, axis);
    Value& places = b.sub(positions(b, before + size + after), before.scalar(b));
    Value& last = (size - 1).scalar(b);
    if (mode == "edge") return b.gather(x, b.min(b.max(places, 0), last), axis);
    if (mode == "wrap") return b.gather(x, b.binary(Op::Mod, places, size.scalar(b)), axis);
    Value& phase = b.binary(Op::Mod, places, b.max(b.mul(last, 2), 1));
    return b.gather(x, b.sub(last, b.abs(b.sub(phase, last))), axis);
  });
}

}  // namespace

void add_gather_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"gather-by-slices",
           {"Gather"},
           gather_by_slices,
           kExact,
           "Slices and Concat",
           "Constant indices, in up to 256 runs"},
          {"gather-by-index-matrix",
           {"Gather"},
           gather_by_index_matrix,
           kExact,
           "Gather with indices of rank 2, and Reshape"},
          {"gather-by-elements", {"Gather"}, gather_by_elements, kExact, "GatherElements"},
          {"gather-by-one-hot",
           {"Gather"},
           gather_by_one_hot,
           kLosesZeroSign,
           "MatMul with a one-hot matrix",
           "Floats need `--approximate` unless known to be finite"},
          {"gather-elements-by-gather",
           {"GatherElements"},
           gather_elements_by_gather,
           kExact,
           "Gather from the flattened data"},
          {"gather-nd-by-gather", {"GatherND"}, gather_nd_by_gather, kExact, "Gather from the flattened data"},
          {"split-by-slices", {"Split"}, split_by_slices, kExact, "Slices"},
          {"slice-by-split", {"Slice"}, slice_by_split, kExact, "Split", "Fixed bounds and sizes, and steps of 1"},
          {"slice-by-gather", {"Slice"}, slice_by_gather, kExact, "Gather", "Fixed axes and steps"},
          {"slice-by-reshape",
           {"Slice"},
           slice_by_reshape,
           kExact,
           "Reshape, and Slices with steps of 1",
           "Forward steps"},
          {"pad-by-concat", {"Pad"}, pad_by_concat, kExact, "Concat with a fill, or with Slices of the input"},
          {"pad-by-gather", {"Pad"}, pad_by_gather, kExact, "Gather", "Reflect, edge and wrap"},
      });
}

}  // namespace tensoropt
