// Runs a model with every value of its main graph as an output, to hold what is claimed of them against what happens.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt::test {

class ShapeWitness {
 public:
  // Takes a binary model. Throws RunError if the runtime refuses it.
  explicit ShapeWitness(const std::string& bytes);

  // With its shapes inferred.
  Model& model() const { return *model_; }
  // The inputs and every computed value, by name. Throws RunError.
  Feed run(const Feed& inputs);
  // The first inferred type, shape, element or fact, or declared shape, that the run contradicts; empty if none.
  std::string false_claim(const Feed& seen) const;

 private:
  std::unique_ptr<Model> model_;
  Session session_;
};

std::string bytes_of(const Model& model);

}  // namespace tensoropt::test
