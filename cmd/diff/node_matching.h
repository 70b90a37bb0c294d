#pragma once

#include "cmd/diff/fingerprints.h"
#include "cmd/diff/matching.h"

namespace tensoropt {

// Pairs the nodes of two graphs whose inputs and outputs are paired, and the results of those nodes.
void match_nodes(const GraphPair& graphs, const PairNumbers& paired, Matching& matching);

}  // namespace tensoropt
