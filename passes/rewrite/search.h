// Finds how to write a node so that the opset has it and the target takes it. A spelling stands only if every node that
// it emits is legal or can be legalized in turn. Among those, the most exact wins, and then the cheapest.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "passes/rewrite/builder.h"
#include "passes/rewrite/spelling.h"

namespace tensoropt {

inline constexpr std::string_view kNeedsFastMath =
    "its last bits would change, and the model later rounds the value or uses it as a phase";

struct Spellings {
  std::vector<Spelling> all;
  // The node in the form of another opset; nothing if it is valid there as it stands. Throws Refusal.
  Spelled (*adapt)(Node&, Builder&, int64_t opset) = nullptr;
};

class Search {
 public:
  struct Plan {
    Values results;
    int deviation = kExact;
    double cost = 0;
    std::vector<Caveat> caveats;
    // All that it uses, the outermost first.
    std::vector<const Spelling*> spellings;
    // "gelu-by-erf (Erf: erf-by-exp)"
    std::string story;
    // Its part of the draft's nodes, and of what folding may add.
    size_t first_node = 0;
    size_t end_node = 0;
    int64_t spent = 0;
  };
  struct Failure {
    std::string_view spelling;
    std::string reason;
  };
  struct Found {
    // Its nodes stand in the draft, in front of the node. Those of all other tries are erased.
    std::optional<Plan> plan;
    std::vector<Failure> failures;
    // There is no plan, but with --approximate there would be.
    bool needs_approximating = false;
  };

  Search(Builder& builder, const Spellings& spellings, int64_t opset)
      : b_(builder), spellings_(spellings), opset_(opset) {}

  // For a node that the target refuses. It starts from one of `first`.
  Found legalize(Node& node, std::span<const Spelling> first, const std::function<bool()>& may_round);
  // For a node of another opset. The plan has no results if the node can stay as it is.
  Found convert(Node& node);

 private:
  Found best_spelling(Node& node, unsigned faults, std::span<const Spelling> spellings);
  Found recall_or_search(Node& made, unsigned faults);
  std::optional<Plan> attempt(Node& node, const Spelling* spelling, unsigned faults, std::vector<Failure>& failures);
  Spelled lower(Node& node, const Spelling& spelling, size_t first_node);
  void settle(Node& made, unsigned passed_on, Plan& plan);
  bool fold(Node& made, bool is_refused, Plan& plan);
  Found in_opset(Node& node);
  bool is_foreign(const Node& node) const;
  bool is_admitted(const Plan& plan) const;
  void substitute(Node& made, const Values& results, Values& outer_results);
  void erase_unread(size_t first, size_t end, const Values& results);
  void discard(const Plan& plan);

  Builder& b_;
  const Spellings& spellings_;
  int64_t opset_;
  bool is_converting_ = false;
  bool admits_all_ = false;
  bool has_met_inexact_ = false;
  std::function<bool()> may_round_ = [] { return true; };
  // No spelling is used within itself, and the nodes tried are bounded, so the search ends.
  std::vector<std::string_view> path_;
  int64_t tries_ = 0;
  int64_t failed_tries_ = 0;
  // By the kind of an emitted node: what served the last one, and why none could be written or is being written now.
  std::unordered_map<uint64_t, std::pair<const Spelling*, int>> served_;
  std::vector<std::pair<uint64_t, std::vector<Failure>>> dead_ends_;
};

}  // namespace tensoropt
