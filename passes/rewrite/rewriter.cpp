#include "passes/rewrite/rewriter.h"

#include <algorithm>

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "passes/target/runtime_quirks.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr int64_t kFuelPerNode = 50;
// So many nodes run on the fuel of the one that they replace, and a circle of such lowerings ends soon.
constexpr int64_t kSmallLowering = 4;
constexpr int64_t kFuelForLowering = 10'000'000;

// Every rewrite burns one unit, so the pipeline ends whatever the rules do.
int64_t fuel_for(Model& model, const Options& options) {
  int64_t size = 0;
  for_each_node(model, [&](const Node& node) { size += 1 + std::ssize(node.inputs()); });
  for_each_graph(model, [&](const Graph& graph) { size += std::ssize(graph.initializers()); });
  const int64_t for_inlining = model.functions.empty() ? 0 : 10'000'000;
  return std::min(options.stop_after.value_or(INT64_MAX), 10'000 + kFuelPerNode * size + for_inlining);
}

bool provably_differ(const Type& a, const Type& b) {
  if (!a.is_tensor() || !b.is_tensor()) return false;
  if (a.elem != b.elem && a.elem != ElemType::kUndefined && b.elem != ElemType::kUndefined) return true;
  return a.shape && b.shape &&
         !std::ranges::equal(*a.shape, *b.shape, [](Dim x, Dim y) { return !proven_different(x, y); });
}

// Whether a user that is free of this kind of fault would have it with the replacement.
bool brings_a_fault(const Use& use, Value& replacement, Violation::Kind kind, const Legality& legality) {
  if (use.node->op == Op::kReturn || (legality.violated(*use.node) & kind) != 0) return false;
  Value& old = use.node->input(use.index);
  use.node->set_input(use.index, &replacement);
  const bool is_spoilt = (legality.violated(*use.node) & kind) != 0;
  use.node->set_input(use.index, &old);
  return is_spoilt;
}

// Where shapes are not known, a node may meet the target's form only by how its operand was expanded.
bool spoils_a_broadcast(Value& old, Value& replacement, const Legality& legality) {
  return producer_if(old, Op::Expand) != nullptr && std::ranges::any_of(std::vector(old.uses()), [&](const Use& use) {
           return broadcasts(use.node->role(use.index)) &&
                  brings_a_fault(use, replacement, Violation::kBroadcast, legality);
         });
}

// A clause may speak of what makes an operand, or of whether it is a constant.
bool spoils_a_user(Value& old, Value& replacement, const Legality& legality) {
  return legality.has_clauses() && std::ranges::any_of(std::vector(old.uses()), [&](const Use& use) {
           const OperatorProfile* entry = legality.entry_for(*use.node);
           return entry != nullptr && !entry->clauses.empty() &&
                  brings_a_fault(use, replacement, Violation::kRefused, legality);
         });
}

// Or of whether it is shared, as the replacement would be with the one user that it has.
bool spoils_by_sharing(Value& old, Value& replacement, const Legality& legality) {
  if (!legality.has_clauses() || replacement.uses().size() != 1 || old.uses().empty()) return false;
  const Node& user = *replacement.uses()[0].node;
  const Use other = old.uses()[0];
  const auto is_refused = [&] { return (legality.violated(user) & Violation::kRefused) != 0; };
  if (user.op == Op::kReturn || other.node->op == Op::kReturn || &user == old.producer() || is_refused()) return false;
  other.node->set_input(other.index, &replacement);
  const bool is_spoilt = is_refused();
  other.node->set_input(other.index, &old);
  return is_spoilt;
}

// A backend would fold it too, so leaving it would only hide its user's fault from the cures. But what a backend cannot
// read, a bool or the empty start of a Loop, it may still compute.
bool is_folded_anyway(const Value& old, const Value& replacement, const Legality& legality) {
  if (replacement.constant() == nullptr || old.constant() != nullptr || old.producer() == nullptr) return false;
  const bool enters_a_subgraph =
      std::ranges::any_of(old.uses(), [](const Use& use) { return !use.node->subgraphs.empty(); });
  const auto is_bool_constant = [](const Value* input) {
    return input != nullptr && input->constant() != nullptr && input->elem() == ElemType::kBool;
  };
  const bool is_first_bool =
      old.elem() == ElemType::kBool && std::ranges::none_of(old.producer()->inputs(), is_bool_constant);
  return (!is_first_bool && !enters_a_subgraph) || (legality.violated(*old.producer()) & Violation::kRefused) != 0;
}

// What can bear an output's name: a node of the same graph makes it, and it is no other output yet.
bool can_bear_name(const Value& old, const Value& replacement) {
  const Node* producer = replacement.producer();
  return producer != nullptr && !producer->is_kept && &replacement.graph() == &old.graph() &&
         !replacement.is_output() && !replacement.is_pinned;
}

bool identity_takes(const Value& value, int64_t opset) {
  constexpr int64_t kFirstWithSequences = 14;
  constexpr int64_t kFirstWithOptionals = 16;
  switch (value.type.kind) {
    case TypeKind::kUnknown: return true;
    case TypeKind::kTensor: return !is_narrow(value.elem()) || value.constant() != nullptr;
    case TypeKind::kSequence:
      return opset >= kFirstWithSequences && (!value.type.member || value.type.member->kind != TypeKind::kMap);
    case TypeKind::kOptional: return opset >= kFirstWithOptionals;
    default: return false;
  }
}

bool is_removable(const Node& node, std::unordered_set<const Function*>& seen) {
  // A custom operator may be there for what it does, and a draw moves the generator for the draws after it.
  const bool is_known =
      node.schema != nullptr || !is_opaque(node) || !schema_history(node.domain, node.op_type).empty();
  if (node.is_kept || !is_known || (has_trait(node.op, kRandom) && node.op != Op::Dropout)) return false;
  const auto can_go = [&](const Graph& graph) {
    return std::ranges::all_of(graph.nodes(), [&](const Node& inner) { return is_removable(inner, seen); });
  };
  if (node.callee != nullptr && seen.insert(node.callee).second && !can_go(node.callee->body)) return false;
  return std::ranges::all_of(node.subgraphs, [&](const auto& subgraph) { return can_go(*subgraph); });
}

bool is_dead(const Node& node) {
  return std::ranges::none_of(node.outputs(),
                              [](const Value* output) { return output != nullptr && output->is_used(); });
}

}  // namespace

