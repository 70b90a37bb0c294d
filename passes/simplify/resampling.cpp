// Images that are enlarged by computed sizes, or cut into interleaved phases, have forms with less to compute.
#include <algorithm>
#include <bit>
#include <utility>

#include "ir/node_queries.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// Only factors by which float arithmetic is exact.
std::optional<double> exact_scale(Dim from, Dim to) {
  constexpr int64_t kLargest = 64;
  for (int64_t factor = 1; factor <= kLargest; ++factor) {
    if (proven_equal(from * factor, to)) return static_cast<double>(factor);
    if (std::has_single_bit(static_cast<uint64_t>(factor)) && proven_equal(to * factor, from))
      return 1 / static_cast<double>(factor);
  }
  return std::nullopt;
}

Outcome resize_by_scales(Node& resize, Rewriter& rewriter) {
  const Value* sizes = resize.optional_input(3);
  if (sizes == nullptr || sizes->constant() != nullptr || !resize.input(0).has_shape() || !sizes->type.elements)
    return declined();
  const Shape& shape = resize.input(0).shape();
  const Ints* listed = resize.ints_attr("axes");
  const Ints axes = listed != nullptr && !listed->empty() ? *listed : axis_range(0, shape.size());
  if (axes.size() != sizes->type.elements->size() || !axis_mask(axes, shape.size()) ||
      resize.string_attr("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      resize.string_attr("coordinate_transformation_mode") == "tf_crop_and_resize")
    return declined();
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto scale = exact_scale(shape[*normalize_axis(axes[i], shape.size())], (*sizes->type.elements)[i]);
    if (!scale) return declined("its sizes are no fixed multiple of its input's");
    scales.push_back(*scale);
  }
  return rewriter.replace_inputs(resize, {&resize.input(0), resize.optional_input(1), &rewriter.floats(scales)});
}

// Every `steps[axis]`-th element of `source`, from `starts[axis]` on.
struct Phase {
  Value* source;
  Ints starts;
  Ints steps;
  bool is_refused = false;
};

std::optional<Phase> phase_of(Value& piece, const Legality& legality) {
  Phase phase{&piece, Ints(piece.rank(), 0), Ints(piece.rank(), 1)};
  while (const Node* slice = producer_if(*phase.source, Op::Slice)) {
    const auto axes = slice->input(0).has_shape() ? slice_axes(*slice, piece.rank()) : std::nullopt;
    const auto takes_a_phase = [&](const SliceAxis& each) {
      const Dim size = slice->input(0).shape()[each.axis];
      const auto [first, count] = slice_extent(each, size);
      return each.start.is_constant() && each.step.is_constant() && each.start.value() >= 0 &&
             each.start.value() < each.step.value() && phase.steps[each.axis] == 1 &&
             proven_equal(count * each.step, size);
    };
    if (!axes || !std::ranges::all_of(*axes, takes_a_phase)) break;
    for (const SliceAxis& each : *axes) {
      phase.starts[each.axis] = each.start.value();
      phase.steps[each.axis] = each.step.value();
    }
    phase.is_refused |= legality.violated(*slice) != 0;
    phase.source = &slice->input(0);
  }
  return phase.is_refused ? std::optional(phase) : std::nullopt;
}

// The strided axes, slowest first, if the phases count through all their starts as the digits of a number do.
std::optional<std::vector<size_t>> counting_order(const std::vector<Phase>& phases) {
  const Ints& steps = phases[0].steps;
  std::vector<size_t> order;
  size_t period = 1;
  while (period < phases.size()) {
    const auto axis = static_cast<size_t>(std::ranges::find(phases[period].starts, 1) - phases[period].starts.begin());
    if (axis == steps.size() || steps[axis] < 2 || std::ranges::count(order, axis) > 0) return std::nullopt;
    const auto step = static_cast<size_t>(steps[axis]);
    for (size_t i = 0; i < phases.size(); ++i) {
      if (std::cmp_not_equal(phases[i].starts[axis], i / period % step)) return std::nullopt;
    }
    order.insert(order.begin(), axis);
    period *= step;
  }
  const bool has_all = period == phases.size() && std::ssize(steps) - std::ranges::count(steps, 1) == std::ssize(order);
  return has_all ? std::optional(order) : std::nullopt;
}

// Only where the target refuses the Slices: the Transpose has a high rank, which other targets like less.
Outcome interleaved_slices_by_transpose(Node& concat, Rewriter& rewriter) {
  if (rewriter.legality().allows_everything() || !concat.output().has_shape()) return declined();
  const auto axis = normalize_axis(concat.int_attr("axis"), concat.output().rank());
  std::vector<Phase> phases;
  for (Value* piece : concat.inputs()) {
    const auto phase = piece->has_shape() ? phase_of(*piece, rewriter.legality()) : std::nullopt;
    if (!phase || (!phases.empty() && (phase->source != phases[0].source || phase->steps != phases[0].steps)))
      return declined();
    phases.push_back(*phase);
  }
  const auto strided = axis && phases.size() > 1 ? counting_order(phases) : std::nullopt;
  if (!strided) return declined("its Slices do not take each phase in turn");
  Shape split;
  Ints places;
  for (size_t i = 0; i < concat.output().rank(); ++i) {
    places.push_back(std::ssize(split));
    split.push_back(concat.input(0).shape()[i]);
    if (phases[0].steps[i] > 1) split.emplace_back(phases[0].steps[i]);
  }
  Ints order = places;
  for (size_t i = 0; i < strided->size(); ++i)
    order.insert(order.begin() + static_cast<int64_t>(*axis + i), places[(*strided)[i]] + 1);
  Value* blocks = rewriter.reshape_to(*phases[0].source, split);
  Value* result =
      blocks != nullptr ? rewriter.reshape_to(rewriter.transpose(*blocks, order), concat.output().shape()) : nullptr;
  return result != nullptr ? rewriter.replace(concat, *result) : declined();
}

}  // namespace

const Pass& resampling_pass() {
  static const Pass kPass{
      "resampling",
      "Give a Resize constant scales for computed sizes, and join refused strided Slices into a Transpose",
      {{"resize-by-scales", {Op::Resize}, resize_by_scales},
       {"interleaved-slices-by-transpose", {Op::Concat}, interleaved_slices_by_transpose}}};
  return kPass;
}

}  // namespace tensoropt
