// A way to give a tensor another rank that keeps its elements in order: neighbouring axes merge, or ones are put first.
#pragma once

#include <optional>
#include <vector>

#include "ir/type.h"

namespace tensoropt {

class Regrouping {
 public:
  // The role of an axis of size 1 that may merge with any neighbour. Other axes merge if their roles are equal.
  static constexpr int64_t kAnyRole = -1;

  static Regrouping padded(size_t rank, size_t wanted_rank);
  // Merges no more than it must, fixed dims first and from the right, so that dynamic dims tend to keep their places.
  // Nothing if too few neighbours share a role.
  static std::optional<Regrouping> merged(const Shape& shape, const Ints& roles, size_t wanted_rank);

  size_t rank() const { return rank_; }
  size_t new_axis(size_t old_axis) const { return new_axes_[old_axis]; }
  // A shorter shape is lined up on the right, as in a broadcast, and stays short unless ones are put first.
  Shape apply(const Shape& shape) const;
  // A list with an entry for each axis, such as Tile's repeats. Only axes whose entry is `neutral` may have merged.
  Ints spread(std::span<const int64_t> entries, int64_t neutral) const;

 private:
  std::vector<size_t> new_axes_;
  size_t rank_ = 0;
};

}  // namespace tensoropt
