#include "ir/onnx/named_references.h"

#include <unordered_set>

#include "ir/limits.h"
#include "ir/onnx/tags.h"

namespace tensoropt {
namespace {

using Names = std::unordered_set<std::string_view>;

std::vector<std::string_view> payloads(std::string_view bytes, uint64_t tag) {
  std::vector<std::string_view> found;
  while (!bytes.empty()) {
    const wire::Field field = wire::take_field(bytes);
    if (field.tag == tag) found.push_back(field.payload);
  }
  return found;
}

void collect_read_names(std::string_view graph, Names& names, int depth) {
  if (depth > limits::kNesting) throw InputError("a training graph is nested too deep");
  for (const std::string_view tensor : payloads(graph, tags::graph::kInitializer)) {
    if (!payloads(tensor, tags::tensor::kExternal).empty()) {
      throw InputError("a training graph has external data, which tensoropt cannot move; save it inline");
    }
  }
  for (const std::string_view node : payloads(graph, tags::graph::kNode)) {
    for (const std::string_view name : payloads(node, tags::node::kInput)) names.insert(name);
    for (const std::string_view attribute : payloads(node, tags::node::kAttribute)) {
      const auto values_of = [&](AttrKind kind) {
        return payloads(attribute, wire::bytes_tag(tags::attribute::kValueFields[static_cast<size_t>(kind)]));
      };
      // Gradient names values in its attributes.
      for (const AttrKind kind : {AttrKind::kString, AttrKind::kStrings}) {
        for (const std::string_view name : values_of(kind)) names.insert(name);
      }
      for (const std::string_view inner : values_of(AttrKind::kGraph)) collect_read_names(inner, names, depth + 1);
    }
  }
}

}  // namespace

std::vector<std::string_view> annotated_names(std::string_view tensor_annotation) {
  std::vector<std::string_view> names = payloads(tensor_annotation, tags::annotation::kTensorName);
  for (const std::string_view entry : payloads(tensor_annotation, tags::annotation::kParameter)) {
    for (const std::string_view name : payloads(entry, tags::entry::kValue)) names.push_back(name);
  }
  return names;
}

void pin_operands(Node& node) {
  for (const Values* operands : {&node.inputs(), &node.outputs()}) {
    for (Value* operand : *operands) {
      if (operand != nullptr) operand->is_pinned = true;
    }
  }
}

void pin_training_references(std::string_view training_info, Graph& graph) {
  Names read;
  Names bound;
  for (const uint64_t graph_tag : {tags::training::kInitialization, tags::training::kAlgorithm}) {
    for (const std::string_view inner : payloads(training_info, graph_tag)) collect_read_names(inner, read, 0);
  }
  for (const uint64_t binding_tag : {tags::training::kInitializationBinding, tags::training::kUpdateBinding}) {
    for (const std::string_view entry : payloads(training_info, binding_tag)) {
      for (const std::string_view name : payloads(entry, tags::entry::kKey)) bound.insert(name);
      for (const std::string_view name : payloads(entry, tags::entry::kValue)) read.insert(name);
    }
  }
  for_each_value(graph, [&](Value& value) {
    value.is_pinned |= read.contains(value.name) || bound.contains(value.name);
    value.is_overridable |= bound.contains(value.name);
  });
}

}  // namespace tensoropt
