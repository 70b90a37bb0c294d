#pragma once

#include <cstdint>

namespace tensoropt {

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return (mixed ^ (mixed >> 32)) + (seed << 6) + 1;
}

}  // namespace tensoropt
