// Which part of one model is which part of another. A poor match only makes the list of changes longer, since each
// pair is then compared in full.
#pragma once

#include <unordered_map>

#include "ir/model.h"

namespace tensoropt {

// Each part of either model leads to its counterpart in the other.
template <typename Part>
class Twins {
 public:
  // Null if it has none.
  Part* of(const Part* part) const {
    const auto found = twins_.find(part);
    return found == twins_.end() ? nullptr : found->second;
  }
  // False, and nothing happens, if either is null or has a twin.
  bool pair(Part* a, Part* b) {
    if (a == nullptr || b == nullptr || of(a) != nullptr || of(b) != nullptr) return false;
    twins_[a] = b;
    twins_[b] = a;
    return true;
  }

 private:
  std::unordered_map<const Part*, Part*> twins_;
};

struct GraphPair {
  Graph* before;
  Graph* after;
  // For each output of `before`, the place of its counterpart.
  std::vector<std::optional<size_t>> outputs;
};

struct Matching {
  // The main graphs, the subgraphs of matched nodes and the functions of one name.
  std::vector<GraphPair> graphs;
  Twins<Node> nodes;
  Twins<Value> values;
};

// By structure, and by names where that leaves a doubt.
Matching match_models(Model& before, Model& after);

// "domain.Name", with any overload.
std::string function_name(const Function& function);
// The inputs that a caller can give.
Values real_inputs(const Graph& graph);

}  // namespace tensoropt
