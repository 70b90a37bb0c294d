#pragma once

#include <algorithm>
#include <cmath>

#include "ir/runtime/compare.h"

namespace tensoropt {

// Sums up runs or members, in all but the mismatch. A cosine that could not be taken is NaN, and stays that.
inline void keep_worst_figures(Difference& worst, const Difference& next) {
  if (next.absolute > worst.absolute) worst.place = next.place;
  worst.absolute = std::max(worst.absolute, next.absolute);
  worst.relative = std::max(worst.relative, next.relative);
  if (std::isnan(next.cosine) || next.cosine < worst.cosine) worst.cosine = next.cosine;
}

// "[0,3,1]", for the element at that offset.
std::string place_text(const Ints& dims, uint64_t offset);

}  // namespace tensoropt
