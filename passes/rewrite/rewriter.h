// Makes every edit of a pass. It owns output names, metadata, dead nodes and the worklist, numbers each rewrite,
// and takes back one that the opset, the types or the target do not allow.
#pragma once

#include <deque>
#include <functional>
#include <unordered_set>

#include "ir/model.h"
#include "ir/runtime/evaluator.h"
#include "passes/rewrite/builder.h"
#include "passes/rewrite/options.h"
#include "passes/rewrite/pass.h"
#include "passes/rewrite/rounding.h"
#include "passes/rewrite/search.h"
#include "passes/rewrite/statistics.h"
#include "passes/target/legality.h"

namespace tensoropt {

class Rewriter : public Builder {
 public:
  Rewriter(Model& model, const Options& options, const Legality& legality, Statistics& statistics);

  Statistics& statistics() const { return statistics_; }

  // Runs one rule on `root`. What the rule inserted is removed again unless it applies.
  Outcome attempt(std::string_view rule, Node& root, const std::function<Outcome()>& apply);
  // The same for a sweep's edit of the graph's initializers, which has no node at its root.
  Outcome attempt(std::string_view rule, Graph& graph, const std::function<Outcome()>& apply) {
    return attempt(rule, graph.sink(), apply);
  }

  // Whether a fusion may change the last bits of the value.
  bool may_round(const Value& value) { return options_.fast_math || !hazards_.is_amplified(value); }

  // can_emit, for a pattern that has matched. If only the opset is too old, that is noted in the statistics.
  bool can_fuse(Op op);
  // Whether the opset is about to be raised for the operator, so that a lesser fusion should wait.
  bool awaits(Op op) const;
  void set_awaited_opset(int64_t opset) { awaited_opset_ = opset; }
  // Whether insert_contrib may make it here.
  bool prefers(std::string_view op) const;

  using Builder::adopt;
  // Takes charge of nodes that a sweep or rule moved or cloned into place itself.
  void adopt(const std::vector<Node*>& nodes);

  // Each ends a rule. A value may be replaced only by one with the same type, shape and elements.
  Outcome replace(Node& node, Value& result) { return replace(node, Values{&result}); }
  // Null for an output that has no uses.
  Outcome replace(Node& node, const Values& results);
  Outcome replace_values(const std::vector<std::pair<Value*, Value*>>& replacements);
  // The same node on other inputs, with the same results.
  Outcome replace_inputs(Node& node, const Values& inputs) {
    return replace(node, insert_like(node, inputs).outputs());
  }
  Outcome replace_input(Node& node, size_t index, Value& value);
  Outcome erase(Node& node);
  // For a rule that edited the node in place.
  Outcome changed_in_place(Node& node);

  // Ends a legalizing rule: replaces the node by the best of these spellings whose own nodes can all be legalized.
  Outcome legalize(Node& node, std::span<const Spelling> spellings);
  // What legalize() would do with all spellings. It changes nothing.
  Search::Found rehearse(Node& node);
  // What the search may use for the nodes that a spelling emits.
  void set_spellings(Spellings spellings) { spellings_ = std::move(spellings); }

  // The driver's side.
  void begin_pass(const Pass& pass) { pass_ = &pass; }
  void enqueue(Node& node);
  void enqueue_users(const Value& value, bool stale);
  Node* next_queued();
  // Frees what was erased. No pointer to it may be held.
  void collect_garbage();
  bool is_out_of_fuel() const { return statistics_.rewrites >= fuel_; }

 private:
  void begin(Node& root);
  bool may_bear_by_identity(const Value& value) const;
  Search::Found search(Node& node, std::span<const Spelling> spellings);
  void count(std::string_view pass, std::string_view rule);
  std::string_view target_objection(const std::vector<std::pair<Value*, Value*>>& replacements) const;
  void erase_scaffolding(const std::vector<std::pair<Value*, Value*>>& replacements);
  std::string_view objection(const std::vector<std::pair<Value*, Value*>>& replacements) const;
  bool redirect(Value& old, Value& replacement);
  Value& output_carrier(Value& old, Value& replacement);
  void inherit(Value& old, Value& replacement);
  void erase_if_dead(Node& node);
  bool is_new(const Value& value) const { return value.id() > newest_old_value_; }

  Statistics& statistics_;
  Spellings spellings_;
  RoundingHazards hazards_;
  std::deque<Node*> worklist_;
  std::unordered_set<const Value*> orphaned_initializers_;
  int64_t fuel_;
  int64_t most_fuel_;
  int64_t awaited_opset_ = 0;

  const Pass* pass_ = nullptr;

  // Of the rule at work.
  Node* root_ = nullptr;
  // Where the rule is a search: the spellings that it went through.
  std::vector<const Spelling*> chain_;
  uint64_t newest_old_value_ = 0;
  std::vector<Node*>& inserted_ = draft().nodes;
  std::vector<Node*> adopted_;
};

// The rule that starts a search from these spellings.
template <const auto& kSpellings>
Outcome legalize_by(Node& node, Rewriter& rewriter) {
  return rewriter.legalize(node, kSpellings);
}

// The node that makes the value, if it is that operator and rewrites may look through it.
Node* producer_if(const Value& value, Op op);
Node* producer_if(const Value& value, Trait trait);
// Whether the value has one use, and so dies with that user.
bool has_one_use(const Value& value);
// Whether the node could go once its results are unused.
bool is_removable(const Node& node);

}  // namespace tensoropt
