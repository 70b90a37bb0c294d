// Walks graphs and applies the shape rules. Only ir/shapes/ includes this.
#pragma once

#include <unordered_set>

#include "ir/model.h"

namespace tensoropt {

using NodeSet = std::unordered_set<const Node*>;

class Engine {
 public:
  explicit Engine(Model& model) : model_(model) {}

  DimPool& pool() const { return *model_.dims; }

  // The graph's inputs must have their types. If `strict`, a node that can never run throws ShapeError.
  // Runtimes may skip the `dead` nodes, so those prove nothing.
  void infer_graph(Graph& graph, bool strict, const NodeSet& dead = {});
  bool infer_node(Node& node, bool strict);
  // A subgraph may never run: what is learned in it is forgotten, and its errors are not the model's.
  void infer_subgraph(Graph& graph, std::vector<Type> inputs);

  // Stores the type, with a fresh symbol for each unknown dim. Returns whether it changed.
  bool set_type(Value& value, Type type);

  // A rule gave up because `dim` might be 0 or less.
  void doubt(Dim dim);
  const std::vector<Dim>& doubted_inputs() const { return doubted_; }

  // Bounds the work on calls, whose bodies are inferred anew for each.
  bool may_expand(size_t nodes);
  bool used_hints() const { return used_hints_; }

 private:
  Type hinted_type(const Value& value);

  Model& model_;
  std::vector<Dim> doubted_;
  size_t expanded_nodes_ = 0;
  bool used_hints_ = false;
};

// The type without the dims that are born at `depth` or deeper.
Type leave_scope(Type type, int depth);

}  // namespace tensoropt
