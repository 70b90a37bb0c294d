// Protobuf's own text and JSON forms of a model, as onnx.save writes them. Both functions throw InputError.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/model.h"

namespace tensoropt {

enum class FileFormat : uint8_t { kBinary, kOnnxText, kTextProto, kJson };

// By the extension, in any letter case.
FileFormat format_of(std::string_view path);

// The bytes of a ModelProto.
std::string proto_text_to_binary(std::string_view text, FileFormat format);
// Refuses a model of which the text would lose anything.
std::string model_to_proto_text(const Model& model, FileFormat format);

}  // namespace tensoropt
