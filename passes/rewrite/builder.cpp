#include "passes/rewrite/builder.h"

#include <algorithm>

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "passes/rewrite/intervals.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr int64_t kDefaultFoldLimit = 1 << 20;

const Options& no_options() {
  static const Options kOptions;
  return kOptions;
}

const Legality& no_limits() {
  static const Legality kLegality{Profile()};
  return kLegality;
}

}  // namespace

Builder::Builder(Model& model, const Options& options, const Legality& legality)
    : model_(model),
      options_(options),
      legality_(legality),
      growth_left_(static_cast<int64_t>(options.fold_limit.value_or(kDefaultFoldLimit))) {}

Builder::Builder(Model& model, Node& next, Draft* draft) : Builder(model, no_options(), no_limits()) {
  next_ = &next;
  opset_ = model.opset_in(next.graph());
  if (draft != nullptr) draft_ = draft;
}

bool Builder::suits_the_model(Op op) const {
  const int64_t outer = opset_of(model_.opsets);
  return outer == opset_ || outer == 0 || find_schema("", name_of(op), outer) == find_schema("", name_of(op), opset_);
}

bool Builder::can_emit(Op op) const {
  return find_schema("", name_of(op), std::min(opset_, final_opset_)) != nullptr && suits_the_model(op) &&
         legality_.has_operator(op);
}

Intervals& Builder::intervals() {
  if (!intervals_) intervals_ = std::make_shared<Intervals>(model_, *draft_);
  return *intervals_;
}

void Builder::forget_intervals() {
  if (intervals_) intervals_->forget();
}

bool Builder::spend(int64_t bytes) {
  if (bytes > growth_left_) return false;
  growth_left_ -= std::max<int64_t>(bytes, 0);
  return true;
}

Node& Builder::insert_unbound(const Values& inputs, Attributes attributes) {
  Node& node = next_->graph().insert_node(next_);
  draft_->nodes.push_back(&node);
  size_t count = inputs.size();
  while (count > 0 && inputs[count - 1] == nullptr) --count;
  for (size_t i = 0; i < count; ++i) node.set_input(i, inputs[i]);
  node.attributes = std::move(attributes);
  return node;
}

Node& Builder::bind_and_infer(Node& node, const Opsets& opsets) {
  const std::string problem = bind_operator(node, opsets);
  if (refuses_ && !problem.empty()) throw Refusal(cat("it needs ", node.op_type, ", but ", problem));
  if (node.schema != nullptr || refuses_) infer_node(model_, node);
  return node;
}

Node& Builder::insert(int64_t opset, Op op, const Values& inputs, Attributes attributes, size_t output_count) {
  Node& node = insert_unbound(inputs, std::move(attributes));
  node.op_type = name_of(op);
  for (size_t i = 0; i < output_count; ++i) node.add_output();
  return bind_and_infer(node, {{"", opset}});
}

Node& Builder::insert_like(const Node& node, const Values& inputs, Attributes attributes) {
  Node& copy = insert_unbound(inputs, std::move(attributes));
  copy.op_type = node.op_type;
  copy.domain = node.domain;
  for (const Value* output : node.outputs()) {
    if (output != nullptr) copy.add_output();
    if (output == nullptr) copy.add_omitted_output();
  }
  if (!node.subgraphs.empty())
    throw InternalError(cat("a rule tried to copy ", describe(node), " without its subgraphs"));
  if (node.op != Op::kUnknown) return bind_and_infer(copy, {{"", node.version()}});
  return bind_and_infer(copy, model_.opsets_in(copy.graph()));
}

Node& Builder::insert_contrib(std::string_view op, const Values& inputs, Attributes attributes, size_t output_count) {
  Node& node = insert_unbound(inputs, std::move(attributes));
  node.domain = op.substr(0, op.rfind('.'));
  node.op_type = op.substr(op.rfind('.') + 1);
  for (size_t i = 0; i < output_count; ++i) node.add_output();
  infer_node(model_, node);
  return node;
}

void Builder::adopt(Node& made, int64_t opset) {
  draft_->nodes.push_back(&made);
  bind_and_infer(made, {{"", opset}});
}

Value& Builder::constant(TensorPtr tensor) {
  Graph& graph = next_->graph();
  if (graph.root().function != nullptr)
    return emit(Op::Constant, {}, {Attribute::of_tensor("value", std::move(tensor))});
  // Through IR 3 an initializer must be an input too, which only the main graph can take more of.
  Value& value = (model_.ir_version < 4 ? model_.graph : graph).add_initializer("");
  value.type = constant_type(*tensor);
  value.data = std::move(tensor);
  draft_->constants.push_back(&value);
  return value;
}

}  // namespace tensoropt
