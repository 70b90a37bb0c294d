// The most bytes of activations that are alive at once, if nodes run in the file's order and share no buffer.
#pragma once

#include "cmd/inspect/amount.h"
#include "ir/graph.h"

namespace tensoropt {

struct PeakMemory {
  // The peak is the largest of these. There are several where it moves with the sizes of the dims.
  std::vector<Amount> candidates;
  // Where it is reached at the usual size; null if there is no node.
  const Node* node = nullptr;
  // Values of no known size, which count as nothing.
  size_t unsized_values = 0;

  std::optional<int64_t> number() const;
  std::string expression() const;
};

// Shapes must be inferred, and functions inlined. What is computed from weights alone is no activation.
PeakMemory find_peak_memory(Graph& graph);

}  // namespace tensoropt
