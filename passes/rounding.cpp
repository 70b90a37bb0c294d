#include "passes/rounding.h"

#include <algorithm>

namespace tensoropt {
namespace {

bool amplifies(const Node& node) {
  switch (node.op) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Mod:
    case Op::Sin:
    case Op::Cos:
    case Op::Tan:
    case Op::QuantizeLinear:
    case Op::DynamicQuantizeLinear: return true;
    case Op::Cast: return is_integer(node.output().elem());
    default: return false;
  }
}

// The floats that are computed directly from the value.
Values successors(const Value& value) {
  Values next;
  for (const Use& use : value.uses()) {
    const Node* user = use.node->op == Op::kReturn ? use.node->graph().parent() : use.node;
    if (user == nullptr) continue;
    next.insert(next.end(), user->outputs().begin(), user->outputs().end());
    for (const auto& subgraph : user->subgraphs)
      next.insert(next.end(), subgraph->inputs().begin(), subgraph->inputs().end());
  }
  std::erase_if(next, [](const Value* each) {
    return each == nullptr || is_integer(each->elem()) || each->elem() == ElemType::kBool;
  });
  return next;
}

}  // namespace

bool RoundingHazards::is_amplified(const Value& value) {
  // Depth first with a stack of its own. A value on the path counts as harmless until a hazard is found below it.
  std::vector<std::pair<const Value*, Values>> path;
  const auto enter = [&](const Value& next) {
    const auto [entry, is_new] = known_.try_emplace(next.id(), false);
    if (!is_new) return entry->second;
    path.emplace_back(&next, successors(next));
    return std::ranges::any_of(next.uses(), [](const Use& use) { return amplifies(*use.node); });
  };
  bool found = enter(value);
  while (!found && !path.empty()) {
    if (path.back().second.empty()) {
      path.pop_back();
      continue;
    }
    const Value* next = path.back().second.back();
    path.back().second.pop_back();
    found = enter(*next);
  }
  for (const auto& [above, rest] : path) known_[above->id()] = true;
  return found;
}

}  // namespace tensoropt
