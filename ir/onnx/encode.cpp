#include "ir/onnx/encode.h"

#include "ir/onnx/tags.h"
#include "ir/onnx/tensor_fields.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using wire::Message;

Message encode_shape(const DeclaredType& type) {
  Message shape;
  for (const DeclaredDim& declared : *type.shape) {
    Message dim;
    if (declared.size) dim.varint(tags::type::kDimSize, *declared.size);
    if (declared.name) dim.bytes(tags::type::kDimName, *declared.name);
    dim.fields(declared.extras);
    shape.message(tags::type::kDim, dim);
  }
  shape.fields(type.shape_extras);
  return shape;
}

Message encode_value_info(std::string_view name, const ValueInfo& info) {
  Message out;
  out.fields(info.extras);
  out.bytes_unless_empty(tags::value_info::kName, name);
  if (info.type) out.message(tags::value_info::kType, encode_type(*info.type));
  return out;
}

Message encode_opset(const OpsetImport& import) {
  Message out;
  out.fields(import.extras);
  out.bytes_unless_empty(tags::opset::kDomain, import.domain);
  out.varint(tags::opset::kVersion, import.version);
  return out;
}

Message encode_entry(std::string_view key, std::string_view value) {
  Message out;
  out.bytes(tags::entry::kKey, key);
  out.bytes(tags::entry::kValue, value);
  return out;
}

// Runtimes read dense weights from external data, but not every attribute or part of a sparse tensor.
bool belongs_outside(const Tensor& tensor, bool is_dense_weight) {
  constexpr uint64_t kThreshold = 1024;  // as in ONNX's own writer
  constexpr uint64_t kLongestParameter = 1 << 20;
  // ONNX's shape inference cannot read a shape, axes or a Split's sizes from external data.
  const bool is_index = tensor.elem == ElemType::kInt64 || tensor.elem == ElemType::kInt32;
  if (is_index &&
      (tensor.count() <= Type::kMaxElements || (tensor.dims.size() == 1 && tensor.byte_size() <= kLongestParameter)))
    return false;
  if (tensor.encoding == Tensor::Encoding::kExternal) return tensor.byte_size() > 0;
  return is_dense_weight && bit_width(tensor.elem) > 0 && tensor.byte_size() >= kThreshold;
}

// Fields that the IR does not interpret come first, so that an empty name among them cannot hide a new one.
class Encoder {
 public:
  explicit Encoder(const EncodeOptions& options) : options_(options) {}

  Message model(const Model& model) {
    Message out;
    out.varint(tags::model::kIrVersion, model.ir_version);
    out.fields(model.extras);
    out.message(tags::model::kGraph, graph(model.graph));
    for (const OpsetImport& import : model.opsets) out.message(tags::model::kOpset, encode_opset(import));
    for (const auto& local : model.functions) out.message(tags::model::kFunction, function(*local));
    return out;
  }

  Message tensor(const TensorPtr& shared, const std::optional<std::string>& name, bool is_dense_weight = false) {
    const Tensor& tensor = *shared;
    Message out;
    out.fields(tensor.extras);
    for (const int64_t dim : tensor.dims) out.varint(tags::tensor::kDim, dim);
    out.varint(tags::tensor::kElem, static_cast<int64_t>(tensor.elem));
    if (name) out.bytes(tags::tensor::kName, *name);
    if (options_.data_file != nullptr && belongs_outside(tensor, is_dense_weight)) {
      refer_to_data_file(shared, out);
    } else if (tensor.encoding == Tensor::Encoding::kFields) {
      out.fields(tensor.stored);
    } else if (options_.typed_fields) {
      out.fields(encode_number_fields(tensor.stored, tensor.elem));
    } else {
      out.blob(tags::tensor::kRaw, tensor.stored);
    }
    return out;
  }

  Message attribute(const Attribute& attribute, const Node& owner) {
    Message out;
    out.fields(attribute.extras);
    out.bytes_unless_empty(tags::attribute::kName, attribute.name);
    const uint32_t number = tags::attribute::kValueFields[static_cast<size_t>(attribute.kind)];
    const uint64_t nested = wire::bytes_tag(number);
    for (const int64_t value : attribute.list<Ints>()) {
      if (attribute.holds_graphs()) {
        out.message(nested, graph(*owner.subgraphs[static_cast<size_t>(value)]));
      } else {
        out.varint(wire::varint_tag(number), value);
      }
    }
    for (const float value : attribute.list<Attribute::Floats>())
      out.fixed32(wire::tag(number, wire::Kind::kFixed32), value);
    for (const std::string& value : attribute.list<Attribute::Strings>()) out.bytes(nested, value);
    for (const TensorPtr& value : attribute.list<Attribute::Tensors>())
      out.message(nested, tensor(value, value->name, owner.op == Op::Constant));
    for (const SparseTensor& value : attribute.list<Attribute::SparseTensors>()) {
      out.message(nested, sparse_tensor(value, value.values->name));
    }
    if (attribute.kind != AttrKind::kUndefined)
      out.varint(tags::attribute::kKind, static_cast<int64_t>(attribute.kind));
    out.bytes_unless_empty(tags::attribute::kReference, attribute.reference);
    return out;
  }

