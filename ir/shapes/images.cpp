// Resampling and rearranging of images.
#include <cmath>
#include <numeric>

#include "ir/node_queries.h"
#include "ir/shapes/rules.h"
#include "ir/shapes/small_tensor.h"

namespace tensoropt {
namespace {

Dim scaled(Dim size, double scale) {
  if (size.is_constant() && std::abs(scale) < 1e6 && size.value() < (1 << 24)) {
    // Runtimes multiply in float and ONNX's inference in double; only where they agree is there one answer.
    const auto exact = static_cast<int64_t>(static_cast<double>(size.value()) * scale);
    const auto rounded = static_cast<int64_t>(static_cast<float>(size.value()) * static_cast<float>(scale));
    return exact == rounded ? exact : Dim::unknown();
  }
  const auto fraction = small_fraction(scale);
  return fraction ? floor_div(size * fraction->first, fraction->second) : Dim::unknown();
}

std::vector<double> constant_scales(const Node& node) {
  if (const Attribute* listed = node.attribute("scales")) {
    return {listed->list<Attribute::Floats>().begin(), listed->list<Attribute::Floats>().end()};
  }
  const Value* operand = node.optional_input(node.op == Op::Resize && node.version() >= 11 ? 2 : 1);
  const Tensor* tensor = operand != nullptr ? operand->constant() : nullptr;
  return tensor != nullptr && is_float(tensor->elem) && tensor->count() <= Type::kMaxElements ? tensor->doubles()
                                                                                              : std::vector<double>();
}

void infer_resize(ShapeContext& context) {
  const Node& node = context.node();
  if (context.shape(0) == nullptr) return;
  Shape result = *context.shape(0);
  Ints axes(result.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (node.ints_attr("axes") != nullptr && !node.ints_attr("axes")->empty()) axes = *node.ints_attr("axes");
  const std::vector<double> scales = constant_scales(node);
  const Shape sizes = context.shape_operand(3).value_or(Shape());
  const bool by_sizes =
      sizes.size() == axes.size() && node.string_attr("keep_aspect_ratio_policy", "stretch") == "stretch";
  const bool by_scales =
      scales.size() == axes.size() && node.string_attr("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = result[context.require_axis(axes[i], result.size())];
    size = by_sizes ? sizes[i] : (by_scales ? scaled(size, scales[i]) : Dim::unknown());
  }
  context.set_shape(std::move(result));
}

void infer_block_move(ShapeContext& context) {
  const Dim block = context.node().int_attr("blocksize", 0);
  const Dim channels = context.dim(0, 1);
  if (context.node().op == Op::DepthToSpace) {
    context.set_shape(Shape{context.dim(0, 0), floor_div(channels, block * block), context.dim(0, 2) * block,
                            context.dim(0, 3) * block});
  } else {
    context.set_shape(Shape{context.dim(0, 0), channels * block * block, floor_div(context.dim(0, 2), block),
                            floor_div(context.dim(0, 3), block)});
  }
}

void infer_roi_align(ShapeContext& context) {
  const Node& node = context.node();
  context.set_shape(Shape{context.require_equal(context.dim(1, 0), context.dim(2, 0)), context.dim(0, 1),
                          node.int_attr("output_height", 1), node.int_attr("output_width", 1)});
}

void infer_grid_sample(ShapeContext& context) {
  const Shape* grid = context.shape(1);
  if (grid == nullptr || grid->size() < 3) return;
  Shape result{context.require_equal(context.dim(0, 0), grid->front()), context.dim(0, 1)};
  result.insert(result.end(), grid->begin() + 1, grid->end() - 1);
  context.set_shape(std::move(result));
}

}  // namespace

void add_image_rules(ShapeRules& rules) {
  rules.add({Op::Resize, Op::Upsample}, infer_resize);
  rules.add({Op::DepthToSpace, Op::SpaceToDepth}, infer_block_move);
  rules.add({Op::RoiAlign}, infer_roi_align);
  rules.add({Op::GridSample}, infer_grid_sample);
  // ONNX's own rule for it ignores an output_shape that is not constant.
  rules.add({Op::MaxUnpool}, [](ShapeContext& context) {
    if (context.shape(0) != nullptr) context.set_rank(context.shape(0)->size());
    if (context.shape_operand(2)) context.set_shape(context.shape_operand(2));
  });
}

}  // namespace tensoropt
