// What `tensoropt check` found, and its formats.
#pragma once

#include <string>
#include <vector>

#include "passes/legalize/finding.h"

namespace tensoropt {

struct CheckedModel {
  std::string path;
  std::vector<Finding> findings;
  // Why it could not be checked.
  std::string error;

  bool passed() const { return findings.empty() && error.empty(); }
};

struct CheckResults {
  std::string target;
  std::vector<CheckedModel> models;
};

std::string check_text(const CheckResults& results);
std::string check_json(const CheckResults& results);
std::string check_junit(const CheckResults& results);
std::string check_github(const CheckResults& results);

}  // namespace tensoropt
