#pragma once

#include <set>

#include "passes/target/finding.h"
#include "support/text.h"

namespace tensoropt {

// Not yet escaped. It may stand for some `others` like it.
inline std::string finding_text(const Finding& finding, int64_t others = 0) {
  const std::string node =
      cat(finding.op, " node '", finding.node, '\'', others > 0 ? cat(" and ", others, " more") : "");
  return cat(finding.op.empty() ? "" : node + ": ", finding.reason, "; ", finding.remedy);
}

// "3 nodes are unjudged: Foo, Bar". Not yet escaped.
inline std::string unjudged_text(const std::vector<Finding>& unjudged) {
  std::set<std::string> ops;
  for (const Finding& finding : unjudged) ops.insert(finding.op);
  return cat(unjudged.size(), unjudged.size() == 1 ? " node is unjudged: " : " nodes are unjudged: ", join(ops, ", "));
}

}  // namespace tensoropt
