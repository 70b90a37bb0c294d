// Sequences and optionals. An empty sequence has a member type of unknown rank.
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

Type member_of(const Type& container) {
  return container.member ? *container.member : Type::tensor(ElemType::kUndefined);
}

void set_sequence(ShapeContext& context, Type member) {
  context.output() = Type::container(TypeKind::kSequence, std::move(member));
}

bool is_empty_sequence(const Value& value) {
  return value.producer() != nullptr && value.producer()->op == Op::SequenceEmpty;
}

void infer_construct(ShapeContext& context) {
  Type member = context.type(0);
  for (size_t i = 1; i < context.input_count(); ++i) member = join_types(member, context.type(i));
  set_sequence(context, std::move(member));
}

void infer_insert(ShapeContext& context) {
  const bool first = is_empty_sequence(context.node().input(0));
  set_sequence(context, first ? context.type(1) : join_types(member_of(context.type(0)), context.type(1)));
}

void infer_split_to_sequence(ShapeContext& context) {
  Type member = Type::tensor(context.type(0).elem, context.type(0).shape);
  if (member.shape) {
    Shape& shape = *member.shape;
    const size_t axis = context.require_axis(context.node().int_attr("axis"), shape.size());
    const bool keeps_axis = context.node().int_attr("keepdims") != 0;
    if (!context.has(1) && !keeps_axis) {
      shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
    } else if (!keeps_axis) {
      // ONNX ignores keepdims beside a split; its runtime does not always.
      member.shape.reset();
    } else {
      shape[axis] = context.has(1) ? Dim::unknown() : 1;
    }
  }
  set_sequence(context, std::move(member));
}

void infer_concat_from_sequence(ShapeContext& context) {
  Type result = member_of(context.type(0));
  if (result.shape) {
    const bool stacks = context.node().int_attr("new_axis", 0) != 0;
    const size_t axis = context.require_axis(context.node().int_attr("axis"), result.shape->size() + (stacks ? 1 : 0));
    if (stacks) result.shape->insert(result.shape->begin() + static_cast<ptrdiff_t>(axis), 0);
    (*result.shape)[axis] = Dim::unknown();
  }
  context.output() = std::move(result);
}

}  // namespace

void add_sequence_rules(ShapeRules& rules) {
  rules.add({Op::SequenceEmpty}, [](ShapeContext& context) {
    set_sequence(context, Type::tensor(static_cast<ElemType>(context.node().int_attr("dtype", 1))));
  });
  rules.add({Op::SequenceConstruct}, infer_construct);
  rules.add({Op::SequenceInsert}, infer_insert);
  rules.add({Op::SequenceErase}, [](ShapeContext& context) { context.output() = context.type(0); });
  rules.add({Op::SequenceAt}, [](ShapeContext& context) { context.output() = member_of(context.type(0)); });
  rules.add({Op::SequenceLength, Op::OptionalHasElement}, [](ShapeContext& context) { context.set_rank(0); });
  rules.add({Op::SplitToSequence}, infer_split_to_sequence);
  rules.add({Op::ConcatFromSequence}, infer_concat_from_sequence);
  rules.add({Op::OptionalGetElement}, [](ShapeContext& context) {
    const Type& input = context.type(0);
    context.output() = input.kind != TypeKind::kOptional ? input : (input.member ? *input.member : Type());
  });
}

}  // namespace tensoropt
