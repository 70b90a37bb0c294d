#include "ir/node_queries.h"
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

void infer_reduction(ShapeContext& context) {
  const Node& node = context.node();
  const Shape* input = context.shape(0);
  const bool keeps_dims = node.int_attr("keepdims") != 0;
  if (input == nullptr) {
    const bool over_all = least_rank(node.op) == 0 && !ints_parameter(node, "axes", 1).is_given &&
                          node.int_attr("noop_with_empty_axes", 0) == 0;
    if (over_all && !keeps_dims) context.set_rank(0);
    return;
  }
  const auto mask = reduced_axes(node, input->size());
  if (!mask) {
    if (keeps_dims) context.set_rank(input->size());
    return;
  }
  Shape result;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    if (keeps_dims || !(*mask)[axis]) result.push_back((*mask)[axis] ? 1 : (*input)[axis]);
  }
  context.set_shape(std::move(result));
}

void infer_loss(ShapeContext& context) {
  const bool reduces = context.node().string_attr("reduction", "mean") != "none";
  context.set_shape(reduces ? Shape() : context.type(1).shape);
  context.set_shape(context.type(0).shape, 1);
}

}  // namespace

void add_reduction_rules(ShapeRules& rules) {
  for (size_t code = 0; code < kOpCount; ++code) {
    if (has_trait(static_cast<Op>(code), kReduction)) rules.add({static_cast<Op>(code)}, infer_reduction);
  }
  rules.add({Op::CumSum, Op::CumProd}, same_as_first_input);
  rules.add({Op::NegativeLogLikelihoodLoss, Op::SoftmaxCrossEntropyLoss}, infer_loss);
}

}  // namespace tensoropt
