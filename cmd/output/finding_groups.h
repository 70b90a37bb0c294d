// Findings by their cause, for a reader who cannot take hundreds. Nothing here is escaped yet.
#pragma once

#include <span>

#include "passes/target/finding.h"

namespace tensoropt {

inline bool is_dynamic_input(const Finding& finding) { return finding.kind == "dynamic" && finding.op.empty(); }

struct FindingGroup {
  // It stands for the others.
  Finding first;
  size_t problems = 0;
  // Each once, and the operator of each that has one.
  std::vector<std::string> nodes;
  std::vector<std::string> ops;

  // "14 nodes (12 Erf, 2 Shape)", "2 inputs or outputs", "the model"
  std::string extent() const;
  // The first finding's node and reason, and a few of the other nodes.
  std::string example() const;
};

// The worst first. `static_flags` are those that would fix the inputs' dims, if they are needed.
std::vector<FindingGroup> group_findings(const std::vector<Finding>& findings, const std::string& static_flags);

// "3 more causes: absent (2 Greater), rank (1 Conv)"
std::string other_causes_text(std::span<const FindingGroup> groups);

}  // namespace tensoropt
