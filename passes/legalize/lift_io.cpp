#include "passes/legalize/lift_io.h"

#include <algorithm>

#include "ir/binding.h"
#include "passes/rewrite/builder.h"
#include "passes/rewrite/scalar_forms.h"

namespace tensoropt {
namespace {

// This changes the interface, which the rewriter exists to prevent, so it works with a builder alone.

void declare_one_element(ValueInfo& info) {
  if (info.type) info.type->shape = {declare(Dim(1))};
}

void lift_input(Model& model, Value& input) {
  const std::vector<Use> uses = input.uses();
  input.type.shape = Shape{1};
  input.type.elements.reset();
  Value& scalar = Builder(model, model.graph.nodes().empty() ? model.graph.sink() : model.graph.nodes().front())
                      .squeeze(input, {0});
  for (const Use& use : uses) {
    if (use.node != &model.graph.sink()) use.node->set_input(use.index, &scalar);
    if (use.node == &model.graph.sink()) declare_one_element(model.graph.output_infos[use.index]);
  }
  declare_one_element(*input.declared);
  if (input.data) input.data = std::make_shared<Tensor>(input.data->reshaped({1}));
}

void lift_output(Model& model, Value& output) {
  Value& vector = Builder(model, model.graph.sink()).unsqueeze(output, {0});
  std::swap(vector.name, output.name);
  for (size_t i = 0; i < model.graph.outputs().size(); ++i) {
    if (model.graph.outputs()[i] != &output) continue;
    model.graph.sink().set_input(i, &vector);
    declare_one_element(model.graph.output_infos[i]);
  }
}

}  // namespace

bool lift_interface(Model& model, const Legality& legality, std::vector<std::string>& lifted) {
  if (legality.allows_everything() || find_schema("", "Squeeze", opset_of(model.opsets)) == nullptr) return false;
  const size_t before = lifted.size();
  const bool all = !legality.profile().scalar_io;
  const auto is_wrapped = [](const Use& use) { return use.index == 0 && is_scalar_wrap(*use.node); };
  for (Value* input : model.graph.inputs()) {
    if (!input->is_scalar() || input->constant() != nullptr || input->is_pinned) continue;
    if (!all && std::ranges::none_of(input->uses(), is_wrapped)) continue;
    lifted.push_back(input->name);
    lift_input(model, *input);
  }
  for (size_t i = 0; i < model.graph.outputs().size(); ++i) {
    Value& output = model.graph.output(i);
    if (!output.is_scalar() || output.is_input || output.is_pinned) continue;
    if (!all && (output.producer() == nullptr || !is_scalar_wrap(*output.producer()))) continue;
    lifted.push_back(output.name);
    lift_output(model, output);
  }
  return lifted.size() > before;
}

}  // namespace tensoropt
