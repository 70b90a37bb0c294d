#include "passes/explain.h"

#include <algorithm>

#include "ir/structure.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool needs_explaining(const Node& node) {
  if (node.op == Op::Expand) return true;
  return has_trait(node.op, kReshaping) && node.op != Op::Identity &&
         (node.input(0).is_scalar() || node.output().is_scalar());
}

// Whether a broadcast can go is up to its users.
std::string user_reason(const Use& use, Driver& simplifier) {
  if (use.node->op == Op::kReturn) return "it makes a graph output, whose shape must not change";
  if (!broadcasts(use.node->role(use.index)))
    return cat(describe(*use.node), " needs this shape and does not broadcast");
  const auto reasons = simplifier.reasons_to_stay(*use.node);
  return cat("for ", describe(*use.node), ", ", reasons.empty() ? "the shape matters" : join(reasons, ", and "));
}

}  // namespace

std::vector<Result::Explanation> explain_what_stayed(Model& model, Driver& simplifier) {
  constexpr size_t kMostUsers = 3;
  assign_names(model);
  std::vector<Node*> nodes;
  for_each_node(model, [&](Node& node) {
    if (needs_explaining(node)) nodes.push_back(&node);
  });
  std::vector<Result::Explanation> explanations;
  for (Node* node : nodes) {
    if (node->is_erased()) continue;
    const Value& result = node->output();
    std::vector<std::string> reasons{cat("it turns ", node->input(0).type, " into ", result.type)};
    for (const std::string_view reason : simplifier.reasons_to_stay(*node)) reasons.emplace_back(reason);
    std::vector<Use> uses = result.uses();
    uses.resize(std::min(uses.size(), kMostUsers));
    for (const Use& use : uses) reasons.push_back(user_reason(use, simplifier));
    explanations.push_back({node->op_type, node->name.empty() ? result.name : node->name, join(reasons, "; ")});
  }
  return explanations;
}

}  // namespace tensoropt
