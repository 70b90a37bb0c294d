#include "ir/graph.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <unordered_set>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::atomic<uint64_t> values_made = 0;

template <typename List>
const typename List::value_type* single(const Attribute* attribute) {
  return attribute != nullptr && !attribute->list<List>().empty() ? attribute->list<List>().data() : nullptr;
}

template <typename Number>
Number parsed(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string_view default_of(const Node& node, std::string_view name) {
  const AttributeSchema* declared = node.schema != nullptr ? node.schema->attribute(name) : nullptr;
  return declared != nullptr ? declared->fallback : "";
}

}  // namespace

Value::Value(Graph& graph, Node* producer) : id_(++values_made), graph_(&graph), producer_(producer) {}

uint64_t Value::newest_id() { return values_made; }

Node::Node(Graph& graph) : graph_(&graph) {}

Node::~Node() = default;

void Node::set_input(size_t index, Value* value) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    use_slots_.resize(index + 1);
  }
  const uint32_t as_output = op == Op::kReturn ? 1 : 0;
  if (Value* old = inputs_[index]) {
    const Use moved = old->uses_.back();
    old->uses_[use_slots_[index]] = moved;
    moved.node->use_slots_[moved.index] = use_slots_[index];
    old->uses_.pop_back();
    old->output_uses_ -= as_output;
  }
  inputs_[index] = value;
  if (value != nullptr) {
    use_slots_[index] = static_cast<uint32_t>(value->uses_.size());
    value->uses_.push_back({this, static_cast<uint32_t>(index)});
    value->output_uses_ += as_output;
  }
}

void Node::set_inputs(const Values& values) {
  for (size_t i = values.size(); i < inputs_.size(); ++i) set_input(i, nullptr);
  inputs_.resize(values.size());
  use_slots_.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) set_input(i, values[i]);
}

void Node::drop_uses() {
  erased_ = true;
  set_inputs({});
  for (const auto& subgraph : subgraphs) {
    for (Node& node : subgraph->nodes()) node.drop_uses();
    subgraph->sink().drop_uses();
  }
}

Value& Node::add_output() {
  return *outputs_.emplace_back(owned_outputs_.emplace_back(std::make_unique<Value>(*graph_, this)).get());
}

void Node::remove_output(size_t index) { outputs_.erase(outputs_.begin() + static_cast<ptrdiff_t>(index)); }

const Attribute* Node::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t Node::int_attr(std::string_view attribute_name, int64_t fallback) const {
  const Attribute* found = attribute(attribute_name);
  if (found == nullptr) return fallback;
  return single<Ints>(found) != nullptr ? *single<Ints>(found) : 0;
}

float Node::float_attr(std::string_view attribute_name, float fallback) const {
  const Attribute* found = attribute(attribute_name);
  if (found == nullptr) return fallback;
  return single<Attribute::Floats>(found) != nullptr ? *single<Attribute::Floats>(found) : 0;
}

std::string_view Node::string_attr(std::string_view attribute_name, std::string_view fallback) const {
  const std::string* value = single<Attribute::Strings>(attribute(attribute_name));
  return value != nullptr ? *value : fallback;
}

int64_t Node::int_attr(std::string_view attribute_name) const {
  return int_attr(attribute_name, parsed<int64_t>(default_of(*this, attribute_name)));
}

float Node::float_attr(std::string_view attribute_name) const {
  return float_attr(attribute_name, parsed<float>(default_of(*this, attribute_name)));
}

std::string_view Node::string_attr(std::string_view attribute_name) const {
  return string_attr(attribute_name, default_of(*this, attribute_name));
}

const Ints* Node::ints_attr(std::string_view attribute_name) const {
  const Attribute* found = attribute(attribute_name);
  return found != nullptr ? &found->list<Ints>() : nullptr;
}

const Tensor* Node::tensor_attr(std::string_view attribute_name) const {
  const TensorPtr* value = single<Attribute::Tensors>(attribute(attribute_name));
  return value != nullptr ? value->get() : nullptr;
}

Graph* Node::graph_attr(std::string_view attribute_name) const {
  const Attribute* found = attribute(attribute_name);
  const int64_t* index = single<Ints>(found);
  return index != nullptr && found->holds_graphs() ? subgraphs[static_cast<size_t>(*index)].get() : nullptr;
}

void Node::set_attribute(Attribute value) {
  const auto found = std::ranges::find(attributes, value.name, &Attribute::name);
  (found == attributes.end() ? attributes.emplace_back() : *found) = std::move(value);
}

void Node::remove_attribute(std::string_view attribute_name) {
  std::erase_if(attributes, [&](const Attribute& known) { return known.name == attribute_name; });
}

Graph& Node::add_subgraph() { return *subgraphs.emplace_back(std::make_unique<Graph>(this)); }

Graph::Graph(Node* parent) : parent_(parent), sink_(*this) { sink_.op = Op::kReturn; }

Graph& Graph::root() { return parent_ == nullptr ? *this : parent_->graph().root(); }

