#include "passes/rewrite/search.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <unordered_set>

#include "ir/binding.h"
#include "passes/rewrite/folding.h"
#include "passes/target/finding.h"
#include "passes/target/runtime_quirks.h"
#include "support/hash.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr int64_t kMostTries = 100'000;
constexpr int64_t kMostFailedTries = 2'000;
constexpr size_t kDeepest = 24;
// In nodes.
constexpr double kCostOfUnjudged = 4;
constexpr double kCostOfByte = 1.0 / (16 << 10);

// What no spelling can mend.
constexpr unsigned kIncurable = Violation::kUnknownRank | Violation::kDynamicShape | Violation::kEmpty;

// A scalar must get in and out somehow. Lifting its neighbours, or the interface, makes that reshape go.
unsigned curable_faults(const Node& node, const Legality& legality) {
  return legality.violated(node) & ~kIncurable & ~(has_trait(node.op, kReshaping) ? unsigned{Violation::kScalar} : 0U);
}

bool is_about(const Spelling& spelling, std::string_view op, unsigned faults) {
  if (spelling.cures != 0 && (spelling.cures & faults) == 0) return false;
  return spelling.ops.empty() || std::ranges::count(spelling.ops, op) > 0;
}

int deviation_on(const Spelling& spelling, const Node& node) {
  const auto may_be_float = [](const Value* value) {
    return value != nullptr && !is_integer(value->elem()) && value->elem() != ElemType::kBool;
  };
  return std::ranges::any_of(node.inputs(), may_be_float) || std::ranges::any_of(node.outputs(), may_be_float)
             ? spelling.deviation
             : kExact;
}

// A Cast from or to a type that the node had, and that the target lacks as a whole. It meets that of a neighbour, and
// both go.
bool is_border_cast(const Node& made, const Node& node, const Legality& legality) {
  const uint32_t lacking = ~legality.profile().limits.types.value_or(UINT32_MAX);
  if (made.op != Op::Cast || node.op == Op::Cast || lacking == 0) return false;
  uint32_t own = 0;
  for (const Values* operands : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *operands) own |= value != nullptr ? type_bit(value->elem()) : 0;
  }
  if (!legality.has_operator(Op::Cast))
    return ((type_bit(made.input(0).elem()) | type_bit(made.output().elem())) & own & lacking) != 0;
  return std::ranges::all_of(legality.violations(made), [&](const Violation& each) {
    return each.kind != Violation::kElementType || (type_bit(each.value->elem()) & own & lacking) != 0;
  });
}

// A clause may know that a spelling trips the backend too.
bool is_avoided(const Spelling& spelling, const Node& node, const Legality& legality) {
  const OperatorProfile* entry = legality.has_clauses() ? legality.entry_for(node) : nullptr;
  const auto names_it = [&](const Clause& clause) { return std::ranges::count(clause.avoided, spelling.name) > 0; };
  return entry != nullptr && std::ranges::any_of(entry->clauses, names_it) &&
         std::ranges::any_of(legality.violations(node),
                             [&](const Violation& each) { return each.clause != nullptr && names_it(*each.clause); });
}

// Nodes of one kind differ in no way that is likely to decide which spelling serves them.
uint64_t kind_of(const Node& node, unsigned faults) {
  uint64_t hash = hash_combine(hash_combine(std::hash<std::string>()(node.op_type), node.version()), faults);
  for (const Attribute& attribute : node.attributes) hash = hash_combine(hash, attribute.hash());
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    const Tensor* constant = input->constant();
    const bool is_static = input->has_shape() && constant_values(input->shape());
    hash = hash_combine(hash, static_cast<uint64_t>(input->elem()) * 2 + (is_static ? 1 : 0));
    hash = hash_combine(hash, input->has_shape() ? input->rank() + 1 : 0);
    hash = hash_combine(hash, constant == nullptr ? 0 : (constant->count() == 1 ? constant->hash() : 1));
  }
  return hash;
}

double worst_bound(const Search::Plan& plan) {
  double bound = 0;
  for (const Caveat& caveat : plan.caveats) bound = std::max(bound, caveat.bound);
  return bound;
}

