// Types as a file states them. Only those of the main graph's inputs are facts.
// Throughout the IR, `extras` holds the serialized fields that tensoropt does not interpret.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"

namespace tensoropt {

struct DeclaredDim {
  std::optional<int64_t> size;
  std::optional<std::string> name;
  std::string extras;

  bool is_fixed() const { return size && *size >= 0; }
  // Exporters write "?" for a dim that they know nothing about.
  bool is_named() const { return name && !name->empty() && *name != "?"; }
  bool says_something() const { return is_fixed() || is_named(); }
  bool admits(int64_t actual) const { return !is_fixed() || size == actual; }
};

struct DeclaredType {
  TypeKind kind = TypeKind::kUnknown;
  ElemType elem = ElemType::kUndefined;
  std::optional<std::vector<DeclaredDim>> shape;
  std::vector<DeclaredType> member;  // none or one
  std::string extras;
  std::string kind_extras;
  std::string shape_extras;
};

struct ValueInfo {
  std::string name;
  std::optional<DeclaredType> type;
  std::string extras;
};

// A number, an expression over the input dims' names, or neither.
DeclaredDim declare(Dim dim);
DeclaredType declare(const Type& type);

// The type with its fixed dims; `other_dim` gives each of the rest.
Type declared_facts(const DeclaredType& declared, const std::function<Dim(const DeclaredDim&)>& other_dim);

// Whether a checker would take it as a type: every part has its element type.
bool is_complete(const DeclaredType& declared);

std::string to_string(const DeclaredDim& dim);
std::string to_string(const std::vector<DeclaredDim>& shape);

}  // namespace tensoropt
