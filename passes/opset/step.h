// Taking one node across one version of its operator. Only passes/opset/ includes this.
#pragma once

#include <stdexcept>

#include "ir/model.h"
#include "ir/node_queries.h"
#include "ir/text.h"

namespace tensoropt {

// Why a node has no form in the wanted opset.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What a conversion has prepared. The original nodes are untouched until it is committed.
struct Draft {
  std::vector<Node*> nodes;
  Values constants;
  // A null result stands for an output that nothing uses.
  std::vector<std::pair<Node*, Values>> replacements;
};

// An adapter edits `node`, a copy that is still bound to the version that it leaves, or replaces it.
class Step {
 public:
  // Adapters write new nodes for this opset alone; those are then converted like any other.
  static constexpr int64_t kWritingOpset = 18;

  Step(Model& model, Draft& draft, Node& copy, int64_t wanted_opset)
      : node(copy), target(wanted_opset), model_(model), draft_(draft) {}

  Node& node;
  const int64_t target;

  Model& model() const { return model_; }

  Node& insert(int64_t opset, Op op, const Values& inputs, Attributes attributes = {}, size_t output_count = 1);
  Value& emit(Op op, const Values& inputs, Attributes attributes = {});
  // For a node that was built or cloned by hand, in the form of `opset`.
  void adopt(Node& made, int64_t opset);
  void replace(Value& result) { replace(Values{&result}); }
  void replace(Values results);
  bool is_replaced() const { return is_replaced_; }

  Value& constant(Tensor tensor);
  Value& ints(const Ints& values);
  Value& floats(const std::vector<double>& values);
  Value& scalar(ElemType elem, double value);

  // With no axes, or the same type, these give the value itself.
  Value& squeeze(Value& value, const Ints& axes);
  Value& unsqueeze(Value& value, const Ints& axes);
  Value& cast(Value& value, ElemType to);
  // The sizes of the axes [first, end), as a vector.
  Value& sizes(Value& value, size_t first, size_t end);
  Value& concat(const Values& vectors);

 private:
  Model& model_;
  Draft& draft_;
  bool is_replaced_ = false;
};

// Each refuses if the fact is not known.
const Shape& needed_shape(const Value& value);
ElemType needed_elem(const Value& value);
size_t needed_axis(int64_t axis, size_t rank);
Ints needed_ints(const Node& node, size_t input);
std::vector<double> needed_numbers(const Node& node, size_t input);

bool is_empty_vector(const Value& value);
void keep_first_inputs(Node& node, size_t count);
// A list that stays as it is while nodes are inserted.
std::vector<Node*> nodes_of(Graph& graph);

using Adapt = void (*)(Step&);

// `up` takes a node from the version before `version` to it, and `down` back. Either is null if there is nothing to
// do. At an operator's first version, `down` replaces the node by older operators.
struct Adapter {
  std::vector<Op> ops;
  int version;
  Adapt up;
  Adapt down;
};
using Adapters = std::vector<Adapter>;

void add_axis_adapters(Adapters& adapters);
void add_broadcast_adapters(Adapters& adapters);
void add_control_flow_adapters(Adapters& adapters);
void add_expansions(Adapters& adapters);
void add_image_adapters(Adapters& adapters);
void add_layer_adapters(Adapters& adapters);
void add_parameter_adapters(Adapters& adapters);
void add_value_adapters(Adapters& adapters);

}  // namespace tensoropt
