#include "cmd/options/model_source.h"

#include "ir/onnx/read.h"

namespace tensoropt {

std::unique_ptr<Model> ModelSource::read() {
  if (!is_stream(path_)) return read_model(path_);
  if (!spooled_) {
    streamed_ = read_model(path_);
    spooled_.emplace(*streamed_, "");
  }
  return read_model(spooled_->path());
}

}  // namespace tensoropt