Node* producer_if(const Value& value, Op op) {
  Node* node = value.producer();
  return node != nullptr && node->op == op && !node->is_kept && !node->cannot_run ? node : nullptr;
}

Node* producer_if(const Value& value, Trait trait) {
  const Node* node = value.producer();
  return node != nullptr && has_trait(node->op, trait) ? producer_if(value, node->op) : nullptr;
}

bool has_one_use(const Value& value) { return value.uses().size() == 1 && !value.is_pinned; }

bool is_removable(const Node& node) {
  std::unordered_set<const Function*> seen;
  return is_removable(node, seen);
}

Rewriter::Rewriter(Model& model, const Options& options, const Legality& legality, Statistics& statistics)
    : Builder(model, options, legality),
      statistics_(statistics),
      hazards_(model),
      fuel_(fuel_for(model, options)),
      most_fuel_(std::min(options.stop_after.value_or(INT64_MAX), fuel_ + kFuelForLowering)) {}

void Rewriter::begin(Node& root) {
  root_ = next_ = &root;
  write_for(model_.opset_in(root.graph()), false);
  newest_old_value_ = Value::newest_id();
  inserted_.clear();
  adopted_.clear();
  chain_.clear();
  if (!draft().inherited.empty()) draft().inherited.clear();
}

void Rewriter::count(std::string_view pass, std::string_view rule) {
  for (const auto& [counts, name] : {std::pair(&statistics_.by_pass, pass), std::pair(&statistics_.by_rule, rule)}) {
    const auto found = counts->find(name);
    ++(found != counts->end() ? found->second : (*counts)[std::string(name)]);
  }
}

