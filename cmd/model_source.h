// For commands that look at a model and try things on copies of it, but write none.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/onnx/write.h"
#include "passes/options.h"

namespace tensoropt {

class ModelSource {
 public:
  explicit ModelSource(std::string path) : path_(std::move(path)) {}

  // A fresh copy, even if the path is a stream. Throws InputError, which names the file.
  std::unique_ptr<Model> read();

 private:
  std::string path_;
  std::unique_ptr<Model> streamed_;
  std::optional<StagedModel> spooled_;
};

// Makes the interface edits and infers shapes. For a target with limits it also inlines local functions, since a
// body's shapes are known only where it is called.
void prepare_for_audit(Model& model, const Options& options);

}  // namespace tensoropt
