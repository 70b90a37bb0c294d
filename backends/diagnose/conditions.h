// Finds the conditions that tell the nodes on which a backend fails from those on which it does not.
#pragma once

#include <string>
#include <vector>

#include "backends/diagnose/specimen.h"

namespace tensoropt::diagnosis {

// A node of the suspected operator, as it was run.
struct Example {
  Specimen specimen;
  const Node* node = nullptr;
  bool fails = false;
};

// Lines of TOML, such as "operands.X.rank = 3".
using Conditions = std::vector<std::string>;

// Few conditions that hold of `origin`, of as many failing examples as they can, and of none that passed.
Conditions conditions_for(const Example& origin, const std::vector<Example>& examples);
bool hold_of(const Conditions& conditions, const Node& node, int64_t opset);
// Those that speak of other nodes: what makes each operand, and which are shared.
Conditions links_of(const Node& node);
// Those, or else the sizes of its result.
Conditions narrowest_conditions(const Node& node);
// Equal for nodes that no condition but their sizes tells apart.
std::string kind_of(const Node& node, int64_t opset);

}  // namespace tensoropt::diagnosis
