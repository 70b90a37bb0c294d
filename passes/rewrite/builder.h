// Emits every new node, in the form that the opset has, so that a rewrite reads like its formula.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/evaluator.h"
#include "passes/rewrite/options.h"
#include "passes/rewrite/refusal.h"
#include "passes/target/legality.h"

namespace tensoropt {

class Intervals;

// Where a spelling is right only nearly, or only for some operands.
struct Caveat {
  std::string text;
  // The largest absolute error; 0 for an assumption.
  double bound = 0;
};

// What has been built beside the original nodes, which stay as they are until it is committed.
struct Draft {
  std::vector<Node*> nodes;
  Values constants;
  // A null result stands for an output that nothing uses.
  std::vector<std::pair<Node*, Values>> replacements;
  std::vector<Caveat> caveats;
  // In nodes: what the spelling at work costs beyond those that it emits.
  double surcharge = 0;
  // Copies of the model's own nodes. They were no more legal before, and get their own turn.
  std::unordered_set<const Node*> inherited;
};

// A value, or a number that takes the element type of the value beside it.
struct Quantity {
  // NOLINTBEGIN(google-explicit-constructor): formulas mix the two
  Quantity(Value& operand) : value(&operand) {}
  Quantity(double literal) : number(literal) {}
  // NOLINTEND(google-explicit-constructor)

  Value* value = nullptr;
  double number = 0;
};

class Builder {
 public:
  // Adapters and lowerings write for this opset, or a later one; what they emit is then converted like any node.
  static constexpr int64_t kWritingOpset = 18;

  Builder(Model& model, const Options& options, const Legality& legality);
  // For no target, and in front of `next`. It adds to `draft`, if there is one.
  Builder(Model& model, Node& next, Draft* draft = nullptr);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Model& model() const { return model_; }
  const Options& options() const { return options_; }
  const Legality& legality() const { return legality_; }
  Evaluator& evaluator() { return evaluator_; }
  Draft& draft() const { return *draft_; }
  // What is proven of the values' ranges.
  Intervals& intervals();
  // After values were replaced or inferred again.
  void forget_intervals();

  // The opset whose forms it emits.
  int64_t opset() const { return opset_; }
  // If `refuses`, a node that does not fit that opset throws Refusal. If not, it is left without a schema.
  void write_for(int64_t opset, bool refuses) {
    opset_ = opset;
    refuses_ = refuses;
  }
  // Whether that opset, the one to be written and the target all have the operator.
  bool can_emit(Op op) const;
  // The model will be converted down to this opset, so no rule should bring in a newer operator.
  void set_final_opset(int64_t opset) { final_opset_ = opset; }
  // Takes from what folding may add to the file; false if too little is left. Undone if the rule declines.
  bool spend(int64_t bytes);
  int64_t growth_left() const { return growth_left_; }
  // What is being built is right only as the text says, and so needs --approximate.
  void approximate(std::string text, double bound = 0) { draft_->caveats.push_back({std::move(text), bound}); }

  // New nodes go before `next`, and are inferred at once.
  void insert_before(Node& next) { next_ = &next; }
  Node& next() const { return *next_; }
  Node& insert(Op op, const Values& inputs, Attributes attributes = {}, size_t output_count = 1) {
    return insert(opset_, op, inputs, std::move(attributes), output_count);
  }
  // In the form of another opset.
  Node& insert(int64_t opset, Op op, const Values& inputs, Attributes attributes = {}, size_t output_count = 1);
  Value& emit(Op op, const Values& inputs, Attributes attributes = {}) {
    return insert(op, inputs, std::move(attributes)).output();
  }
  // The node's operator, version, attributes and output slots on other inputs.
  Node& insert_like(const Node& node, const Values& inputs) { return insert_like(node, inputs, node.attributes); }
  Node& insert_like(const Node& node, const Values& inputs, Attributes attributes);
  // One of ONNX Runtime's own operators, such as "com.microsoft.Attention". The profile must prefer it.
  Node& insert_contrib(std::string_view op, const Values& inputs, Attributes attributes = {}, size_t output_count = 1);
  // For a node that was built or cloned by hand, in the form of `opset`.
  void adopt(Node& made, int64_t opset);

  Value& constant(TensorPtr tensor);
  Value& constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }
  Value& ints(const Ints& values, ElemType elem = ElemType::kInt64);
  Value& floats(const std::vector<double>& values);
  Value& scalar(ElemType elem, double value);
  Value& index(int64_t value);
  // A constant in another shape. Null if the value is no constant, or if a copy for this user would pass --fold-limit.
  Value* reshaped_constant(Value& value, const Ints& dims);

