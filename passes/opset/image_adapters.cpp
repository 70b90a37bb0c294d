// Resampling and pooling.
#include <algorithm>
#include <cmath>

#include "passes/opset/step.h"

namespace tensoropt {
namespace {

constexpr std::string_view kCoordinates = "coordinate_transformation_mode";

void rename_mode(Node& node, std::string_view from, const std::string& to) {
  if (node.string_attr("mode", "") == from) node.set_attribute(Attribute::of_string("mode", to));
}

bool only_enlarges(const std::vector<double>& scales) {
  return std::ranges::all_of(scales, [](double scale) { return scale >= 1; });
}
bool only_shrinks(const std::vector<double>& scales) {
  return std::ranges::all_of(scales, [](double scale) { return scale <= 1; });
}

void list_upsample_scales(Step& step) {
  Node& node = step.node;
  node.set_attribute(
      Attribute::of_floats("scales", {1, 1, node.float_attr("height_scale", 1), node.float_attr("width_scale", 1)}));
  node.remove_attribute("height_scale");
  node.remove_attribute("width_scale");
  rename_mode(node, "bilinear", "linear");
}

void name_upsample_scales(Step& step) {
  Node& node = step.node;
  const Attribute::Floats scales = node.attribute("scales")->list<Attribute::Floats>();
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1)
    throw Refusal("it scales more than the height and width of an image");
  node.remove_attribute("scales");
  node.set_attribute(Attribute::of_float("height_scale", scales[2]));
  node.set_attribute(Attribute::of_float("width_scale", scales[3]));
  rename_mode(node, "linear", "bilinear");
}

void scales_to_input(Step& step) {
  const Attribute::Floats& scales = step.node.attribute("scales")->list<Attribute::Floats>();
  step.node.set_input(1, &step.floats({scales.begin(), scales.end()}));
  step.node.remove_attribute("scales");
}

void scales_to_attribute(Step& step) {
  const std::vector<double> scales = needed_numbers(step.node, 1);
  step.node.set_attribute(Attribute::of_floats("scales", {scales.begin(), scales.end()}));
  keep_first_inputs(step.node, 1);
}

Value& resize_as_before_11(Step& step, Value& input, Value& scales, const std::string& rounding) {
  Attributes attributes = step.node.attributes;
  attributes.push_back(Attribute::of_string(std::string(kCoordinates), "asymmetric"));
  attributes.push_back(Attribute::of_string("nearest_mode", rounding));
  return step.emit(Op::Resize, {&input, nullptr, &scales}, std::move(attributes));
}

void upsample_to_resize(Step& step) {
  Node& node = step.node;
  rename_mode(node, "bilinear", "linear");
  step.replace(step.target == 10 ? step.insert(10, Op::Resize, node.inputs(), node.attributes).output()
                                 : resize_as_before_11(step, node.input(0), node.input(1), "floor"));
}

void resize_to_upsample(Step& step) {
  if (!only_enlarges(needed_numbers(step.node, 1))) throw Refusal("it shrinks its input, which Upsample cannot");
  step.replace(step.insert(9, Op::Upsample, step.node.inputs(), step.node.attributes).output());
}

bool surely_grows(const Value& input, const std::vector<double>& scales) {
  for (size_t axis = 0; axis < scales.size(); ++axis) {
    const int64_t least =
        input.has_rank(scales.size()) ? std::max<int64_t>(bounds(resolve(input.shape()[axis])).low, 1) : 1;
    if (static_cast<float>(least) * static_cast<float>(scales[axis]) >= static_cast<float>(least + 1)) return true;
  }
  return false;
}

Value& enlarge_by_gather(Step& step, Value& input, Value& scales) {
  const Tensor* fixed = step.node.input(1).constant();
  Value* result = &input;
  for (size_t axis = 0; axis < needed_shape(input).size(); ++axis) {
    if (fixed != nullptr && fixed->doubles().at(axis) <= 1) continue;
    Value& scale = step.gather(scales, step.index(static_cast<int64_t>(axis)), 0);
    Value& size = step.cast(step.squeeze(step.sizes(input, axis, axis + 1), {0}), ElemType::kFloat);
    Value& places =
        step.emit(Op::Range, {&step.index(0), &step.cast(step.mul(size, scale), ElemType::kInt64), &step.index(1)});
    Value& sources = step.min(step.div(step.cast(places, ElemType::kFloat), scale), step.sub(size, 1));
    result = &step.gather(*result, step.cast(sources, ElemType::kInt64), static_cast<int64_t>(axis));
  }
  return *result;
}

// In opset 10 the nearest element is found by rounding down on an axis that grows, and up on one that shrinks.
void spell_resize_modes(Step& step) {
  Node& node = step.node;
  Value& input = node.input(0);
  Value& scales = node.input(1);
  const bool is_fixed = scales.constant() != nullptr;
  if (node.string_attr("mode", "nearest") != "nearest" || (is_fixed && only_enlarges(needed_numbers(node, 1))))
    return step.replace(resize_as_before_11(step, input, scales, "floor"));
  if (is_fixed && only_shrinks(needed_numbers(node, 1)))
    return step.replace(resize_as_before_11(step, input, scales, "ceil"));
  Value& one = step.scalar(ElemType::kFloat, 1);
  Value& shrunk = resize_as_before_11(step, input, step.emit(Op::Min, {&scales, &one}), "ceil");
  Value& growth = step.max(scales, one);
  // ONNX Runtime skips a Resize that keeps the shape, although a scale of 1.1 moves the elements.
  step.replace(is_fixed && surely_grows(input, needed_numbers(node, 1))
                   ? resize_as_before_11(step, shrunk, growth, "floor")
                   : enlarge_by_gather(step, shrunk, growth));
}

// Sizes have scales only where each is a whole multiple of the input's.
std::vector<double> resize_scales(const Node& node) {
  if (node.optional_input(3) == nullptr) return needed_numbers(node, 2);
  std::vector<double> scales;
  for (size_t axis = 0; axis < needed_shape(node.input(0)).size(); ++axis) {
    const auto scale = exact_div(needed_shape(node.output()).at(axis), node.input(0).shape()[axis]);
    if (!scale || !scale->is_constant()) throw Refusal("its sizes are not whole multiples of its input's");
    scales.push_back(static_cast<double>(scale->value()));
  }
  return scales;
}

void imply_resize_modes(Step& step) {
  Node& node = step.node;
  const std::string mode(node.string_attr("mode", "nearest"));
  const std::string_view coordinates = node.string_attr(kCoordinates, "half_pixel");
  const std::string_view rounding = node.string_attr("nearest_mode", "round_prefer_floor");
  bool is_same = mode == "linear" && coordinates == "asymmetric";
  if (mode == "nearest") {
    const std::vector<double> scales = resize_scales(node);
    const bool repeats = std::ranges::all_of(scales, [](double scale) { return scale == std::floor(scale); });
    is_same = coordinates == "asymmetric"
                  ? (rounding == "floor" && only_enlarges(scales)) || (rounding == "ceil" && only_shrinks(scales))
                  : repeats && coordinates.ends_with("half_pixel") && rounding.starts_with("round");
  }
  if (!is_same)
    throw Refusal(cat("it has no mode ", quote(mode), " with these coordinates (", printable(coordinates), ")"));
  node.set_inputs(
      {&node.input(0), node.optional_input(3) == nullptr ? &node.input(2) : &step.floats(resize_scales(node))});
  node.attributes = {Attribute::of_string("mode", mode)};
}

void refuse_coordinates(const Node& node, std::string_view mode) {
  if (node.string_attr(kCoordinates, "") == mode) throw Refusal(cat("it has no coordinate mode ", quote(mode)));
}

void omit_empty_operands(Step& step) {
  Node& node = step.node;
  refuse_coordinates(node, "tf_half_pixel_for_nn");
  if (node.string_attr(kCoordinates, "") != "tf_crop_and_resize") node.set_input(1, nullptr);
  if (node.optional_input(3) == nullptr) return;
  if (is_empty_vector(node.input(3))) return keep_first_inputs(node, 3);
  node.set_input(2, nullptr);
}

void give_empty_operands(Step& step) {
  for (const size_t i : {1, 2}) {
    if (step.node.optional_input(i) == nullptr) step.node.set_input(i, &step.floats({}));
  }
}

void resize_all_axes(Step& step) {
  Node& node = step.node;
  if (node.optional_input(3) == nullptr) node.remove_attribute("keep_aspect_ratio_policy");
  if (node.ints_attr("axes") == nullptr) return;
  const Ints axes = *node.ints_attr("axes");
  node.remove_attribute("axes");
  if (axes.empty()) return;
  if (node.string_attr(kCoordinates, "") == "tf_crop_and_resize") throw Refusal("it crops only some axes");
  node.set_input(1, nullptr);
  const size_t rank = needed_shape(node.input(0)).size();
  // Each entry is picked from the given ones, or from those after them that change nothing.
  Ints picks;
  for (size_t axis = 0; axis < rank; ++axis) picks.push_back(static_cast<int64_t>(axes.size() + axis));
  for (size_t i = 0; i < axes.size(); ++i) picks[needed_axis(axes[i], rank)] = static_cast<int64_t>(i);
  const size_t operand = node.optional_input(3) != nullptr ? 3 : 2;
  if (node.optional_input(operand) == nullptr) throw Refusal("it has neither scales nor sizes");
  Value& unchanged = operand == 3 ? step.sizes(node.input(0), 0, rank) : step.floats(std::vector<double>(rank, 1));
  node.set_input(operand,
                 &step.emit(Op::Gather, {&step.concat({&node.input(operand), &unchanged}), &step.ints(picks)}));
}

void imply_roi_coordinates(Step& step) {
  if (step.node.string_attr(kCoordinates, "half_pixel") != "output_half_pixel")
    throw Refusal("it has no coordinate mode 'half_pixel'");
  step.node.remove_attribute(kCoordinates);
}

void sample_any_rank(Step& step) {
  rename_mode(step.node, "bilinear", "linear");
  rename_mode(step.node, "bicubic", "cubic");
}

void sample_images(Step& step) {
  if (needed_shape(step.node.input(0)).size() != 4) throw Refusal("its input must have rank 4");
  rename_mode(step.node, "linear", "bilinear");
  rename_mode(step.node, "cubic", "bicubic");
}

void pad_before_pool(Step& step) {
  Node& node = step.node;
  const bool counts_pads = node.int_attr("count_include_pad") != 0;
  node.remove_attribute("count_include_pad");
  if (!counts_pads) return;
  if (node.string_attr("auto_pad", "").starts_with("SAME"))
    throw Refusal("it counts automatic padding in its averages");
  if (node.ints_attr("pads") == nullptr) return;
  Ints pads = *node.ints_attr("pads");
  node.remove_attribute("pads");
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return;
  pads.insert(pads.begin() + std::ssize(pads) / 2, 2, 0);
  pads.insert(pads.begin(), 2, 0);
  node.set_input(0, &step.emit(Op::Pad, {&node.input(0), &step.ints(pads)}));
}

// Only from opset 22 does rounding up skip a window that would start in the padding.
void keep_pool_size(Step& step) {
  Node& node = step.node;
  // Automatic padding decides the size by itself.
  if (node.string_attr("auto_pad", "").starts_with("SAME")) node.remove_attribute("ceil_mode");
  const Ints* kernel = node.ints_attr("kernel_shape");
  if (node.int_attr("ceil_mode") == 0 || !node.input(0).has_rank(kernel->size() + 2) || !node.output().has_shape())
    return;
  const auto entry = [&](std::string_view name, size_t i, int64_t fallback) {
    const Ints* values = node.ints_attr(name);
    return values != nullptr && i < values->size() ? (*values)[i] : fallback;
  };
  bool skips = false;
  bool rounds_down = true;
  for (size_t i = 0; i < kernel->size(); ++i) {
    const Dim reach = (Dim((*kernel)[i]) - 1) * entry("dilations", i, 1) + 1;
    const Dim room = node.input(0).shape()[i + 2] + entry("pads", i, 0) + entry("pads", i + kernel->size(), 0) - reach;
    const Dim size = node.output().shape()[i + 2];
    skips |= proven_different(size, ceil_div(room, entry("strides", i, 1)) + 1);
    rounds_down &= proven_equal(size, floor_div(room, entry("strides", i, 1)) + 1);
  }
  if (skips && !rounds_down) throw Refusal("its last window would start in the padding");
  if (skips) node.remove_attribute("ceil_mode");
}

void norm_as_integer(Step& step) {
  const float p = step.node.float_attr("p", 2);
  if (p != std::floor(p) || std::abs(p) > INT16_MAX) throw Refusal("its p is not a whole number");
  step.node.set_attribute(Attribute::of_int("p", static_cast<int64_t>(p)));
}

void norm_as_float(Step& step) {
  step.node.set_attribute(Attribute::of_float("p", static_cast<float>(step.node.int_attr("p", 2))));
}

}  // namespace

