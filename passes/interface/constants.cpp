#include "passes/interface/constants.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "ir/shapes/inference.h"
#include "passes/interface/declared_dims.h"
#include "passes/interface/fill.h"
#include "passes/interface/literal.h"
#include "passes/interface/lookup.h"
#include "passes/rewrite/direct_edits.h"
#include "support/errors.h"
#include "support/text.h"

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

// Whether the text is one value, for a dynamic shape that the other inputs give at run time.
bool fills_at_run_time(const Model& model, const Value& input, std::string_view text) {
  const std::optional<DeclaredType>& type = input.declared->type;
  if (!type || type->kind != TypeKind::kTensor || !type->shape || !is_one_value(text)) return false;
  const auto open_dims = std::ssize(*type->shape) - std::ranges::count_if(*type->shape, &DeclaredDim::is_fixed);
  if (open_dims == 0) return false;
  const DeclaredDim* lone = dim_only_in(model, input);
  if (lone == nullptr && opset_of(model.opsets) >= kFirstOpsetWithExpand) return true;
  // There it is a list of one.
  if (open_dims == 1) return false;
  if (lone == nullptr) throw InputError("before opset 8 no value can fill a dynamic shape; fix its dims with --dim");
  throw InputError(cat("one value cannot fill ", *type->shape, ", since no other input gives the size of ",
                       lone->is_named() ? cat(quote(*lone->name), "; fix it with --dim")
                                        : "a dim with no name; name or fix it with --input-shape"));
}

}  // namespace

void bind_input(Model& model, std::string_view binding) {
  const auto [input, text] = split_at_input(model, "--bind", binding, '=', "NAME=VALUE");
  const bool had_default = input->data || input->sparse_data;
  try {
    if (is_trained(model, *input)) throw InputError("the model's training graphs use it");
    if (fills_at_run_time(model, *input, text))
      return fill_input(model, *input, parse_element(text, input->declared->type->elem));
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