bool Graph::encloses(const Graph& other) const {
  return &other == this || (other.parent_ != nullptr && encloses(other.parent_->graph()));
}

Node& Graph::insert_node(Node* next) {
  const auto position = nodes_.emplace(next == nullptr || next == &sink_ ? nodes_.end() : next->position_, *this);
  position->position_ = position;
  return *position;
}

Node* Graph::node_after(const Node& node) {
  const auto next = std::next(node.position_);
  return next == nodes_.end() ? nullptr : &*next;
}

void Graph::move_node(Node& node, Node* next) {
  nodes_.splice(next == nullptr ? nodes_.end() : next->position_, node.graph_->nodes_, node.position_);
  node.graph_ = this;
  for (const auto& output : node.owned_outputs_) output->graph_ = this;
}

void Graph::erase_node(Node& node) {
  for (const Value* output : node.outputs()) {
    if (output != nullptr && !output->uses().empty())
      throw InternalError(cat("erased ", describe(node), " while in use"));
  }
  node.drop_uses();
  erased_.splice(erased_.end(), nodes_, node.position_);
}

Value& Graph::add_source(std::string value_name) {
  Value& value = *sources_.emplace_back(std::make_unique<Value>(*this, nullptr));
  value.name = std::move(value_name);
  return value;
}

Value& Graph::add_input(std::string value_name) {
  Value& value = add_source(std::move(value_name));
  list_as_input(value);
  return value;
}

Value& Graph::add_initializer(std::string value_name) {
  return *initializers_.emplace_back(&add_source(std::move(value_name)));
}

void Graph::list_as_input(Value& initializer) {
  initializer.is_input = true;
  inputs_.push_back(&initializer);
}

void Graph::list_as_initializer(Value& input) { initializers_.push_back(&input); }

void Graph::remove_inputs_if(const std::function<bool(const Value&)>& unwanted) {
  std::erase_if(inputs_, [&](Value* input) {
    input->is_input = !unwanted(*input);
    return !input->is_input;
  });
}

void Graph::remove_initializers_if(const std::function<bool(const Value&)>& unwanted) {
  std::erase_if(initializers_, [&](const Value* initializer) { return unwanted(*initializer); });
}

void Graph::add_output(Value& value, ValueInfo info) {
  sink_.set_input(outputs().size(), &value);
  output_infos.push_back(std::move(info));
}

void Graph::remove_output(size_t index) {
  Values kept = outputs();
  kept.erase(kept.begin() + static_cast<ptrdiff_t>(index));
  sink_.set_inputs(kept);
  output_infos.erase(output_infos.begin() + static_cast<ptrdiff_t>(index));
}

void Graph::collect_garbage() {
  erased_.clear();
  const std::unordered_set<const Value*> listed(initializers_.begin(), initializers_.end());
  std::erase_if(sources_, [&](const auto& source) { return !source->is_input && !listed.contains(source.get()); });
  for (Node& node : nodes_) {
    for (const auto& subgraph : node.subgraphs) subgraph->collect_garbage();
  }
}

void replace_all_uses(Value& from, Value& to) {
  if (&from == &to) return;
  while (!from.uses().empty()) {
    const Use use = from.uses().back();
    use.node->set_input(use.index, &to);
  }
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (Node& node : graph.nodes()) {
    for (const auto& subgraph : node.subgraphs) for_each_graph(*subgraph, visit);
  }
}

void for_each_node(Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node& node : graph.nodes()) {
    visit(node);
    for (const auto& subgraph : node.subgraphs) for_each_node(*subgraph, visit);
  }
}

void for_each_value(Graph& graph, const std::function<void(Value&)>& visit) {
  for (Value* input : graph.inputs()) visit(*input);
  for (Value* initializer : graph.initializers()) {
    if (!initializer->is_input) visit(*initializer);
  }
  for (Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (output != nullptr) visit(*output);
    }
  }
}

void for_each_dependency(Node& node, const std::function<void(Value&)>& visit) {
  for (Value* input : node.inputs()) {
    if (input != nullptr) visit(*input);
  }
  for (const auto& subgraph : node.subgraphs) {
    const auto visit_outer = [&](Value& value) {
      if (&value.graph() != subgraph.get()) visit(value);
    };
    for (Node& inner : subgraph->nodes()) for_each_dependency(inner, visit_outer);
    for_each_dependency(subgraph->sink(), visit_outer);
  }
}

std::string qualified_op(const Node& node) {
  return canonical_domain(node.domain).empty() ? node.op_type : cat(node.domain, '.', node.op_type);
}

std::string describe(const Node& node) {
  const std::string kind = printable(node.op_type) + " node";
  if (!node.name.empty()) return cat(kind, ' ', quote(node.name));
  const Value* output = node.optional_output(0);
  return output != nullptr && !output->name.empty() ? cat(kind, " that makes ", quote(output->name)) : kind;
}

}  // namespace tensoropt
