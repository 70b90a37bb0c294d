#include "passes/interface/constants.h"

#include <unordered_set>

#include "ir/errors.h"
#include "ir/shapes/inference.h"
#include "ir/text.h"
#include "passes/direct_edits.h"
#include "passes/interface/declared_dims.h"
#include "passes/interface/literal.h"
#include "passes/interface/lookup.h"

namespace tensoropt {
namespace {

bool is_trained(const Model& model, const Value& value) {
  return model.has_training_graphs && value.is_pinned && value.is_overridable;
}

// The sizes that the input's value gives to its named dims.
void note_dims(const Value& input, std::string_view flag, DimValues& values) {
  if (!input.data || !input.declared || !input.declared->type || !input.declared->type->shape) return;
  const std::vector<DeclaredDim>& shape = *input.declared->type->shape;
  for (size_t axis = 0; axis < std::min(shape.size(), input.data->dims.size()); ++axis) {
    if (shape[axis].is_named()) add_dim_value(values, flag, *shape[axis].name, {.size = input.data->dims[axis]});
  }
}

void make_constant(Value& input) {
  input.is_overridable = false;
  input.type = {};
  input.declared.reset();
}

Value& as_initializer(Value& constant) {
  Node* node = constant.producer();
  if (node == nullptr) return constant;
  Value& initializer = node->graph().add_initializer(constant.name);
  initializer.data = constant.data;
  initializer.declared = constant.declared;
  initializer.is_pinned = constant.is_pinned;
  replace_all_uses(constant, initializer);
  node->graph().erase_node(*node);
  return initializer;
}

bool sizes_follow_from_values(const Use& use) {
  const Op op = use.node->op;
  if (op == Op::kReturn) return use.node->graph().parent() != nullptr;
  if (op == Op::kUnknown || has_trait(op, kControlFlow) || has_trait(op, kSizedByData)) return true;
  return !has_trait(op, kElementwise) && !has_trait(op, kQuantization) && !carries_data(use.node->role(use.index));
}

bool may_decide_a_size(const Value& source) {
  std::vector<const Value*> pending{&source};
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (sizes_follow_from_values(use)) return true;
      if (use.node->op == Op::Shape || use.node->op == Op::Size || !seen.insert(use.node).second) continue;
      for (const Value* output : use.node->outputs()) {
        if (output != nullptr) pending.push_back(output);
      }
    }
  }
  return false;
}

}  // namespace

void bind_input(Model& model, std::string_view binding) {
  const auto [input, text] = split_at_input(model, "--bind", binding, '=', "NAME=VALUE");
  const bool had_default = input->data || input->sparse_data;
  try {
    if (is_trained(model, *input)) throw InputError("the model's training graphs use it");
    input->data = std::make_shared<const Tensor>(parse_literal(text, input->declared->type.value_or(DeclaredType())));
  } catch (const InputError& error) {
    throw InputError(cat("--bind ", quote(input->name), ": ", error.what()));
  }
  input->sparse_data.reset();
  if (!had_default) model.graph.list_as_initializer(*input);
  DimValues values;
  note_dims(*input, "--bind", values);
  substitute_dims(model, values);
  make_constant(*input);
  model.graph.remove_inputs_if([bound = input](const Value& value) { return &value == bound; });
}

void expose_constant(Model& model, std::string_view name) {
  Value& value = main_graph_value(model, "--expose", name);
  if (value.is_input && value.is_overridable) return;
  if (!value.data) {
    const std::string_view what =
        value.is_input ? "an input already" : "not a dense initializer or a Constant's output";
    throw InputError(cat("--expose: ", quote(name), " is ", what));
  }
  // Before IR 4 an initializer among the inputs is still a constant.
  raise_ir_version(model, 4);
  Value& input = as_initializer(value);
  if (!input.declared) input.declared = std::make_shared<ValueInfo>();
  input.declared->name = input.name;
  input.declared->type = declare(constant_type(*input.data));
  input.is_overridable = true;
  model.graph.list_as_input(input);
  // What the file states of such sizes holds only for the default.
  if (may_decide_a_size(input)) forget_sizes_after(model, {&input});
}

void freeze_initializers(Model& model) {
  model.graph.remove_inputs_if([&](const Value& input) {
    return (input.data || input.sparse_data) && input.is_overridable && !is_trained(model, input);
  });
  for (Value* value : model.graph.initializers()) {
    if (!value->is_input && value->is_overridable && !is_trained(model, *value)) make_constant(*value);
  }
}

}  // namespace tensoropt