bool is_better(const Search::Plan& a, const Search::Plan& b) {
  const auto rank = [](const Search::Plan& plan) {
    return std::tuple(std::min<int>(plan.deviation, kApproximate), worst_bound(plan), plan.cost);
  };
  return rank(a) < rank(b);
}

void absorb(const Search::Plan& inner, std::string_view op, Search::Plan& outer) {
  outer.deviation |= inner.deviation;
  outer.cost += inner.cost;
  for (const Caveat& caveat : inner.caveats) {
    if (std::ranges::count(outer.caveats, caveat.text, &Caveat::text) == 0) outer.caveats.push_back(caveat);
  }
  const std::string step = cat(op, ": ", inner.story);
  if (!inner.story.empty() && outer.story.find(step) == std::string::npos)
    outer.story += cat(outer.story.empty() ? "" : ", ", step);
}

}  // namespace

Search::Found Search::legalize(Node& node, std::span<const Spelling> first, const std::function<bool()>& may_round) {
  const unsigned faults =
      first.size() == 1 && first[0].cures != 0 ? b_.legality().violated(node) : curable_faults(node, b_.legality());
  if (faults == 0) return {};
  may_round_ = may_round;
  const auto kind = [&] {
    return hash_combine(hash_combine(kind_of(node, faults), first.size()), may_round() ? 1 : 0);
  };
  if (const auto known = b_.exhausted_.empty() ? b_.exhausted_.end() : b_.exhausted_.find(kind());
      known != b_.exhausted_.end())
    return {.failures = {{known->second.first, known->second.second}}};
  Found found = best_spelling(node, faults, first);
  if (!found.plan && failed_tries_ > kMostFailedTries)
    b_.exhausted_[kind()] = {found.failures.at(0).spelling, found.failures.at(0).reason};
  if (found.plan || !has_met_inexact_) return found;
  admits_all_ = true;
  tries_ = failed_tries_ = 0;
  dead_ends_.clear();
  const Found inexact = best_spelling(node, faults, first);
  found.needs_approximating = inexact.plan.has_value();
  if (inexact.plan) discard(*inexact.plan);
  return found;
}

Search::Found Search::convert(Node& node) {
  is_converting_ = true;
  return in_opset(node);
}

// The operator's own form in the opset comes before any lowering.
Search::Found Search::in_opset(Node& node) {
  Found found;
  found.plan = attempt(node, nullptr, 0, found.failures);
  if (found.plan || node.op == Op::kUnknown) return found;
  Found lowered = recall_or_search(node, Violation::kAbsent);
  // That the operator is not there says less than why it has no lowering.
  const bool exists = find_schema("", node.op_type, opset_) != nullptr;
  lowered.failures.insert(exists ? lowered.failures.begin() : lowered.failures.end(), found.failures.at(0));
  return lowered;
}

Search::Found Search::best_spelling(Node& node, unsigned faults, std::span<const Spelling> spellings) {
  Found found;
  const std::string op = qualified_op(node);
  for (const Spelling& spelling : spellings) {
    if (!is_about(spelling, op, faults) || std::ranges::count(path_, spelling.name) > 0 ||
        is_avoided(spelling, node, b_.legality()))
      continue;
    // One for any operator is a last resort.
    if (found.plan &&
        (spelling.ops.empty() ||
         deviation_on(spelling, node) > (found.plan->deviation >= kApproximate ? INT32_MAX : found.plan->deviation)))
      continue;
    std::optional<Plan> plan = attempt(node, &spelling, faults, found.failures);
    if (!plan) continue;
    if (!found.plan || is_better(*plan, *found.plan)) std::swap(plan, found.plan);
    if (plan) discard(*plan);
    if (spelling.cures != 0) break;
  }
  return found;
}

