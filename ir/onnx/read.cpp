#include "ir/onnx/read.h"

#include <filesystem>

#include "ir/onnx/decode.h"
#include "ir/onnx/proto_formats.h"
#include "ir/onnx/text_format.h"
#include "ir/onnx/wire.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, size_t offset, std::string_view magic) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(magic);
}

// What a file is, and what to do about it, if it is one that people mistake for a model.
std::string_view recognize_other_format(std::string_view bytes) {
  const std::string start = lowercase(trim(bytes.substr(0, 256)));
  if (bytes.empty()) return "the file is empty; export or download the model again";
  if (bytes.starts_with("version https://git-lfs")) return "this is a Git LFS pointer, not a model; run 'git lfs pull'";
  if (start.starts_with("<!doctype") || start.starts_with("<html") || start.starts_with("<?xml")) {
    return "this is an HTML or XML page, not a model; download the file itself, not the page that shows it";
  }
  if (bytes.starts_with("\x1f\x8b")) return "this is a gzip archive; unpack it first";
  if (bytes.starts_with("PK\x03\x04")) {
    return start.find(".pkl") != std::string::npos ? "this is a PyTorch checkpoint; export it with torch.onnx.export"
                                                   : "this is a zip archive; unpack it first";
  }
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) {
    return "this is a pickle, such as a PyTorch checkpoint; export it with torch.onnx.export";
  }
  if (has_at(bytes, 4, "TFL3")) return "this is a TFLite model; convert it to ONNX first";
  if (has_at(bytes, 4, "ORTM")) return "this is ONNX Runtime's .ort format; give the .onnx file that it was made from";
  if (has_at(bytes, 4, "\0\0\0\0{"sv))
    return "this is a safetensors file, which has weights but no graph; export the model to ONNX";
  if (bytes.starts_with("GGUF")) return "this is a GGUF model; export the model to ONNX";
  return {};
}

// The extension decides; with none that is known, as on a pipe, the first characters do.
FileFormat format_in(std::string_view bytes, const std::string& path) {
  if (bytes.starts_with('\x08')) return FileFormat::kBinary;
  if (is_text_path(path)) return format_of(path);
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  const std::string_view start = trim(bytes.substr(0, 256));
  if (start.starts_with('<') || start.starts_with('#')) return FileFormat::kOnnxText;
  if (start.starts_with("ir_version")) return FileFormat::kTextProto;
  return start.starts_with('{') ? FileFormat::kJson : FileFormat::kBinary;
}

std::unique_ptr<Model> decode_file(const Blob& file, const std::string& path) {
  const std::string_view bytes = file.view();
  const bool is_binary = bytes.starts_with('\x08');
  // A model's producer can have a name that reads like another format's mark.
  const std::string other(recognize_other_format(bytes));
  if (!other.empty() && !is_binary) throw InputError(other);
  std::error_code ignored;
  const std::string home = path != "-" && std::filesystem::is_regular_file(path, ignored) ? path : "";
  const FileFormat format = format_in(bytes, path);
  if (format == FileFormat::kOnnxText) return decode_model(Blob(text_to_binary(bytes)), home);
  if (format != FileFormat::kBinary) return decode_model(Blob(proto_text_to_binary(bytes, format)), home);
  try {
    return decode_model(file, home);
  } catch (const wire::FormatError& error) {
    if (!other.empty()) throw InputError(other);
    throw InputError(cat(is_binary ? "the model is truncated or damaged: " : "this is not an ONNX model: ",
                         error.what(), "; export or download it again"));
  }
}

}  // namespace

bool is_text_path(std::string_view path) { return format_of(path) != FileFormat::kBinary; }

std::unique_ptr<Model> parse_model_text(std::string_view text) { return decode_model(Blob(text_to_binary(text))); }

std::unique_ptr<Model> read_model(const std::string& path) {
  const Blob file = Blob::map_file(path);
  try {
    auto model = decode_file(file, path);
    // A writer takes the graph away before it touches the data, so a graph that is still there goes with this data.
    if (!model->data_files.empty() && !file.is_still_at(path))
      throw InputError("another run replaced it while it was read; run again");
    return model;
  } catch (const InputError& error) {
    throw InputError(cat(path == "-" ? "standard input" : printable(path), ": ", error.what()));
  }
}

}  // namespace tensoropt
