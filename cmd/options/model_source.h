// For commands that look at a model and try things on copies of it, but write none.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/onnx/write.h"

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

}  // namespace tensoropt
