// ONNX's operator signatures. The table is generated from ONNX's registry when tensoropt is built,
// because filling that registry takes longer than optimizing a typical model.
#pragma once

#include <span>
#include <string_view>

#include "ir/attribute.h"

namespace tensoropt {

struct OperandSchema {
  enum class Arity : uint8_t { kSingle, kOptional, kVariadic };
  std::string_view name;
  std::string_view type_parameter;  // operands that share one have one type
  Arity arity;
  uint32_t tensor_types;  // of type_bit
  bool takes_containers;
  bool homogeneous;
};

struct AttributeSchema {
  std::string_view name;
  AttrKind kind;
  bool required;
  // The default, with commas between the items of a list; empty if there is none.
  std::string_view fallback;
};

struct Schema {
  std::string_view domain;
  std::string_view name;
  int since;
  bool deprecated;
  std::span<const OperandSchema> inputs;
  std::span<const OperandSchema> outputs;
  std::span<const AttributeSchema> attributes;
  int min_inputs;
  int min_outputs;

  // Null past the last operand, unless that is variadic.
  const OperandSchema* input(size_t index) const;
  const OperandSchema* output(size_t index) const;
  const AttributeSchema* attribute(std::string_view attribute_name) const;
};

// Sorted by domain, name and version.
std::span<const Schema> all_schemas();
// The versions of one operator, oldest first.
std::span<const Schema> schema_history(std::string_view domain, std::string_view name);
// The version in force at `opset`; null if there is none or the opset is newer than this release.
const Schema* find_schema(std::string_view domain, std::string_view name, int64_t opset);
// 0 for a domain that ONNX does not define.
int newest_opset(std::string_view domain);

// "" for both spellings of the default domain.
inline std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace tensoropt
