#include "ir/onnx/tensor_fields.h"

#include <algorithm>
#include <cstring>

#include "ir/onnx/tags.h"
#include "ir/tensor.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr uint32_t kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7, kDoubles = 10, kUint64s = 11;

uint32_t field_for(ElemType elem) {
  switch (elem) {
    case ElemType::kFloat:
    case ElemType::kComplex64: return kFloats;
    case ElemType::kDouble:
    case ElemType::kComplex128: return kDoubles;
    case ElemType::kInt64: return kInt64s;
    case ElemType::kUint32:
    case ElemType::kUint64: return kUint64s;
    default: return kInt32s;
  }
}

// Types of under a byte come packed, a byte an entry.
size_t entry_width(ElemType elem) { return static_cast<size_t>(std::max(bit_width(elem) / 8, 1)); }

// But six-bit floats come an element an entry, and raw data has them as one stream of bits.
constexpr int kUnpackedWidth = 6;

std::string packed_bits(std::string_view entries) {
  std::string bytes((entries.size() * kUnpackedWidth + 7) / 8, '\0');
  for (size_t bit = 0; bit < entries.size() * kUnpackedWidth; ++bit)
    bytes[bit / 8] =
        static_cast<char>(bytes[bit / 8] | (entries[bit / kUnpackedWidth] >> bit % kUnpackedWidth & 1) << bit % 8);
  return bytes;
}

}  // namespace

bool is_typed_field(uint64_t number) {
  return (number >= kFloats && number <= kInt64s) || number == kDoubles || number == kUint64s;
}

Blob decode_number_fields(const Blob& fields, ElemType elem, int64_t count) {
  const uint32_t number = field_for(elem);
  const uint64_t wanted = packed_size(elem, count);
  const bool fixed = number == kFloats || number == kDoubles;
  const size_t width = entry_width(elem);
  std::string bytes;
  for (std::string_view rest = fields.view(); !rest.empty();) {
    const wire::Field field = wire::take_field(rest);
    if (field.number() != number) continue;
    // Packed floats are raw data already, and can stay on disk.
    if (fixed && rest.empty() && bytes.empty() && field.payload.size() == wanted) return fields.slice(field.payload);
    if (fixed) {
      bytes += field.payload;
    } else if (field.kind() == wire::Kind::kVarint) {
      bytes.append(reinterpret_cast<const char*>(&field.varint), width);
    } else {
      for (std::string_view packed = field.payload; !packed.empty();) {
        const uint64_t value = wire::take_varint(packed);
        bytes.append(reinterpret_cast<const char*>(&value), width);
      }
    }
  }
  if (bit_width(elem) == kUnpackedWidth) bytes = packed_bits(bytes);
  if (bytes.size() != wanted)
    throw InputError(cat("its dims call for ", wanted, " bytes of ", elem, " but it has ", bytes.size()));
  return Blob(std::move(bytes));
}

Blob encode_number_fields(const Blob& raw, ElemType elem) {
  const uint32_t number = field_for(elem);
  const Blob loaded = raw.load();
  wire::Message message;
  if (number == kFloats || number == kDoubles) {
    message.bytes(wire::bytes_tag(number), loaded.view());
    return Blob(message.to_string());
  }
  const size_t width = entry_width(elem);
  const size_t unused_bits = 64 - 8 * width;
  for (size_t offset = 0; offset < loaded.size(); offset += width) {
    uint64_t bits = 0;
    std::memcpy(&bits, loaded.view().data() + offset, width);
    const int64_t extended = static_cast<int64_t>(bits << unused_bits) >> unused_bits;
    message.varint(wire::varint_tag(number), is_signed_integer(elem) ? extended : static_cast<int64_t>(bits));
  }
  return Blob(message.to_string());
}

std::vector<std::string> decode_string_fields(const Blob& fields) {
  std::vector<std::string> values;
  for (std::string_view rest = fields.view(); !rest.empty();) {
    const wire::Field field = wire::take_field(rest);
    if (field.number() == kStrings) values.emplace_back(field.payload);
  }
  return values;
}

Blob encode_string_fields(std::span<const std::string> values) {
  wire::Message message;
  for (const std::string& value : values) message.bytes(tags::tensor::kString, value);
  return Blob(message.to_string());
}

}  // namespace tensoropt
