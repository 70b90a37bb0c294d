#include "backends/diagnose/subject.h"

#include <algorithm>

#include "ir/clone.h"
#include "ir/dim/syntax.h"
#include "ir/limits.h"
#include "ir/shapes/inference.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

// The node of the main graph that holds the use.
Node* owner_of(const Use& use) {
  Node* node = use.node;
  while (node->graph().parent() != nullptr) node = node->graph().parent();
  return node;
}

// A node that reads only its sizes would hide a wrong value.
bool leaves(const Value& value, const std::unordered_set<const Node*>& nodes) {
  const auto is_read_inside = [&](const Use& use) {
    return nodes.contains(owner_of(use)) && use.node->op != Op::Shape;
  };
  const auto is_read_outside = [&](const Use& use) { return !nodes.contains(owner_of(use)); };
  return value.is_output() ||
         (std::ranges::none_of(value.uses(), is_read_inside) && std::ranges::any_of(value.uses(), is_read_outside));
}

}  // namespace

const std::string& key_of(const Node& node) {
  return (*std::ranges::find_if(node.outputs(), [](const Value* output) { return output != nullptr; }))->name;
}

Subject::Subject(Specimen whole, Lab& lab) : whole_(std::move(whole)), lab_(lab) {
  const std::shared_ptr<Model> exposed = copy_of(*whole_.model);
  Values originals = whole_.model->graph.outputs();
  auto twin = exposed->graph.nodes().begin();
  for (Node& node : whole_.model->graph.nodes()) {
    bool is_fixed = !has_trait(node.op, kRandom);
    for_each_dependency(node,
                        [&](const Value& value) { is_fixed &= value.data != nullptr || fixed_.contains(&value); });
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      if (is_fixed) fixed_.insert(output);
      if (output->is_output() || !output->is_used() || output->data) continue;
      originals.push_back(output);
      exposed->graph.add_output(twin->output(i), {output->name});
    }
    ++twin;
  }
  std::vector<RunValue> results = reference_results(*exposed, whole_.inputs);
  for (size_t i = 0; i < results.size(); ++i) trace_[originals[i]] = std::move(results[i]);
  for (const Value* input : whole_.model->graph.inputs()) {
    if (whole_.inputs.contains(input->name)) trace_[input] = whole_.inputs.at(input->name);
  }
}

Nodes Subject::nodes() const {
  Nodes all = whole_.nodes();
  std::erase_if(all, [&](const Node* node) {
    return set_aside_.contains(node) || std::ranges::none_of(node->outputs(), [](const Value* output) {
             return output != nullptr && output->is_used();
           });
  });
  return all;
}

bool Subject::stays_inside(const Value& value, bool is_output) const {
  const auto traced = trace_.find(&value);
  if (traced == trace_.end() || traced->second.kind != TypeKind::kTensor || fixed_.contains(&value)) return true;
  const Tensor& tensor = traced->second.tensor;
  const auto is_known = [](Dim element) { return !element.is_unknown(); };
  const bool is_size = value.type.elements && std::ranges::any_of(*value.type.elements, is_known);
  return (is_size && !is_output) || tensor.count() == 0 || lab_.is_known_not_to_carry(tensor, is_output);
}

std::unordered_set<const Node*> Subject::closure(std::span<Node* const> nodes) const {
  std::unordered_set<const Node*> all(nodes.begin(), nodes.end());
  Nodes pending(nodes.begin(), nodes.end());
  const auto drag = [&](Node* node) {
    const bool is_new =
        node != nullptr && node->op != Op::kReturn && !set_aside_.contains(node) && all.insert(node).second;
    if (is_new) pending.push_back(node);
    return is_new;
  };
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    for_each_dependency(node, [&](const Value& value) {
      if (stays_inside(value, false)) drag(value.producer());
    });
    for (const Value* output : node.outputs()) {
      if (output == nullptr || output->is_output() || !leaves(*output, all) || !stays_inside(*output, true)) continue;
      static_cast<void>(std::ranges::any_of(
          output->uses(), [&](const Use& use) { return use.node->op != Op::Shape && drag(owner_of(use)); }));
    }
  }
  return all;
}

