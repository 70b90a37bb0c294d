#include "passes/simplify/matching.h"

namespace tensoropt {

bool same_shape(const Value& a, const Value& b) {
  return a.has_shape() && b.has_shape() && proven_equal(a.shape(), b.shape());
}

std::optional<double> uniform_value(const Value& value) {
  constexpr int kFarthest = 4;
  const Value* source = &value;
  for (int step = 0; step < kFarthest; ++step) {
    if (const Tensor* tensor = source->constant()) return tensor->uniform_value();
    if (const Node* fill = producer_if(*source, Op::ConstantOfShape)) {
      return fill->tensor_attr("value") != nullptr ? fill->tensor_attr("value")->uniform_value() : 0.0;
    }
    const Node* node = producer_if(*source, kReshaping);
    if (node == nullptr) node = producer_if(*source, Op::Expand);
    if (node == nullptr) break;
    source = &node->input(0);
  }
  return std::nullopt;
}

std::optional<double> single_value(const Value& value) {
  const Tensor* tensor = value.constant();
  return tensor != nullptr && tensor->count() == 1 ? tensor->uniform_value() : std::nullopt;
}

Value* other_operand(const Node& node, const Value& value) {
  if (node.inputs().size() != 2) return nullptr;
  return &node.input(0) == &value ? &node.input(1) : (&node.input(1) == &value ? &node.input(0) : nullptr);
}

Node* only_user_if(const Value& value, Op op) {
  Node* user = has_one_use(value) ? value.uses()[0].node : nullptr;
  return user != nullptr && user->op == op && !user->is_kept && !user->cannot_run && &user->graph() == &value.graph()
             ? user
             : nullptr;
}

Node* private_producer(const Value& value, Op op) {
  return has_one_use(value) && &value.uses()[0].node->graph() == &value.graph() ? producer_if(value, op) : nullptr;
}

}  // namespace tensoropt
