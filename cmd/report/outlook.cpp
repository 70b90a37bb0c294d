#include "cmd/report/outlook.h"

#include <algorithm>
#include <set>

#include "cmd/output/finding_groups.h"
#include "cmd/output/finding_text.h"
#include "cmd/output/tally.h"

namespace tensoropt {
namespace {

// "absent (Erf, Shape), scalar (Mul)", the worst first.
std::string causes_text(const std::vector<Finding>& findings) {
  std::vector<std::string> kinds;
  std::map<std::string, std::set<std::string>> ops;
  for (const FindingGroup& group : group_findings(findings, "")) {
    if (!ops.contains(group.first.kind)) kinds.push_back(group.first.kind);
    ops[group.first.kind].insert(group.ops.begin(), group.ops.end());
  }
  for (std::string& kind : kinds) {
    if (!ops[kind].empty()) kind += cat(" (", first_few({ops[kind].begin(), ops[kind].end()}), ')');
  }
  return first_few(kinds);
}

}  // namespace

Outlook outlook_of(const Census& census) {
  if (census.refused.empty() && census.unjudged.empty()) return Outlook::kAsItIs;
  if (!census.remaining.empty()) return census.refused.empty() ? Outlook::kUnknown : Outlook::kNotAtAll;
  return census.unjudged_after.empty() && !census.has_untried ? Outlook::kAfterOptimizing : Outlook::kUnknown;
}

std::string outlook_reason(const Census& census) {
  const std::string repair =
      cat("tensoropt repairs ", counted(census.refused.size(), "problem"), ": ", causes_text(census.refused));
  switch (outlook_of(census)) {
    case Outlook::kAsItIs: return "the target takes every node";
    case Outlook::kAfterOptimizing:
      return census.refused.empty() ? "tensoropt leaves no unjudged node; now " + unjudged_text(census.unjudged)
                                    : repair;
    case Outlook::kUnknown:
      if (census.refused.empty()) return "no known problem, but " + unjudged_text(census.unjudged);
      if (census.has_untried) return "that depends on folding large weights, which the report does not read";
      return cat("no known problem after tensoropt, but ", unjudged_text(census.unjudged_after));
    default:
      return cat(census.static_flags.empty() ? "" : cat("it needs fixed dims, such as ", census.static_flags, "; "),
                 "tensoropt leaves ", counted(census.remaining.size(), "problem"), ": ", causes_text(census.remaining));
  }
}

}  // namespace tensoropt
