#include "ir/onnx/proto_formats.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>

#include "ir/limits.h"
#include "ir/onnx/encode.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace protobuf = google::protobuf;

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, protobuf::io::ColumnNumber /*column*/, absl::string_view message) override {
    if (text.empty()) text = cat("line ", line + 1, ": ", message);
  }

  std::string text;
};

std::string_view name_of(FileFormat format) { return format == FileFormat::kJson ? "JSON" : "protobuf text"; }

// Returns the problem, or "".
std::string parse(std::string_view text, FileFormat format, onnx::ModelProto& proto) {
  if (format == FileFormat::kJson) return std::string(protobuf::json::JsonStringToMessage(text, &proto).message());
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  // A subgraph lies three messages below its graph.
  parser.SetRecursionLimit(4 * limits::kNesting);
  return parser.ParseFromString(text, &proto) || !error.text.empty() ? error.text : "it is too large";
}

bool print(const onnx::ModelProto& proto, FileFormat format, std::string& text) {
  if (format != FileFormat::kJson) return protobuf::TextFormat::PrintToString(proto, &text);
  protobuf::json::PrintOptions options;
  options.add_whitespace = options.preserve_proto_field_names = true;
  return protobuf::json::MessageToJsonString(proto, &text, options).ok();
}

}  // namespace

FileFormat format_of(std::string_view path) {
  using enum FileFormat;
  static const std::map<std::string, FileFormat> kByExtension{
      {".json", kJson},       {".onnxjson", kJson},      {".onnxtext", kOnnxText},   {".onnxtxt", kOnnxText},
      {".pbtxt", kTextProto}, {".prototxt", kTextProto}, {".textproto", kTextProto}, {".txtpb", kTextProto}};
  const auto found = kByExtension.find(lowercase(std::filesystem::path(path).extension().string()));
  return found != kByExtension.end() ? found->second : kBinary;
}

std::string proto_text_to_binary(std::string_view text, FileFormat format) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw InputError("the text is UTF-16; save it as UTF-8");
  onnx::ModelProto proto;
  if (const std::string problem = parse(text, format, proto); !problem.empty())
    throw InputError(cat("this is not an ONNX model in ", name_of(format), ": ", printable(problem.substr(0, 500))));
  return proto.SerializeAsString();
}

std::string model_to_proto_text(const Model& model, FileFormat format) {
  const std::string remedy = "; write a binary .onnx file instead";
  const wire::Message message = encode_model(model);
  // A byte can take four letters.
  if (message.size() > limits::kProtobufBytes / 4)
    throw InputError(cat("the model is too large for ", name_of(format), remedy));
  onnx::ModelProto proto;
  onnx::ModelProto read_back;
  std::string text;
  if (!proto.ParseFromString(message.to_string()) || !print(proto, format, text) ||
      !parse(text, format, read_back).empty() || read_back.SerializeAsString() != proto.SerializeAsString()) {
    throw InputError(cat(name_of(format), " cannot hold this model exactly: it has unknown fields, an unusual NaN, ",
                         "names that are not UTF-8 or deeply nested subgraphs", remedy));
  }
  return text;
}

}  // namespace tensoropt