// Without this memory the search would take time exponential in the number of operators that the target lacks.
Search::Found Search::recall_or_search(Node& made, unsigned faults) {
  const uint64_t kind = kind_of(made, faults);
  const auto dead_end = std::ranges::find(dead_ends_, kind, &decltype(dead_ends_)::value_type::first);
  if (dead_end != dead_ends_.end()) return {.failures = dead_end->second};
  const size_t own = dead_ends_.size();
  dead_ends_.emplace_back(kind, std::vector<Failure>());
  Found found;
  if (const auto known = served_.find(kind); known != served_.end()) {
    const auto [spelling, deviation] = known->second;
    found = best_spelling(made, faults, {spelling, 1});
    if (found.plan && found.plan->deviation > deviation) discard(*std::exchange(found.plan, std::nullopt));
  }
  if (!found.plan) found = best_spelling(made, faults, spellings_.all);
  if (!found.plan) {
    dead_ends_[own].second = found.failures;
    return found;
  }
  // What failed below may have failed only for want of this node.
  dead_ends_.resize(own);
  served_[kind] = {found.plan->spellings[0], found.plan->deviation};
  return found;
}

bool Search::is_admitted(const Plan& plan) const {
  return admits_all_ || b_.options().approximate || (plan.deviation & kApproximate) == 0;
}

// A null spelling stands for the node's own form in the opset.
std::optional<Search::Plan> Search::attempt(Node& node, const Spelling* spelling, unsigned faults,
                                            std::vector<Failure>& failures) {
  Draft& draft = b_.draft();
  Plan plan{.first_node = draft.nodes.size()};
  const int64_t growth_before = b_.growth_left();
  const size_t constants_before = draft.constants.size();
  const bool is_repair = spelling != nullptr && spelling->cures != 0;
  path_.push_back(spelling != nullptr ? spelling->name : "");
  bool stands = false;
  try {
    if (++tries_ > kMostTries || failed_tries_ > kMostFailedTries || path_.size() > kDeepest)
      throw Refusal("the search for a spelling grew too long");
    draft.caveats.clear();
    draft.surcharge = 0;
    b_.insert_before(node);
    b_.write_for(opset_, false);
    if (spelling == nullptr) plan.results = spellings_.adapt(node, b_, opset_);
    if (spelling != nullptr)
      plan.results = is_repair ? spelling->spell(node, b_) : lower(node, *spelling, plan.first_node);
    stands = spelling == nullptr || !plan.results.empty();
    if (stands && spelling != nullptr) {
      plan.spellings = {spelling};
      plan.deviation = deviation_on(*spelling, node);
      // No bound on the error would hold past the node that rounds.
      if ((plan.deviation & kApproximate) != 0 && !may_round_()) throw Refusal(std::string(kNeedsFastMath));
      if ((plan.deviation & kRounds) != 0 && !may_round_())
        b_.approximate("its last bits change, and the model later rounds the value or uses it as a phase");
    }
    plan.caveats = std::exchange(draft.caveats, {});
    plan.cost = draft.surcharge;
    if (!plan.caveats.empty()) plan.deviation |= kApproximate;
    if (stands && !is_admitted(plan)) {
      has_met_inexact_ = true;
      throw Refusal(cat("it needs --approximate", plan.caveats.empty() ? "" : ": " + plan.caveats[0].text));
    }
    for (const Value* constant : std::span(draft.constants).subspan(constants_before))
      plan.cost += kCostOfByte * static_cast<double>(constant->data->byte_size());
    // A quantization rounds what its own spelling computes.
    const absl::Cleanup restore = [this, outer = may_round_] { may_round_ = outer; };
    if ((node.op == Op::QuantizeLinear || node.op == Op::DynamicQuantizeLinear) && !b_.options().fast_math)
      may_round_ = [] { return false; };
    const size_t end = draft.nodes.size();
    erase_unread(plan.first_node, end, plan.results);
    for (size_t i = plan.first_node; i < end; ++i) {
      Node& made = *draft.nodes[i];
      // A repair mends one kind of fault, and may leave the node's others to other repairs.
      unsigned passed_on = !is_repair ? 0 : (made.op == node.op ? faults : faults & Violation::kElementType);
      // Inside a chain, a new type must be shown to serve with the node's other faults, which may have no cure.
      if (is_repair && spelling->cures == Violation::kElementType && path_.size() > 1) passed_on = 0;
      // Lowering the nodes in front of it may have hidden what the repair proved.
      if (is_repair && (plan.spellings.size() > 1 || spelling->cures == Violation::kElementType))
        passed_on &= ~spelling->cures;

      if (!made.is_erased() && is_border_cast(made, node, b_.legality()))
        passed_on |= Violation::kElementType | Violation::kAbsent;
      // Likewise a reshape from or to the rank that the node had, unless that is an input's, which has no neighbour.
      if (is_repair && spelling->cures == Violation::kRank && has_trait(made.op, kReshaping) && !made.is_erased() &&
          !made.input(0).is_input)
        passed_on |= Violation::kRank;
      if (!made.is_erased() && (is_converting_ || !draft.inherited.contains(&made))) settle(made, passed_on, plan);
    }
    erase_unread(plan.first_node, draft.nodes.size(), plan.results);
    if (spelling != nullptr)
      plan.story = plan.story.empty() ? std::string(spelling->name) : cat(spelling->name, " (", plan.story, ')');
  } catch (const Refusal& refusal) {
    failures.push_back({path_.back(), refusal.what()});
    ++failed_tries_;
    stands = false;
  }
  path_.pop_back();
  plan.end_node = draft.nodes.size();
  plan.spent = growth_before - b_.growth_left();
  if (stands) return plan;
  discard(plan);
  return std::nullopt;
}

