#pragma once

#include <span>
#include <string_view>

namespace tensoropt {

// The files of targets/, compiled into the program.
struct EmbeddedFile {
  std::string_view path;  // "targets/onnx.toml"
  std::string_view text;
};
std::span<const EmbeddedFile> embedded_files();

}  // namespace tensoropt
