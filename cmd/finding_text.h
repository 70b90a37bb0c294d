#pragma once

#include "ir/text.h"
#include "passes/legalize/finding.h"

namespace tensoropt {

// Not yet escaped. It may stand for some `others` like it.
inline std::string finding_text(const Finding& finding, int64_t others = 0) {
  const std::string node =
      cat(finding.op, " node '", finding.node, '\'', others > 0 ? cat(" and ", others, " more") : "");
  return cat(finding.op.empty() ? "" : node + ": ", finding.reason, "; ", finding.remedy);
}

}  // namespace tensoropt
