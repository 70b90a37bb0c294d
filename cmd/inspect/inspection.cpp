#include "cmd/inspect/inspection.h"

#include <algorithm>

#include "ir/shapes/inference.h"
#include "passes/pipeline.h"
#include "support/errors.h"

namespace tensoropt {
namespace {

// A model that cannot run is still worth a look, unless the user's own sizes may be the cause.
bool analyze_leniently(Model& model, const Options& options) {
  try {
    analyze(model, options);
    return true;
  } catch (const ShapeError& error) {
    if (options.edits.any() || !options.assumptions.empty()) throw;
    model.warn(error.what());
    infer_shapes(model);
    return false;
  }
}

std::optional<Weight> weight_of(const Value& value) {
  const Tensor* stored = value.sparse_data ? value.sparse_data->values.get() : value.data.get();
  if (stored == nullptr) return std::nullopt;
  const Ints& dims = value.sparse_data ? value.sparse_data->dims : stored->dims;
  const uint64_t index_bytes =
      value.sparse_data && value.sparse_data->indices ? value.sparse_data->indices->byte_size() : 0;
  return Weight{value.name,
                Type::tensor(stored->elem, Shape(dims.begin(), dims.end())),
                {stored->count(), stored->byte_size() + index_bytes}};
}

template <typename Item, typename Size>
std::vector<Item> largest(std::vector<Item> items, size_t top, Size size_of) {
  std::ranges::stable_sort(items, std::greater(), size_of);
  items.resize(std::min(items.size(), top));
  return items;
}

void take_stock(Model& model, size_t top, Inspection& inspection) {
  const auto counts = count_nodes(model);
  for (const auto& [op, count] : counts) inspection.nodes += count;
  inspection.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(inspection.operators, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<Weight> weights;
  for_each_graph(model, [&](Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (auto weight = weight_of(value)) weights.push_back(std::move(*weight));
    });
  });
  for (const Weight& weight : weights) {
    inspection.storage.add(weight.storage);
    inspection.storage_by_type[to_string(weight.type.elem)].add(weight.storage);
  }
  inspection.largest_weights =
      largest(std::move(weights), top, [](const Weight& weight) { return weight.storage.bytes; });
}

// A body's shapes are known only where it is called.
void inline_functions(Model& model, const Options& options) {
  const Options inlining{.assumptions = options.assumptions, .inline_functions = true, .passes = {"none"}};
  optimize(model, inlining);
  analyze(model, inlining);
}

}  // namespace

Inspection inspect_model(Model& model, const Options& options, size_t top) {
  const bool can_run = analyze_leniently(model, options);
  Inspection inspection{.ir_version = model.ir_version,
                        .opsets = model.opsets,
                        .metadata = metadata_of(model),
                        .functions = model.functions.size()};
  take_stock(model, top, inspection);
  if (can_run && !model.functions.empty()) inline_functions(model, options);
  std::ranges::copy_if(model.graph.inputs(), std::back_inserter(inspection.inputs),
                       [](const Value* input) { return input->constant() == nullptr; });
  inspection.outputs = model.graph.outputs();
  for (const Values& values : {inspection.inputs, inspection.outputs}) {
    for (Value* value : values) value->type = map_dims(value->type, resolve);
  }
  inspection.work = count_work(model.graph);
  for (const auto& [node, amount] : inspection.work.nodes) inspection.work_by_operator[qualified_op(*node)].add(amount);
  inspection.costliest_nodes =
      largest(inspection.work.nodes, top, [](const Work::OfNode& each) { return each.multiply_adds.estimate(); });
  inspection.peak = find_peak_memory(model.graph);
  return inspection;
}

}  // namespace tensoropt
