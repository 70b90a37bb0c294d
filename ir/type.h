// What inference has proven about a value.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dim/dim.h"
#include "ir/elem_type.h"

namespace tensoropt {

using Ints = std::vector<int64_t>;
using Shape = std::vector<Dim>;

enum class TypeKind : uint8_t { kUnknown, kTensor, kSequence, kMap, kOptional, kSparseTensor, kOpaque };

struct Type {
  // Only this many elements are tracked: enough for the pads of any real tensor.
  static constexpr int64_t kMaxElements = 64;

  TypeKind kind = TypeKind::kUnknown;
  ElemType elem = ElemType::kUndefined;  // of a tensor; the key of a map
  std::optional<Shape> shape;
  // The values of a small tensor, some perhaps unknown. Those of a float tensor are over `denominator`.
  std::optional<std::vector<Dim>> elements;
  Dim denominator = 1;
  // What a sequence, map or optional holds. A dim that differs between a sequence's members is unknown.
  std::shared_ptr<const Type> member;

  static Type tensor(ElemType elem, std::optional<Shape> shape = std::nullopt);
  static Type container(TypeKind kind, Type member);

  bool is_tensor() const { return kind == TypeKind::kTensor; }
  bool operator==(const Type& other) const;
};

Dim element_count(std::span<const Dim> shape);
// The numbers, if all are constants.
std::optional<Ints> constant_values(std::span<const Dim> dims);
bool proven_equal(std::span<const Dim> a, std::span<const Dim> b);
// The dim that lines up with `axis` of a broadcast result of `rank`; 1 where the shape is too short.
Dim aligned_dim(std::span<const Dim> shape, size_t axis, size_t rank);
// Assumes that the shapes are compatible.
Shape broadcast(std::span<const Dim> a, std::span<const Dim> b);
// Counts a negative axis from the end; nothing if it is out of range.
std::optional<size_t> normalize_axis(int64_t axis, size_t rank);

// What holds for both: dims that differ become unknown.
Type join_types(const Type& a, const Type& b);
// The type with every dim and element mapped.
Type map_dims(Type type, const std::function<Dim(Dim)>& map);

std::string to_string(const Shape& shape);  // "[batch,3]"
std::string to_string(const Type& type);    // "float[batch,3]"; "float[...]" where the rank is unknown

}  // namespace tensoropt
