// Elementwise operators on one element compute the same at any rank. A connected region of them runs on scalars
// if that takes fewer reshapes around it.
#include <algorithm>
#include <unordered_map>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/rewrite/scalar_forms.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

constexpr size_t kLargestRegion = 512;

bool has_one_element(const Value& value) { return value.has_shape() && element_count(value.shape()).is(1); }

bool is_member(const Node* node, const Graph& graph) {
  if (node == nullptr || &node->graph() != &graph || node->is_kept || node->cannot_run) return false;
  if (!has_trait(node->op, kElementwise) || predates_broadcasting(node->op, node->version())) return false;
  return has_one_element(node->output()) && !node->output().is_scalar() && !node->output().is_pinned &&
         std::ranges::all_of(node->inputs(),
                             [](const Value* input) { return input == nullptr || has_one_element(*input); });
}

bool is_lowering(const Use& use) {
  return use.index == 0 && has_trait(use.node->op, kReshaping) && !use.node->is_kept && use.node->output().is_scalar();
}

class Region {
 public:
  // Finds the members in an order in which each comes after its operands.
  explicit Region(Node& seed) : graph_(seed.graph()) {
    std::vector<Node*> pending{&seed};
    while (!pending.empty() && members_.size() <= kLargestRegion) {
      Node* next = pending.back();
      pending.pop_back();
      const size_t before = members_.size();
      add_with_operands(*next, 0);
      for (size_t i = before; i < members_.size(); ++i) {
        for (const Use& use : members_[i]->output().uses()) {
          if (is_member(use.node, graph_) && !scalars_.contains(&use.node->output())) pending.push_back(use.node);
        }
      }
    }
  }

  // Reshapes that go, less those that come.
  int gain() const {
    if (members_.size() > kLargestRegion || too_deep_) return 0;
    int gain = 0;
    const auto is_inside = [&](const Use& use) {
      return is_member(use.node, graph_) && scalars_.contains(&use.node->output());
    };
    for (const Node* member : members_) {
      const std::vector<Use>& uses = member->output().uses();
      gain += static_cast<int>(std::ranges::count_if(uses, is_lowering));
      gain -= std::ranges::all_of(uses, [&](const Use& use) { return is_lowering(use) || is_inside(use); }) ? 0 : 1;
    }
    for (const Value* operand : operands_) {
      const Node* raising = producer_if(*operand, kReshaping);
      if (raising == nullptr || !raising->input(0).is_scalar()) {
        --gain;
      } else if (operand->uses().size() <= kLargestRegion && std::ranges::all_of(operand->uses(), is_inside)) {
        ++gain;
      }
    }
    return gain;
  }

  Outcome unwrap(Rewriter& rewriter) {
    std::vector<std::pair<Value*, Value*>> replacements;
    for (Node* member : members_) {
      rewriter.insert_before(*member);
      Values inputs = member->inputs();
      for (Value*& input : inputs) input = input != nullptr ? &as_scalar(*input, rewriter) : nullptr;
      Value& scalar = rewriter.insert_like(*member, inputs).output();
      scalars_[&member->output()] = &scalar;
      bool read_as_it_is = false;
      for (const Use& use : member->output().uses()) {
        if (is_lowering(use)) replacements.emplace_back(&use.node->output(), &scalar);
        read_as_it_is |= !is_lowering(use) && !(is_member(use.node, graph_) && scalars_.contains(&use.node->output()));
      }
      if (read_as_it_is) raised_.emplace_back(&member->output(), rewriter.reshape_to(scalar, member->output().shape()));
    }
    replacements.insert(replacements.end(), raised_.rbegin(), raised_.rend());
    if (would_be_lifted_again(replacements, rewriter)) return declined("the target would have it lifted again");
    return rewriter.replace_values(replacements);
  }

 private:
  bool would_be_lifted_again(const std::vector<std::pair<Value*, Value*>>& replacements,
                             const Rewriter& rewriter) const {
    const auto comes_from_one = [&](const Value* value) {
      return value != nullptr && is_unwanted_wrap(value->producer(), rewriter);
    };
    const auto goes_into_one = [&](const Use& use) { return use.index == 0 && is_unwanted_wrap(use.node, rewriter); };
    for (const auto& [old, replacement] : replacements) {
      if (old->is_scalar() ? std::ranges::any_of(old->uses(), goes_into_one) : comes_from_one(replacement)) return true;
    }
    return std::ranges::any_of(scalars_, [&](const auto& member) {
      return std::ranges::any_of(member.second->producer()->inputs(), comes_from_one);
    });
  }

  void add_with_operands(Node& node, size_t depth) {
    too_deep_ |= depth > kLargestRegion;
    if (too_deep_ || !scalars_.emplace(&node.output(), nullptr).second) return;
    for (Value* input : node.inputs()) {
      if (input == nullptr || input->is_scalar() || input->constant() != nullptr) continue;
      if (is_member(input->producer(), graph_)) {
        add_with_operands(*input->producer(), depth + 1);
      } else if (std::ranges::count(operands_, input) == 0) {
        operands_.push_back(input);
      }
    }
    members_.push_back(&node);
  }

  Value& as_scalar(Value& value, Rewriter& rewriter) const {
    if (const auto found = scalars_.find(&value); found != scalars_.end()) return *found->second;
    const Node* raising = producer_if(value, kReshaping);
    return raising != nullptr && raising->input(0).is_scalar() ? raising->input(0) : *rewriter.reshape_to(value, {});
  }

  const Graph& graph_;
  std::vector<Node*> members_;
  Values operands_;  // from outside, neither scalars nor constants
  std::unordered_map<const Value*, Value*> scalars_;
  std::vector<std::pair<Value*, Value*>> raised_;
  bool too_deep_ = false;
};

Outcome unwrap_region(Node& lowering, Rewriter& rewriter) {
  Node* last = lowering.input(0).producer();
  if (!lowering.output().is_scalar() || !is_member(last, lowering.graph())) return declined();
  Region region(*last);
  return region.gain() > 0 ? region.unwrap(rewriter) : declined("computing on scalars would take as many reshapes");
}

}  // namespace

const Pass& unwrap_scalars_pass() {
  static const Pass kPass{"unwrap-scalars",
                          "Compute on scalars where a [1] was only wrapped around them",
                          {{"unwrap-region", {}, unwrap_region, kReshaping}}};
  return kPass;
}

}  // namespace tensoropt