Outcome Rewriter::attempt(std::string_view rule, Node& root, const std::function<Outcome()>& apply) {
  if (is_out_of_fuel()) return declined();
  if (root.is_kept) return declined("it is kept");
  // Runtimes refuse a whole model for a branch that they can see is impossible, and folding would let them see it.
  if (root.graph().sink().cannot_run && pass_->stage == Pass::Stage::kSimplify && root.callee == nullptr &&
      !is_dead(root))
    return declined("its subgraph can never finish");
  begin(root);

  const int64_t growth_before = growth_left_;
  std::string subject =
      options_.on_rewrite ? (root.op == Op::kReturn ? "graph " + quote(root.graph().name) : describe(root)) : "";
  const Outcome outcome = apply();
  if (!outcome.applied) inserted_.insert(inserted_.end(), adopted_.begin(), adopted_.end());
  erase_scaffolding({});
  if (!outcome.applied && !inserted_.empty())
    throw InternalError(cat("the rule ", rule, " declined after it edited ", describe(root)));
  if (!outcome.applied) {
    growth_left_ = growth_before;
    return outcome;
  }
  for (Node* node : inserted_) {
    enqueue(*node);
    if (node->domain == "com.microsoft" && opset_of(model_.opsets, node->domain) == 0)
      set_opset(model_.opsets, node->domain, 1);
  }
  ++statistics_.rewrites;
  if (!chain_.empty()) rule = chain_.front()->name;
  count(pass_->name, rule);
  for (size_t i = 1; i < chain_.size(); ++i) ++statistics_.by_rule[std::string(chain_[i]->name)];
  // The nodes of a lowering need fuel of their own, up to a bound that nothing refills.
  if (!chain_.empty() && chain_.front()->cures == 0)
    fuel_ = std::min(fuel_ + kFuelPerNode * std::max<int64_t>(std::ssize(inserted_) - kSmallLowering, 0), most_fuel_);
  if (options_.on_rewrite) options_.on_rewrite({statistics_.rewrites, pass_->name, rule, std::move(subject)});
  return outcome;
}

// Removes the inserted nodes that served only to try a form or to compute a constant.
void Rewriter::erase_scaffolding(const std::vector<std::pair<Value*, Value*>>& replacements) {
  if (inserted_.empty()) return;
  std::unordered_set<const Node*> needed;
  for (const auto& [old, replacement] : replacements) needed.insert(replacement->producer());
  for (bool erased = true; erased;) {
    for (auto node = inserted_.rbegin(); node != inserted_.rend(); ++node) {
      if (!(*node)->is_erased() && is_dead(**node) && !needed.contains(*node)) (*node)->graph().erase_node(**node);
    }
    erased = std::erase_if(inserted_, [](const Node* node) { return node->is_erased(); }) > 0;
  }
}

void Rewriter::adopt(const std::vector<Node*>& nodes) {
  for (Node* node : nodes) {
    for (const auto& subgraph : node->subgraphs) for_each_node(*subgraph, [&](Node& inner) { enqueue(inner); });
    infer_node(model_, *node);
    enqueue(*node);
    adopted_.push_back(node);
  }
}

bool Rewriter::may_bear_by_identity(const Value& value) const {
  // An Identity that the target lacks would be lowered to the very node that a simplification removes.
  const bool is_welcome = legality_.has_operator(Op::Identity) || pass_->stage == Pass::Stage::kLegalize ||
                          value.constant() != nullptr || root_->callee != nullptr || !root_->subgraphs.empty();
  return is_welcome && identity_takes(value, opset_) && suits_the_model(Op::Identity);
}

