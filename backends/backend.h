// Somewhere to run a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt {

class LoadedModel {
 public:
  virtual ~LoadedModel() = default;
  // Every output, in order. Throws RunError if the backend refuses, crashes or gives no answer.
  virtual std::vector<RunValue> run(const Feed& feed) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  // `path` is a binary file that holds `model`, and outlives the result. Throws RunError.
  virtual std::unique_ptr<LoadedModel> load(const Model& model, const std::string& path) = 0;
};

// ONNX Runtime, in this process.
class RuntimeBackend : public Backend {
 public:
  explicit RuntimeBackend(Session::Optimizations optimizations = Session::Optimizations::kOff)
      : optimizations_(optimizations) {}
  std::unique_ptr<LoadedModel> load(const Model& model, const std::string& path) override;

 private:
  Session::Optimizations optimizations_;
};

std::vector<std::string> output_names(const Model& model);

}  // namespace tensoropt
