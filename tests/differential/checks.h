// The promises, as checks on one model.
#pragma once

#include <functional>

#include "tests/differential/trial.h"

namespace tensoropt::fuzz {

// Checks report as they go, since the process may not live to the end.
enum class Event : char {
  kCount = 'c',
  kSetup = 's',     // the next one begins
  kRewrite = 'r',   // a rule's name
  kActivity = 'a',  // what a crash from now on is blamed on; empty for the runtime's work on the original
  kFault = 'f',     // its kind, a tab and the detail
};
using Reporter = std::function<void(Event, const std::string&)>;

// Stops at the first fault.
void check_promises(const Program& program, const std::vector<Setup>& setups, const Reporter& report);

}  // namespace tensoropt::fuzz