std::string_view Rewriter::objection(const std::vector<std::pair<Value*, Value*>>& replacements) const {
  for (const Node* node : inserted_) {
    if (draft().inherited.contains(node)) continue;
    if (node->schema == nullptr && prefers(qualified_op(*node))) {
      if (legality_.violated(*node) != 0) return "the target would refuse the other form";
      continue;
    }
    const bool is_too_new = node->op != root_->op && final_opset_ < opset_ && node->schema != nullptr &&
                            find_schema("", node->op_type, final_opset_) == nullptr;
    // Runtimes put up with integers in an old Constant, but not inside a function.
    const bool is_bad_constant =
        node->op == Op::Constant && node->graph().root().function != nullptr && !type_violation(*node).empty();
    if (node->schema == nullptr || node->cannot_run || is_too_new || is_bad_constant ||
        (node->op != root_->op && !suits_the_model(node->op)))
      return "the opset or the element type does not allow the other form";
  }
  for (const auto& [old, replacement] : replacements) {
    if (old->is_pinned || (old->producer() != nullptr && old->producer()->is_kept)) return "it is kept";
    if (old->is_output() && opset_ == 0) return "the model imports no operator that could bear the output's name";
    if (old->is_output() && old != replacement && !may_bear_by_identity(*replacement) &&
        (!can_bear_name(*old, *replacement) ||
         std::ranges::count(replacements, replacement, &std::pair<Value*, Value*>::second) > 1))
      return "no Identity could bear the output's name";
    if (provably_differ(old->type, replacement->type)) return "the other form would have another shape";
  }
  if (pass_->stage == Pass::Stage::kSimplify) {
    if (const std::string_view quirk = runtime_objection(*root_, inserted_, replacements); !quirk.empty()) return quirk;
  }
  return legality_.allows_everything() ? "" : target_objection(replacements);
}

std::string_view Rewriter::target_objection(const std::vector<std::pair<Value*, Value*>>& replacements) const {
  for (const auto& [old, replacement] : replacements) {
    const bool is_worth_folding = legality_.has_clauses() && is_folded_anyway(*old, *replacement, legality_);
    // Folding it to a constant may call for another form, which is then made of that constant.
    if (pass_->stage == Pass::Stage::kSimplify && replacement->constant() == nullptr &&
        spoils_a_broadcast(*old, *replacement, legality_))
      return "the target wants this broadcast spelled out";
    if (pass_->stage == Pass::Stage::kSimplify && root_->callee == nullptr && !is_worth_folding &&
        (spoils_a_user(*old, *replacement, legality_) || spoils_by_sharing(*old, *replacement, legality_)))
      return "the target would refuse a node that reads the result";
  }
  const auto is_left_unread = [&](const Value* input) {
    return input != nullptr && input->is_input && !input->data && &input->graph() == &model_.graph &&
           std::ranges::count(input->uses(), root_, &Use::node) == std::ssize(input->uses()) &&
           std::ranges::count(replacements, input, &std::pair<Value*, Value*>::second) == 0;
  };
  if (!legality_.profile().unused_inputs && pass_->stage == Pass::Stage::kSimplify &&
      !options_.edits.drop_unused_inputs && root_->op != Op::kReturn &&
      std::ranges::any_of(root_->inputs(), is_left_unread))
    return "the target fails on an input that nothing reads";
  // The search has judged its own nodes.
  if (inserted_.empty() || !chain_.empty()) return {};
  // A simplification may pass on a fault of the node that it replaces, but never bring in a new one.
  const unsigned before = root_->op == Op::kReturn ? 0 : legality_.violated(*root_);
  // The type of a Cast at a region's border must not get back into the region.
  const unsigned passes_on_type =
      root_->op == Op::Cast && pass_->stage == Pass::Stage::kSimplify ? 0 : Violation::kElementType;
  for (const Node* node : inserted_) {
    // Repairs are made of reshapes, so a fault that left one for another operator would be moved back.
    const bool leaves_a_reshape = has_trait(root_->op, kReshaping) && !has_trait(node->op, kReshaping);
    const unsigned passed_on = leaves_a_reshape ? 0 : before & Violation::kBlocking;
    const unsigned tolerated =
        Violation::kUnknownRank | (pass_->stage == Pass::Stage::kLegalize ? Violation::kBlocking : passed_on);
    // A form that a clause refuses is nearer to a cure than a sequence, which has no lowering.
    const unsigned nearer = (before & Violation::kAbsent) != 0 && root_->op_type.find("Sequence") != std::string::npos
                                ? unsigned{Violation::kRefused}
                                : 0U;
    const unsigned allowed = nearer | tolerated | (node->op == root_->op ? before : before & passes_on_type);
    if ((legality_.violated(*node) & ~allowed) != 0) return "the target would refuse the other form";
  }
  return {};
}

