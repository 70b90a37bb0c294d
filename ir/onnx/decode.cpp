#include "ir/onnx/decode.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/binding.h"
#include "ir/limits.h"
#include "ir/onnx/decode_parts.h"
#include "ir/onnx/named_references.h"
#include "ir/onnx/tags.h"
#include "ir/structure.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using wire::Field;
using wire::take_field;
using Messages = std::vector<std::string_view>;

// A graph's fields are sorted out before any is decoded, since files hold them in any order.
struct GraphParts {
  Messages nodes;
  Messages initializers;
  Messages sparse_initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  Messages value_infos;
  Messages annotations;
};

struct Scope {
  struct Definition {
    Value* value;
    size_t position;  // of its node, counted from 1
  };
  Scope* outer = nullptr;
  absl::flat_hash_map<std::string_view, Definition> values;
  size_t position = 0;
  bool is_sorted = true;

  void define(Value& value) {
    if (!values.emplace(value.name, Definition{&value, position}).second) {
      throw InputError(cat("the value ", quote(value.name), " is defined twice; give one of them another name"));
    }
  }

  Value* local(std::string_view name) const {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : found->second.value;
  }

  Value* use(std::string_view name) {
    const auto found = values.find(name);
    if (found != values.end() && found->second.position < position) return found->second.value;
    // Until a name is defined here, it still means the outer value that it will shadow.
    if (Value* value = outer != nullptr ? outer->use(name) : nullptr) return value;
    if (found == values.end()) return nullptr;
    is_sorted = false;
    return found->second.value;
  }
};

bool fits(const Field& field, AttrKind kind) {
  const bool packed = field.kind() == wire::Kind::kBytes;
  switch (kind) {
    case AttrKind::kFloat: return field.kind() == wire::Kind::kFixed32;
    case AttrKind::kFloats: return packed || field.kind() == wire::Kind::kFixed32;
    case AttrKind::kInt: return field.kind() == wire::Kind::kVarint;
    case AttrKind::kInts: return packed || field.kind() == wire::Kind::kVarint;
    default: return packed;
  }
}

// The stated kind; in a file that states none, that of the field that holds a value.
AttrKind attribute_kind(std::string_view bytes) {
  const auto& numbers = tags::attribute::kValueFields;
  size_t kind = 0;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::attribute::kKind && field.varint != 0) {
      return field.varint < std::size(numbers) ? static_cast<AttrKind>(field.varint) : AttrKind::kUndefined;
    }
    if (kind == 0)
      kind = static_cast<size_t>(std::ranges::find(numbers, field.number()) - numbers) % std::size(numbers);
  }
  return static_cast<AttrKind>(kind);
}

template <typename List>
List& list_in(Attribute& attribute) {
  if (!std::holds_alternative<List>(attribute.values)) attribute.values.emplace<List>();
  return std::get<List>(attribute.values);
}

class Decoder {
 public:
  Decoder(const Blob& file, const std::string& path, Model& model) : file_(file), external_(path), model_(model) {}

  void decode() {
    std::optional<std::string_view> graph;
    Messages functions;
    Messages training;
    for (std::string_view bytes = file_.view(); !bytes.empty();) {
      const Field field = take_field(bytes);
      switch (field.tag) {
        case tags::model::kIrVersion: model_.ir_version = field.integer(); break;
        case tags::model::kOpset: model_.opsets.push_back(decode_opset(field.payload)); break;
        case tags::model::kFunction: functions.push_back(field.payload); break;
        case tags::model::kGraph:
          if (graph) throw wire::FormatError("it holds two graphs");
          graph = field.payload;
          break;
        case tags::model::kTraining: training.push_back(field.payload); [[fallthrough]];
        default: model_.extras += field.whole;
      }
    }
    if (!graph) throw wire::FormatError("it holds no graph");
    if (model_.ir_version <= 0) throw wire::FormatError("it states no IR version");
    if (model_.opsets.empty() && model_.ir_version >= 3) throw wire::FormatError("it imports no opset");
    if (model_.opsets.empty()) set_opset(model_.opsets, "", 1);
    decode_graph(*graph, model_.graph, nullptr, 0);
    for (const std::string_view bytes : functions) decode_function(bytes);
    for (const std::string_view bytes : training) pin_training_references(bytes, model_.graph);
    model_.has_training_graphs = !training.empty();
    model_.data_files = external_.files();
    file_.release_pages();
  }

 private:
  // Reading a tensor's header maps the pages around it, and those of a large file would add up.
  void step_over(std::string_view bytes) {
    constexpr uint64_t kMostResident = 32 << 20;
    bytes_passed_ += bytes.size();
    if (bytes_passed_ < kMostResident) return;
    file_.release_pages();
    bytes_passed_ = 0;
  }