void add_image_adapters(Adapters& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{Op::AveragePool}, 7, nullptr, pad_before_pool},
          {{Op::AveragePool, Op::LpPool, Op::MaxPool}, 22, nullptr, keep_pool_size},
          {{Op::GlobalLpPool, Op::LpPool}, 2, norm_as_integer, norm_as_float},
          {{Op::GridSample}, 20, sample_any_rank, sample_images},
          {{Op::Resize}, 10, nullptr, resize_to_upsample},
          {{Op::Resize}, 11, spell_resize_modes, imply_resize_modes},
          {{Op::Resize}, 13, omit_empty_operands, give_empty_operands},
          {{Op::Resize}, 18, nullptr, resize_all_axes},
          {{Op::Resize}, 19, nullptr, [](Step& step) { refuse_coordinates(step.node, "half_pixel_symmetric"); }},
          {{Op::RoiAlign},
           16,
           [](Step& step) {
             step.node.set_attribute(Attribute::of_string(std::string(kCoordinates), "output_half_pixel"));
           },
           imply_roi_coordinates},
          {{Op::Upsample}, 7, list_upsample_scales, name_upsample_scales},
          {{Op::Upsample}, 9, scales_to_input, scales_to_attribute},
          {{Op::Upsample}, 10, upsample_to_resize, nullptr},
      });
}

}  // namespace tensoropt
