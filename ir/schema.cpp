#include "ir/schema.h"

#include <algorithm>
#include <map>

namespace tensoropt {
namespace {

const OperandSchema* operand_at(std::span<const OperandSchema> operands, size_t index) {
  if (index < operands.size()) return &operands[index];
  return !operands.empty() && operands.back().arity == OperandSchema::Arity::kVariadic ? &operands.back() : nullptr;
}

}  // namespace

const OperandSchema* Schema::input(size_t index) const { return operand_at(inputs, index); }

const OperandSchema* Schema::output(size_t index) const { return operand_at(outputs, index); }

const AttributeSchema* Schema::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &AttributeSchema::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::span<const Schema> schema_history(std::string_view domain, std::string_view name) {
  return std::ranges::equal_range(all_schemas(), std::pair(canonical_domain(domain), name), {},
                                  [](const Schema& schema) { return std::pair(schema.domain, schema.name); });
}

const Schema* find_schema(std::string_view domain, std::string_view name, int64_t opset) {
  if (opset > newest_opset(domain)) return nullptr;
  const Schema* found = nullptr;
  for (const Schema& schema : schema_history(domain, name)) {
    if (schema.since <= opset) found = &schema;
  }
  return found;
}

int newest_opset(std::string_view domain) {
  static const auto kNewest = [] {
    std::map<std::string_view, int> newest;
    for (const Schema& schema : all_schemas()) newest[schema.domain] = std::max(newest[schema.domain], schema.since);
    return newest;
  }();
  const auto found = kNewest.find(canonical_domain(domain));
  return found == kNewest.end() ? 0 : found->second;
}

}  // namespace tensoropt