ValueInfo Subject::declaration(const Value& value) const {
  const RunValue& traced = trace_.at(&value);
  ValueInfo info{value.name, declare(traced.kind == TypeKind::kTensor ? type_of(traced) : value.type)};
  for (size_t axis = 0; keeps_dynamic_dims && traced.kind == TypeKind::kTensor && axis < traced.tensor.dims.size();
       ++axis) {
    const Dim dim = value.has_shape() ? resolve(value.shape()[axis]) : Dim::unknown();
    if (dim.is_constant()) continue;
    const bool has_name = is_nameable(dim) && is_identifier(to_string(dim));
    (*info.type->shape)[axis] = {
        .name = has_name ? to_string(dim)
                         : cat("dim", dim.is_unknown() ? value.id() * limits::kRank + axis : dim.hash() % 100'000)};
  }
  return info;
}

Value& Subject::entrance(Value& value, Specimen& part) const {
  Graph& graph = part.model->graph;
  const bool is_given = trace_.contains(&value);
  // What a node that is set aside gives may be unfit for an input.
  const bool is_frozen = is_given && value.producer() != nullptr && stays_inside(value, false) &&
                         trace_.at(&value).kind == TypeKind::kTensor;
  if ((value.data && !value.is_overridable) || is_frozen) {
    Value& constant = graph.add_initializer(value.name);
    constant.data = is_frozen ? std::make_shared<Tensor>(trace_.at(&value).tensor) : value.data;
    constant.type = constant_type(*constant.data);
    return constant;
  }
  Value& input = graph.add_input(value.name);
  input.declared = std::make_shared<ValueInfo>(is_given || !value.declared ? declaration(value) : *value.declared);
  if (is_given) part.inputs[value.name] = trace_.at(&value);
  if (value.data) {
    input.data = value.data;
    input.is_overridable = true;
    graph.list_as_initializer(input);
  }
  return input;
}

Specimen Subject::cut(std::span<Node* const> nodes) const {
  const std::unordered_set<const Node*> inside = closure(nodes);
  Specimen part{empty_like(*whole_.model)};
  part.model->ir_version = std::max<int64_t>(part.model->ir_version, 4);
  Cloner cloner;
  for (Node& node : whole_.model->graph.nodes()) {
    if (!inside.contains(&node)) continue;
    for_each_dependency(node, [&](Value& value) {
      if (cloner.mapped(&value) == &value) cloner.map(value, &entrance(value, part));
    });
    const Node& copy = cloner.clone_node(node, part.model->graph, nullptr);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const Value* output = node.outputs()[i];
      if (output == nullptr) continue;
      if (copy.output(i).data) copy.output(i).type = output->type;
      if (!trace_.contains(output) || !leaves(*output, inside)) continue;
      part.model->graph.add_output(copy.output(i), declaration(*output));
      part.expected.push_back(trace_.at(output));
    }
  }
  infer_shapes(*part.model);
  return part;
}

Symptom Subject::run(std::span<Node* const> nodes, std::string_view purpose, Specimen* ran) {
  for (;;) {
    const Specimen part = cut(nodes);
    if (ran != nullptr) *ran = part;
    const auto is_array = [](const RunValue& value) {
      return value.kind == TypeKind::kTensor &&
             (is_number(value.tensor.elem) || value.tensor.elem == ElemType::kString) &&
             value.tensor.elem != ElemType::kBfloat16;
    };
    // Nothing can be asked of such a part.
    if (part.inputs.empty() || part.expected.empty() ||
        !std::ranges::all_of(part.inputs, [&](const auto& input) { return is_array(input.second); }))
      return {};
    Symptom symptom = lab_.run(part, purpose);
    if (!symptom) return symptom;
    bool has_learned = false;
    const auto doubt = [&](const Value& value, const RunValue& array, bool is_output) {
      const Node* maker = whole_.maker_of(value.name);
      const bool is_own = maker == nullptr || (is_output && std::ranges::count(whole_.model->graph.outputs(),
                                                                               value.name, &Value::name) > 0);
      if (!is_own && is_array(array) && !lab_.is_known_not_to_carry(array.tensor, is_output))
        has_learned |= !lab_.carries(array.tensor, is_output);
    };
    for (const Value* input : part.model->graph.inputs()) {
      if (part.inputs.contains(input->name)) doubt(*input, part.inputs.at(input->name), false);
    }
    for (size_t i = 0; i < part.expected.size(); ++i) doubt(part.model->graph.output(i), part.expected[i], true);
    if (!has_learned) return symptom;
  }
}

}  // namespace tensoropt::diagnosis