  // Where one of these would change nothing, it gives the value itself.
  Value& squeeze(Value& value, const Ints& axes);
  Value& unsqueeze(Value& value, const Ints& axes);
  Value& transpose(Value& value, const Ints& order);
  Value& cast(Value& value, ElemType to);
  Value& concat(const Values& parts, int64_t axis = 0);
  // `target` may hold 0 and -1.
  Value& reshape(Value& value, const Ints& target);
  // The value in a shape with the same elements, by one node at most: null if that cannot be done.
  Value* reshape_to(Value& value, const Shape& shape, std::optional<size_t> wildcard = {});
  // With no axes, over all.
  Value& reduce(Op op, Value& value, const Ints& axes, bool keep_dims = true);
  // Steps other than 1 need opset 10.
  Value& slice(Value& value, const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps = {});
  Node& split(Value& value, int64_t axis, const Ints& sizes);
  Value& gather(Value& value, Value& indices, int64_t axis);
  // The sizes of the axes [first, end), as a vector.
  Value& sizes(Value& value, size_t first, size_t end);

  Value& binary(Op op, Quantity a, Quantity b);
  Value& add(Quantity a, Quantity b) { return binary(Op::Add, a, b); }
  Value& sub(Quantity a, Quantity b) { return binary(Op::Sub, a, b); }
  Value& mul(Quantity a, Quantity b) { return binary(Op::Mul, a, b); }
  Value& div(Quantity a, Quantity b) { return binary(Op::Div, a, b); }
  Value& min(Quantity a, Quantity b) { return binary(Op::Min, a, b); }
  Value& max(Quantity a, Quantity b) { return binary(Op::Max, a, b); }
  Value& less(Quantity a, Quantity b) { return binary(Op::Less, a, b); }
  Value& greater(Quantity a, Quantity b) { return binary(Op::Greater, a, b); }
  Value& equal(Quantity a, Quantity b) { return binary(Op::Equal, a, b); }
  Value& both(Value& a, Value& b) { return binary(Op::And, a, b); }
  Value& either(Value& a, Value& b) { return binary(Op::Or, a, b); }
  Value& matmul(Value& a, Value& b) { return binary(Op::MatMul, a, b); }
  Value& where(Value& condition, Quantity a, Quantity b);
  Value& clip(Value& x, Quantity low, Quantity high);
  Value& is_not(Value& x) { return emit(Op::Not, {&x}); }
  Value& neg(Value& x) { return emit(Op::Neg, {&x}); }
  Value& abs(Value& x) { return emit(Op::Abs, {&x}); }
  Value& relu(Value& x) { return emit(Op::Relu, {&x}); }
  Value& exp(Value& x) { return emit(Op::Exp, {&x}); }
  Value& log(Value& x) { return emit(Op::Log, {&x}); }
  Value& sqrt(Value& x) { return emit(Op::Sqrt, {&x}); }
  Value& tanh(Value& x) { return emit(Op::Tanh, {&x}); }
  Value& sigmoid(Value& x) { return emit(Op::Sigmoid, {&x}); }
  Value& floor(Value& x) { return emit(Op::Floor, {&x}); }

 protected:
  // In a function, an operator must have the same version as under the model's own imports.
  bool suits_the_model(Op op) const;

  Model& model_;
  const Options& options_;
  const Legality& legality_;
  Node* next_ = nullptr;
  int64_t opset_ = 0;
  int64_t final_opset_ = INT64_MAX;
  int64_t growth_left_;

 private:
  friend class Search;

  Node& insert_unbound(const Values& inputs, Attributes attributes);
  Node& bind_and_infer(Node& node, const Opsets& opsets);
  Value& typed(Quantity term, Quantity beside);
  // For operators whose list of integers moved from an attribute to the second input.
  Node& insert_with_list(Op op, Value& value, std::string_view name, const Ints& list, Attributes attributes = {},
                         size_t outputs = 1);

  Evaluator evaluator_;
  Draft own_draft_;
  Draft* draft_ = &own_draft_;
  bool refuses_ = false;
  std::shared_ptr<Intervals> intervals_;
  // The kinds of node on which a search gave up, with why. It would do so again on each of their like.
  std::unordered_map<uint64_t, std::pair<std::string_view, std::string>> exhausted_;
};

// The constant target, with 0 and -1, that reshapes `from` to `to` at every size of their dims, if there is one.
// A -1 is used only where the other dims cannot be 0; `wildcard` is an axis that had one: it keeps it,
// since that is the proof that the other dims are not 0.
std::optional<Ints> constant_reshape_target(const std::optional<Shape>& from, const Shape& to,
                                            std::optional<size_t> wildcard = {});

}  // namespace tensoropt
