#include "ir/onnx/metadata.h"

#include <algorithm>

#include "ir/onnx/tags.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using wire::bytes_tag;

struct KnownField {
  enum class Form : uint8_t { kText, kNumber, kProperty, kMessage };
  uint64_t tag;
  std::string_view name;
  Form form = Form::kText;
};
using Form = KnownField::Form;

void add_property(std::string_view entry, const std::string& prefix, Metadata& metadata) try {
  std::string_view key;
  std::string_view value;
  while (!entry.empty()) {
    const wire::Field field = wire::take_field(entry);
    if (field.tag == tags::entry::kKey) key = field.payload;
    if (field.tag == tags::entry::kValue) value = field.payload;
  }
  metadata[cat(prefix, '.', key)] = value;
} catch (const wire::FormatError&) {
  metadata[prefix] = "(damaged)";
}

Metadata read_fields(std::string_view extras, std::initializer_list<KnownField> fields, std::string_view prefix = "") {
  Metadata metadata;
  std::map<std::string, std::string> messages;
  while (!extras.empty()) {
    const wire::Field field = wire::take_field(extras);
    const KnownField* known = std::ranges::find(fields, field.tag, &KnownField::tag);
    if (known == fields.end()) continue;
    const std::string name = cat(prefix, known->name);
    if (known->form == Form::kText && !field.payload.empty()) metadata[name] = field.payload;
    if (known->form == Form::kNumber && field.varint != 0) metadata[name] = cat(field.integer());
    if (known->form == Form::kProperty) add_property(field.payload, name, metadata);
    if (known->form == Form::kMessage) messages[name] += field.whole;
  }
  for (const auto& [name, bytes] : messages)
    metadata[name] = cat(format_bytes(bytes.size()), " with the hash ", std::hash<std::string>()(bytes));
  return metadata;
}

}  // namespace

Metadata metadata_of(const Model& model) {
  Metadata metadata = read_fields(model.extras, {{bytes_tag(2), "producer_name"},
                                                 {bytes_tag(3), "producer_version"},
                                                 {bytes_tag(4), "domain"},
                                                 {wire::varint_tag(5), "model_version", Form::kNumber},
                                                 {bytes_tag(6), "doc_string"},
                                                 {bytes_tag(14), "metadata_props", Form::kProperty},
                                                 {tags::model::kTraining, "training_info", Form::kMessage},
                                                 {bytes_tag(26), "configuration", Form::kMessage}});
  metadata.merge(read_fields(model.graph.extras,
                             {{bytes_tag(10), "doc_string"},
                              {tags::graph::kAnnotation, "quantization_annotation", Form::kMessage},
                              {bytes_tag(16), "metadata_props", Form::kProperty}},
                             "graph."));
  if (!model.graph.name.empty()) metadata["graph.name"] = model.graph.name;
  return metadata;
}

Metadata metadata_of(const Node& node) {
  return read_fields(node.extras, {{bytes_tag(6), "doc_string"},
                                   {bytes_tag(9), "metadata_props", Form::kProperty},
                                   {tags::node::kDevices, "device_configurations", Form::kMessage}});
}

Metadata metadata_of(const ValueInfo& info) {
  return read_fields(info.extras, {{bytes_tag(3), "doc_string"}, {bytes_tag(4), "metadata_props", Form::kProperty}});
}

}  // namespace tensoropt
