// Hashes by which a node is known again in another model. None but `names` and `label` depends on a name.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace tensoropt {

struct Fingerprints {
  struct Surroundings {
    // The operator, the attributes and the weights that it reads.
    uint64_t own = 0;
    // That, with all that it is computed from; and with all that is computed from it.
    uint64_t upstream = 0;
    uint64_t downstream = 0;
  };

  Node* node = nullptr;
  uint64_t op = 0;
  // Its name, or that of its first result.
  uint64_t label = 0;
  // Its name, and those of all its operands and results.
  uint64_t names = 0;
  Surroundings exact;
  // Without the weights' values.
  Surroundings outline;
};

// A number that a value shares with its counterpart in the other model.
using PairNumbers = std::unordered_map<const Value*, uint64_t>;

// A Constant is a weight, and not a node.
inline bool is_weight(const Value& value) { return value.data || value.sparse_data; }
inline bool only_holds_a_weight(const Node& node) { return node.op == Op::Constant && is_weight(node.output()); }

// Of the type, the dims and the first few bytes.
uint64_t weight_hash(const Value& weight);

// For each node, in order. `paired` has the graph's inputs and the outer values; `output_numbers` one for each output.
std::vector<Fingerprints> take_fingerprints(Graph& graph, const PairNumbers& paired,
                                            const std::vector<uint64_t>& output_numbers);

}  // namespace tensoropt
