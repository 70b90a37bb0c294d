#include "ir/shapes/rules.h"
#include "support/text.h"

namespace tensoropt {
namespace {

void infer_elementwise(ShapeContext& context) {
  const Node& node = context.node();
  if (node.role(0) != Role::kBothWays) return same_as_first_input(context);
  std::optional<Shape> result = Shape();
  for (size_t i = 0; i < context.input_count() && result; ++i) {
    const Shape* shape = context.shape(i);
    if (shape == nullptr) {
      result.reset();
    } else if (*shape != *result) {
      result = context.broadcast_shapes(*result, *shape);
    }
  }
  context.set_shape(std::move(result));
}

ElemType cast_target(const Node& node) {
  if (node.version() >= 6) return static_cast<ElemType>(node.int_attr("to", 0));
  return parse_elem_type(lowercase(node.string_attr("to", ""))).value_or(ElemType::kUndefined);
}

}  // namespace

void same_as_first_input(ShapeContext& context) {
  if (context.node().schema == nullptr) return context.copy_type(0);
  if (const Shape* shape = context.shape(0)) context.set_shape(*shape);
}

void add_elementwise_rules(ShapeRules& rules) {
  for (size_t code = 0; code < kOpCount; ++code) {
    if (has_trait(static_cast<Op>(code), kElementwise)) rules.add({static_cast<Op>(code)}, infer_elementwise);
  }
  rules.add({Op::Identity}, [](ShapeContext& context) { context.output() = context.type(0); });
  rules.add({Op::Cast, Op::BitCast}, [](ShapeContext& context) {
    same_as_first_input(context);
    context.output().elem = cast_target(context.node());
  });
  rules.add({Op::Dropout}, [](ShapeContext& context) {
    same_as_first_input(context);
    context.set_shape(context.output().shape, 1);
  });
}

}  // namespace tensoropt
