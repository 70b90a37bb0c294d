#include "passes/opset/step.h"

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "passes/direct_edits.h"

namespace tensoropt {
namespace {

[[noreturn]] void refuse_variable(const Node& node, size_t input) {
  throw Refusal(cat("its input ", quote(node.input(input).name), " must be a constant"));
}

}  // namespace

Node& Step::insert(int64_t opset, Op op, const Values& inputs, Attributes attributes, size_t output_count) {
  Node& made = node.graph().insert_node(&node);
  made.op_type = name_of(op);
  made.set_inputs(inputs);
  made.attributes = std::move(attributes);
  for (size_t i = 0; i < output_count; ++i) made.add_output();
  adopt(made, opset);
  return made;
}

Value& Step::emit(Op op, const Values& inputs, Attributes attributes) {
  return insert(kWritingOpset, op, inputs, std::move(attributes)).output();
}

void Step::adopt(Node& made, int64_t opset) {
  draft_.nodes.push_back(&made);
  if (const std::string problem = bind_operator(made, {{"", opset}}); !problem.empty())
    throw Refusal(cat("it needs ", made.op_type, ", but ", problem));
  infer_node(model_, made);
}

void Step::replace(Values results) {
  results.resize(node.outputs().size());
  draft_.replacements.emplace_back(&node, std::move(results));
  is_replaced_ = true;
}

Value& Step::constant(Tensor tensor) {
  Value& value = add_constant(model_, node, std::make_shared<const Tensor>(std::move(tensor)));
  if (value.producer() != nullptr) {
    adopt(*value.producer(), kWritingOpset);
  } else {
    draft_.constants.push_back(&value);
  }
  return value;
}

Value& Step::ints(const Ints& values) {
  return constant(Tensor::from_ints(ElemType::kInt64, {std::ssize(values)}, values));
}

Value& Step::floats(const std::vector<double>& values) {
  return constant(Tensor::from_doubles(ElemType::kFloat, {std::ssize(values)}, values));
}

Value& Step::scalar(ElemType elem, double value) {
  if (!is_number(elem)) throw Refusal(cat("it would need a constant of type ", elem));
  return constant(Tensor::from_doubles(elem, {}, std::span(&value, 1)));
}

Value& Step::squeeze(Value& value, const Ints& axes) {
  return axes.empty() ? value : emit(Op::Squeeze, {&value, &ints(axes)});
}

Value& Step::unsqueeze(Value& value, const Ints& axes) {
  return axes.empty() ? value : emit(Op::Unsqueeze, {&value, &ints(axes)});
}

Value& Step::cast(Value& value, ElemType to) {
  return value.elem() == to ? value : emit(Op::Cast, {&value}, {Attribute::of_int("to", static_cast<int64_t>(to))});
}

Value& Step::sizes(Value& value, size_t first, size_t end) {
  if (const auto fixed = constant_values(std::span(needed_shape(value)).subspan(first, end - first)))
    return ints(*fixed);
  return emit(Op::Shape, {&value}, {Attribute::of_int("start", first), Attribute::of_int("end", end)});
}

Value& Step::concat(const Values& vectors) { return emit(Op::Concat, vectors, {Attribute::of_int("axis", 0)}); }

const Shape& needed_shape(const Value& value) {
  if (!value.has_shape()) throw Refusal(cat("the rank of ", quote(value.name), " is not known"));
  return value.shape();
}

ElemType needed_elem(const Value& value) {
  if (value.elem() == ElemType::kUndefined) throw Refusal(cat("the type of ", quote(value.name), " is not known"));
  return value.elem();
}

size_t needed_axis(int64_t axis, size_t rank) {
  if (const auto normal = normalize_axis(axis, rank)) return *normal;
  throw Refusal(cat("its axis ", axis, " is out of range"));
}

Ints needed_ints(const Node& node, size_t input) {
  if (is_empty_vector(node.input(input))) return {};
  if (auto values = known_ints(node.input(input))) return std::move(*values);
  refuse_variable(node, input);
}

std::vector<double> needed_numbers(const Node& node, size_t input) {
  const Tensor* tensor = node.input(input).constant();
  if (tensor == nullptr || !is_number(tensor->elem)) refuse_variable(node, input);
  return tensor->doubles();
}

bool is_empty_vector(const Value& value) { return value.has_rank(1) && value.shape()[0].is(0); }

void keep_first_inputs(Node& node, size_t count) {
  Values inputs = node.inputs();
  inputs.resize(std::min(count, inputs.size()));
  node.set_inputs(inputs);
}

std::vector<Node*> nodes_of(Graph& graph) {
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  return nodes;
}

}  // namespace tensoropt
