// Whether a model runs on a target, and why.
#pragma once

#include "cmd/report/census.h"

namespace tensoropt {

// The best first.
enum class Outlook : uint8_t { kAsItIs, kAfterOptimizing, kUnknown, kNotAtAll };
inline constexpr std::array<std::string_view, 4> kOutlooks{"as it is", "after tensoropt", "unknown", "no"};

Outlook outlook_of(const Census& census);
// In one line. Not yet escaped.
std::string outlook_reason(const Census& census);

}  // namespace tensoropt
