#include "ir/declaration.h"

#include "ir/dim/pool.h"
#include "ir/dim/syntax.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// A name such as "past + 1" inside a larger expression would read as arithmetic.
bool reads_back(Dim dim) {
  bool plain = true;
  for_each_symbol(dim, [&](Dim symbol) { plain &= symbol == dim || is_identifier(to_string(symbol)); });
  return plain;
}

}  // namespace

DeclaredDim declare(Dim dim) {
  DeclaredDim declared;
  dim = resolve(dim);
  if (dim.is_constant()) {
    declared.size = dim.value();
  } else if (is_nameable(dim) && reads_back(dim) && !is_spelled_like_another(dim)) {
    declared.name = to_string(dim);
  }
  return declared;
}

DeclaredType declare(const Type& type) {
  DeclaredType declared;
  declared.kind = type.kind;
  declared.elem = type.elem;
  if (type.shape) {
    declared.shape.emplace().reserve(type.shape->size());
    for (const Dim dim : *type.shape) declared.shape->push_back(declare(dim));
  }
  if (type.member) declared.member.push_back(declare(*type.member));
  return declared;
}

Type declared_facts(const DeclaredType& declared, const std::function<Dim(const DeclaredDim&)>& other_dim) {
  Type type;
  type.kind = declared.kind;
  type.elem = declared.elem;
  if (declared.shape) {
    type.shape.emplace();
    for (const DeclaredDim& dim : *declared.shape) type.shape->push_back(dim.is_fixed() ? *dim.size : other_dim(dim));
  }
  if (!declared.member.empty()) {
    Type member = declared_facts(declared.member[0], other_dim);
    // Runtimes do not hold the members of a container to their declared shape, so files get it wrong.
    member.shape.reset();
    type.member = std::make_shared<const Type>(std::move(member));
  }
  return type;
}

bool is_complete(const DeclaredType& declared) {
  switch (declared.kind) {
    case TypeKind::kTensor:
    case TypeKind::kSparseTensor: return declared.elem != ElemType::kUndefined;
    case TypeKind::kUnknown:
    case TypeKind::kOpaque: return false;
    default: return !declared.member.empty() && is_complete(declared.member[0]);
  }
}

std::string to_string(const DeclaredDim& dim) {
  if (dim.is_fixed()) return cat(*dim.size);
  return dim.is_named() ? printable(*dim.name) : "?";
}

std::string to_string(const std::vector<DeclaredDim>& shape) { return cat('[', join(shape, ","), ']'); }

}  // namespace tensoropt
