#include "passes/legalize/regrouping.h"

#include <algorithm>
#include <numeric>

namespace tensoropt {

Regrouping Regrouping::padded(size_t rank, size_t wanted_rank) {
  Regrouping regrouping;
  regrouping.rank_ = std::max(rank, wanted_rank);
  regrouping.new_axes_.resize(rank);
  std::iota(regrouping.new_axes_.begin(), regrouping.new_axes_.end(), regrouping.rank_ - rank);
  return regrouping;
}

std::optional<Regrouping> Regrouping::merged(const Shape& shape, const Ints& roles, size_t wanted_rank) {
  struct Group {
    size_t axes;
    int64_t role;
    bool is_fixed;
  };
  std::vector<Group> groups;
  for (size_t axis = 0; axis < shape.size(); ++axis) groups.push_back({1, roles[axis], shape[axis].is_constant()});
  for (const bool only_fixed : {true, false}) {
    for (size_t right = groups.size(); right-- > 1 && groups.size() > wanted_rank;) {
      const Group a = groups[right - 1];
      const Group b = groups[right];
      if (a.role != b.role && a.role != kAnyRole && b.role != kAnyRole) continue;
      if (only_fixed && !(a.is_fixed && b.is_fixed)) continue;
      groups[right - 1] = {a.axes + b.axes, std::max(a.role, b.role), a.is_fixed && b.is_fixed};
      groups.erase(groups.begin() + static_cast<ptrdiff_t>(right));
    }
  }
  if (groups.size() > wanted_rank) return std::nullopt;
  Regrouping regrouping;
  for (const Group& group : groups)
    regrouping.new_axes_.insert(regrouping.new_axes_.end(), group.axes, regrouping.rank_++);
  return regrouping;
}

Shape Regrouping::apply(const Shape& shape) const {
  if (shape.empty()) return shape;
  const size_t offset = new_axes_.size() - shape.size();
  const size_t first = rank_ >= new_axes_.size() ? 0 : new_axes_[offset];
  Shape result(rank_ - first, 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& dim = result[new_axes_[offset + axis] - first];
    dim = dim * shape[axis];
  }
  return result;
}

Ints Regrouping::spread(std::span<const int64_t> entries, int64_t neutral) const {
  Ints result(rank_, neutral);
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    if (entries[axis] != neutral) result[new_axes_[axis]] = entries[axis];
  }
  return result;
}

}  // namespace tensoropt