// A lowering knows only recent forms, so an old node is first brought up to date.
Spelled Search::lower(Node& node, const Spelling& spelling, size_t first_node) {
  refuse_maybe_omitted_inputs(node);
  const int64_t writing =
      std::max({Builder::kWritingOpset, int64_t{node.version()}, std::min(opset_, int64_t{newest_opset("")})});
  const auto spell = [&](Node& recent) {
    b_.insert_before(recent);
    b_.write_for(writing, true);
    return spelling.spell(recent, b_);
  };
  const bool is_old = node.op != Op::kUnknown && node.version() < Builder::kWritingOpset && node.subgraphs.empty() &&
                      spellings_.adapt != nullptr;
  Spelled results = is_old ? spellings_.adapt(node, b_, Builder::kWritingOpset) : Spelled();
  if (results.empty()) {
    // It means the same there, and gets the defaults of attributes that came later.
    const Schema* recent = is_old ? find_schema("", node.op_type, Builder::kWritingOpset) : nullptr;
    const absl::Cleanup restore = [&node, own = node.schema] { node.schema = own; };
    if (recent != nullptr) node.schema = recent;
    return spell(node);
  }
  bool is_lowered = false;
  for (size_t i = first_node, end = b_.draft().nodes.size(); i < end; ++i) {
    Node& made = *b_.draft().nodes[i];
    if (made.is_erased() || (spelling.ops.empty() ? made.op != node.op : !is_about(spelling, made.op_type, 0)))
      continue;
    const Spelled lowered = spell(made);
    if (lowered.empty()) return {};
    substitute(made, lowered, results);
    is_lowered = true;
  }
  return is_lowered ? results : Spelled();
}

bool Search::is_foreign(const Node& node) const {
  return node.op != Op::kUnknown && node.schema != find_schema("", node.op_type, opset_);
}

// Makes one emitted node legal, or throws Refusal.
void Search::settle(Node& made, unsigned passed_on, Plan& plan) {
  const std::string op = made.op_type;
  const auto refuse = [&](std::string_view why) { throw Refusal(cat("it would need ", op, ", and there ", why)); };
  const auto take = [&](const Plan& inner) {
    absorb(inner, op, plan);
    plan.spellings.insert(plan.spellings.end(), inner.spellings.begin(), inner.spellings.end());
    substitute(made, inner.results, plan.results);
  };
  if (made.schema == nullptr && !is_converting_) refuse(cat("opset ", opset_, " has no such form"));
  if (const std::string problem = made.op != Op::Constant ? type_violation(made) : ""; !problem.empty())
    refuse(problem);
  if (made.cannot_run && !is_converting_) refuse("the shapes do not fit");
  // Only a conversion goes on into subgraphs.
  for (size_t i = 0; !is_converting_ && i < made.subgraphs.size(); ++i) {
    for_each_node(*made.subgraphs[i], [&](const Node& inner) {
      if (is_foreign(inner)) refuse("its subgraph is of another opset");
    });
  }
  const bool is_lowered = std::ranges::any_of(plan.spellings, [](const Spelling* each) { return each->cures == 0; });
  if (is_lowered && !is_converting_ && fold(made, is_foreign(made) || curable_faults(made, b_.legality()) != 0, plan))
    return;
  if (is_lowered && is_mistaken_for_no_op(made)) refuse("ONNX Runtime would drop it, as its result is empty");
  if (is_foreign(made)) {
    const Found found = in_opset(made);
    if (!found.plan) refuse(found.failures.at(0).reason);
    if (!found.plan->results.empty()) return take(*found.plan);
    bind_operator(made, {{"", opset_}});
  }
  const unsigned faults = curable_faults(made, b_.legality());
  if ((faults & ~passed_on) == 0) {
    plan.cost += made.op == Op::Constant ? 0 : (b_.legality().why_unjudged(made).empty() ? 1 : kCostOfUnjudged);
    return;
  }
  const Found found = recall_or_search(made, faults);
  if (!found.plan) {
    const std::string fault = put_in_words(b_.legality().violations(made).at(0), b_.legality()).reason;
    refuse(found.failures.empty() ? fault : cat(fault, ", and ", found.failures[0].reason));
  }
  if (found.plan->spellings[0]->cures == 0) return take(*found.plan);
  // A repair is known to serve. It is made in its own turn, when the node's neighbours can share it.
  absorb(*found.plan, op, plan);
  discard(*found.plan);
}