Value& Rewriter::output_carrier(Value& old, Value& replacement) {
  if (can_bear_name(old, replacement)) return replacement;
  next_ = &old.graph().sink();
  if (old.producer() != nullptr)
    next_ = old.graph().node_after(*old.producer()) != nullptr ? old.graph().node_after(*old.producer()) : next_;
  const Tensor* tensor = replacement.constant();
  const bool cheap = tensor != nullptr && (is_new(replacement) || tensor->byte_size() <= 1024);
  const bool expressible = cheap && suits_the_model(Op::Constant) &&
                           (find_schema("", "Constant", opset_)->outputs[0].tensor_types & type_bit(tensor->elem)) != 0;
  return expressible ? emit(Op::Constant, {}, {Attribute::of_tensor("value", replacement.data)})
                     : emit(Op::Identity, {&replacement});
}

void Rewriter::inherit(Value& old, Value& replacement) {
  if (!is_new(replacement) || !replacement.name.empty()) return;
  replacement.name = old.name;
  replacement.declared = old.is_input ? nullptr : old.declared;
  // The old type may rest on facts that the new nodes do not show.
  if (replacement.data == nullptr && old.has_shape()) replacement.type = old.type;
  Node* maker = replacement.producer();
  if (maker != nullptr && old.producer() != nullptr && maker->name.empty()) {
    maker->name = old.producer()->name;
    maker->extras = old.producer()->extras;
  }
}

bool Rewriter::redirect(Value& old, Value& replacement) {
  if (&old == &replacement) return false;
  inherit(old, replacement);
  enqueue_users(old, replacement.constant() != old.constant() || !(replacement.type == old.type));
  bool changed = false;
  for (const Use use : std::vector(old.uses())) {
    // A subgraph that names an outer value as its output must go on naming that value.
    if (use.node->op == Op::kReturn || use.node == replacement.producer()) continue;
    use.node->set_input(use.index, &replacement);
    changed = true;
  }
  if (!old.is_output() || old.producer() == nullptr) return changed;
  const size_t inserted = inserted_.size();
  Value& carrier = output_carrier(old, replacement);
  const Op maker = old.producer()->op;
  if (inserted_.size() > inserted) {
    const Node& made = *carrier.producer();
    const bool no_gain = maker == Op::Constant || (maker == Op::Identity && made.op == maker);
    if (no_gain || made.schema == nullptr || made.cannot_run) return changed;
    // An Identity of a type that the target lacks would be retyped, to this very Cast.
    if (maker == Op::Cast && (legality_.violated(made) & Violation::kElementType) != 0) return changed;
    // An Identity that the target refuses would be lowered to this very Reshape, or parted by this very Mul or Neg.
    if (is_among(maker, {Op::Reshape, Op::Mul, Op::Neg, Op::Not}) && pass_->stage == Pass::Stage::kSimplify &&
        (legality_.violated(made) & ~legality_.violated(*old.producer()) & ~Violation::kBlocking) != 0)
      return changed;
  }
  inherit(old, carrier);
  carrier.name = old.name;
  replace_all_uses(old, carrier);
  return true;
}

