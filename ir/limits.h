// Bounds on hostile input, set well above real models. docs/promises.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensoropt::limits {

inline constexpr int kNesting = 64;  // of subgraphs, of types and of function calls
inline constexpr size_t kRank = 64;
inline constexpr size_t kNodes = 10'000'000;  // also after inlining
inline constexpr uint64_t kFoldedBytes = uint64_t{1} << 32;
inline constexpr uint64_t kProtobufBytes = 2'147'483'647;

}  // namespace tensoropt::limits
