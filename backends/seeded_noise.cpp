#include "backends/seeded_noise.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/node_queries.h"
#include "passes/pipeline.h"

namespace tensoropt {
namespace {

bool draws(const Node& node) {
  const Op op = canonical_domain(node.domain).empty() && node.callee == nullptr ? find_op(node.op_type) : Op::kUnknown;
  if (op != Op::Dropout) return has_trait(op, kRandom);
  const Value* training = node.optional_input(2);
  return training != nullptr && (training->constant() == nullptr || training->constant()->uniform_value() != 0.0);
}

// Those whose results something reads.
std::vector<Node*> draws_in(Model& model) {
  if (!model.functions.empty()) optimize(model, {.inline_functions = true, .passes = {"none"}});
  std::vector<Node*> nodes;
  for_each_node(model.graph, [&](Node& node) {
    const auto is_used = [](const Value* output) { return output != nullptr && output->is_used(); };
    if (draws(node) && std::ranges::any_of(node.outputs(), is_used)) nodes.push_back(&node);
  });
  return nodes;
}

// A seed that the model states is part of what it computes, and stays.
void give_seed(Node& node, size_t number) {
  // Neighbouring seeds start with similar numbers. A float holds 24 bits.
  const auto seed = static_cast<int64_t>((number + 1) * 0x9e3779U % (1U << 24));
  if (node.attribute("seed") != nullptr) return;
  node.set_attribute(node.op_type == "Dropout" ? Attribute::of_int("seed", seed)
                                               : Attribute::of_float("seed", static_cast<float>(seed)));
}

std::string result_name(const Node& node) { return node.optional_output(0) != nullptr ? node.output().name : ""; }

}  // namespace

bool has_noise(Model& model) {
  bool found = false;
  for_each_node(model, [&](const Node& node) { found |= draws(node); });
  return found;
}

void seed_noise_alike(Model& reference, Model& candidate) {
  const std::vector<Node*> originals = draws_in(reference);
  std::vector<Node*> unpaired = draws_in(candidate);
  std::set<size_t> free_seeds;
  for (size_t i = 0; i < originals.size(); ++i) give_seed(*originals[*free_seeds.insert(i).first], i);
  const auto pair_by = [&](const std::function<std::string(const Node&)>& key_of) {
    std::multimap<std::string, size_t> by_key;
    for (const size_t i : free_seeds) by_key.emplace(key_of(*originals[i]), i);
    std::erase_if(unpaired, [&](Node* node) {
      const std::string key = key_of(*node);
      const auto twin = by_key.lower_bound(key);
      if (key.empty() || twin == by_key.end() || twin->first != key) return false;
      give_seed(*node, twin->second);
      free_seeds.erase(twin->second);
      by_key.erase(twin);
      return true;
    });
  };
  pair_by([](const Node& node) { return node.name; });
  pair_by(result_name);
  pair_by([](const Node& node) { return node.op_type; });
  pair_by([](const Node&) { return "any"; });
  for (size_t i = 0; i < unpaired.size(); ++i) give_seed(*unpaired[i], originals.size() + i);
}

}  // namespace tensoropt
