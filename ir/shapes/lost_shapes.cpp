#include "ir/shapes/lost_shapes.h"

#include <algorithm>

#include "ir/dim/pool.h"
#include "ir/shapes/inference.h"
#include "support/text.h"

namespace tensoropt {
namespace {

void for_each_type_symbol(const Type& type, const std::function<void(Dim)>& visit) {
  for (const auto* dims : {&type.shape, &type.elements}) {
    for (const Dim dim : dims->value_or(Shape())) for_each_symbol(resolve(dim), visit);
  }
}

bool brings_new_doubt(const Value& value, const Node& node) {
  std::vector<Dim> inherited;
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    if (input->type.kind == TypeKind::kUnknown || (input->type.is_tensor() && !input->has_shape())) return false;
    for_each_type_symbol(input->type, [&](Dim symbol) { inherited.push_back(symbol); });
  }
  bool is_new = !value.has_shape();
  for_each_type_symbol(Type::tensor(value.elem(), value.type.shape), [&](Dim symbol) {
    is_new |= !is_input_symbol(symbol) && std::ranges::count(inherited, symbol) == 0;
  });
  return is_new;
}

}  // namespace

bool is_resolved(const Value& value) {
  bool from_inputs = value.has_shape();
  for_each_type_symbol(Type::tensor(value.elem(), value.type.shape),
                       [&](Dim symbol) { from_inputs &= is_input_symbol(symbol); });
  return from_inputs;
}

std::string why_shape_is_lost(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr)
    return value.is_input && value.type.is_tensor() && !value.has_shape() ? "the input declares no shape" : "";
  if ((!value.type.is_tensor() && value.type.kind != TypeKind::kUnknown) || !brings_new_doubt(value, *node)) return "";
  if (is_opaque(*node)) return "nothing is known of this operator, and the file does not state the whole shape";
  if (node->cannot_run) return "the node can never run on its operands";
  switch (node->op) {
    case Op::NonZero:
    case Op::NonMaxSuppression:
    case Op::Unique:
    case Op::Compress: return "the size depends on the data";
    case Op::If: return "the branches give different shapes";
    case Op::Loop:
    case Op::Scan: return "it changes from trip to trip, or depends on their number";
    case Op::SequenceAt:
    case Op::ConcatFromSequence: return "the sequence's length or members vary";
    default: break;
  }
  for (size_t i = 0; i < node->inputs().size(); ++i) {
    const Value* input = node->inputs()[i];
    if (input == nullptr || carries_data(node->role(i)) || input->constant() != nullptr) continue;
    if (!input->type.elements || std::ranges::any_of(*input->type.elements, &Dim::is_unknown)) {
      return cat("it depends on the values in '", input->name, "', which are known only at run time");
    }
  }
  if (node->op == Op::Reshape) return "an entry of the target may be 0 or -1, which mean something else; try --assume";
  if (node->op == Op::Squeeze) return "it drops every dim that happens to be 1";
  return "no rule decides it from the operands' shapes";
}

}  // namespace tensoropt
