// The graph IR. Values are objects with use lists, captures by subgraphs included; names matter only in files.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/attribute.h"
#include "ir/declaration.h"
#include "ir/op_table.h"
#include "ir/schema.h"
#include "ir/type.h"

namespace tensoropt {

class Graph;
class Node;
struct Function;

struct Use {
  Node* node;
  uint32_t index;
};

class Value {
 public:
  Value(Graph& graph, Node* producer);
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  std::string name;
  Type type;
  // An input's declaration, or the file's value_info, which is only a hint.
  std::shared_ptr<ValueInfo> declared;
  // An initializer, or what a Constant node gives.
  TensorPtr data;
  std::unique_ptr<SparseTensor> sparse_data;
  bool is_input = false;
  // Callers or training may replace `data`, so it is no constant.
  bool is_overridable = false;
  // Something outside the graph refers to it by name, so it is never replaced, renamed or removed.
  bool is_pinned = false;

  // Ids rise in the order that values are made.
  uint64_t id() const { return id_; }
  static uint64_t newest_id();
  Graph& graph() const { return *graph_; }
  Node* producer() const { return producer_; }
  // In no particular order.
  const std::vector<Use>& uses() const { return uses_; }
  bool is_output() const { return output_uses_ > 0; }
  bool is_used() const { return !uses_.empty() || is_pinned; }
  const Tensor* constant() const { return is_overridable ? nullptr : data.get(); }

  ElemType elem() const { return type.elem; }
  bool has_shape() const { return type.is_tensor() && type.shape.has_value(); }
  // These two need has_shape().
  const Shape& shape() const { return type.shape.value(); }
  size_t rank() const { return shape().size(); }
  bool has_rank(size_t wanted) const { return has_shape() && rank() == wanted; }
  bool is_scalar() const { return has_rank(0); }

 private:
  friend class Graph;
  friend class Node;
  uint64_t id_;
  Graph* graph_;
  Node* producer_;
  std::vector<Use> uses_;
  uint32_t output_uses_ = 0;
};

using Values = std::vector<Value*>;

class Node {
 public:
  explicit Node(Graph& graph);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::string op_type;
  std::string domain;
  std::string overload;
  std::string name;
  Attributes attributes;
  std::vector<std::unique_ptr<Graph>> subgraphs;
  std::string extras;

  // Set by bind_operator.
  Op op = Op::kUnknown;
  const Schema* schema = nullptr;
  Function* callee = nullptr;

  // No rewrite may change, bypass or remove it.
  bool is_kept = false;
  // Its shapes can never fit; it stands where it may never run.
  bool cannot_run = false;
  // The driver's.
  bool is_queued = false;
  bool is_stale = false;

  Graph& graph() const { return *graph_; }
  bool is_erased() const { return erased_; }
  // The version of its schema.
  int version() const { return schema != nullptr ? schema->since : 0; }
  Role role(size_t input) const { return operand_role(op, input, version()); }

  // An omitted operand is null.
  const Values& inputs() const { return inputs_; }
  Value* optional_input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  Value& input(size_t index) const { return *inputs_.at(index); }
  void set_input(size_t index, Value* value);
  void set_inputs(const Values& values);

  const Values& outputs() const { return outputs_; }
  Value* optional_output(size_t index) const { return index < outputs_.size() ? outputs_[index] : nullptr; }
  Value& output(size_t index = 0) const { return *outputs_.at(index); }
  Value& add_output();
  void add_omitted_output() { outputs_.push_back(nullptr); }
  // The output must have no uses.
  void remove_output(size_t index);

  const Attribute* attribute(std::string_view attribute_name) const;
  int64_t int_attr(std::string_view attribute_name, int64_t fallback) const;
  float float_attr(std::string_view attribute_name, float fallback) const;
  std::string_view string_attr(std::string_view attribute_name, std::string_view fallback) const;
  // With the default of the node's schema; 0 or "" where that has none.
  int64_t int_attr(std::string_view attribute_name) const;
  float float_attr(std::string_view attribute_name) const;
  std::string_view string_attr(std::string_view attribute_name) const;
  const Ints* ints_attr(std::string_view attribute_name) const;
  const Tensor* tensor_attr(std::string_view attribute_name) const;
  Graph* graph_attr(std::string_view attribute_name) const;
  void set_attribute(Attribute value);
  void remove_attribute(std::string_view attribute_name);
  Graph& add_subgraph();

 private:
  friend class Graph;
  void drop_uses();

  Graph* graph_;
  Values inputs_;
  std::vector<uint32_t> use_slots_;  // where each input's use list has this node, for removal in constant time
  Values outputs_;
  std::vector<std::unique_ptr<Value>> owned_outputs_;
  std::list<Node>::iterator position_;
  bool erased_ = false;
};

class Graph {
 public:
  explicit Graph(Node* parent = nullptr);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::string name;
  // One for each output. Their names are the values' own.
  std::vector<ValueInfo> output_infos;
  // As read or as they are to be written.
  std::vector<std::shared_ptr<ValueInfo>> value_infos;
  std::string extras;
  // Set on the body of a function, which cannot have initializers.
  Function* function = nullptr;
  // How many scopes enclose it, for the symbols born in it.
  int depth = 0;

  Node* parent() const { return parent_; }
  Graph& root();
  // Whether `other` is this graph or lies within it.
  bool encloses(const Graph& other) const;

  // In topological order.
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  // With no `next`, at the end.
  Node& insert_node(Node* next = nullptr);
  Node* node_after(const Node& node);
  // Takes over a node of any graph.
  void move_node(Node& node, Node* next);
  // Its outputs must have no uses. The object lives until collect_garbage, so that worklists may still point to it.
  void erase_node(Node& node);

  const Values& inputs() const { return inputs_; }
  const Values& initializers() const { return initializers_; }
  Value& add_input(std::string value_name);
  Value& add_initializer(std::string value_name);
  // Each makes an initializer also an input, or the reverse.
  void list_as_input(Value& initializer);
  void list_as_initializer(Value& input);
  void remove_inputs_if(const std::function<bool(const Value&)>& unwanted);
  void remove_initializers_if(const std::function<bool(const Value&)>& unwanted);

  // The outputs are the inputs of this node.
  Node& sink() { return sink_; }
  const Values& outputs() const { return sink_.inputs(); }
  Value& output(size_t index) const { return sink_.input(index); }
  void add_output(Value& value, ValueInfo info);
  void remove_output(size_t index);

  // Frees erased nodes and unlisted values, here and in subgraphs.
  void collect_garbage();

 private:
  Value& add_source(std::string value_name);

  Node* parent_;
  std::list<Node> nodes_;
  std::list<Node> erased_;
  std::vector<std::unique_ptr<Value>> sources_;
  Values inputs_;
  Values initializers_;
  Node sink_;
};

void replace_all_uses(Value& from, Value& to);

// The graph, then its subgraphs, in order.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
// Each node, then those of its subgraphs.
void for_each_node(Graph& graph, const std::function<void(Node&)>& visit);
// Inputs, initializers and node outputs of this graph alone.
void for_each_value(Graph& graph, const std::function<void(Value&)>& visit);
// The node's inputs, and the outer values that its subgraphs capture.
void for_each_dependency(Node& node, const std::function<void(Value&)>& visit);

// "Relu" or "com.microsoft.Gelu".
std::string qualified_op(const Node& node);
// "Add node 'layer1/add'", or by its first output if it has no name.
std::string describe(const Node& node);

}  // namespace tensoropt
