#include "ir/structure.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Hands out the names of one scope and of those around it.
class Namer {
 public:
  explicit Namer(Graph& root) : root_(root) {}

  void name_graph(Graph& graph) {
    const size_t outer_count = claimed_.size();
    if (graph.parent() == nullptr) taken_.reserve(graph.nodes().size() + graph.initializers().size());
    Values clashing;
    const auto is_interface = [](const Value& value) { return value.is_input || value.is_output() || value.is_pinned; };
    const auto claim = [&](Value& value) {
      if (value.name.empty() || !taken_.insert(value.name).second) return clashing.push_back(&value);
      claimed_.push_back(value.name);
    };
    for_each_value(graph, [&](Value& value) {
      if (is_interface(value)) claim(value);
    });
    for_each_value(graph, [&](Value& value) {
      if (!is_interface(value)) claim(value);
    });
    for (Value* value : clashing) {
      value->name = unused_name(value->name.empty() ? stem_for(*value) : value->name);
      claim(*value);
    }
    name_nodes(graph);
    for (Node& node : graph.nodes()) {
      for (const auto& subgraph : node.subgraphs) name_graph(*subgraph);
    }
    if (graph.parent() == nullptr) return;
    for (; claimed_.size() > outer_count; claimed_.pop_back()) taken_.erase(claimed_.back());
  }

 private:
  static std::string stem_for(const Value& value) {
    return value.producer() != nullptr && !value.data ? lowercase(value.producer()->op_type) : "const";
  }

  // A new name must not push out one that a subgraph has.
  std::string unused_name(const std::string& stem) {
    if (!inner_names_) {
      inner_names_.emplace();
      for_each_graph(root_, [&](Graph& graph) {
        if (&graph != &root_) for_each_value(graph, [&](const Value& value) { inner_names_->insert(value.name); });
      });
    }
    while (true) {
      std::string name = cat(stem, '_', ++counts_[stem]);
      if (!taken_.contains(name) && !inner_names_->contains(name)) return name;
    }
  }

  // ONNX Runtime refuses two nodes of one name in a graph.
  void name_nodes(Graph& graph) {
    absl::flat_hash_set<std::string_view> names;
    std::vector<Node*> clashing;
    for (Node& node : graph.nodes()) {
      if (!node.name.empty() && !names.insert(node.name).second) clashing.push_back(&node);
    }
    for (Node* node : clashing) {
      const std::string stem = node->name;
      while (names.contains(node->name)) node->name = cat(stem, '_', ++counts_[stem]);
      names.insert(node->name);
    }
  }

  Graph& root_;
  std::optional<absl::flat_hash_set<std::string>> inner_names_;
  absl::flat_hash_set<std::string_view> taken_;
  std::vector<std::string_view> claimed_;
  absl::flat_hash_map<std::string, int64_t> counts_;
};

void verify_graph(Graph& graph, absl::flat_hash_map<const Value*, size_t>& unseen_uses) {
  const auto define = [&](const Value* value) {
    if (value == nullptr) return;
    if (&value->graph() != &graph) throw InternalError(cat(quote(value->name), " belongs to another graph"));
    unseen_uses.emplace(value, value->uses().size());
  };
  const auto check_inputs = [&](const Node& node) {
    for (const Value* input : node.inputs()) {
      if (input == nullptr) continue;
      const auto found = unseen_uses.find(input);
      if (found == unseen_uses.end())
        throw InternalError(cat(describe(node), " reads a value that is not yet defined"));
      --found->second;
    }
  };
  std::ranges::for_each(graph.inputs(), define);
  std::ranges::for_each(graph.initializers(), define);
  for (Node& node : graph.nodes()) {
    check_inputs(node);
    for (const auto& subgraph : node.subgraphs) verify_graph(*subgraph, unseen_uses);
    std::ranges::for_each(node.outputs(), define);
  }
  check_inputs(graph.sink());
  if (graph.outputs().size() != graph.output_infos.size()) throw InternalError("an output has no declaration");
  for_each_value(graph, [&](const Value& value) {
    if (unseen_uses.extract(&value).mapped() != 0)
      throw InternalError(cat("the use list of ", quote(value.name), " is wrong"));
  });
}

}  // namespace

void sort_topologically(Graph& graph) {
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  absl::flat_hash_map<const Node*, State> states;
  std::vector<Node*> stack;
  for (Node& node : graph.nodes()) stack.push_back(&node);
  std::ranges::reverse(stack);
  // Depth first with a stack of its own, since a chain can be a million nodes long.
  while (!stack.empty()) {
    Node& node = *stack.back();
    State& state = states[&node];
    if (state != State::kNew) {
      if (state == State::kOpen) graph.move_node(node, nullptr);
      state = State::kPlaced;
      stack.pop_back();
      continue;
    }
    state = State::kOpen;
    for_each_dependency(node, [&](Value& value) {
      Node* producer = value.producer();
      if (producer == nullptr || &value.graph() != &graph) return;
      if (states[producer] == State::kOpen) {
        throw InputError(cat("the graph has a cycle: ", describe(node), " needs ", quote(value.name),
                             ", which needs its result; export the model again"));
      }
      if (states[producer] == State::kNew) stack.push_back(producer);
    });
  }
}

void assign_names(Model& model) {
  for (Graph* root : model.roots()) Namer(*root).name_graph(*root);
}

void verify_structure(Model& model) {
  absl::flat_hash_map<const Value*, size_t> unseen_uses;
  unseen_uses.reserve(model.graph.nodes().size());
  for (Graph* root : model.roots()) verify_graph(*root, unseen_uses);
}

}  // namespace tensoropt
