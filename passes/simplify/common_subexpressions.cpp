// Two deterministic nodes with one operator, equal attributes and the same operands give the same results.
// Constants are equal only bit for bit, so 0.0 and -0.0 stay apart.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/scoped_table.h"
#include "support/hash.h"

namespace tensoropt {
namespace {

uint64_t node_hash(const Node& node) {
  auto hash = static_cast<uint64_t>(node.op);
  uint64_t unordered = 0;
  for (const Value* input : node.inputs()) {
    const uint64_t id = input != nullptr ? input->id() : 0;
    if (has_trait(node.op, kCommutative)) unordered += hash_combine(1, id);
    if (!has_trait(node.op, kCommutative)) hash = hash_combine(hash, id);
  }
  for (const Attribute& attribute : node.attributes) unordered += attribute.hash();
  return hash_combine(hash, unordered);
}

uint64_t hash_of_all_bytes(const Tensor& tensor) {
  constexpr uint64_t kChunk = 1 << 20;
  const Blob all = bit_width(tensor.elem) == 0 ? tensor.stored : tensor.bytes();
  uint64_t hash = tensor.hash();
  for (uint64_t at = 0; at < all.size(); at += kChunk)
    hash = hash_combine(hash,
                        std::hash<std::string_view>()(all.slice(at, std::min(kChunk, all.size() - at)).load().view()));
  return hash;
}

bool same_computation(const Node& earlier, const Node& node) {
  if (earlier.is_erased() || earlier.schema != node.schema || earlier.attributes.size() != node.attributes.size())
    return false;
  const bool swapped = has_trait(node.op, kCommutative) && node.role(0) == Role::kBothWays &&
                       earlier.inputs() == Values{&node.input(1), &node.input(0)};
  if (earlier.inputs() != node.inputs() && !swapped) return false;
  const auto same_slot = [](const Value* a, const Value* b) { return (a == nullptr) == (b == nullptr); };
  return std::ranges::equal(earlier.outputs(), node.outputs(), same_slot) &&
         std::ranges::all_of(node.attributes, [&](const Attribute& attribute) {
           const Attribute* other = earlier.attribute(attribute.name);
           return other != nullptr && other->same_value(attribute);
         });
}

// Runtimes fuse each Q/DQ pair with the operator between them, so a pair belongs to its place.
bool is_mergeable(const Node& node) {
  return node.op != Op::QuantizeLinear && node.op != Op::DequantizeLinear && node.subgraphs.empty() &&
         !node.cannot_run && is_deterministic(node);
}

class Merger {
 public:
  explicit Merger(Rewriter& rewriter) : rewriter_(rewriter) {}

  void walk(Graph& graph) {
    const size_t outer_constants = constants_.mark();
    const size_t outer_nodes = nodes_.mark();
    for (Value* initializer : graph.initializers()) merge_constant(*initializer, graph.sink());
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) {
      if (node->is_erased()) continue;
      for (const auto& subgraph : node->subgraphs) walk(*subgraph);
      if (node->op == Op::Constant) merge_constant(node->output(), *node);
      if (node->op != Op::Constant && is_mergeable(*node)) merge_node(*node);
    }
    constants_.forget_after(outer_constants);
    nodes_.forget_after(outer_nodes);
  }

 private:
  void merge_constant(Value& value, Node& root) {
    const Tensor* tensor = value.constant();
    if (tensor == nullptr || value.uses().empty()) return;
    uint64_t hash = tensor->hash();
    // ONNX's inference cannot read a shape from an outer graph, so each graph keeps its own small constants.
    const bool is_small = tensor->count() <= Type::kMaxElements;
    const auto is_twin = [&](const Value* earlier) {
      const bool is_gone = earlier->producer() != nullptr && earlier->producer()->is_erased();
      return !is_gone && (!is_small || &earlier->graph() == &value.graph()) && earlier->data->same_value(*tensor);
    };
    Value* const* twin = constants_.find(hash, is_twin);
    // Only weights that begin like an earlier one are read to their end.
    if (twin == nullptr && constants_.find(hash, [](const Value*) { return true; }) != nullptr) {
      hash = hash_of_all_bytes(*tensor);
      twin = constants_.find(hash, is_twin);
    }
    if (twin == nullptr) return constants_.add(hash, &value);
    static_cast<void>(
        rewriter_.attempt("merge-equal-constants", root, [&] { return rewriter_.replace_values({{&value, *twin}}); }));
  }

  void merge_node(Node& node) {
    const uint64_t hash = node_hash(node);
    Node* const* twin = nodes_.find(hash, [&](const Node* earlier) { return same_computation(*earlier, node); });
    if (twin == nullptr) return nodes_.add(hash, &node);
    static_cast<void>(
        rewriter_.attempt("merge-equal-nodes", node, [&] { return rewriter_.replace(node, (*twin)->outputs()); }));
  }

  Rewriter& rewriter_;
  ScopedTable<Value*> constants_;
  ScopedTable<Node*> nodes_;
};

void merge_everywhere(Model& model, Rewriter& rewriter) {
  for (Graph* root : model.roots()) Merger(rewriter).walk(*root);
}

}  // namespace

const Pass& common_subexpressions_pass() {
  static const Pass kPass{"common-subexpressions",
                          "Merge equal nodes and equal weights",
                          {},
                          Pass::Stage::kSimplify,
                          {merge_everywhere, {"merge-equal-constants", "merge-equal-nodes"}}};
  return kPass;
}

}  // namespace tensoropt
