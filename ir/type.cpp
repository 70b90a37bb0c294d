#include "ir/type.h"

#include <algorithm>

#include "support/text.h"

namespace tensoropt {
namespace {

std::optional<Shape> join_dims(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Shape joined = *a;
  for (size_t i = 0; i < joined.size(); ++i) {
    if (!proven_equal(joined[i], (*b)[i])) joined[i] = Dim::unknown();
  }
  return joined;
}

}  // namespace

Type Type::tensor(ElemType elem, std::optional<Shape> shape) {
  Type type;
  type.kind = TypeKind::kTensor;
  type.elem = elem;
  type.shape = std::move(shape);
  return type;
}

Type Type::container(TypeKind kind, Type member) {
  Type type;
  type.kind = kind;
  member.elements.reset();
  type.member = std::make_shared<const Type>(std::move(member));
  return type;
}

bool Type::operator==(const Type& other) const {
  const bool same_member = member && other.member ? *member == *other.member : member == other.member;
  return kind == other.kind && elem == other.elem && shape == other.shape && elements == other.elements &&
         denominator == other.denominator && same_member;
}

Dim element_count(std::span<const Dim> shape) {
  Dim constant = 1;
  Dim symbolic = 1;
  for (const Dim dim : shape) {
    Dim& product = dim.is_constant() ? constant : symbolic;
    product = product * dim;
  }
  return symbolic * constant;
}

std::optional<Ints> constant_values(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  Ints values(dims.size());
  std::ranges::transform(dims, values.begin(), &Dim::value);
  return values;
}

bool proven_equal(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return proven_equal(x, y); });
}

Dim aligned_dim(std::span<const Dim> shape, size_t axis, size_t rank) {
  return axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
}

Shape broadcast(std::span<const Dim> a, std::span<const Dim> b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = broadcast(aligned_dim(a, axis, result.size()), aligned_dim(b, axis, result.size()));
  }
  return result;
}

std::optional<size_t> normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Type join_types(const Type& a, const Type& b) {
  Type joined;
  if (a.kind != b.kind) return joined;
  joined.kind = a.kind;
  joined.elem = a.elem == b.elem ? a.elem : ElemType::kUndefined;
  joined.shape = join_dims(a.shape, b.shape);
  if (joined.shape && a.shape == b.shape && a.denominator.is(1) && b.denominator.is(1)) {
    joined.elements = join_dims(a.elements, b.elements);
  }
  if (a.member && b.member) joined.member = std::make_shared<const Type>(join_types(*a.member, *b.member));
  return joined;
}

Type map_dims(Type type, const std::function<Dim(Dim)>& map) {
  for (auto* dims : {&type.shape, &type.elements}) {
    if (*dims) std::ranges::transform(**dims, (*dims)->begin(), map);
  }
  type.denominator = map(type.denominator);
  if (type.member) type.member = std::make_shared<const Type>(map_dims(*type.member, map));
  return type;
}

std::string to_string(const Shape& shape) { return cat('[', join(shape, ","), ']'); }

std::string to_string(const Type& type) {
  const std::string member = type.member ? to_string(*type.member) : "?";
  const std::string elem = type.elem == ElemType::kUndefined ? "?" : to_string(type.elem);
  std::string tensor = elem + (type.shape ? to_string(*type.shape) : "[...]");
  switch (type.kind) {
    case TypeKind::kTensor: return tensor;
    case TypeKind::kSparseTensor: return cat("sparse_tensor(", tensor, ')');
    case TypeKind::kSequence: return cat("seq(", member, ')');
    case TypeKind::kOptional: return cat("optional(", member, ')');
    case TypeKind::kMap: return cat("map(", elem, ", ", member, ')');
    case TypeKind::kOpaque: return "opaque";
    default: return "?";
  }
}

}  // namespace tensoropt
