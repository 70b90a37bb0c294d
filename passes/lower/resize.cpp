// Resize, one axis at a time. Its tables are formulas too, which fold where the sizes are fixed.
#include "passes/lower/formulas.h"
#include "passes/lower/interpolation.h"
#include "passes/rewrite/folding.h"

namespace tensoropt {
namespace {

using enum ElemType;

struct Axis {
  size_t index;
  Extent from;
  Extent to;
  // Float scalars. The last two bound the region of tf_crop_and_resize.
  Value* scale;
  Value* first = nullptr;
  Value* last = nullptr;
};

Value& entry(Builder& b, Value& list, size_t index) {
  if (const Tensor* fixed = list.constant()) return b.scalar(kFloat, fixed->doubles().at(index));
  return b.cast(b.gather(list, b.index(static_cast<int64_t>(index)), 0), kFloat);
}

Extent truncated(Builder& b, Value& size, Dim known) {
  if (const Value* fixed = fold_now(size, b))
    return static_cast<int64_t>(std::clamp<double>(fixed->constant()->doubles()[0], 0, INT32_MAX));
  return {known, [&size](Builder& at) -> Value& { return at.unsqueeze(at.cast(size, kInt64), {0}); }};
}

// Gives every axis the one scale with which none is larger, or none is smaller, than asked.
void keep_aspect_ratio(const Node& node, Builder& b, std::vector<Axis>& axes) {
  Values scales;
  for (const Axis& axis : axes) scales.push_back(axis.scale);
  Value& scale = b.emit(node.string_attr("keep_aspect_ratio_policy") == "not_larger" ? Op::Min : Op::Max, scales);
  for (Axis& axis : axes)
    axis = {axis.index, axis.from,  truncated(b, b.add(b.mul(axis.from.scalar(b, kFloat), scale), 0.5), Dim::unknown()),
            &scale,     axis.first, axis.last};
}

// Those that change.
std::vector<Axis> resized_axes(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Ints listed = node.ints_attr("axes") != nullptr ? *node.ints_attr("axes") : axis_range(0, rank_of(x));
  const bool by_sizes = node.optional_input(3) != nullptr && !is_empty_vector(node.input(3));
  const bool crops = node.string_attr("coordinate_transformation_mode") == "tf_crop_and_resize";
  Value& given = needed_input(node, by_sizes ? 3 : 2);
  if (given.has_rank(1) && proven_different(given.shape()[0], std::ssize(listed)))
    throw Refusal("its scales or sizes do not fit its axes");
  if (crops && needed_size(needed_input(node, 1), 0) != 2 * std::ssize(listed))
    throw Refusal("its region does not fit its axes");
  std::vector<Axis> axes;
  for (size_t i = 0; i < listed.size(); ++i) {
    const size_t index = needed_axis(listed[i], rank_of(x));
    Axis& axis = axes.emplace_back(index, extent(x, index));
    const Dim known = needed_shape(node.output()).at(index);
    axis.to = by_sizes ? extents_in(given).at(i) : Extent();
    axis.scale = by_sizes ? &b.div(axis.to.scalar(b, kFloat), axis.from.scalar(b, kFloat)) : &entry(b, given, i);
    if (crops) axis.first = &entry(b, node.input(1), i);
    if (crops) axis.last = &entry(b, node.input(1), listed.size() + i);
    if (!by_sizes)
      axis.to = single_number(*axis.scale) == 1.0
                    ? axis.from
                    : truncated(b, b.mul(axis.from.scalar(b, kFloat), *axis.scale), known);
  }
  if (crops && !by_sizes) throw Refusal("runtimes differ on the size of a region that is scaled");
  if (by_sizes && node.string_attr("keep_aspect_ratio_policy") != "stretch") keep_aspect_ratio(node, b, axes);
  const bool is_stretched = node.string_attr("keep_aspect_ratio_policy") == "stretch";
  std::erase_if(axes, [&](const Axis& axis) {
    const bool is_whole = !crops || (single_number(*axis.first) == 0.0 && single_number(*axis.last) == 1.0);
    return is_whole && (by_sizes ? is_stretched && proven_equal(axis.from.dim(), axis.to.dim())
                                 : single_number(*axis.scale) == 1.0);
  });
  return axes;
}

// Where each element of the result lies in the input.
Value& coordinates(const Node& node, Builder& b, const Axis& axis) {
  const std::string_view mode = node.string_attr("coordinate_transformation_mode");
  Value& places = positions(b, axis.to, kFloat);
  Value& from = axis.from.scalar(b, kFloat);
  Value& to = axis.to.scalar(b, kFloat);
  if (mode == "asymmetric") return b.div(places, *axis.scale);
  Value& gaps = b.max(b.sub(to, 1), 1);
  if (mode == "align_corners") return b.div(b.mul(places, b.sub(from, 1)), gaps);
  if (mode == "tf_crop_and_resize") {
    Value& span = b.sub(from, 1);
    Value& spread =
        b.add(b.mul(*axis.first, span), b.div(b.mul(b.mul(places, b.sub(*axis.last, *axis.first)), span), gaps));
    return b.where(b.greater(to, 1), spread, b.mul(b.mul(b.add(*axis.first, *axis.last), 0.5), span));
  }
  Value& centres = b.sub(b.div(b.add(places, 0.5), *axis.scale), 0.5);
  if (mode == "pytorch_half_pixel") return b.mul(centres, b.cast(b.greater(to, 1), kFloat));
  if (mode == "half_pixel_symmetric")
    return b.add(b.mul(b.mul(from, 0.5), b.sub(1, b.div(to, b.mul(from, *axis.scale)))), centres);
  if (mode != "half_pixel") throw Refusal(cat("it has the coordinate mode ", quote(mode)));
  return centres;
}

Value& as_index(Builder& b, Value& place, const Axis& axis) {
  return b.cast(b.min(b.max(place, 0), (axis.from - 1).scalar(b, kFloat)), kInt64);
}

// `sample` gives the image resized along one axis.
template <typename Sample>
Spelled resize_each_axis(const Node& node, Builder& b, Sample sample) {
  Value* result = &node.input(0);
  Value* outside = nullptr;
  for (const Axis& axis : resized_axes(node, b)) {
    Value& places = coordinates(node, b, axis);
    result = &sample(*result, axis, places);
    if (axis.first == nullptr) continue;
    Value& beyond = along(b, b.either(b.less(places, 0), b.greater(places, (axis.from - 1).scalar(b, kFloat))),
                          axis.index, result->rank());
    outside = outside != nullptr ? &b.either(*outside, beyond) : &beyond;
  }
  return outside != nullptr ? select(b, *outside, node.float_attr("extrapolation_value"), *result) : *result;
}

Spelled resize_by_gather(const Node& node, Builder& b) {
  if (node.string_attr("mode") != "nearest") return {};
  const std::string_view rounding = node.string_attr("nearest_mode");
  return resize_each_axis(node, b, [&](Value& x, const Axis& axis, Value& places) -> Value& {
    const bool goes_up = rounding == "ceil" || rounding == "round_prefer_floor";
    Value& moved = rounding.starts_with("round") ? b.add(places, goes_up ? -0.5 : 0.5) : places;
    return b.gather(x, as_index(b, b.emit(goes_up ? Op::Ceil : Op::Floor, {&moved}), axis), axis.index);
  });
}

// Where each element is simply repeated.
Spelled resize_by_expand(const Node& node, Builder& b) {
  const std::string_view mode = node.string_attr("coordinate_transformation_mode");
  const std::string_view rounding = node.string_attr("nearest_mode");
  const bool repeats =
      mode == "asymmetric" ? rounding == "floor" : mode.ends_with("half_pixel") && rounding.starts_with("round");
  if (node.string_attr("mode") != "nearest" || !repeats) return {};
  Value* result = &node.input(0);
  for (const Axis& axis : resized_axes(node, b)) {
    const Dim factor = exact_div(axis.to.dim(), axis.from.dim()).value_or(Dim::unknown());
    const Value* scale = fold_now(*axis.scale, b);
    if (!factor.is_constant() || (scale != nullptr && single_number(*scale) != static_cast<double>(factor.value())))
      throw Refusal("a scale is no whole number");
    const Extent before = product(extents(*result, 0, axis.index + 1)),
                 after = product(extents(*result, axis.index + 1));
    Value& repeated = expand(b, reshape(b, *result, {before, 1, after}), {before, factor.value(), after});
    result = &reshape(
        b, repeated,
        extents(*result, 0, axis.index) + Extents{axis.from * factor.value()} + extents(*result, axis.index + 1));
  }
  return *result;
}

// Both are [to, taps].
struct Taps {
  Value& indices;
  Value& weights;
};

Taps taps_at(const Node& node, Builder& b, const Axis& axis, Value& places) {
  const bool is_cubic = node.string_attr("mode") == "cubic";
  // Against aliasing, the filter widens as the image shrinks.
  Value& sharpness = node.int_attr("antialias") != 0 ? b.min(*axis.scale, 1) : b.scalar(kFloat, 1);
  const Extent radius = truncated(b, b.emit(Op::Ceil, {&b.div(is_cubic ? 2 : 1, sharpness)}), Dim::unknown());
  limit_elements(radius * axis.to);
  Value& column = b.unsqueeze(places, {1});
  Value& sources = b.add(b.floor(column), b.sub(positions(b, radius * 2, kFloat), (radius - 1).scalar(b, kFloat)));
  Value& distances = b.mul(b.sub(sources, column), sharpness);
  Value* weights =
      is_cubic ? &cubic_weight(b, distances, node.float_attr("cubic_coeff_a")) : &linear_weight(b, distances);
  const bool excludes = node.int_attr("exclude_outside") != 0;
  if (excludes)
    weights =
        &b.where(b.either(b.less(sources, 0), b.greater(sources, (axis.from - 1).scalar(b, kFloat))), 0, *weights);
  if (excludes || node.int_attr("antialias") != 0)
    weights = &b.div(*weights, b.max(b.reduce(Op::ReduceSum, *weights, {1}), 1e-30));
  return {as_index(b, sources, axis), b.cast(*weights, node.input(0).elem())};
}

bool interpolates_floats(const Node& node) {
  if (node.string_attr("mode") == "nearest") return false;
  if (!holds_floats(node.input(0))) throw Refusal("runtimes differ on how they round interpolated integers");
  return true;
}

Spelled resize_by_taps(const Node& node, Builder& b) {
  if (!interpolates_floats(node)) return {};
  return resize_each_axis(node, b, [&](Value& x, const Axis& axis, Value& places) -> Value& {
    const Taps taps = taps_at(node, b, axis, places);
    Value& weights = b.unsqueeze(taps.weights, axis_range(2, x.rank() - axis.index + 1));
    return b.reduce(Op::ReduceSum, b.mul(b.gather(x, taps.indices, axis.index), weights),
                    {static_cast<int64_t>(axis.index) + 1}, false);
  });
}

Spelled resize_by_matmul(const Node& node, Builder& b) {
  if (!interpolates_floats(node)) return {};
  assume_finite(b, node.input(0));
  return resize_each_axis(node, b, [&](Value& x, const Axis& axis, Value& places) -> Value& {
    limit_elements(axis.from * axis.to * 4);
    const Taps taps = taps_at(node, b, axis, places);
    Value& meets = b.cast(b.equal(b.unsqueeze(positions(b, axis.from), {1, 2}), taps.indices), x.elem());
    const size_t last = x.rank() - 1;
    return move_axis(
        b, b.matmul(move_axis(b, x, axis.index, last), b.reduce(Op::ReduceSum, b.mul(meets, taps.weights), {2}, false)),
        last, axis.index);
  });
}

}  // namespace

void add_resize_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"resize-by-gather", {"Resize", "Upsample"}, resize_by_gather, kExact, "Gather for each axis", "Nearest"},
          {"resize-by-expand",
           {"Resize", "Upsample"},
           resize_by_expand,
           kExact,
           "Reshape and Expand",
           "Nearest, where that repeats each element"},
          {"resize-by-taps",
           {"Resize", "Upsample"},
           resize_by_taps,
           kRoundsAndZero,
           "Gather, Mul and ReduceSum for each axis",
           "Linear or cubic, on floats"},
          {"resize-by-matmul",
           {"Resize", "Upsample"},
           resize_by_matmul,
           kRoundsAndZero,
           "MatMul for each axis",
           "The same; needs `--approximate` unless known to be finite"},
      });
}

}  // namespace tensoropt
