#include "passes/rewrite/refusal.h"

#include "ir/node_queries.h"
#include "support/text.h"

namespace tensoropt {
namespace {

[[noreturn]] void refuse_variable(const Node& node, size_t input) {
  throw Refusal(cat("its input ", quote(node.input(input).name), " must be a constant"));
}

}  // namespace

const Shape& needed_shape(const Value& value) {
  if (!value.has_shape()) throw Refusal(cat("the rank of ", quote(value.name), " is not known"));
  return value.shape();
}

ElemType needed_elem(const Value& value) {
  if (value.elem() == ElemType::kUndefined) throw Refusal(cat("the type of ", quote(value.name), " is not known"));
  return value.elem();
}

size_t needed_axis(int64_t axis, size_t rank) {
  if (const auto normal = normalize_axis(axis, rank)) return *normal;
  throw Refusal(cat("its axis ", axis, " is out of range"));
}

Ints needed_ints(const Node& node, size_t input) {
  if (is_empty_vector(node.input(input))) return {};
  if (auto values = known_ints(node.input(input))) return std::move(*values);
  refuse_variable(node, input);
}

std::vector<double> needed_numbers(const Node& node, size_t input) {
  const Tensor* tensor = node.input(input).constant();
  if (tensor == nullptr || !is_number(tensor->elem)) refuse_variable(node, input);
  return tensor->doubles();
}

Value& needed_input(const Node& node, size_t index) {
  if (node.optional_input(index) == nullptr) throw Refusal(cat("its input ", index, " is missing"));
  return node.input(index);
}

bool is_empty_vector(const Value& value) { return value.has_rank(1) && value.shape()[0].is(0); }

int64_t needed_size(const Value& value, size_t axis) {
  if (axis >= needed_shape(value).size()) throw Refusal(cat(quote(value.name), " has too low a rank"));
  const Dim size = resolve(value.shape()[axis]);
  if (size.is_constant()) return size.value();
  throw Refusal(is_nameable(size) ? cat("the dim ", printable(to_string(size)), " must be a constant")
                                  : cat("dim ", axis, " of ", quote(value.name), " must be a constant"));
}

Ints needed_dims(const Value& value) {
  Ints dims;
  for (size_t axis = 0; axis < needed_shape(value).size(); ++axis) dims.push_back(needed_size(value, axis));
  return dims;
}

void refuse_maybe_omitted_inputs(const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    if (input != nullptr && input->is_input && input->graph().function != nullptr &&
        input->type.kind == TypeKind::kUnknown &&
        (node.schema == nullptr || node.schema->input(i)->arity == OperandSchema::Arity::kOptional))
      throw Refusal(cat("the caller of its function may omit ", quote(input->name)));
  }
}

}  // namespace tensoropt
