#include "ir/clone.h"

#include "ir/binding.h"

namespace tensoropt {
namespace {

void copy_value(const Value& from, Value& to) {
  to.name = from.name;
  to.data = from.data;
  to.is_overridable = from.is_overridable;
  if (from.declared) to.declared = std::make_shared<ValueInfo>(*from.declared);
  if (from.sparse_data) to.sparse_data = std::make_unique<SparseTensor>(*from.sparse_data);
}

}  // namespace

Value* Cloner::mapped(Value* value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

void Cloner::clone_attribute(Attribute attribute, const Node& owner, Node& copy) {
  if (attribute.holds_graphs()) {
    Ints indices = attribute.list<Ints>();
    for (int64_t& index : indices) {
      clone_graph(*owner.subgraphs[static_cast<size_t>(index)], copy.add_subgraph());
      index = std::ssize(copy.subgraphs) - 1;
    }
    attribute.values = std::move(indices);
  }
  copy.attributes.push_back(std::move(attribute));
}

Node& Cloner::clone_node(const Node& node, Graph& into, Node* next) {
  Node& copy = into.insert_node(next);
  copy.op_type = node.op_type;
  copy.domain = node.domain;
  copy.overload = node.overload;
  copy.name = node.name;
  copy.extras = node.extras;
  copy.op = node.op;
  copy.schema = node.schema;
  copy.callee = node.callee;
  copy.is_kept = node.is_kept;
  for (size_t i = 0; i < node.inputs().size(); ++i) copy.set_input(i, mapped(node.inputs()[i]));
  for (const Attribute& attribute : node.attributes) {
    if (call_ == nullptr || attribute.reference.empty()) {
      clone_attribute(attribute, node, copy);
      continue;
    }
    const Node& owner = call_->attribute(attribute.reference) != nullptr ? *call_ : call_->callee->defaults;
    if (const Attribute* given = owner.attribute(attribute.reference)) {
      Attribute bound = *given;
      bound.name = attribute.name;
      // References inside the caller's own graphs belong to the caller's function.
      Cloner().clone_attribute(std::move(bound), owner, copy);
    }
  }
  for (const Value* output : node.outputs()) {
    if (output == nullptr) {
      copy.add_omitted_output();
      continue;
    }
    map(*output, &copy.add_output());
    copy_value(*output, *copy.outputs().back());
  }
  if (opsets_ != nullptr) bind_operator(copy, *opsets_);
  return copy;
}

std::vector<Node*> Cloner::clone_body(const Graph& graph, Graph& into, Node* next) {
  for (Value* initializer : graph.initializers()) {
    if (initializer->is_input) continue;
    map(*initializer, &into.add_initializer(""));
    copy_value(*initializer, *mapped(initializer));
  }
  std::vector<Node*> copies;
  for (const Node& node : graph.nodes()) copies.push_back(&clone_node(node, into, next));
  return copies;
}

void Cloner::clone_graph(const Graph& graph, Graph& into) {
  into.name = graph.name;
  into.extras = graph.extras;
  for (Value* input : graph.inputs()) {
    map(*input, &into.add_input(""));
    copy_value(*input, *mapped(input));
    if (input->data) into.list_as_initializer(*mapped(input));
  }
  clone_body(graph, into, nullptr);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value* output = mapped(graph.outputs()[i]);
    into.add_output(output != nullptr ? *output : *graph.outputs()[i], graph.output_infos[i]);
  }
}

}  // namespace tensoropt
