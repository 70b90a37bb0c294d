// Index arithmetic for the small tensors whose elements inference tracks.
#pragma once

#include <functional>

#include "ir/type.h"

namespace tensoropt {

// The dims of a tensor that is small enough to track.
std::optional<Ints> small_dims(const Type& type);

// Calls `element` with each index of a tensor, in order.
std::vector<Dim> generate_elements(const Ints& dims, const std::function<Dim(const Ints&)>& element);

// The element at an index, which may be that of a tensor that this one broadcasts to. Unknown if it is not tracked.
Dim element_at(const Type& type, const Ints& index);

inline constexpr int64_t kExactInFloat = 1 << 24;

// A float constant as a fraction over a power of two, if it is exactly a small one.
std::optional<std::pair<int64_t, int64_t>> small_fraction(double value);

}  // namespace tensoropt