  TensorPtr tensor(std::string_view bytes) {
    step_over(bytes);
    return std::make_shared<Tensor>(decode_tensor(bytes, file_, external_));
  }

  void decode_attribute_value(const Field& field, Attribute& attribute, Node& node, Scope* scope, int depth) {
    switch (attribute.kind) {
      case AttrKind::kInt: attribute.values = Ints{field.integer()}; break;
      case AttrKind::kInts: wire::append_integers(field, list_in<Ints>(attribute)); break;
      case AttrKind::kFloat:
      case AttrKind::kFloats: wire::append_floats(field, list_in<Attribute::Floats>(attribute)); break;
      case AttrKind::kTensor:
      case AttrKind::kTensors: list_in<Attribute::Tensors>(attribute).push_back(tensor(field.payload)); break;
      case AttrKind::kSparseTensor:
      case AttrKind::kSparseTensors:
        list_in<Attribute::SparseTensors>(attribute).push_back(decode_sparse_tensor(field.payload, file_, external_));
        break;
      case AttrKind::kGraph:
      case AttrKind::kGraphs:
        list_in<Ints>(attribute).push_back(std::ssize(node.subgraphs));
        decode_graph(field.payload, node.add_subgraph(), scope, depth + 1);
        break;
      default: list_in<Attribute::Strings>(attribute).emplace_back(field.payload);
    }
  }

