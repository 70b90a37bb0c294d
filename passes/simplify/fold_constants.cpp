// Computes ahead of time what depends on constants alone. A fold that does not grow the file is always made.
// Those that do are weighed by groups of connected nodes, since a large step may lead to a small result.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/limits.h"
#include "passes/rewrite/folding.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// About what a node and its names take in a file.
constexpr int64_t kNodeBytes = 48;

int64_t results_size(const std::vector<TensorPtr>& results) {
  int64_t size = 0;
  for (const TensorPtr& result : results) size += result ? static_cast<int64_t>(result->byte_size()) : 0;
  return size;
}

// Where only running tells the results' size, it is of the order of the operands', unless they are themselves sizes.
bool has_modest_results(const Node& node, const std::vector<TensorPtr>& operands) {
  constexpr int64_t kModest = 1 << 20;
  if (node.op == Op::Range &&
      std::ranges::all_of(operands, [](const TensorPtr& operand) { return operand->count() == 1; })) {
    return std::abs((operands[1]->doubles()[0] - operands[0]->doubles()[0]) / operands[2]->doubles()[0]) < kModest;
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!carries_data(node.role(i)) && operands[i]) return false;
  }
  return results_size(operands) <= kModest;
}

Outcome fold_node(Node& node, Rewriter& rewriter) {
  if (std::ranges::any_of(node.inputs(),
                          [](const Value* input) { return input != nullptr && input->constant() == nullptr; }))
    return declined();
  if (!is_foldable(node)) return declined();
  std::vector<TensorPtr> operands;
  int64_t allowance = kNodeBytes;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    operands.push_back(input != nullptr ? input->data : nullptr);
    // Whether a shape or a list of axes is shared is an accident, and must not decide.
    if (input != nullptr && carries_data(node.role(i)) && has_one_use(*input)) allowance += *stored_size(*input);
  }
  int64_t expected = 0;
  bool size_is_known = true;
  for (const Value* output : node.outputs()) {
    const auto size = output != nullptr ? stored_size(*output) : 0;
    expected += size.value_or(0);
    size_is_known &= size.has_value();
  }
  if (!size_is_known && !has_modest_results(node, operands)) return declined();
  if (expected > allowance) return declined("folding it would grow the file");
  const auto results = evaluate(node, operands, rewriter);
  if (!results) return declined("ONNX Runtime cannot evaluate it");
  if (!rewriter.spend(results_size(*results) - allowance)) return declined("folding it would grow the file");
  Values constants;
  for (const TensorPtr& result : *results) constants.push_back(result ? &rewriter.constant(result) : nullptr);
  return rewriter.replace(node, constants);
}

// Connected nodes of one graph that depend on constants alone, in order.
struct Group {
  std::vector<Node*> nodes;
  Values results;  // those that other nodes read
  int64_t growth = 0;
};

class GroupFinder {
 public:
  explicit GroupFinder(const Rewriter& rewriter)
      : largest_step_(std::min<int64_t>(std::max<int64_t>(rewriter.growth_left(), 32 << 20), limits::kFoldedBytes)),
        keeps_expands_(!rewriter.legality().allows_everything()),
        legality_(rewriter.legality()) {}

  void add_groups(Graph& graph, std::vector<Group>& groups) {
    std::vector<Node*> members;
    for (Node& node : graph.nodes()) {
      if (!can_join(node)) continue;
      members.push_back(&node);
      leader_[&node] = &node;
      for (const Value* input : node.inputs()) {
        // Nodes that share a large constant free it only together.
        if (input == nullptr || (input->constant() != nullptr && *stored_size(*input) <= 4 * kNodeBytes)) continue;
        const Node* other =
            input->constant() == nullptr ? input->producer() : first_reader_.try_emplace(input, &node).first->second;
        leader_[find(&node)] = find(other);
      }
    }
    std::unordered_map<const Node*, size_t> index;
    const size_t first = groups.size();
    for (Node* node : members) {
      const auto [entry, is_new] = index.try_emplace(find(node), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].nodes.push_back(node);
    }
    for (size_t i = first; i < groups.size(); ++i) weigh(groups[i]);
    leader_.clear();
    first_reader_.clear();
  }

