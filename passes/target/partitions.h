// How many pieces a provider would run, if the nodes that it refuses fell back to another.
#pragma once

#include "passes/target/legality.h"

namespace tensoropt {

struct Partitions {
  struct Split {
    std::string op;
    std::string node;
  };

  // The fewest that can run in turn with the refused nodes. 0 if the target takes no node.
  int64_t count = 0;
  // The refused nodes that stand between two pieces; first those on the paths that cross the most.
  std::vector<Split> splits;
};

// Shapes must be inferred, unless the target takes everything.
Partitions find_partitions(Model& model, const Legality& legality);

}  // namespace tensoropt
