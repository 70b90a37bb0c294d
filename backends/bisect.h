// Finds the rewrite that made a verification fail.
#pragma once

#include <optional>
#include <string>

#include "backends/verification.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

struct Culprit {
  int64_t number = 0;
  std::string pass;
  std::string rule;
  std::string node;
};

// The model at `input` differs from `reference` once `options` have made `rewrites` rewrites in it.
// The culprit is a rewrite before which it agrees, and after which it does not. Nothing if it differs with none.
std::optional<Culprit> bisect_rewrites(const std::string& input, const std::string& reference, Options options,
                                       VerifyOptions verify, int64_t rewrites);

// For the user, with the way around it.
std::string advice_on(const std::optional<Culprit>& culprit);

}  // namespace tensoropt
