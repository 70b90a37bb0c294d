#include "ir/onnx/text_format.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <limits>
#include <sstream>

#include "ir/limits.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

// ONNX's parser recurses once for each open bracket.
void check_nesting(std::string_view text) {
  int depth = 0;
  char closer = 0;  // of the string or comment that we are in
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (closer != 0) {
      if (c == '\\' && closer == '"') ++i;
      if (c == closer) closer = 0;
    } else if (c == '"' || c == '#') {
      closer = c == '"' ? '"' : '\n';
    } else if (c == ')' || c == '}') {
      depth = std::max(depth - 1, 0);
    } else if ((c == '(' || c == '{') && ++depth > 3 * limits::kNesting) {
      throw InputError(cat("the text is nested more than ", limits::kNesting, " deep; flatten it"));
    }
  }
}

// The nodes, weights and attributes that decide what a model computes.
struct Meaning {
  std::vector<const Node*> nodes;
  std::vector<const Value*> initializers;

  explicit Meaning(Model& model) {
    for_each_node(model, [&](const Node& node) { nodes.push_back(&node); });
    for_each_graph(model, [&](const Graph& graph) {
      initializers.insert(initializers.end(), graph.initializers().begin(), graph.initializers().end());
    });
  }

  bool operator==(const Meaning& other) const {
    const auto same_attribute = [](const Attribute& a, const Attribute& b) {
      return a.name == b.name && (a.holds_graphs() || a.same_value(b));
    };
    const auto same_node = [&](const Node* a, const Node* b) {
      return a->op_type == b->op_type && std::ranges::equal(a->attributes, b->attributes, same_attribute);
    };
    const auto by_name = [](std::vector<const Value*> values) {
      std::ranges::stable_sort(values, {}, &Value::name);
      return values;
    };
    const auto same_weight = [](const Value* a, const Value* b) {
      return a->data && b->data && a->data->same_value(*b->data);
    };
    return std::ranges::equal(nodes, other.nodes, same_node) &&
           std::ranges::equal(by_name(initializers), by_name(other.initializers), same_weight);
  }
};

bool reads_back_as(const std::string& text, Model& model) {
  try {
    return Meaning(*decode_model(Blob(text_to_binary(text)))) == Meaning(model);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

std::string text_to_binary(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw InputError("the text is UTF-16; save it as UTF-8");
  check_nesting(text);
  const std::string terminated(text);
  onnx::ModelProto proto;
  std::string problem;
  try {
    onnx::OnnxParser parser(terminated.c_str());
    const auto status = parser.Parse(proto);
    if (!status.IsOK()) problem = status.ErrorMessage();
    if (status.IsOK() && !parser.EndOfInput()) problem = "unexpected text after the model";
  } catch (const std::exception& error) {
    problem = cat("a number cannot be read (", error.what(), ')');
  }
  if (!problem.empty())
    throw InputError("not valid ONNX text: " + printable(join(split(problem.substr(0, 500), '\n'), " ")));
  return proto.SerializeAsString();
}

std::string model_to_text(Model& model) {
  const std::string remedy = "; write a binary .onnx file instead";
  onnx::ModelProto proto;
  if (encode_model(model).size() > limits::kProtobufBytes / 4 ||
      !proto.ParseFromString(encode_model(model, {.typed_fields = true}).to_string())) {
    throw InputError("the model is too large for ONNX text" + remedy);
  }
  std::ostringstream out;
  out.precision(std::numeric_limits<double>::max_digits10);
  out << proto << '\n';
  if (!reads_back_as(out.str(), model)) throw InputError("ONNX text cannot hold this model exactly" + remedy);
  return out.str();
}

}  // namespace tensoropt
