#include "ir/onnx/text_format.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "ir/limits.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "support/text.h"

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

// ONNX's printer leaves out the values of types such as float16, which its parser does read. So such a tensor is
// printed as one of the type that holds its values, and a first dim that no tensor can have says what it was.
constexpr int64_t kTypeMark = -1'000'000'000;

void disguise(onnx::TensorProto& tensor) {
  const auto elem = static_cast<ElemType>(tensor.data_type());
  if (elem == ElemType::kString || (is_number(elem) && !is_half(elem))) return;
  const bool is_complex = elem == ElemType::kComplex64 || elem == ElemType::kComplex128;
  const auto complex_part = elem == ElemType::kComplex64 ? onnx::TensorProto::FLOAT : onnx::TensorProto::DOUBLE;
  tensor.add_dims(kTypeMark - tensor.data_type());
  std::rotate(tensor.mutable_dims()->begin(), tensor.mutable_dims()->end() - 1, tensor.mutable_dims()->end());
  tensor.set_data_type(is_complex ? complex_part : onnx::TensorProto::INT32);
}

size_t find_outside_strings(std::string_view text, std::string_view wanted) {
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!is_in_string && text.substr(i).starts_with(wanted)) return i;
    if (text[i] == '"') is_in_string = !is_in_string;
    if (text[i] == '\\') ++i;
  }
  return std::string_view::npos;
}

std::string without_disguises(std::string_view text) {
  const std::string mark = '[' + cat(kTypeMark / 100);
  std::string out;
  for (size_t at = 0; (at = find_outside_strings(text, mark)) != std::string_view::npos;) {
    const size_t type_start = text.find_last_not_of("abcdefghijklmnopqrstuvwxyz23", at - 1) + 1;
    const size_t end = text.find_first_of(",]", at);
    int64_t dim = 0;
    if (end == std::string_view::npos || !parse_integer(text.substr(at + 1, end - at - 1), dim)) break;
    out += cat(text.substr(0, type_start), static_cast<ElemType>(kTypeMark - dim), text[end] == ',' ? "[" : "");
    text.remove_prefix(end + 1);
  }
  return out.append(text);
}

void prepare_for_printer(onnx::GraphProto& graph);

void prepare_attribute(onnx::AttributeProto& attribute) {
  const auto prepare_tensor = [](onnx::TensorProto& tensor) {
    // Nothing refers to this name, and the parser takes no quoted one.
    tensor.clear_name();
    disguise(tensor);
  };
  if (attribute.has_t()) prepare_tensor(*attribute.mutable_t());
  std::ranges::for_each(*attribute.mutable_tensors(), prepare_tensor);
  if (attribute.has_g()) prepare_for_printer(*attribute.mutable_g());
  for (onnx::GraphProto& graph : *attribute.mutable_graphs()) prepare_for_printer(graph);
}

void prepare_for_printer(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
  for (onnx::NodeProto& node : nodes) std::ranges::for_each(*node.mutable_attribute(), prepare_attribute);
}

void prepare_for_printer(onnx::GraphProto& graph) {
  std::ranges::for_each(*graph.mutable_initializer(), disguise);
  prepare_for_printer(*graph.mutable_node());
}

template <typename Proto>
std::string printed(const Proto& proto) {
  std::ostringstream out;
  out.precision(std::numeric_limits<double>::max_digits10);
  out << proto;
  return std::move(out).str();
}

void prepare_for_printer(onnx::FunctionProto& function) {
  prepare_for_printer(*function.mutable_node());
  // The printer leaves out the attributes that have defaults, and prints the names of the others as they are.
  for (onnx::AttributeProto& attribute : *function.mutable_attribute_proto()) {
    prepare_attribute(attribute);
    function.add_attribute(printed(attribute));
  }
  function.clear_attribute_proto();
}

// The printer writes 2.0 as "float = 2", for which the parser also fills the integer field. Runtimes refuse that.
void drop_stray_integers(google::protobuf::RepeatedPtrField<onnx::AttributeProto>& attributes) {
  for (onnx::AttributeProto& attribute : attributes) {
    if (attribute.type() == onnx::AttributeProto::FLOAT) attribute.clear_i();
    if (!attribute.has_g()) continue;
    for (onnx::NodeProto& node : *attribute.mutable_g()->mutable_node()) drop_stray_integers(*node.mutable_attribute());
  }
}

void drop_stray_integers(onnx::ModelProto& model) {
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) drop_stray_integers(*node.mutable_attribute());
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    drop_stray_integers(*function.mutable_attribute_proto());
    for (onnx::NodeProto& node : *function.mutable_node()) drop_stray_integers(*node.mutable_attribute());
  }
}

// The nodes, weights and attributes that decide what a model computes.
struct Meaning {
  std::vector<const Node*> nodes;
  std::vector<const Value*> initializers;

  explicit Meaning(Model& model) {
    const auto add = [&](Graph& graph) {
      for (const Node& node : graph.nodes()) nodes.push_back(&node);
      nodes.push_back(&graph.sink());
      initializers.insert(initializers.end(), graph.initializers().begin(), graph.initializers().end());
    };
    for_each_graph(model, add);
    for (const auto& function : model.functions) for_each_graph(function->defaults_owner, add);
  }

  bool operator==(const Meaning& other) const {
    const auto same_attribute = [](const Attribute& a, const Attribute& b) {
      return a.name == b.name && (a.holds_graphs() || a.same_value(b));
    };
    const auto name_of = [](const Value* value) { return value != nullptr ? std::string_view(value->name) : ""; };
    const auto same_node = [&](const Node* a, const Node* b) {
      return a->op_type == b->op_type && a->domain == b->domain && a->overload == b->overload &&
             std::ranges::equal(a->inputs(), b->inputs(), {}, name_of, name_of) &&
             std::ranges::equal(a->outputs(), b->outputs(), {}, name_of, name_of) &&
             std::ranges::equal(a->attributes, b->attributes, same_attribute);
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
    problem = cat("a number is malformed, or out of its type's normal range (", error.what(), ')');
  }
  if (!problem.empty())
    throw InputError("not valid ONNX text: " + printable(join(split(problem.substr(0, 500), '\n'), " ")));
  drop_stray_integers(proto);
  return proto.SerializeAsString();
}

std::string model_to_text(Model& model) {
  const std::string remedy = "; write a binary .onnx file instead";
  onnx::ModelProto proto;
  if (encode_model(model).size() > limits::kProtobufBytes / 4 ||
      !proto.ParseFromString(encode_model(model, {.typed_fields = true}).to_string())) {
    throw InputError("the model is too large for ONNX text" + remedy);
  }
  prepare_for_printer(*proto.mutable_graph());
  for (onnx::FunctionProto& function : *proto.mutable_functions()) prepare_for_printer(function);
  std::string text = without_disguises(printed(proto)) + '\n';
  if (!reads_back_as(text, model)) throw InputError("ONNX text cannot hold this model exactly" + remedy);
  return text;
}

}  // namespace tensoropt
