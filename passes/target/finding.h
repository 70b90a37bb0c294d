// A violation in words, which outlives the model.
#pragma once

#include <string>
#include <vector>

#include "passes/target/legality.h"

namespace tensoropt {

// The text holds names from the model as they are: escape it for each format.
struct Finding {
  std::string kind;  // "scalar", "broadcast", "rank", "absent", ...
  bool is_blocking = false;
  std::string op;    // empty for a graph input or output
  std::string node;  // its name, or that of its first output, or that of the graph input or output
  std::string reason;
  std::string remedy;
  // Of the clause behind it, if there is one.
  std::string effect;
  // The spellings that would make the node legal, where that was looked into.
  std::string cure;
};

std::string finding_name(const Node& node);
Finding put_in_words(const Violation& violation, const Legality& legality);

}  // namespace tensoropt
