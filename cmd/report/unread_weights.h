// Lets a trial run take the time of the graph, not of the weights.
#pragma once

#include <unordered_set>

#include "ir/model.h"

namespace tensoropt {

inline constexpr uint64_t kLargestWeightRead = 1'000'000;

// Makes each larger constant overridable, so that no rewrite reads it. Returns how many there are.
int64_t leave_large_weights_unread(Model& model);

// Those weights, and the values that depend on them and on other constants alone.
std::unordered_set<const Value*> values_from_unread_weights(Model& model);

}  // namespace tensoropt
