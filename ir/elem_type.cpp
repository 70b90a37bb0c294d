#include "ir/elem_type.h"

#include <array>
#include <limits>

#include "support/text.h"

namespace tensoropt {
namespace {

enum class Family : uint8_t { kOther, kFloat, kSigned, kUnsigned };

struct Description {
  std::string_view name;
  int bits = 0;
  Family family = Family::kOther;
  int precision = 0;  // bits of magnitude held exactly
};

constexpr std::array<Description, kElemTypeCount> kTypes{{
    {"undefined"},
    {"float", 32, Family::kFloat, 24},
    {"uint8", 8, Family::kUnsigned, 8},
    {"int8", 8, Family::kSigned, 7},
    {"uint16", 16, Family::kUnsigned, 16},
    {"int16", 16, Family::kSigned, 15},
    {"int32", 32, Family::kSigned, 31},
    {"int64", 64, Family::kSigned, 63},
    {"string"},
    {"bool", 8},
    {"float16", 16, Family::kFloat, 11},
    {"double", 64, Family::kFloat, 53},
    {"uint32", 32, Family::kUnsigned, 32},
    {"uint64", 64, Family::kUnsigned, 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, Family::kFloat, 8},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
    {"float6e2m3", 6},
    {"float6e3m2", 6},
}};

const Description& describe(ElemType type) { return kTypes[type_bit(type) != 0 ? static_cast<size_t>(type) : 0]; }

}  // namespace

double largest_finite(ElemType type) {
  switch (type) {
    case ElemType::kFloat16: return 65504;
    case ElemType::kBfloat16: return 0x1.fep127;
    case ElemType::kFloat: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

uint32_t type_bit(ElemType type) {
  const auto code = static_cast<int32_t>(type);
  return code > 0 && code < kElemTypeCount ? 1U << code : 0;
}

int bit_width(ElemType type) { return describe(type).bits; }
bool is_float(ElemType type) { return describe(type).family == Family::kFloat; }
bool is_signed_integer(ElemType type) { return describe(type).family == Family::kSigned; }
bool is_integer(ElemType type) { return is_signed_integer(type) || describe(type).family == Family::kUnsigned; }

bool holds_all_of(ElemType to, ElemType from) {
  if (!is_number(to) || !is_number(from)) return false;
  if (to == from || from == ElemType::kBool) return true;
  if (is_float(from)) return is_float(to) && bit_width(to) > bit_width(from);
  if (is_signed_integer(from) && describe(to).family == Family::kUnsigned) return false;
  return describe(to).precision >= describe(from).precision;
}

std::string to_string(ElemType type) {
  if (type == ElemType::kUndefined || type_bit(type) != 0) return std::string(describe(type).name);
  return cat("type", static_cast<int32_t>(type));
}

std::optional<ElemType> parse_elem_type(std::string_view name) {
  if (name == "float32") return ElemType::kFloat;
  if (name == "float64") return ElemType::kDouble;
  for (size_t code = 1; code < kTypes.size(); ++code) {
    if (kTypes[code].name == name) return static_cast<ElemType>(code);
  }
  return std::nullopt;
}

}  // namespace tensoropt