// What depends on constants alone needs no operator of the target.
bool Search::fold(Node& made, bool is_refused, Plan& plan) {
  constexpr int64_t kSmall = 16 << 10;
  constexpr int64_t kLargest = 64 << 20;
  std::vector<TensorPtr> operands;
  int64_t allowance = kSmall;
  for (const Value* input : made.inputs()) {
    if (input != nullptr && input->constant() == nullptr) return false;
    operands.push_back(input != nullptr ? input->data : nullptr);
    allowance += input != nullptr ? *stored_size(*input) : 0;
  }
  int64_t size = 0;
  for (const Value* output : made.outputs())
    size += output != nullptr ? stored_size(*output).value_or(kLargest + allowance + 1) : 0;
  if (!is_foldable(made) || size > allowance + (is_refused ? kLargest : 0)) return false;
  const auto tensors = evaluate(made, operands, b_);
  if (!tensors) return false;
  b_.insert_before(made);
  b_.write_for(opset_, false);
  Values constants;
  for (const TensorPtr& tensor : *tensors) constants.push_back(tensor ? &b_.constant(tensor) : nullptr);
  plan.cost += kCostOfByte * static_cast<double>(std::max<int64_t>(size - allowance, 0));
  substitute(made, constants, plan.results);
  return true;
}

// Only other nodes of the draft read `made`, so this touches no original node.
void Search::substitute(Node& made, const Values& results, Values& outer_results) {
  for (size_t i = 0; i < made.outputs().size(); ++i) {
    Value* old = made.outputs()[i];
    Value* result = i < results.size() ? results[i] : nullptr;
    if (old == nullptr) continue;
    if (result == nullptr && (old->is_used() || std::ranges::count(outer_results, old) > 0))
      throw Refusal("another of its outputs is in use");
    if (result == nullptr) continue;
    // The spelling may hide from inference what the node showed.
    if (result->producer() != nullptr && result->id() > old->id() && result->data == nullptr && old->has_shape())
      result->type = old->type;
    replace_all_uses(*old, *result);
    std::ranges::replace(outer_results, old, result);
  }
  made.graph().erase_node(made);
}

void Search::erase_unread(size_t first, size_t end, const Values& results) {
  const std::unordered_set<const Value*> needed(results.begin(), results.end());
  const auto is_read = [&](const Value* output) {
    return output != nullptr && (output->is_used() || needed.contains(output));
  };
  for (bool has_erased = true; std::exchange(has_erased, false);) {
    for (size_t i = end; i-- > first;) {
      Node& made = *b_.draft().nodes[i];
      if (made.is_erased() || std::ranges::any_of(made.outputs(), is_read)) continue;
      made.graph().erase_node(made);
      has_erased = true;
    }
  }
}

void Search::discard(const Plan& plan) {
  erase_unread(plan.first_node, plan.end_node, {});
  b_.growth_left_ += plan.spent;
}

}  // namespace tensoropt
