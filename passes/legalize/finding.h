// A violation in words, which outlives the model.
#pragma once

#include <string>
#include <vector>

#include "passes/legalize/legality.h"

namespace tensoropt {

// The text holds names from the model as they are: escape it for each format.
struct Finding {
  std::string kind;  // "scalar", "broadcast", "rank", "absent", ...
  bool is_blocking = false;
  std::string op;    // empty for a graph input or output
  std::string node;  // its name, or that of its first output, or that of the graph input or output
  std::string reason;
  std::string remedy;
};

std::string finding_name(const Node& node);
Finding put_in_words(const Violation& violation, const Legality& legality);
std::vector<Finding> findings(Model& model, const Legality& legality);

}  // namespace tensoropt
