#pragma once

#include "ir/model.h"

namespace tensoropt {

// A ModelProto's bytes as a bound, sorted model. Its tensors refer to `file`, which must be addressable.
// External data is sought beside `path`, and refused if that is empty. Throws InputError.
std::unique_ptr<Model> decode_model(const Blob& file, const std::string& path = "");

}  // namespace tensoropt
