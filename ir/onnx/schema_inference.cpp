#include "ir/onnx/schema_inference.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "ir/node_queries.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/decode_parts.h"
#include "ir/onnx/encode.h"
#include "support/text.h"

namespace tensoropt {
namespace {

template <typename Proto>
Proto to_proto(const wire::Message& message) {
  Proto proto;
  if (!proto.ParseFromString(message.to_string())) throw InputError("an attribute or a type is not valid protobuf");
  return proto;
}

std::string input_name(size_t index) { return cat("input", index); }

onnx::NodeProto to_proto(const Node& node) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op_type);
  proto.set_domain(std::string(node.schema->domain));
  for (size_t i = 0; i < node.inputs().size(); ++i) proto.add_input(node.inputs()[i] != nullptr ? input_name(i) : "");
  for (size_t i = 0; i < node.outputs().size(); ++i)
    proto.add_output(node.outputs()[i] != nullptr ? cat("output", i) : "");
  for (const Attribute& attribute : node.attributes) {
    *proto.add_attribute() = to_proto<onnx::AttributeProto>(encode_attribute(attribute, node));
  }
  return proto;
}

const onnx::OpSchema* registry_schema(const Node& node) {
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.op_type, node.version(), std::string(node.schema->domain));
  // The registry lacks the newest versions. The one before stands in, unless the node uses what is new.
  const auto is_known = [&](const Attribute& attribute) { return schema->attributes().contains(attribute.name); };
  const bool fits = schema != nullptr && std::ssize(node.outputs()) <= schema->max_output() &&
                    std::ranges::all_of(node.attributes, is_known);
  return fits ? schema : nullptr;
}

// Symbolic dims cross into ONNX as their numbers in this list.
class DimNames {
 public:
  DeclaredType declare_type(const Type& type) {
    DeclaredType declared = declare(type);
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const Dim dim = (*type.shape)[axis];
      if (!dim.is_symbolic() || (*declared.shape)[axis].size) continue;
      if (std::ranges::find(dims_, dim) == dims_.end()) dims_.push_back(dim);
      (*declared.shape)[axis].name = cat(std::ranges::find(dims_, dim) - dims_.begin());
    }
    return declared;
  }

  Dim find(const DeclaredDim& dim) const {
    int64_t index = 0;
    if (!dim.name || !parse_integer(*dim.name, index) || index < 0 || index >= std::ssize(dims_)) return Dim::unknown();
    return dims_[static_cast<size_t>(index)];
  }

 private:
  std::vector<Dim> dims_;
};

std::optional<Tensor> small_constant(const Value& value) {
  if (const Tensor* tensor = value.constant())
    return tensor->count() <= Type::kMaxElements ? std::optional(*tensor) : std::nullopt;
  const auto values = known_ints(value);
  if (!values) return std::nullopt;
  return Tensor::from_ints(value.elem(), constant_values(value.shape()).value(), *values);
}

}  // namespace

std::vector<Type> infer_by_schema(const Node& node, const std::vector<const Type*>& inputs) try {
  const onnx::OpSchema* schema = registry_schema(node);
  if (schema == nullptr || !schema->has_type_and_shape_inference_function() || !node.subgraphs.empty()) return {};
  DimNames names;
  std::vector<onnx::TypeProto> types(inputs.size());
  std::vector<onnx::TensorProto> tensors(inputs.size());
  std::unordered_map<std::string, onnx::TypeProto*> type_of;
  std::unordered_map<std::string, const onnx::TensorProto*> data_of;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    // ONNX's rules take an input with no type for an omitted one, or crash on it.
    const DeclaredType declared = names.declare_type(*inputs[i]);
    if (!is_complete(declared)) return {};
    types[i] = to_proto<onnx::TypeProto>(encode_type(declared));
    type_of[input_name(i)] = &types[i];
    if (const auto tensor = small_constant(node.input(i))) {
      tensors[i] = to_proto<onnx::TensorProto>(encode_tensor(*tensor));
      data_of[input_name(i)] = &tensors[i];
    }
  }
  onnx::NodeProto proto = to_proto(node);
  const onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl context(proto, type_of, data_of, {}, options);
  schema->GetTypeAndShapeInferenceFunction()(context);
  std::vector<Type> outputs;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const DeclaredType declared = decode_type(context.getOutputType(i)->SerializeAsString());
    outputs.push_back(declared_facts(declared, [&](const DeclaredDim& dim) { return names.find(dim); }));
  }
  return outputs;
} catch (const std::exception&) {
  // ONNX also throws where it merely lacks a fact, so this proves no fault in the model.
  return {};
}

std::unique_ptr<Model> standard_expansion(const Node& node, int64_t opset) try {
  const onnx::OpSchema* schema = node.schema != nullptr ? registry_schema(node) : nullptr;
  if (schema == nullptr) return nullptr;
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  model.mutable_graph();
  model.add_opset_import()->set_version(opset);
  onnx::FunctionProto& function = *model.add_functions();
  if (const onnx::FunctionProto* fixed = schema->GetFunction(static_cast<int>(opset), false)) {
    function = *fixed;
  } else {
    std::vector<onnx::TypeProto> types;
    for (const Value* input : node.inputs()) {
      types.push_back(to_proto<onnx::TypeProto>(encode_type(input != nullptr ? declare(input->type) : DeclaredType())));
    }
    const onnx::NodeProto proto = to_proto(node);
    const onnx::FunctionBodyBuildContextImpl context(proto, types);
    if (!schema->HasContextDependentFunction() ||
        !schema->BuildContextDependentFunction(context, function, static_cast<int>(opset))) {
      return nullptr;
    }
  }
  // A body lists every output, but may not define those that the node omits.
  for (int i = 1; i < function.output_size(); ++i) {
    if (node.optional_output(static_cast<size_t>(i)) == nullptr) function.set_output(i, function.output(0));
  }
  function.set_domain("expansion");
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.has_name()) *function.add_attribute_proto() = attribute.default_value;
  }
  function.clear_opset_import();
  function.add_opset_import()->set_version(opset);
  return decode_model(Blob(model.SerializeAsString()));
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace tensoropt
