// Operators that make a tensor from attributes or from shapes.
#include <algorithm>

#include "ir/node_queries.h"
#include "ir/shapes/inference.h"
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

void infer_constant(ShapeContext& context) {
  const Node& node = context.node();
  if (node.output().data) context.output() = constant_type(*node.output().data);
  for (const SparseTensor& sparse : node.attributes[0].list<Attribute::SparseTensors>()) {
    context.output() = Type::tensor(sparse.values->elem, Shape(sparse.dims.begin(), sparse.dims.end()));
  }
}

void infer_constant_of_shape(ShapeContext& context) {
  const Tensor* value = context.node().tensor_attr("value");
  context.output() = Type::tensor(value != nullptr ? value->elem : ElemType::kFloat, context.shape_operand(0));
}

void infer_shape(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return context.set_rank(1);
  const auto [begin, end] = shape_span(context.node(), input->size());
  context.output().elements.emplace(input->begin() + static_cast<ptrdiff_t>(begin),
                                    input->begin() + static_cast<ptrdiff_t>(end));
  context.set_shape(Shape{static_cast<int64_t>(end - begin)});
}

void infer_size(ShapeContext& context) {
  context.set_rank(0);
  if (context.shape(0) != nullptr) context.output().elements = Shape{element_count(*context.shape(0))};
}

void infer_range(ShapeContext& context) {
  const Dim step = context.scalar_operand(2);
  // Half floats cannot count far enough for the formula to hold.
  if (!step.is_constant() || bit_width(context.output().elem) <= 16) return context.set_rank(1);
  context.set_shape(Shape{max(ceil_div(context.scalar_operand(1) - context.scalar_operand(0), step), 0)});
}

void set_requested_type(ShapeContext& context, ElemType fallback) {
  context.output().elem = static_cast<ElemType>(context.node().int_attr("dtype", static_cast<int64_t>(fallback)));
}

}  // namespace

void add_generator_rules(ShapeRules& rules) {
  rules.add({Op::Constant}, infer_constant);
  rules.add({Op::ConstantOfShape}, infer_constant_of_shape);
  rules.add({Op::Shape}, infer_shape);
  rules.add({Op::Size}, infer_size);
  rules.add({Op::Range}, infer_range);
  rules.add({Op::RandomNormal, Op::RandomUniform}, [](ShapeContext& context) {
    const Ints& dims = *context.node().ints_attr("shape");
    context.set_shape(Shape(dims.begin(), dims.end()));
    set_requested_type(context, ElemType::kFloat);
  });
  rules.add({Op::RandomNormalLike, Op::RandomUniformLike, Op::Bernoulli, Op::EyeLike}, [](ShapeContext& context) {
    same_as_first_input(context);
    set_requested_type(context, context.type(0).elem);
  });
}

}  // namespace tensoropt
