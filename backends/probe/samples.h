// The cases that are tried for each operator.
#pragma once

#include <optional>

#include "backends/probe/case.h"
#include "passes/target/profile.h"

namespace tensoropt::probe {

// Those that have samples, sorted by name.
std::vector<Op> probed_operators();

// Ordinary uses, with the shapes that any backend should take.
std::vector<Case> usual_cases(Op op);

// The case with its free arguments in this shape; nothing if it has none, or ONNX forbids that rank.
std::optional<Case> in_shape(Case sample, const Ints& dims);

// A case on a vector, changed so that it would give the same on a column [n,1].
Case as_for_a_column(Case sample);

// A case in which one operand has a low rank, and so is to blame if it fails.
struct LowRankCase {
  Case sample;
  Operand blamed;
};
// Those that in_shape cannot make: scalar indices and results, vectors in a product, 1-D convolutions.
std::vector<LowRankCase> low_rank_cases(Op op);

struct BroadcastCase {
  Case sample;
  // The profile's key for this kind of operand.
  std::string_view key;
};
// The ways in which this input, as an input and as a constant, can be narrower than the result.
std::vector<BroadcastCase> broadcast_cases(const Case& usual, size_t input);

}  // namespace tensoropt::probe
