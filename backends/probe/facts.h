// What has been measured, as the text of a profile.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/probe/case.h"
#include "passes/target/profile.h"

namespace tensoropt::probe {

// One table of a profile. The values are TOML.
struct FactTable {
  std::map<std::string, std::string> keys;
  std::vector<std::string> reasons;
  std::vector<std::string> comments;

  // `evidence` is the case that failed, and how.
  void state(const std::string& key, std::string value, const std::string& evidence);
};

struct OperatorFacts {
  FactTable own;
  std::map<Operand, FactTable> operands;
  // Each as its lines of TOML.
  std::vector<std::string> clauses;
};

struct Facts {
  FactTable overall;
  std::map<Op, OperatorFacts> operators;

  bool has(Op op, Operand operand, const std::string& key) const;
  std::string to_toml() const;
};

std::string toml_string(std::string_view text);

}  // namespace tensoropt::probe
