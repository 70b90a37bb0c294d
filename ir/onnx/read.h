#pragma once

#include "ir/model.h"

namespace tensoropt {

// Binary ONNX, ONNX text, or protobuf's text or JSON; "-" is standard input. Weights stay on disk.
// Throws InputError, which names the file.
std::unique_ptr<Model> read_model(const std::string& path);

std::unique_ptr<Model> parse_model_text(std::string_view text);

bool is_text_path(std::string_view path);

}  // namespace tensoropt
