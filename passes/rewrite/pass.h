#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/op_table.h"
#include "passes/rewrite/spelling.h"

namespace tensoropt {

class Node;
class Rewriter;
struct Model;

struct [[nodiscard]] Outcome {
  bool applied = false;
  // Why not, for --explain; empty if the rule simply is not about this node.
  std::string_view reason;
};
inline Outcome declined(std::string_view reason = {}) { return {false, reason}; }

// A local rewrite: it looks, declines with a reason, and only then edits.
// To keep the driver from running in circles, each simplifying rule removes a node or moves one a fixed way.
struct Rule {
  std::string_view name;
  // It is tried on these operators and on those with the trait; with neither, on every node.
  std::vector<Op> ops;
  Outcome (*apply)(Node&, Rewriter&);
  int trait = 0;
};

// For what needs the whole model in view. It edits through Rewriter::attempt.
struct Sweep {
  void (*run)(Model&, Rewriter&) = nullptr;
  // The names under which it makes its rewrites.
  std::vector<std::string_view> rules;
  // It waits until everything else has settled, since what it does would hide other chances.
  bool runs_last = false;
};

struct Pass {
  enum class Stage : uint8_t { kSimplify, kLegalize };

  std::string_view name;
  std::string_view summary;
  std::vector<Rule> rules;
  Stage stage = Stage::kSimplify;
  Sweep sweep;
  // What a legalizing pass offers the search, for the nodes that any spelling emits.
  std::span<const Spelling> spellings;
};

std::vector<std::string_view> rule_names(const Pass& pass);

}  // namespace tensoropt
