#include "backends/diagnose/specimen.h"

#include <algorithm>
#include <cstdio>

#include "backends/exact_reference.h"
#include "backends/feeds.h"
#include "ir/clone.h"
#include "ir/onnx/write.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "ir/shapes/inference.h"
#include "ir/structure.h"
#include "passes/pipeline.h"
#include "support/child_process.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {

std::vector<Node*> Specimen::nodes() const {
  std::vector<Node*> all;
  for (Node& node : model->graph.nodes()) {
    if (node.op != Op::Constant) all.push_back(&node);
  }
  return all;
}

Node* Specimen::maker_of(std::string_view value_name) const {
  for (Node& node : model->graph.nodes()) {
    if (std::ranges::any_of(node.outputs(),
                            [&](const Value* output) { return output != nullptr && output->name == value_name; }))
      return &node;
  }
  return nullptr;
}

std::shared_ptr<Model> empty_like(const Model& model) {
  auto made = std::make_shared<Model>();
  made->ir_version = model.ir_version;
  made->opsets = model.opsets;
  made->graph.name = model.graph.name.empty() ? "part" : model.graph.name;
  return made;
}

std::shared_ptr<Model> copy_of(const Model& model) {
  std::shared_ptr<Model> copy = empty_like(model);
  Cloner().clone_graph(model.graph, copy->graph);
  return copy;
}

Type type_of(const RunValue& value) {
  if (value.kind == TypeKind::kSequence && !value.members.empty())
    return Type::container(value.kind, Type::tensor(value.members[0].tensor.elem));
  return value.kind == TypeKind::kTensor
             ? Type::tensor(value.tensor.elem, Shape(value.tensor.dims.begin(), value.tensor.dims.end()))
             : Type();
}

std::vector<RunValue> reference_results(const Model& model, const Feed& inputs) {
  const std::shared_ptr<Model> copy = copy_of(model);
  if (opset_of(model.opsets) > kRuntimeOpset) optimize(*copy, {.opset = kRuntimeOpset, .passes = {"none"}});
  make_exact_in_runtime(*copy);
  copy->ir_version = std::min(copy->ir_version, kRuntimeIrVersion);
  const StagedModel staged(*copy, "");
  return Session::from_file(staged.path()).run(fitted_feed(inputs, *copy));
}

std::optional<Specimen> completed(std::shared_ptr<Model> model, const Feed& inputs) try {
  Graph& graph = model->graph;
  for (Node* node : [&] {
         std::vector<Node*> all = Specimen{model}.nodes();
         std::ranges::reverse(all);
         return all;
       }()) {
    if (std::ranges::none_of(node->outputs(),
                             [](const Value* output) { return output != nullptr && output->is_used(); }))
      graph.erase_node(*node);
  }
  graph.remove_inputs_if([](const Value& value) { return !value.is_used(); });
  graph.remove_initializers_if([](const Value& value) { return !value.is_used(); });
  graph.collect_garbage();
  for (ValueInfo& info : graph.output_infos) info.type.reset();
  assign_names(*model);
  if (std::ranges::all_of(graph.inputs(), [](const Value* input) { return input->data != nullptr; }))
    return std::nullopt;
  ChildProcess child([&](const ChildProcess::Send& send) {
    // The last words of a crash are no news to the user.
    static_cast<void>(std::freopen("/dev/null", "w", stderr));
    Feed results;
    try {
      for (RunValue& result : reference_results(*model, inputs)) results[cat(results.size())] = std::move(result);
    } catch (const RunError&) {
      return;
    }
    send(0, encode_npz(results));
  });
  constexpr int kPatience = 30'000;
  const auto note = ChildProcess::wait_for_any({&child}, kPatience) ? child.receive() : std::nullopt;
  if (!note) return std::nullopt;
  const Feed results = parse_npz(note->text);
  Specimen specimen{model, fitted_feed(inputs, *model)};
  for (size_t i = 0; i < results.size(); ++i)
    graph.output_infos[i].type = declare(type_of(specimen.expected.emplace_back(results.at(cat(i)))));
  infer_shapes(*model);
  return specimen;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace tensoropt::diagnosis
