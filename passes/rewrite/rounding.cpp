#include "passes/rewrite/rounding.h"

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
    case Op::Cast:
    case Op::CastLike: return is_integer(node.output().elem());
    default: return false;
  }
}

}  // namespace

const std::vector<const Node*>& RoundingHazards::calls_of(const Function& function) {
  if (calls_.empty()) {
    for_each_node(model_, [&](const Node& node) {
      if (node.callee != nullptr) calls_[node.callee].push_back(&node);
    });
  }
  return calls_[&function];
}

// The floats that are computed directly from the value.
Values RoundingHazards::successors(const Value& value) {
  Values next;
  for (const Use& use : value.uses()) {
    const Node* user = use.node->op == Op::kReturn ? use.node->graph().parent() : use.node;
    if (const Function* function = use.node->graph().function; user == nullptr && function != nullptr) {
      for (const Node* call : calls_of(*function)) next.push_back(call->optional_output(use.index));
    }
    if (user == nullptr) continue;
    if (use.node->callee != nullptr && use.index < use.node->callee->body.inputs().size())
      next.push_back(use.node->callee->body.inputs()[use.index]);
    next.insert(next.end(), user->outputs().begin(), user->outputs().end());
    for (const auto& subgraph : user->subgraphs)
      next.insert(next.end(), subgraph->inputs().begin(), subgraph->inputs().end());
  }
  std::erase_if(next, [](const Value* each) {
    return each == nullptr || is_integer(each->elem()) || each->elem() == ElemType::kBool;
  });
  return next;
}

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
