#include "ir/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/onnx/tensor_fields.h"
#include "support/errors.h"
#include "support/hash.h"
#include "support/text.h"

namespace tensoropt {
namespace {

static_assert(std::endian::native == std::endian::little);

// The two 16-bit floats differ only in where the exponent ends.
struct HalfFormat {
  int fraction_bits;
  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  uint32_t infinity() const { return 0x7fffU >> fraction_bits << fraction_bits; }

  double decode(uint16_t bits) const {
    const uint32_t magnitude = bits & 0x7fffU;
    const auto exponent = static_cast<int>(magnitude >> fraction_bits);
    const uint32_t significand = (magnitude & ((1U << fraction_bits) - 1)) | (exponent > 0 ? 1U << fraction_bits : 0);
    double value = std::ldexp(significand, std::max(exponent, 1) - bias() - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? HUGE_VAL : std::nan("");
    return bits == magnitude ? value : -value;
  }

  uint16_t encode(double value) const {
    uint32_t magnitude = std::isnan(value) ? 0x7fffU : infinity();
    if (std::isfinite(value)) {
      const int exponent = value == 0 ? 1 - bias() : std::max(std::ilogb(value), 1 - bias());
      const auto significand =
          static_cast<uint32_t>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
      magnitude = std::min(magnitude, (static_cast<uint32_t>(exponent + bias() - 1) << fraction_bits) + significand);
    }
    return static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000U : 0));
  }
};

HalfFormat half_format(ElemType elem) { return {elem == ElemType::kFloat16 ? 10 : 7}; }

// Calls `visit` with a value of the C++ type that stores `elem`.
template <typename Visit>
void with_storage(ElemType elem, Visit visit) {
  switch (elem) {
    case ElemType::kFloat: return visit(float{});
    case ElemType::kDouble: return visit(double{});
    case ElemType::kInt8: return visit(int8_t{});
    case ElemType::kInt16: return visit(int16_t{});
    case ElemType::kInt32: return visit(int32_t{});
    case ElemType::kInt64: return visit(int64_t{});
    case ElemType::kBool:
    case ElemType::kUint8: return visit(uint8_t{});
    case ElemType::kFloat16:
    case ElemType::kBfloat16:
    case ElemType::kUint16: return visit(uint16_t{});
    case ElemType::kUint32: return visit(uint32_t{});
    case ElemType::kUint64: return visit(uint64_t{});
    default: throw InternalError(cat("the elements of a ", elem, " tensor are not plain numbers"));
  }
}

template <typename Number>
std::vector<Number> decode(ElemType elem, const Blob& blob) {
  const Blob loaded = blob.load();
  std::vector<Number> values;
  with_storage(elem, [&]<typename Stored>(Stored item) {
    values.resize(loaded.size() / sizeof(Stored));
    const char* next = loaded.view().data();
    const bool half = is_half(elem);
    for (Number& value : values) {
      std::memcpy(&item, next, sizeof item);
      next += sizeof item;
      value =
          half ? static_cast<Number>(half_format(elem).decode(static_cast<uint16_t>(item))) : static_cast<Number>(item);
    }
  });
  return values;
}

template <typename Number>
Tensor encode(ElemType elem, Ints dims, std::span<const Number> values) {
  std::string bytes;
  with_storage(elem, [&]<typename Stored>(Stored item) {
    bytes.resize(values.size() * sizeof item);
    for (size_t i = 0; i < values.size(); ++i) {
      if (is_half(elem)) {
        item = static_cast<Stored>(half_format(elem).encode(static_cast<double>(values[i])));
      } else {
        item = elem == ElemType::kBool ? static_cast<Stored>(values[i] != 0) : static_cast<Stored>(values[i]);
      }
      std::memcpy(&bytes[i * sizeof item], &item, sizeof item);
    }
  });
  return Tensor::from_bytes(elem, std::move(dims), Blob(std::move(bytes)));
}

}  // namespace

std::optional<int64_t> checked_count(std::span<const int64_t> dims) {
  constexpr int64_t kMaxCount = int64_t{1} << 55;
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::find(dims, 0) != dims.end()) return 0;
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(count, dim, &count) || count > kMaxCount) return std::nullopt;
  }
  return count;
}

uint64_t packed_size(ElemType elem, int64_t count) { return static_cast<uint64_t>(count * bit_width(elem) + 7) / 8; }

Tensor Tensor::from_bytes(ElemType elem, Ints dims, Blob bytes) {
  Tensor tensor;
  tensor.elem = elem;
  tensor.dims = std::move(dims);
  tensor.stored = std::move(bytes);
  return tensor;
}

Tensor Tensor::from_ints(ElemType elem, Ints dims, std::span<const int64_t> values) {
  return encode(elem, std::move(dims), values);
}

Tensor Tensor::from_doubles(ElemType elem, Ints dims, std::span<const double> values) {
  return encode(elem, std::move(dims), values);
}

Tensor Tensor::from_strings(Ints dims, std::span<const std::string> values) {
  Tensor tensor = from_bytes(ElemType::kString, std::move(dims), encode_string_fields(values));
  tensor.encoding = Encoding::kFields;
  return tensor;
}

int64_t Tensor::count() const { return checked_count(dims).value_or(0); }

uint64_t Tensor::byte_size() const { return bit_width(elem) == 0 ? stored.size() : packed_size(elem, count()); }

Blob Tensor::bytes() const {
  return encoding == Encoding::kFields ? decode_number_fields(stored, elem, count()) : stored;
}

Ints Tensor::ints() const { return decode<int64_t>(elem, bytes()); }

std::vector<double> Tensor::doubles() const { return decode<double>(elem, bytes()); }

std::vector<std::string> Tensor::strings() const { return decode_string_fields(stored); }

std::optional<double> Tensor::uniform_value() const {
  if (!is_number(elem) || count() == 0) return std::nullopt;
  const Blob all = bytes();
  const uint64_t width = packed_size(elem, 1);
  if (!all.slice(0, all.size() - width).same_bytes(all.slice(width, all.size() - width))) return std::nullopt;
  return decode<double>(elem, all.slice(0, width))[0];
}

Tensor Tensor::reshaped(Ints new_dims) const {
  Tensor tensor = from_bytes(elem, std::move(new_dims), stored);
  tensor.encoding = encoding;
  return tensor;
}

bool Tensor::same_value(const Tensor& other) const {
  if (elem != other.elem || dims != other.dims) return false;
  if (bit_width(elem) == 0) return encoding == other.encoding && stored.same_bytes(other.stored);
  return bytes().same_bytes(other.bytes());
}

uint64_t Tensor::hash() const {
  constexpr uint64_t kPrefix = 512;
  auto hash = static_cast<uint64_t>(elem);
  for (const int64_t dim : dims) hash = hash_combine(hash, static_cast<uint64_t>(dim));
  const Blob all = bit_width(elem) == 0 ? stored : bytes();
  return hash_combine(hash, std::hash<std::string_view>()(all.slice(0, std::min(all.size(), kPrefix)).load().view()));
}

}  // namespace tensoropt
