#pragma once

#include "ir/model.h"
#include "ir/onnx/wire.h"

namespace tensoropt {

// The external data file that goes with an encoded model.
struct DataFile {
  std::string location;
  std::vector<std::pair<uint64_t, TensorPtr>> tensors;  // each with its offset
  uint64_t size = 0;
};

struct EncodeOptions {
  // If set, large tensors are listed here and the model refers to them.
  DataFile* data_file = nullptr;
  // Use float_data and the like in place of raw_data.
  bool typed_fields = false;
};

// Every value must have its name: see assign_names.
wire::Message encode_model(const Model& model, const EncodeOptions& options = {});

// For handing parts of the IR to ONNX's own library.
wire::Message encode_tensor(const Tensor& tensor);
wire::Message encode_type(const DeclaredType& type);
wire::Message encode_attribute(const Attribute& attribute, const Node& owner);

}  // namespace tensoropt
