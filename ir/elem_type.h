#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tensoropt {

// The numbers are ONNX's. A code from a later release passes through as it is.
enum class ElemType : int32_t {  // NOLINT(performance-enum-size)
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kFloat8E4M3Fn = 17,
  kFloat8E4M3Fnuz = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2Fnuz = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
};
inline constexpr int kElemTypeCount = 29;

// 0 for strings and for types that this release does not know.
int bit_width(ElemType type);
// float16, bfloat16, float or double.
bool is_float(ElemType type);
inline bool is_half(ElemType type) { return type == ElemType::kFloat16 || type == ElemType::kBfloat16; }
// Of a float type. It is the bound that a Clip has when it is given none, so even then it stops an infinity.
double largest_finite(ElemType type);
// Of 8 to 64 bits.
bool is_integer(ElemType type);
bool is_signed_integer(ElemType type);
// The types whose elements Tensor can read as numbers: those above, and bool.
inline bool is_number(ElemType type) { return is_float(type) || is_integer(type) || type == ElemType::kBool; }
// The floats of 8 bits or fewer, and the integers of fewer than 8. Runtimes have few kernels for them.
inline bool is_narrow(ElemType type) { return bit_width(type) > 0 && bit_width(type) <= 8 && !is_number(type); }
// Whether every value of `from` survives a Cast to `to`.
bool holds_all_of(ElemType to, ElemType from);
// A set of types as bits; 0 for a type that this release does not know.
uint32_t type_bit(ElemType type);

// The names of ONNX text: "float", "int64".
std::string to_string(ElemType type);
// Also takes "float32" and "float64".
std::optional<ElemType> parse_elem_type(std::string_view name);

}  // namespace tensoropt
