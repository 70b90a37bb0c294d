#include "ir/converted.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tensoropt {
namespace {

constexpr uint64_t kPartElements = 1 << 16;
// A fixed count lets the compiler use vector instructions.
constexpr size_t kLanes = 64;
using Lanes = std::array<int32_t, kLanes>;
constexpr int32_t kInfinity = 0x7f800000;

template <typename Visit>
void for_each_lanes(std::string_view floats, Visit visit) {
  for (size_t done = 0; done < floats.size(); done += sizeof(Lanes)) {
    Lanes lanes;
    const size_t size = std::min(sizeof lanes, floats.size() - done);
    if (size == sizeof lanes) {
      std::memcpy(lanes.data(), floats.data() + done, sizeof lanes);
    } else {
      lanes = {};
      std::memcpy(lanes.data(), floats.data() + done, size);
    }
    visit(lanes, done / sizeof(float), size / sizeof(float));
  }
}

int32_t select_bits(bool condition, int32_t a, int32_t b) { return b ^ ((a ^ b) & -static_cast<int32_t>(condition)); }

uint16_t half_of(int32_t bits) {
  constexpr int32_t kLeastNormal = 113 << 23;
  constexpr int32_t kOverflows = 143 << 23;
  const int32_t magnitude = bits & INT32_MAX;
  // Adding 0.5 leaves a subnormal's digits, rounded, at the low end.
  const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126 << 23);
  const int32_t normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const int32_t special = select_bits(magnitude > kInfinity, 0x7e00, 0x7c00);
  const int32_t half =
      select_bits(magnitude >= kOverflows, special, select_bits(magnitude < kLeastNormal, subnormal, normal));
  return static_cast<uint16_t>(half | ((bits >> 16) & 0x8000));
}

Blob converted_part(const Blob& bytes, ElemType from, ElemType to) {
  const auto count = static_cast<int64_t>(bytes.size() / packed_size(from, 1));
  if (from != ElemType::kFloat || to != ElemType::kFloat16) {
    const Tensor part = Tensor::from_bytes(from, {count}, bytes);
    return is_float(from) ? Tensor::from_doubles(to, {count}, part.doubles()).stored
                          : Tensor::from_ints(to, {count}, part.ints()).stored;
  }
  std::string result(packed_size(to, count + int64_t{kLanes}), '\0');
  for_each_lanes(bytes.load().view(), [&](const Lanes& lanes, size_t first, size_t /*count*/) {
    std::array<uint16_t, kLanes> halves;
    for (size_t i = 0; i < kLanes; ++i) halves[i] = half_of(lanes[i]);
    std::memcpy(&result[first * sizeof(uint16_t)], halves.data(), sizeof halves);
  });
  result.resize(packed_size(to, count));
  return Blob(std::move(result));
}

}  // namespace

Tensor converted(const Tensor& tensor, ElemType to) {
  const Blob source = tensor.bytes();
  const auto fill = [source, from = tensor.elem, to](uint64_t offset, std::span<char> place) {
    const uint64_t width = packed_size(to, 1);
    const uint64_t source_width = packed_size(from, 1);
    while (!place.empty()) {
      const uint64_t skipped = offset % width;
      const uint64_t count = std::min(kPartElements, (skipped + place.size() + width - 1) / width);
      const Blob part = converted_part(source.slice(offset / width * source_width, count * source_width), from, to);
      const size_t copied = part.view().copy(place.data(), place.size(), skipped);
      offset += copied;
      place = place.subspan(copied);
    }
  };
  const Blob bytes = Blob::computed(packed_size(to, tensor.count()), fill);
  constexpr uint64_t kSmall = 4096;
  Tensor result = Tensor::from_bytes(to, tensor.dims, bytes.size() <= kSmall ? bytes.load() : bytes);
  if (tensor.encoding == Tensor::Encoding::kExternal) result.encoding = tensor.encoding;
  return result;
}

double largest_magnitude(const Tensor& tensor) {
  const Blob bytes = tensor.bytes();
  constexpr uint64_t kPart = kPartElements * sizeof(float);
  Lanes largest{};
  for (uint64_t done = 0; done < bytes.size(); done += kPart) {
    const Blob part = bytes.slice(done, std::min(kPart, bytes.size() - done)).load();
    for_each_lanes(part.view(), [&](const Lanes& lanes, size_t /*first*/, size_t /*count*/) {
      for (size_t i = 0; i < kLanes; ++i) {
        const int32_t magnitude = lanes[i] & INT32_MAX;
        largest[i] = select_bits((magnitude < kInfinity) & (magnitude > largest[i]), magnitude, largest[i]);
      }
    });
  }
  return std::bit_cast<float>(std::ranges::max(largest));
}

}  // namespace tensoropt
