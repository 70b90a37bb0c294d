#include "cmd/diff/matching.h"

#include <algorithm>
#include <deque>
#include <map>

#include "cmd/diff/node_matching.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Places = std::vector<std::optional<size_t>>;

// For each of `before`, its place in `after`. Those that no name pairs count as renamed, if both sides have as many.
Places pair_up(const Values& before, const Values& after, bool by_name) {
  std::unordered_map<std::string_view, std::deque<size_t>> named;
  for (size_t i = 0; by_name && i < after.size(); ++i) named[after[i]->name].push_back(i);
  Places places(before.size());
  std::vector<bool> is_taken(after.size());
  for (size_t i = 0; by_name && i < before.size(); ++i) {
    std::deque<size_t>& namesakes = named[before[i]->name];
    if (namesakes.empty()) continue;
    is_taken[places[i].emplace(namesakes.front())] = true;
    namesakes.pop_front();
  }
  if (by_name && before.size() != after.size()) return places;
  size_t next = 0;
  for (std::optional<size_t>& place : places) {
    while (next < after.size() && is_taken[next]) ++next;
    if (!place && next < after.size()) place = next++;
  }
  return places;
}

class ModelMatcher {
 public:
  Matching run(Model& before, Model& after) {
    match_graphs(before.graph, after.graph, true);
    std::map<std::string, Function*> functions;
    for (const auto& function : after.functions) functions[function_name(*function)] = function.get();
    for (const auto& function : before.functions) {
      if (const auto twin = functions.find(function_name(*function)); twin != functions.end())
        match_graphs(function->body, twin->second->body, false);
    }
    match_weights();
    return std::move(matching_);
  }

 private:
  // Only the main graph's interface goes by names.
  void match_graphs(Graph& before, Graph& after, bool by_name) {
    const Values old_inputs = real_inputs(before);
    const Values new_inputs = real_inputs(after);
    const Places inputs = pair_up(old_inputs, new_inputs, by_name);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] && matching_.values.pair(old_inputs[i], new_inputs[*inputs[i]])) number(old_inputs[i]);
    }
    const GraphPair graphs{&before, &after, pair_up(before.outputs(), after.outputs(), by_name)};
    matching_.graphs.push_back(graphs);
    match_nodes(graphs, numbers_, matching_);
    for (Node& node : before.nodes()) {
      const Node* twin = matching_.nodes.of(&node);
      if (twin == nullptr) continue;
      std::ranges::for_each(node.outputs(), [&](const Value* output) { number(output); });
      match_subgraphs(node, *twin);
    }
  }

  void match_subgraphs(const Node& before, const Node& after) {
    for (const Attribute& attribute : before.attributes) {
      const Attribute* twin = attribute.holds_graphs() ? after.attribute(attribute.name) : nullptr;
      if (twin == nullptr || !twin->holds_graphs()) continue;
      for (size_t i = 0; i < std::min(attribute.list<Ints>().size(), twin->list<Ints>().size()); ++i) {
        match_graphs(*before.subgraphs[static_cast<size_t>(attribute.list<Ints>()[i])],
                     *after.subgraphs[static_cast<size_t>(twin->list<Ints>()[i])], false);
      }
    }
  }

  void number(const Value* value) {
    if (const Value* twin = matching_.values.of(value)) numbers_[twin] = numbers_[value] = value->id();
  }

  // A weight is the one that stands in its place; failing that, one of its name or its value.
  void match_weights() {
    std::vector<std::pair<Value*, Value*>> in_one_place;
    const auto note = [&](Value* a, Value* b) {
      if (a != nullptr && b != nullptr && is_weight(*a) && is_weight(*b)) in_one_place.emplace_back(a, b);
    };
    for (const auto& [before, after, outputs] : matching_.graphs) {
      for (const Node& node : before->nodes()) {
        const Node* twin = matching_.nodes.of(&node);
        for (size_t i = 0; twin != nullptr && i < node.inputs().size(); ++i)
          note(node.inputs()[i], twin->optional_input(i));
      }
      for (size_t i = 0; i < outputs.size(); ++i)
        note(&before->output(i), outputs[i] ? &after->output(*outputs[i]) : nullptr);
    }
    const auto pair_where = [&](auto is_likely) {
      for (const auto& [a, b] : in_one_place) {
        if (is_free(*a) && is_free(*b) && is_likely(*a, *b)) matching_.values.pair(a, b);
      }
    };
    const auto looks_equal = [](const Value& a, const Value& b) { return weight_hash(a) == weight_hash(b); };
    const auto name_and_value = [](const Value& weight) { return cat(weight_hash(weight), ' ', weight.name); };
    pair_where([&](const Value& a, const Value& b) { return a.name == b.name && looks_equal(a, b); });
    pair_where(looks_equal);
    pair_where([](const Value& a, const Value& b) { return a.name == b.name; });
    match_weights_by(name_and_value);
    pair_where([](const Value&, const Value&) { return true; });
    match_weights_by([](const Value& weight) { return cat(weight_hash(weight)); });
    match_weights_by([](const Value& weight) { return weight.name; });
  }

  void match_weights_by(std::string (*key)(const Value&)) {
    for (const GraphPair& graphs : matching_.graphs) {
      std::multimap<std::string, Value*> candidates;
      for_each_value(*graphs.after, [&](Value& value) {
        if (is_weight(value) && is_free(value)) candidates.emplace(key(value), &value);
      });
      for_each_value(*graphs.before, [&](Value& value) {
        const auto found = is_weight(value) && is_free(value) ? candidates.find(key(value)) : candidates.end();
        if (found != candidates.end()) matching_.values.pair(&value, candidates.extract(found).mapped());
      });
    }
  }

  bool is_free(const Value& value) const { return matching_.values.of(&value) == nullptr; }

  Matching matching_;
  PairNumbers numbers_;
};

}  // namespace

std::string function_name(const Function& function) {
  return cat(function.domain, function.domain.empty() ? "" : ".", function.name, function.overload.empty() ? "" : ":",
             function.overload);
}

Values real_inputs(const Graph& graph) {
  Values inputs = graph.inputs();
  std::erase_if(inputs, [](const Value* input) { return input->constant() != nullptr; });
  return inputs;
}

Matching match_models(Model& before, Model& after) { return ModelMatcher().run(before, after); }

}  // namespace tensoropt
