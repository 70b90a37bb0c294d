// A model with inputs, and the results that it should give.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt::diagnosis {

struct Specimen {
  std::shared_ptr<Model> model;
  Feed inputs;
  std::vector<RunValue> expected;

  // All but Constants.
  std::vector<Node*> nodes() const;
  Node* maker_of(std::string_view value_name) const;
};

// With the same opsets and IR version, and no nodes.
std::shared_ptr<Model> empty_like(const Model& model);
// Of a model that has no functions. It shares the weights.
std::shared_ptr<Model> copy_of(const Model& model);
Type type_of(const RunValue& value);

// ONNX Runtime's results, with its optimizations off. Throws RunError.
std::vector<RunValue> reference_results(const Model& model, const Feed& inputs);
// For a model that was made up, on which the runtime may crash; nothing if it does not run. Its outputs are declared
// anew from the results, and what no output needs is removed.
std::optional<Specimen> completed(std::shared_ptr<Model> model, const Feed& inputs);

}  // namespace tensoropt::diagnosis