Outcome Rewriter::replace_values(const std::vector<std::pair<Value*, Value*>>& replacements) {
  erase_scaffolding(replacements);
  if (const std::string_view reason = objection(replacements); !reason.empty()) return declined(reason);
  bool changed = false;
  for (const auto& [old, replacement] : replacements) changed |= redirect(*old, *replacement);
  // A node whose results nobody reads has been replaced all the same.
  changed |=
      std::ranges::all_of(replacements, [](const auto& pair) { return !pair.first->is_used(); }) && !adopted_.empty();
  if (!changed) return declined("its result is an output, which needs a node to bear its name");
  for (const auto& [old, replacement] : replacements) {
    if (old->producer() != nullptr) erase_if_dead(*old->producer());
    if (old->producer() == nullptr) orphaned_initializers_.insert(old);
  }
  return {true};
}

Outcome Rewriter::replace(Node& node, const Values& results) {
  std::vector<std::pair<Value*, Value*>> replacements;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value* old = node.outputs()[i];
    Value* result = i < results.size() ? results[i] : nullptr;
    if (old != nullptr && result == nullptr && old->is_used()) return declined("another of its outputs is in use");
    if (old != nullptr && result != nullptr) replacements.emplace_back(old, result);
  }
  const Outcome outcome = replace_values(replacements);
  // What it computed lives on in the replacement, even if it could not have gone unreplaced.
  if (outcome.applied && !node.is_erased() && is_dead(node)) return erase(node);
  return outcome;
}

Outcome Rewriter::replace_input(Node& node, size_t index, Value& value) {
  Values inputs = node.inputs();
  inputs[index] = &value;
  return replace_inputs(node, inputs);
}

Outcome Rewriter::erase(Node& node) {
  std::vector<Node*> doomed{&node};
  while (!doomed.empty()) {
    Node& next = *doomed.back();
    doomed.pop_back();
    if (next.is_erased()) continue;
    Values read;
    for_each_dependency(next, [&](Value& value) { read.push_back(&value); });
    next.graph().erase_node(next);
    for (Value* value : read) {
      Node* producer = value->producer();
      if (producer == nullptr && !value->is_used()) orphaned_initializers_.insert(value);
      if (producer != nullptr && !value->is_used() && is_dead(*producer) && is_removable(*producer))
        doomed.push_back(producer);
      // With fewer users, a rule may now apply to what is left.
      if (value->uses().size() <= 1 && producer != nullptr) enqueue(*producer);
      if (value->uses().size() == 1) enqueue_users(*value, false);
    }
  }
  return {true};
}

void Rewriter::erase_if_dead(Node& node) {
  if (!node.is_erased() && is_dead(node) && is_removable(node)) static_cast<void>(erase(node));
}

Outcome Rewriter::changed_in_place(Node& node) {
  node.is_stale = true;
  enqueue(node);
  return {true};
}

void Rewriter::enqueue(Node& node) {
  if (node.is_queued || node.op == Op::kReturn) return;
  node.is_queued = true;
  worklist_.push_back(&node);
}

void Rewriter::enqueue_users(const Value& value, bool stale) {
  for (const Use& use : value.uses()) {
    use.node->is_stale |= stale;
    enqueue(*use.node);
  }
}

Node* Rewriter::next_queued() {
  while (!worklist_.empty()) {
    Node* node = worklist_.front();
    worklist_.pop_front();
    node->is_queued = false;
    if (!node->is_erased()) return node;
  }
  return nullptr;
}

void Rewriter::collect_garbage() {
  while (next_queued() != nullptr) {
  }
  orphaned_initializers_.insert(draft().constants.begin(), draft().constants.end());
  draft().constants.clear();
  const auto is_orphan = [&](const Value& value) {
    return !value.is_used() && value.constant() != nullptr && orphaned_initializers_.contains(&value);
  };
  if (!orphaned_initializers_.empty()) {
    for_each_graph(model_, [&](Graph& graph) {
      graph.remove_inputs_if(is_orphan);
      graph.remove_initializers_if(is_orphan);
    });
  }
  orphaned_initializers_ = {};
  hazards_.forget();
  forget_intervals();
  for (Graph* root : model_.roots()) root->collect_garbage();
}

}  // namespace tensoropt
