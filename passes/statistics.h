#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tensoropt {

struct Model;

struct Statistics {
  int64_t rewrites = 0;
  std::map<std::string, int64_t, std::less<>> by_pass;
  std::map<std::string, int64_t, std::less<>> by_rule;
  std::map<std::string, double, std::less<>> seconds_by_pass;  // with Options::time_passes
};

// By operator, in subgraphs and function bodies too. Those of other domains are written "domain.Name".
std::map<std::string, int64_t> count_nodes(Model& model);

}  // namespace tensoropt
