// What `tensoropt check` found, and its formats.
#pragma once

#include <string>
#include <vector>

#include "passes/target/finding.h"
#include "passes/target/partitions.h"

namespace tensoropt {

struct CheckedModel {
  std::string path;
  std::vector<Finding> findings;
  // Why it could not be checked.
  std::string error;

  std::vector<Finding> unjudged;
  bool is_strict = false;
  Partitions partitions;
  // For a target that wants static shapes: those that would give them.
  std::string static_flags;

  bool passed() const { return findings.empty() && error.empty() && (!is_strict || unjudged.empty()); }
};

struct CheckResults {
  std::string target;
  std::vector<CheckedModel> models;
  // If not, the text and the annotations go by cause.
  bool lists_every_problem = false;
};

std::string check_text(const CheckResults& results);
std::string check_json(const CheckResults& results);
std::string check_junit(const CheckResults& results);
std::string check_github(const CheckResults& results);

}  // namespace tensoropt