 private:
  void refer_to_data_file(const TensorPtr& tensor, Message& out) const {
    // Runtimes map tensors: pages are 4 KiB, and Windows maps at multiples of 64 KiB.
    const uint64_t size = tensor->byte_size();
    const uint64_t alignment = size >= (1U << 20) ? 1U << 16 : 1U << 12;
    DataFile& file = *options_.data_file;
    const uint64_t offset = (file.size + alignment - 1) / alignment * alignment;
    file.tensors.emplace_back(offset, tensor);
    file.size = offset + size;
    out.message(tags::tensor::kExternal, encode_entry("location", file.location));
    out.message(tags::tensor::kExternal, encode_entry("offset", cat(offset)));
    out.message(tags::tensor::kExternal, encode_entry("length", cat(size)));
    out.varint(tags::tensor::kLocation, 1);
  }

  Message sparse_tensor(const SparseTensor& sparse, const std::optional<std::string>& name) {
    Message out;
    out.fields(sparse.extras);
    out.message(tags::sparse::kValues, tensor(sparse.values, name));
    if (sparse.indices) out.message(tags::sparse::kIndices, tensor(sparse.indices, sparse.indices->name));
    for (const int64_t dim : sparse.dims) out.varint(tags::sparse::kDim, dim);
    return out;
  }

  Message node(const Node& node) {
    Message out;
    out.fields(node.extras);
    for (const Value* input : node.inputs())
      out.bytes(tags::node::kInput, input != nullptr ? std::string_view(input->name) : "");
    for (const Value* output : node.outputs())
      out.bytes(tags::node::kOutput, output != nullptr ? std::string_view(output->name) : "");
    out.bytes_unless_empty(tags::node::kName, node.name);
    out.bytes_unless_empty(tags::node::kOpType, node.op_type);
    for (const Attribute& each : node.attributes) out.message(tags::node::kAttribute, attribute(each, node));
    out.bytes_unless_empty(tags::node::kDomain, node.domain);
    out.bytes_unless_empty(tags::node::kOverload, node.overload);
    return out;
  }

  Message graph(const Graph& graph) {
    Message out;
    out.fields(graph.extras);
    for (const Node& each : graph.nodes()) out.message(tags::graph::kNode, node(each));
    out.bytes_unless_empty(tags::graph::kName, graph.name);
    for (const Value* value : graph.initializers()) {
      if (value->data) out.message(tags::graph::kInitializer, tensor(value->data, value->name, true));
    }
    for (const Value* input : graph.inputs()) {
      out.message(tags::graph::kInput,
                  encode_value_info(input->name, input->declared ? *input->declared : ValueInfo()));
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      out.message(tags::graph::kOutput, encode_value_info(graph.output(i).name, graph.output_infos[i]));
    }
    for (const auto& info : graph.value_infos)
      out.message(tags::graph::kValueInfo, encode_value_info(info->name, *info));
    for (const Value* value : graph.initializers()) {
      if (value->sparse_data)
        out.message(tags::graph::kSparseInitializer, sparse_tensor(*value->sparse_data, value->name));
    }
    return out;
  }

  Message function(const Function& function) {
    Message out;
    out.fields(function.extras);
    out.bytes_unless_empty(tags::function::kName, function.name);
    for (const Value* input : function.body.inputs()) out.bytes(tags::function::kInput, input->name);
    for (const Value* output : function.body.outputs()) out.bytes(tags::function::kOutput, output->name);
    for (const std::string& name : function.required_attributes) out.bytes(tags::function::kRequired, name);
    for (const Node& each : function.body.nodes()) out.message(tags::function::kNode, node(each));
    for (const OpsetImport& import : function.opsets) out.message(tags::function::kOpset, encode_opset(import));
    out.bytes_unless_empty(tags::function::kDomain, function.domain);
    for (const Attribute& each : function.defaults.attributes)
      out.message(tags::function::kDefault, attribute(each, function.defaults));
    for (const auto& info : function.body.value_infos)
      out.message(tags::function::kValueInfo, encode_value_info(info->name, *info));
    out.bytes_unless_empty(tags::function::kOverload, function.overload);
    return out;
  }

  EncodeOptions options_;
};

}  // namespace

Message encode_type(const DeclaredType& type) {
  Message out;
  out.fields(type.extras);
  if (type.kind == TypeKind::kUnknown) return out;
  Message body;
  body.fields(type.kind_extras);
  if (type.elem != ElemType::kUndefined) body.varint(tags::type::kElem, static_cast<int64_t>(type.elem));
  if (type.shape) body.message(tags::type::kShape, encode_shape(type));
  for (const DeclaredType& member : type.member) {
    body.message(type.kind == TypeKind::kMap ? tags::type::kMapValue : tags::type::kMember, encode_type(member));
  }
  out.message(tags::type::kKinds[static_cast<size_t>(type.kind)], body);
  return out;
}

Message encode_model(const Model& model, const EncodeOptions& options) { return Encoder(options).model(model); }

Message encode_tensor(const Tensor& tensor) {
  return Encoder({}).tensor(std::make_shared<Tensor>(tensor), tensor.name);
}

Message encode_attribute(const Attribute& attribute, const Node& owner) {
  return Encoder({}).attribute(attribute, owner);
}

}  // namespace tensoropt