  void decode_attribute(std::string_view bytes, Node& node, Scope* scope, int depth) {
    Attribute attribute;
    attribute.kind = attribute_kind(bytes);
    const uint32_t value_field = tags::attribute::kValueFields[static_cast<size_t>(attribute.kind)];
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      if (field.tag == tags::attribute::kName) {
        read_string(field, attribute.name, attribute.extras);
      } else if (field.tag == tags::attribute::kReference) {
        read_string(field, attribute.reference, attribute.extras);
      } else if (field.number() == value_field && fits(field, attribute.kind)) {
        decode_attribute_value(field, attribute, node, scope, depth);
      } else if (field.tag != tags::attribute::kKind || attribute.kind == AttrKind::kUndefined) {
        attribute.extras += field.whole;
      }
    }
    node.attributes.push_back(std::move(attribute));
  }

  void declare_node(std::string_view bytes, Node& node, Scope& scope) {
    if (++node_count_ > limits::kNodes) throw InputError(cat("it has more than ", limits::kNodes, " nodes; split it"));
    step_over(bytes);
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      switch (field.tag) {
        case tags::node::kInput:
        case tags::node::kAttribute: break;
        case tags::node::kName: read_string(field, node.name, node.extras); break;
        case tags::node::kOpType: read_string(field, node.op_type, node.extras); break;
        case tags::node::kDomain: read_string(field, node.domain, node.extras); break;
        case tags::node::kOverload: read_string(field, node.overload, node.extras); break;
        case tags::node::kOutput:
          if (field.payload.empty()) {
            node.add_omitted_output();
          } else {
            node.add_output().name = field.payload;
            scope.define(*node.outputs().back());
          }
          break;
        case tags::node::kDevices: node.is_kept = true; [[fallthrough]];
        default: node.extras += field.whole;
      }
    }
  }

  void connect_node(std::string_view bytes, Node& node, Scope& scope, int depth) {
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      if (field.tag == tags::node::kAttribute) decode_attribute(field.payload, node, &scope, depth);
      if (field.tag != tags::node::kInput) continue;
      Value* value = field.payload.empty() ? nullptr : scope.use(field.payload);
      if (value == nullptr && !field.payload.empty()) {
        throw InputError(cat(describe(node), " reads ", quote(field.payload),
                             ", which is undefined; add the input or node that makes it"));
      }
      node.set_input(node.inputs().size(), value);
    }
    // A sharding spec names the node's operands.
    if (node.is_kept) pin_operands(node);
  }

  Value& define_initializer(const std::string& name, Graph& graph, Scope& scope) {
    Value* input = scope.local(name);
    if (input == nullptr || !input->is_input || input->data || input->sparse_data) {
      Value& value = graph.add_initializer(name);
      scope.define(value);
      return value;
    }
    graph.list_as_initializer(*input);
    // Through IR 3 every initializer had to be an input.
    input->is_overridable = model_.ir_version >= 4 || graph.parent() != nullptr;
    return *input;
  }

  void define_sources(GraphParts& parts, Graph& graph, Scope& scope) {
    for (ValueInfo& info : parts.inputs) {
      Value& input = graph.add_input(info.name);
      input.declared = std::make_shared<ValueInfo>(std::move(info));
      scope.define(input);
    }
    for (const std::string_view bytes : parts.initializers) {
      const TensorPtr data = tensor(bytes);
      define_initializer(data->name.value_or(""), graph, scope).data = data;
    }
    for (const std::string_view bytes : parts.sparse_initializers) {
      auto sparse = std::make_unique<SparseTensor>(decode_sparse_tensor(bytes, file_, external_));
      Value& value = define_initializer(sparse->values->name.value_or(""), graph, scope);
      value.sparse_data = std::move(sparse);
    }
  }

  void build_graph(GraphParts& parts, Graph& graph, Scope* outer, int depth) {
    if (depth > limits::kNesting)
      throw InputError(cat("subgraphs are nested more than ", limits::kNesting, " deep; flatten them"));
    Scope scope;
    scope.outer = outer;
    scope.values.reserve(parts.nodes.size() + parts.initializers.size());
    define_sources(parts, graph, scope);
    for (const std::string_view bytes : parts.nodes) {
      ++scope.position;
      declare_node(bytes, graph.insert_node(), scope);
    }
    scope.position = 0;
    for (Node& node : graph.nodes()) connect_node(parts.nodes[scope.position++], node, scope, depth);
    ++scope.position;
    for (ValueInfo& info : parts.outputs) {
      Value* value = scope.use(info.name);
      if (value == nullptr)
        throw InputError(cat("the output ", quote(info.name), " is undefined; add the node that makes it"));
      graph.add_output(*value, std::move(info));
    }
    for (const std::string_view bytes : parts.value_infos) {
      const auto& info = graph.value_infos.emplace_back(std::make_shared<ValueInfo>(decode_value_info(bytes)));
      Value* value = scope.local(info->name);
      if (value != nullptr && !value->is_input) value->declared = info;
    }
    for (const std::string_view bytes : parts.annotations) {
      for (const std::string_view name : annotated_names(bytes)) {
        if (Value* value = scope.use(name)) value->is_pinned = true;
      }
    }
    if (!scope.is_sorted) sort_topologically(graph);
  }

  void decode_graph(std::string_view bytes, Graph& graph, Scope* outer, int depth) {
    GraphParts parts;
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      step_over(field.whole);
      switch (field.tag) {
        case tags::graph::kNode: parts.nodes.push_back(field.payload); break;
        case tags::graph::kName: read_string(field, graph.name, graph.extras); break;
        case tags::graph::kInitializer: parts.initializers.push_back(field.payload); break;
        case tags::graph::kSparseInitializer: parts.sparse_initializers.push_back(field.payload); break;
        case tags::graph::kInput: parts.inputs.push_back(decode_value_info(field.payload)); break;
        case tags::graph::kOutput: parts.outputs.push_back(decode_value_info(field.payload)); break;
        case tags::graph::kValueInfo: parts.value_infos.push_back(field.payload); break;
        case tags::graph::kAnnotation: parts.annotations.push_back(field.payload); [[fallthrough]];
        default: graph.extras += field.whole;
      }
    }
    build_graph(parts, graph, outer, depth);
  }

  void decode_function(std::string_view bytes) {
    Function& function = *model_.functions.emplace_back(std::make_unique<Function>());
    GraphParts parts;
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      switch (field.tag) {
        case tags::function::kName: read_string(field, function.name, function.extras); break;
        case tags::function::kDomain: read_string(field, function.domain, function.extras); break;
        case tags::function::kOverload: read_string(field, function.overload, function.extras); break;
        case tags::function::kInput: parts.inputs.emplace_back().name = field.payload; break;
        case tags::function::kOutput: parts.outputs.emplace_back().name = field.payload; break;
        case tags::function::kRequired: function.required_attributes.emplace_back(field.payload); break;
        case tags::function::kDefault: decode_attribute(field.payload, function.defaults, nullptr, 0); break;
        case tags::function::kNode: parts.nodes.push_back(field.payload); break;
        case tags::function::kOpset: function.opsets.push_back(decode_opset(field.payload)); break;
        case tags::function::kValueInfo: parts.value_infos.push_back(field.payload); break;
        default: function.extras += field.whole;
      }
    }
    build_graph(parts, function.body, nullptr, 0);
  }

  const Blob& file_;
  ExternalData external_;
  Model& model_;
  size_t node_count_ = 0;
  uint64_t bytes_passed_ = 0;
};

}  // namespace

std::unique_ptr<Model> decode_model(const Blob& file, const std::string& path) {
  auto model = std::make_unique<Model>();
  Decoder(file, path, *model).decode();
  if (model->ir_version > kNewestIrVersion) {
    model->warn(cat("IR version ", model->ir_version, " is newer than ", kNewestIrVersion,
                    "; unknown fields are carried through"));
  }
  bind_operators(*model);
  return model;
}

}  // namespace tensoropt
