#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tensoropt {

struct Model;

struct Approximation {
  int64_t nodes = 0;
  // The largest absolute error; 0 where it rests on an assumption.
  double bound = 0;
};

// The spellings that one node went through.
struct Chain {
  std::string op;
  std::string node;
  std::string story;
};

struct Statistics {
  int64_t rewrites = 0;
  std::map<std::string, int64_t, std::less<>> by_pass;
  std::map<std::string, int64_t, std::less<>> by_rule;
  std::map<std::string, double, std::less<>> seconds_by_pass;  // with Options::time_passes
  // By operator and caveat.
  std::map<std::pair<std::string, std::string>, Approximation> approximations;
  std::vector<Chain> chains;  // with Options::explain
  // By operator: how many would be fused if the opset had it.
  std::map<std::string, int64_t, std::less<>> missed_fusions;
  // The ids of the results of those that would be fused if no batch or sequence could be empty.
  std::set<uint64_t> maybe_empty_attentions;
  // One was fused all the same, for --opset.
  bool assumes_no_empty_input = false;

  void note_approximation(const std::string& op, const std::string& caveat, double bound) {
    Approximation& used = approximations[{op, caveat}];
    used = {used.nodes + 1, bound};
  }
};

// By operator, in subgraphs and function bodies too. Those of other domains are written "domain.Name".
std::map<std::string, int64_t> count_nodes(Model& model);

}  // namespace tensoropt
