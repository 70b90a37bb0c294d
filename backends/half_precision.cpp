#include "backends/half_precision.h"

#include <algorithm>
#include <cmath>

#include "backends/backend.h"
#include "backends/feeds.h"
#include "backends/reference_runs.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/runtime/compare.h"
#include "ir/runtime/npz.h"
#include "ir/shapes/inference.h"
#include "ir/structure.h"
#include "passes/rewrite/builder.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

Values computed_floats(Model& model) {
  Values values;
  for_each_value(model.graph, [&](Value& value) {
    if (value.type.is_tensor() && value.elem() == ElemType::kFloat && !value.data && !value.sparse_data)
      values.push_back(&value);
  });
  return values;
}

void expose(Model& model, Value& value) {
  model.graph.add_output(value, {value.name, declare(Type::tensor(value.elem()))});
}

std::vector<RunValue> run_once(Model& model, const Feed& feed) {
  const StagedModel staged(model, "");
  return Session::from_file(staged.path()).run(fitted_feed(feed, model));
}

// A rounded value bears the name of the node that made it, two Casts earlier.
const Node& maker_of(const Value& value) {
  const Node* node = value.producer();
  while (node->op == Op::Cast && node->name.empty() && node->input(0).producer() != nullptr)
    node = node->input(0).producer();
  return *node;
}

}  // namespace

std::map<std::string, double> observe_magnitudes(Model& model, const std::vector<std::string>& input_files) try {
  const StagedModel staged(model, "");
  const std::unique_ptr<Model> copy = read_model(staged.path());
  copy->ir_version = std::clamp<int64_t>(copy->ir_version, 4, kRuntimeIrVersion);
  infer_shapes(*copy);
  const Values values = computed_floats(*copy);
  const size_t first = copy->graph.outputs().size();
  for (Value* value : values) {
    // Each is reduced at once, so that the run need not hold them all. The zero serves an empty one.
    Node* next = value->producer() != nullptr ? copy->graph.node_after(*value->producer()) : nullptr;
    Builder b(*copy, next != nullptr ? *next : copy->graph.sink());
    expose(*copy, b.reduce(Op::ReduceMax, b.concat({&b.reshape(b.abs(*value), {-1}), &b.floats({0})}), {}, false));
  }
  assign_names(*copy);
  const StagedModel probed(*copy, "");
  Session session = Session::from_file(probed.path());
  std::map<std::string, double> largest;
  for (const std::string& file : input_files) {
    const std::vector<RunValue> results = session.run(fitted_feed(read_npz(file), *copy));
    for (size_t i = 0; i < values.size(); ++i)
      largest[values[i]->name] = std::fmax(largest[values[i]->name], results[first + i].tensor.doubles().at(0));
  }
  return largest;
} catch (const RunError& error) {
  throw InputError(cat("--float16 could not watch a run on the --inputs: ", brief(error)));
}

std::string first_stray_node(Model& reference, Model& candidate, const Feed& feed) try {
  std::map<std::string_view, Value*> twins;
  for (Value* value : computed_floats(reference)) twins[value->name] = value;
  Values shared = computed_floats(candidate);
  std::erase_if(shared,
                [&](const Value* value) { return value->producer() == nullptr || !twins.contains(value->name); });
  for (Value* value : shared) {
    if (!value->is_output()) expose(candidate, *value);
    if (!twins[value->name]->is_output()) expose(reference, *twins[value->name]);
  }
  const auto by_name = [&](Model& model) {
    Feed results;
    std::vector<RunValue> outputs = run_once(model, feed);
    for (size_t i = 0; i < outputs.size(); ++i) results[model.graph.output(i).name] = std::move(outputs[i]);
    return results;
  };
  const Feed wanted = by_name(reference);
  const Feed got = by_name(candidate);
  for (const Value* value : shared) {
    const Difference difference =
        compare_values(wanted.at(value->name), got.at(value->name), {.relative_l2 = kHalfTolerance});
    if (!difference.mismatch.empty()) return cat(describe(maker_of(*value)), " (", difference.mismatch, ')');
  }
  return "";
} catch (const RunError&) {
  return "";
}

}  // namespace tensoropt
