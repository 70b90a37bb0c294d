// How the rewriter commits what the search finds.
#include <algorithm>

#include "passes/rewrite/rewriter.h"
#include "passes/target/finding.h"

namespace tensoropt {

namespace {

// --freeze-initializers cures that at no cost, where a lowering would spell out every layer.
bool wants_only_frozen_defaults(const Node& node, const Legality& legality) {
  return legality.violated(node) == Violation::kNotConstant &&
         std::ranges::all_of(legality.violations(node),
                             [](const Violation& each) { return each.value->is_overridable; });
}

}  // namespace

Search::Found Rewriter::search(Node& node, std::span<const Spelling> spellings) {
  const auto may_change_last_bits = [&] {
    return std::ranges::all_of(node.outputs(),
                               [&](const Value* output) { return output == nullptr || may_round(*output); });
  };
  if (spellings.size() > 1 && wants_only_frozen_defaults(node, legality_)) return {};
  const int64_t opset = opset_;
  Search::Found found = Search(*this, spellings_, opset).legalize(node, spellings, may_change_last_bits);
  insert_before(node);
  write_for(opset, false);
  std::erase_if(inserted_, [](const Node* made) { return made->is_erased(); });
  return found;
}

Outcome Rewriter::legalize(Node& node, std::span<const Spelling> spellings) {
  if (legality_.allows_everything() || legality_.violated(node) == 0) return declined();
  // A lowering leaves repairs to their own turn, so whatever the order of the passes they come first.
  const auto repairs_end = std::ranges::find(spellings_.all, 0U, &Spelling::cures);
  const bool is_lowering = spellings.size() > 1 && spellings[0].cures == 0;
  Search::Found found = is_lowering ? search(node, {spellings_.all.begin(), repairs_end}) : Search::Found();
  if (!found.plan) found = search(node, spellings);
  if (!found.plan) return declined();
  const Search::Plan& plan = *found.plan;
  const std::string op = qualified_op(node);
  const std::string name = finding_name(node);
  chain_ = plan.spellings;
  const Outcome outcome = replace(node, plan.results);
  if (!outcome.applied) return outcome;
  for (const Caveat& caveat : plan.caveats) statistics_.note_approximation(op, caveat.text, caveat.bound);
  if (options_.explain) statistics_.chains.push_back({op, name, plan.story});
  return outcome;
}

Search::Found Rewriter::rehearse(Node& node) {
  begin(node);
  const int64_t growth_before = growth_left_;
  Search::Found found = search(node, spellings_.all);
  erase_scaffolding({});
  growth_left_ = growth_before;
  return found;
}

}  // namespace tensoropt
