// Makes every edit of a pass. It owns output names, metadata, dead nodes and the worklist, numbers each rewrite,
// and takes back one that the opset, the types or the target do not allow.
#pragma once

#include <deque>
#include <functional>
#include <unordered_set>

#include "ir/model.h"
#include "ir/runtime/evaluator.h"
#include "passes/legalize/legality.h"
#include "passes/options.h"
#include "passes/pass.h"
#include "passes/rounding.h"
#include "passes/statistics.h"

namespace tensoropt {

class Rewriter {
 public:
  Rewriter(Model& model, const Options& options, const Legality& legality, Statistics& statistics);

  Model& model() const { return model_; }
  const Options& options() const { return options_; }
  const Legality& legality() const { return legality_; }
  Statistics& statistics() const { return statistics_; }
  Evaluator& evaluator() { return evaluator_; }

  // Runs one rule on `root`. What the rule inserted is removed again unless it applies.
  Outcome attempt(std::string_view rule, Node& root, const std::function<Outcome()>& apply);
  // The same for a sweep's edit of the graph's initializers, which has no node at its root.
  Outcome attempt(std::string_view rule, Graph& graph, const std::function<Outcome()>& apply) {
    return attempt(rule, graph.sink(), apply);
  }

  // The opset where the rule is at work.
  int64_t opset() const { return opset_; }
  // Whether that opset, the one to be written and the target all have the operator.
  bool can_emit(Op op) const;

  // Whether a fusion may change the last bits of the value.
  bool may_round(const Value& value) { return options_.fast_math || !hazards_.is_amplified(value); }

  // New nodes go before the root, or before `next`, and are inferred at once.
  void insert_before(Node& next) { next_ = &next; }
  Node& insert(Op op, const Values& inputs, Attributes attributes = {}, size_t output_count = 1);
  Value& emit(Op op, const Values& inputs, Attributes attributes = {}) {
    return insert(op, inputs, std::move(attributes)).output();
  }
  // The node's operator, attributes and output slots on other inputs.
  Node& insert_like(const Node& node, const Values& inputs);
  // Takes charge of nodes that a sweep or rule moved or cloned into place itself.
  void adopt(const std::vector<Node*>& nodes);
  Value& constant(TensorPtr tensor);
  Value& constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }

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

  // Takes from what folding may add to the file; false if too little is left. Undone if the rule declines.
  bool spend(int64_t bytes);
  int64_t growth_left() const { return growth_left_; }

  // The driver's side.
  void begin_pass(const Pass& pass) { pass_ = &pass; }
  void enqueue(Node& node);
  void enqueue_users(const Value& value, bool stale);
  Node* next_queued();
  // Frees what was erased. No pointer to it may be held.
  void collect_garbage();
  bool is_out_of_fuel() const { return statistics_.rewrites >= fuel_; }
  // The model will be converted down to this opset, so no rule should bring in a newer operator.
  void set_final_opset(int64_t opset) { final_opset_ = opset; }

 private:
  bool suits_the_model(Op op) const;
  Node& insert_unbound(const Values& inputs);
  Node& bind_and_infer(Node& node);
  void erase_scaffolding(const std::vector<std::pair<Value*, Value*>>& replacements);
  std::string_view objection(const std::vector<std::pair<Value*, Value*>>& replacements) const;
  bool redirect(Value& old, Value& replacement);
  Value& output_carrier(Value& old, Value& replacement);
  void inherit(Value& old, Value& replacement);
  void erase_if_dead(Node& node);
  bool is_new(const Value& value) const { return value.id() > newest_old_value_; }

  Model& model_;
  const Options& options_;
  const Legality& legality_;
  Statistics& statistics_;
  Evaluator evaluator_;
  RoundingHazards hazards_;
  std::deque<Node*> worklist_;
  std::unordered_set<const Value*> orphaned_initializers_;
  int64_t fuel_;
  int64_t growth_left_;
  int64_t final_opset_ = INT64_MAX;
  const Pass* pass_ = nullptr;

  // Of the rule at work.
  Node* root_ = nullptr;
  Node* next_ = nullptr;
  int64_t opset_ = 0;
  uint64_t newest_old_value_ = 0;
  std::vector<Node*> inserted_;
  std::vector<Node*> adopted_;
};

// The node that makes the value, if it is that operator and rewrites may look through it.
Node* producer_if(const Value& value, Op op);
Node* producer_if(const Value& value, Trait trait);
// Whether the value has one use, and so dies with that user.
bool has_one_use(const Value& value);
// Whether the node could go once its results are unused.
bool is_removable(const Node& node);

}  // namespace tensoropt
