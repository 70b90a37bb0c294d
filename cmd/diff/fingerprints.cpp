#include "cmd/diff/fingerprints.h"

#include <ranges>

#include "passes/target/finding.h"
#include "support/hash.h"

namespace tensoropt {
namespace {

using Surroundings = Fingerprints::Surroundings;

uint64_t text_hash(std::string_view text) { return std::hash<std::string_view>()(text); }

uint64_t op_hash(const Node& node) { return hash_combine(text_hash(qualified_op(node)), text_hash(node.overload)); }

uint64_t names_hash(const Node& node) {
  uint64_t hash = text_hash(node.name);
  for (const Values* values : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *values) hash = hash_combine(hash, value != nullptr ? text_hash(value->name) : 0);
  }
  return hash;
}

// Sums stand for what has no order.
uint64_t attributes_hash(Node& node) {
  uint64_t hash = 0;
  for (const Attribute& attribute : node.attributes) hash += attribute.holds_graphs() ? 0 : attribute.hash();
  for (const auto& subgraph : node.subgraphs) {
    for (const Node& inner : subgraph->nodes()) hash += op_hash(inner);
  }
  return hash;
}

uint64_t outline_hash(const Value& weight) {
  const Tensor& tensor = weight.data ? *weight.data : *weight.sparse_data->values;
  auto hash = static_cast<uint64_t>(tensor.elem);
  for (const int64_t dim : tensor.dims) hash = hash_combine(hash, static_cast<uint64_t>(dim));
  return hash;
}

class Hasher {
 public:
  Hasher(const PairNumbers& paired, Surroundings Fingerprints::* kind, uint64_t (*of_weight)(const Value&))
      : paired_(paired), kind_(kind), of_weight_(of_weight) {}

  void hash_forward(std::vector<Fingerprints>& all) {
    for (Fingerprints& prints : all) {
      Node& node = *prints.node;
      uint64_t own = hash_combine(prints.op, attributes_hash(node));
      uint64_t operands = 0;
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        const Value* input = node.inputs()[i];
        if (input == nullptr) continue;
        operands = hash_combine(hash_combine(operands, i), origin_of(*input));
        if (input->constant() != nullptr) own = hash_combine(hash_combine(own, i), origin_of(*input));
      }
      for_each_capture(node, [&](const Value& captured) { operands += origin_of(captured); });
      (prints.*kind_).own = own;
      (prints.*kind_).upstream = hash_combine(own, operands);
      for (size_t i = 0; i < node.outputs().size(); ++i)
        origins_[node.outputs()[i]] = hash_combine((prints.*kind_).upstream, i);
    }
  }

  void hash_backward(std::vector<Fingerprints>& all, const Graph& graph, const std::vector<uint64_t>& output_numbers) {
    std::unordered_map<const Value*, uint64_t> readers;
    for (size_t i = 0; i < graph.outputs().size(); ++i) readers[&graph.output(i)] += hash_combine(1, output_numbers[i]);
    for (Fingerprints& prints : std::views::reverse(all)) {
      Node& node = *prints.node;
      uint64_t hash = (prints.*kind_).own;
      for (const Value* output : node.outputs()) hash = hash_combine(hash, output != nullptr ? readers[output] : 0);
      (prints.*kind_).downstream = hash;
      for (size_t i = 0; i < node.inputs().size(); ++i) readers[node.inputs()[i]] += hash_combine(hash, i);
      for_each_capture(node, [&](const Value& captured) { readers[&captured] += hash; });
    }
  }

 private:
  static void for_each_capture(Node& node, const std::function<void(Value&)>& visit) {
    if (!node.subgraphs.empty()) for_each_dependency(node, visit);
  }

  uint64_t origin_of(const Value& value) {
    const auto [origin, is_new] = origins_.try_emplace(&value, 0);
    if (!is_new) return origin->second;
    if (const auto pair = paired_.find(&value); pair != paired_.end())
      return origin->second = hash_combine(2, pair->second);
    return origin->second = is_weight(value) ? of_weight_(value) : 0;
  }

  const PairNumbers& paired_;
  Surroundings Fingerprints::* kind_;
  uint64_t (*of_weight_)(const Value&);
  std::unordered_map<const Value*, uint64_t> origins_;
};

}  // namespace

uint64_t weight_hash(const Value& weight) { return (weight.data ? weight.data : weight.sparse_data->values)->hash(); }

std::vector<Fingerprints> take_fingerprints(Graph& graph, const PairNumbers& paired,
                                            const std::vector<uint64_t>& output_numbers) {
  std::vector<Fingerprints> all;
  for (Node& node : graph.nodes()) {
    if (!only_holds_a_weight(node))
      all.push_back({&node, op_hash(node), text_hash(finding_name(node)), names_hash(node)});
  }
  for (Hasher hasher :
       {Hasher(paired, &Fingerprints::exact, weight_hash), Hasher(paired, &Fingerprints::outline, outline_hash)}) {
    hasher.hash_forward(all);
    hasher.hash_backward(all, graph, output_numbers);
  }
  return all;
}

}  // namespace tensoropt
