// Convolution and pooling arithmetic.
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

// How a kernel slides along one spatial axis.
struct Window {
  Dim reach;  // of the dilated kernel
  int64_t stride;
  int64_t dilation;
  Dim before;
  Dim after;
  bool pads_to_same;
  bool pads_explicitly;
};

int64_t entry(const Node& node, std::string_view attribute, size_t index, int64_t fallback) {
  const Ints* values = node.ints_attr(attribute);
  return values != nullptr && index < values->size() ? (*values)[index] : fallback;
}

Window window_at(const Node& node, size_t axis, size_t spatial_rank, Dim kernel) {
  const std::string_view padding = node.string_attr("auto_pad", "NOTSET");
  Window window{};
  window.stride = entry(node, "strides", axis, 1);
  window.dilation = entry(node, "dilations", axis, 1);
  window.reach = window.stride > 0 && window.dilation > 0 ? (kernel - 1) * window.dilation + 1 : Dim::unknown();
  window.pads_to_same = padding.starts_with("SAME");
  window.pads_explicitly = padding == "NOTSET" || padding.empty();
  if (window.pads_explicitly) {
    window.before = entry(node, "pads", axis, 0);
    window.after = entry(node, "pads", axis + spatial_rank, 0);
  }
  return window;
}

Dim kernel_size(const ShapeContext& context, size_t weight_input, size_t axis) {
  const int64_t listed = entry(context.node(), "kernel_shape", axis, -1);
  return listed >= 0 ? listed : context.dim(weight_input, static_cast<int64_t>(axis) + 2);
}

// The input's shape, or as much of it as the weight's rank gives; null unless it has spatial axes.
std::optional<Shape> image_shape(const ShapeContext& context, size_t weight_input) {
  std::optional<Shape> shape = context.type(0).shape;
  if (!shape && context.shape(weight_input) != nullptr)
    shape.emplace(context.shape(weight_input)->size(), Dim::unknown());
  return shape && shape->size() >= 3 ? shape : std::nullopt;
}

void infer_conv_transpose(ShapeContext& context) {
  const Node& node = context.node();
  std::optional<Shape> result = image_shape(context, 1);
  if (!result) return;
  const size_t spatial_rank = result->size() - 2;
  context.require_equal((*result)[1], context.dim(1, 0));
  (*result)[1] = context.dim(1, 1) * node.int_attr("group", 1);
  const Ints* wanted = node.ints_attr("output_shape");
  for (size_t axis = 0; axis < spatial_rank; ++axis) {
    Dim& size = (*result)[axis + 2];
    const Window window = window_at(node, axis, spatial_rank, kernel_size(context, 1, axis));
    const int64_t extra = entry(node, "output_padding", axis, 0);
    if (wanted != nullptr) {
      size = wanted->size() == spatial_rank ? (*wanted)[axis] : Dim::unknown();
    } else if (window.pads_to_same) {
      // Elsewhere the specification, its inference and its runtime all differ.
      size = extra == 0 && proven_at_least(window.reach, window.stride) ? size * window.stride : Dim::unknown();
    } else {
      size = (size - 1) * window.stride + extra + window.reach - window.before - window.after;
    }
  }
  context.set_shape(std::move(result));
}

Dim pooled_size(const Node& node, Dim size, const Window& window) {
  if (window.pads_to_same) {
    // Before opset 22 ONNX's inference rounds up here too, and its checker would refuse the true size.
    const bool is_disputed =
        node.version() < 22 && node.int_attr("ceil_mode", 0) != 0 && !proven_at_least(window.reach, window.stride);
    return window.dilation == 1 && !is_disputed ? ceil_div(size, window.stride) : Dim::unknown();
  }
  const Dim room = size + window.before + window.after - window.reach;
  const Dim rounded_up = ceil_div(room, window.stride) + 1;
  // Runtimes divide toward zero, so a window that overhangs by less than a stride still gives one element.
  if (node.int_attr("ceil_mode", 0) == 0) return max(floor_div(room, window.stride) + 1, min(rounded_up, 1));
  if (!window.pads_explicitly) return Dim::unknown();
  // No window starts in the end padding. ONNX's own inference knows that only from opset 22, and would object.
  const Dim result = min(rounded_up, ceil_div(size + window.before, window.stride));
  return node.version() < 22 && result.is_constant() && result != rounded_up ? Dim::unknown() : result;
}

void infer_pool(ShapeContext& context) {
  const Node& node = context.node();
  const Ints* kernel = node.ints_attr("kernel_shape");
  if (kernel == nullptr) return;
  Shape result = context.type(0).shape.value_or(Shape(kernel->size() + 2, Dim::unknown()));
  if (result.size() != kernel->size() + 2) context.fail("its kernel does not have one size for each spatial axis");
  for (size_t axis = 0; axis < kernel->size(); ++axis) {
    Dim& size = result[axis + 2];
    size = pooled_size(node, size, window_at(node, axis, kernel->size(), (*kernel)[axis]));
  }
  context.set_shape(result, 0);
  context.set_shape(result, 1);
}

}  // namespace

void infer_conv(ShapeContext& context, size_t weight_input) {
  const Node& node = context.node();
  std::optional<Shape> result = image_shape(context, weight_input);
  if (!result) return;
  context.require_equal((*result)[1], context.dim(weight_input, 1) * node.int_attr("group", 1));
  (*result)[1] = context.dim(weight_input, 0);
  for (size_t axis = 0; axis + 2 < result->size(); ++axis) {
    Dim& size = (*result)[axis + 2];
    const Window window = window_at(node, axis, result->size() - 2, kernel_size(context, weight_input, axis));
    const Dim room = window.pads_to_same ? size - 1 : size + window.before + window.after - window.reach;
    if (!context.engine().pool().learn_at_least(room, 0)) context.fail("its kernel is larger than the padded input");
    size = floor_div(room, window.stride) + 1;
  }
  context.set_shape(std::move(result));
}

void infer_global_pool(ShapeContext& context) {
  std::optional<Shape> result = context.type(0).shape;
  for (size_t axis = 2; result && axis < result->size(); ++axis) (*result)[axis] = 1;
  context.set_shape(std::move(result));
}

void add_convolution_rules(ShapeRules& rules) {
  rules.add({Op::Conv, Op::ConvInteger, Op::DeformConv}, [](ShapeContext& context) { infer_conv(context, 1); });
  rules.add({Op::ConvTranspose}, infer_conv_transpose);
  rules.add({Op::MaxPool, Op::AveragePool, Op::LpPool}, infer_pool);
  rules.add({Op::GlobalAveragePool, Op::GlobalMaxPool, Op::GlobalLpPool}, infer_global_pool);
}

}  // namespace tensoropt
