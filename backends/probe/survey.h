// Turns trials into facts. An operator that runs gets a limit only where a case failed and a neighbouring one passed.
#pragma once

#include <functional>

#include "backends/probe/facts.h"
#include "backends/probe/trials.h"

namespace tensoropt::probe {

struct Tally {
  int64_t cases = 0;
  int64_t failed = 0;
  // After tensoropt, with the new profile.
  int64_t cured = 0;
  int64_t broken = 0;
};

using Progress = std::function<void(std::string_view stage, size_t done, size_t total)>;

// Adds to `facts` what the backend does with these operators.
Tally survey(const std::vector<Op>& ops, Trials& trials, Facts& facts, const Progress& progress);

}  // namespace tensoropt::probe
