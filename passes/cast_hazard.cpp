#include "passes/cast_hazard.h"

#include <algorithm>

#include "ir/model.h"

namespace tensoropt {
namespace {

bool casts_to_bool(const Node* node) { return node->op == Op::Cast && node->output().elem() == ElemType::kBool; }

// The runtime inlines a call before it looks at the Casts.
bool feeds_a_cast_to_bool(const Use& use) {
  const Function* callee = use.node->callee;
  if (callee == nullptr || use.index >= callee->body.inputs().size()) return casts_to_bool(use.node);
  return std::ranges::any_of(callee->body.inputs()[use.index]->uses(), [](const Use& inner) {
    return casts_to_bool(inner.node) || inner.node->callee != nullptr;
  });
}

// Whether a Cast made it, and may have turned a number into 0.
bool is_narrowed(const Value& value) {
  const Node* cast = value.producer();
  return cast != nullptr && cast->op == Op::Cast && is_integer(value.elem()) &&
         !holds_all_of(value.elem(), cast->input(0).elem());
}

}  // namespace

bool joins_hazardous_casts(const std::vector<Node*>& inserted,
                           const std::vector<std::pair<Value*, Value*>>& replacements) {
  const auto is_hazard = [](const Node* node) { return casts_to_bool(node) && is_narrowed(node->input(0)); };
  for (const auto& [old, replacement] : replacements) {
    // The model had the pair already.
    if (old->producer() != nullptr && is_hazard(old->producer())) return false;
    if (is_narrowed(*replacement) && !is_narrowed(*old) && std::ranges::any_of(old->uses(), feeds_a_cast_to_bool))
      return true;
  }
  return std::ranges::any_of(inserted, is_hazard);
}

}  // namespace tensoropt