 private:
  // An Expand that spells out a broadcast for the target is not to become a large constant.
  bool spells_out_broadcast(const Node& node) const {
    return keeps_expands_ && node.op == Op::Expand && std::ranges::any_of(node.output().uses(), [&](const Use& use) {
             return broadcasts(use.node->role(use.index)) &&
                    legality_.broadcast_form(*use.node, use.index) == BroadcastForm::kExplicit &&
                    legality_.limits_for(*use.node, {use.index}).constant != true;
           });
  }

  bool can_join(const Node& node) const {
    const auto is_known = [&](const Value* input) {
      return input == nullptr || input->constant() != nullptr || leader_.contains(input->producer());
    };
    const auto fits = [&](const Value* output) {
      return output == nullptr || (!output->is_pinned && stored_size(*output).value_or(INT64_MAX) <= largest_step_);
    };
    return std::ranges::all_of(node.inputs(), is_known) && is_foldable(node) &&
           std::ranges::all_of(node.outputs(), fits) && !spells_out_broadcast(node);
  }

  const Node* find(const Node* node) {
    while (leader_[node] != node) node = leader_[node] = leader_[leader_[node]];
    return node;
  }

  void weigh(Group& group) const {
    std::unordered_map<const Value*, size_t> reads;
    for (const Node* node : group.nodes) {
      group.growth -= kNodeBytes;
      for (const Value* input : node->inputs()) {
        if (input != nullptr && ++reads[input] == input->uses().size() && input->constant() != nullptr)
          group.growth -= *stored_size(*input);
      }
    }
    for (const Node* node : group.nodes) {
      for (Value* output : node->outputs()) {
        if (output == nullptr || reads[output] == output->uses().size()) continue;
        group.results.push_back(output);
        group.growth += *stored_size(*output);
      }
    }
  }

  int64_t largest_step_;
  bool keeps_expands_;
  const Legality& legality_;
  std::unordered_map<const Node*, const Node*> leader_;
  std::unordered_map<const Value*, const Node*> first_reader_;
};

Outcome fold_group(const Group& group, Rewriter& rewriter) {
  std::unordered_map<const Value*, TensorPtr> computed;
  for (const Node* node : group.nodes) {
    std::vector<TensorPtr> operands;
    for (const Value* input : node->inputs())
      operands.push_back(input == nullptr ? nullptr
                                          : (input->constant() != nullptr ? input->data : computed.at(input)));
    const auto results = evaluate(*node, operands, rewriter);
    if (!results) return declined();
    for (size_t i = 0; i < results->size(); ++i) computed[node->outputs()[i]] = (*results)[i];
  }
  if (!rewriter.spend(group.growth)) return declined();
  rewriter.insert_before(*group.nodes.front());
  std::vector<std::pair<Value*, Value*>> replacements;
  for (Value* result : group.results) replacements.emplace_back(result, &rewriter.constant(computed.at(result)));
  return rewriter.replace_values(replacements);
}

void fold_groups(Model& model, Rewriter& rewriter) {
  // Unless the user sets a limit, a node saved is worth this much of file.
  constexpr int64_t kBytesPerNode = 4096;
  std::vector<Group> groups;
  GroupFinder finder(rewriter);
  for_each_graph(model, [&](Graph& graph) { finder.add_groups(graph, groups); });
  std::erase_if(groups, [&](const Group& group) {
    return group.growth > rewriter.growth_left() ||
           (!rewriter.options().fold_limit && group.growth > kBytesPerNode * std::ssize(group.nodes));
  });
  // All or none: folding some now would leave a second run room for the others.
  int64_t total = 0;
  for (const Group& group : groups) total += std::max<int64_t>(group.growth, 0);
  const bool all_fit = total <= rewriter.growth_left();
  for (const Group& group : groups) {
    if ((!all_fit && group.growth > 0) || std::ranges::any_of(group.nodes, &Node::is_erased)) continue;
    static_cast<void>(
        rewriter.attempt("fold-constant-group", *group.nodes.back(), [&] { return fold_group(group, rewriter); }));
  }
}

}  // namespace

const Pass& fold_constants_pass() {
  static const Pass kPass{"fold-constants",
                          "Compute ahead of time what depends on constants alone",
                          {{"fold-constant-node", {}, fold_node}},
                          Pass::Stage::kSimplify,
                          {fold_groups, {"fold-constant-group"}, true}};
  return kPass;
}

}  // namespace tensoropt
