#include "passes/opset/convert_node.h"

#include <algorithm>

#include "passes/lower/table.h"
#include "passes/opset/adapt.h"
#include "passes/opset/validity.h"
#include "passes/rewrite/search.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// A node that never fitted the old opset passes if neither opset has its operator, or only the new one does.
void check_stranger(Node& node, const Schema* to, int64_t source, int64_t target) {
  const Schema* from = find_schema("", node.op_type, source);
  if (from == to) return;
  if (from != nullptr) throw Refusal(cat("it breaks its schema in opset ", source));
  if (const std::string problem = signature_problem(node, target); !problem.empty()) throw Refusal(problem);
}

// Each output's name needs a new node to bear it.
void give_each_a_node(Values& results, const Node& old, Builder& builder, int64_t target) {
  for (auto result = results.begin(); result != results.end(); ++result) {
    if (*result == nullptr) continue;
    const bool is_own = (*result)->producer() != nullptr && std::ranges::count(old.inputs(), *result) == 0;
    if (!is_own || std::find(results.begin(), result, *result) != result)
      *result = &builder.insert(target, Op::Identity, {*result}).output();
  }
}

}  // namespace

Node* convert_node(Builder& builder, Node& node, int64_t target, std::vector<std::string_view>& used) {
  static const Spellings kSpellings{{lowerings().begin(), lowerings().end()}, adapt_node};
  if (!canonical_domain(node.domain).empty() || node.callee != nullptr) return &node;
  const int64_t source = builder.model().opset_in(node.graph());
  if (node.schema == nullptr && !(has_references(node) && signature_problem(node, source).empty())) {
    check_stranger(node, find_schema("", node.op_type, target), source, target);
    return &node;
  }
  Search::Found found = Search(builder, kSpellings, target).convert(node);
  if (!found.plan) throw Refusal(found.failures.at(0).reason);
  Search::Plan& plan = *found.plan;
  if (plan.results.empty()) return &node;
  Draft& draft = builder.draft();
  draft.caveats = plan.caveats;
  for (const Spelling* spelling : plan.spellings) used.push_back(spelling->name);
  plan.results.resize(node.outputs().size());
  builder.insert_before(node);
  give_each_a_node(plan.results, node, builder, target);
  draft.replacements.emplace_back(&node, plan.results);
  const auto made = std::span(draft.nodes).subspan(plan.first_node);
  const auto holds_graphs = [](const Node* each) { return !each->is_erased() && !each->subgraphs.empty(); };
  if (std::ranges::count_if(made, holds_graphs) > 1) throw Refusal("unrolled, it would repeat a subgraph");
  const auto holder = std::ranges::find_if(made, holds_graphs);
  return holder != made.end() ? *holder : nullptr;
}

Node* convert_node(Model& model, Draft& draft, Node& node, int64_t target) {
  Builder builder(model, node, &draft);
  std::vector<std::string_view> used;
  return convert_node(builder, node, target, used);
}

}  // namespace tensoropt
