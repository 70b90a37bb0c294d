// Optimizes one model and checks every promise about the result.
#pragma once

#include "tests/differential/program.h"
#include "tests/differential/setup.h"

namespace tensoropt::fuzz {

using Counts = std::map<std::string, int64_t>;

struct Fault {
  std::string kind;
  std::string detail;
  size_t setup = 0;
};

struct Trial {
  // What was run or passed over, and "rule NAME" for each rule that fired.
  Counts counts;
  // The rules of the last setup that was tried, in the order in which they fired.
  std::vector<std::string> rewrites;
  // The first.
  std::optional<Fault> fault;
};

// It works in a child process, so a crash or a hang is one more result.
Trial run_trial(const Program& program, const std::vector<Setup>& setups);

}  // namespace tensoropt::fuzz
