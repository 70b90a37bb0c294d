// Decoding of the messages that refer to no value: tensors, types and imports.
#pragma once

#include "ir/model.h"
#include "ir/onnx/external_data.h"
#include "ir/onnx/wire.h"

namespace tensoropt {

// A string that is present but empty goes to `extras`, so that it is written back as it came.
void read_string(const wire::Field& field, std::string& value, std::string& extras);

// `bytes` is a part of `file`.
Tensor decode_tensor(std::string_view bytes, const Blob& file, ExternalData& external);
SparseTensor decode_sparse_tensor(std::string_view bytes, const Blob& file, ExternalData& external);
DeclaredType decode_type(std::string_view bytes, int depth = 0);
ValueInfo decode_value_info(std::string_view bytes);
OpsetImport decode_opset(std::string_view bytes);

}  // namespace tensoropt
