// Runs an operator at a rank that the target takes, between reshapes. Those of neighbouring nodes then cancel.
#include <algorithm>

#include "ir/limits.h"
#include "ir/node_queries.h"
#include "passes/legalize/passes.h"
#include "passes/legalize/rank_forms.h"
#include "passes/legalize/shuffles.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

Spelled fit_rank(const Node& node, Builder& builder) {
  const Legality& legality = builder.legality();
  // A reshape is what the other forms are made of.
  if (has_trait(node.op, kReshaping)) return {};
  int64_t min_rank = 0;
  auto max_rank = static_cast<int64_t>(limits::kRank);
  bool is_refused = false;
  for (const Violation& violation : legality.violations(node)) {
    if (violation.kind != Violation::kRank) continue;
    const Limits limits = legality.limits_for(node, violation.operand);
    min_rank = std::max(min_rank, limits.min_rank.value_or(0));
    max_rank = std::min(max_rank, limits.max_rank.value_or(max_rank));
    is_refused = true;
  }
  const auto is_known = [](const Value* output) { return output != nullptr && output->has_shape(); };
  if (!is_refused || min_rank > max_rank || node.outputs().empty() || !std::ranges::all_of(node.outputs(), is_known))
    return {};
  const Node* fitted = emit_within_ranks(node, static_cast<size_t>(min_rank), static_cast<size_t>(max_rank), builder);
  if (fitted == nullptr || (legality.violated(*fitted) & Violation::kRank) != 0)
    throw Refusal("it has no form at a rank that the target takes");
  Values results;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    results.push_back(builder.reshape_to(fitted->output(i), node.output(i).shape()));
    if (results.back() == nullptr) throw Refusal("no constant Reshape gives the result its dynamic dims back");
  }
  return results;
}

const std::array kFitRank{Spelling{.name = "fit-rank", .spell = fit_rank, .cures = Violation::kRank}};

}  // namespace

const Pass& fit_ranks_pass() {
  static const Pass kPass{
      "fit-ranks",
      "Merge axes, or add axes of size 1, where the target limits an operator's rank",
      {{"regroup-shuffle", {}, regroup_shuffle, kReshaping}, {"fit-rank", {}, legalize_by<kFitRank>}},
      Pass::Stage::kLegalize,
      {},
      kFitRank};
  return kPass;
}

}  // namespace tensoropt
