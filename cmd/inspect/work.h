// The multiply-adds of one run of a model.
#pragma once

#include "cmd/inspect/amount.h"
#include "ir/graph.h"

namespace tensoropt {

struct Work {
  struct OfNode {
    const Node* node;
    Amount multiply_adds;
  };

  // Those that have any, in the graph's order. Of an If, the costlier branch.
  std::vector<OfNode> nodes;
  // Their operator or a shape is unknown.
  std::vector<const Node*> uncounted;
  // Loops whose number of trips only a run shows, and which count as one.
  std::vector<const Node*> open_loops;

  Amount total() const;
};

// Shapes must be inferred, and functions inlined.
Work count_work(const Graph& graph);

}  // namespace tensoropt
