#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/type.h"
#include "support/blob.h"

namespace tensoropt {

// A constant. Shared ones are never edited.
struct Tensor {
  enum class Encoding : uint8_t {
    kRaw,       // `stored` holds the elements, little-endian
    kExternal,  // the same, and the file keeps them apart from the graph
    kFields,    // `stored` holds ONNX's typed fields as they were serialized
  };

  ElemType elem = ElemType::kUndefined;
  Ints dims;
  Encoding encoding = Encoding::kRaw;
  Blob stored;
  std::optional<std::string> name;  // of an attribute's tensor; an initializer has its value's name
  std::string extras;

  static Tensor from_bytes(ElemType elem, Ints dims, Blob bytes);
  // For the types of is_number. Floats round to nearest.
  static Tensor from_ints(ElemType elem, Ints dims, std::span<const int64_t> values);
  static Tensor from_doubles(ElemType elem, Ints dims, std::span<const double> values);
  static Tensor from_strings(Ints dims, std::span<const std::string> values);

  int64_t count() const;
  uint64_t byte_size() const;
  // The elements, little-endian, decoded if need be but not loaded. Not for strings.
  Blob bytes() const;
  // For the types of is_number.
  Ints ints() const;
  std::vector<double> doubles() const;
  std::vector<std::string> strings() const;
  // The one value, bit for bit, that all elements have; nothing if they differ or there are none.
  std::optional<double> uniform_value() const;

  // The same elements in another shape, at no cost.
  Tensor reshaped(Ints new_dims) const;
  bool same_value(const Tensor& other) const;
  // Of the type, the dims and the first few bytes.
  uint64_t hash() const;
};

using TensorPtr = std::shared_ptr<const Tensor>;

struct SparseTensor {
  TensorPtr values;
  TensorPtr indices;
  Ints dims;
  std::string extras;
};

// The product, or nothing if a dim is negative or the size in bits would overflow.
std::optional<int64_t> checked_count(std::span<const int64_t> dims);
uint64_t packed_size(ElemType elem, int64_t count);

}  // namespace tensoropt
