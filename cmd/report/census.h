// Which of a model's nodes touch a scalar, broadcast or are illegal, and what optimizing does to each.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "passes/rewrite/options.h"
#include "passes/target/finding.h"

namespace tensoropt {

enum class Fate : uint8_t { kUnchanged, kRemoved, kRewritten, kRepaired, kStaysIllegal, kNotTried };
inline constexpr std::array<std::string_view, 6> kFates{"unchanged", "removed",       "rewritten",
                                                        "repaired",  "stays illegal", "not tried"};

struct NodeRecord {
  std::string op;  // empty for the opset, and for a graph input or output
  std::string name;
  bool touches_scalar = false;
  bool broadcasts = false;
  std::vector<Finding> findings;
  Fate fate = Fate::kUnchanged;
  // Those that rewrote it.
  std::vector<std::string> passes;

  bool is_of_interest() const { return touches_scalar || broadcasts || !findings.empty(); }
};

struct OperatorCounts {
  int64_t nodes = 0;
  int64_t scalar = 0;
  int64_t broadcast = 0;
  int64_t illegal = 0;
  // Of the nodes of interest.
  std::map<Fate, int64_t> fates;
};

struct Census {
  std::vector<NodeRecord> records;
  // What the target refuses after optimizing, in new nodes too.
  std::vector<Finding> remaining;
  // How many large weights the trial left unread.
  int64_t unread_weights = 0;
  // All that the target refuses in the model as it is.
  std::vector<Finding> refused;
  std::vector<Finding> unjudged;
  std::vector<Finding> unjudged_after;
  int64_t partitions = 0;
  int64_t partitions_after = 0;
  // For a target that wants static shapes: those that would give them.
  std::string static_flags;
  // Some node stays illegal unless an unread weight folds.
  bool has_untried = false;

  std::map<std::string, OperatorCounts> by_operator() const;
};

// Really optimizes the model, which is then of no further use. Throws InputError.
Census take_census(Model& model, Options options);

}  // namespace tensoropt
