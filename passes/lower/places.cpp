#include "passes/lower/places.h"

namespace tensoropt {

Value& element_places(Builder& b, Value& data, Value& indices, size_t axis) {
  const size_t rank = rank_of(data);
  const auto stride = [&](size_t at) -> Value& { return product(extents(data, at + 1)).scalar(b); };
  Value* offsets = nullptr;
  for (size_t other = 0; other < rank; ++other) {
    if (other == axis || extent(indices, other).is(1)) continue;
    Value& offset = along(b, b.mul(positions(b, extent(indices, other)), stride(other)), other, rank);
    offsets = offsets != nullptr ? &b.add(*offsets, offset) : &offset;
  }
  Value& own = b.mul(from_front(b, indices, extent(data, axis)), stride(axis));
  return offsets != nullptr ? b.add(own, *offsets) : own;
}

Value& slice_places(Builder& b, Value& data, Value& indices, size_t batch_axes) {
  const size_t last = rank_of(indices) - 1;
  const size_t end = batch_axes + static_cast<size_t>(needed_size(indices, last));
  if (end > rank_of(data) || end == batch_axes || batch_axes > last) throw Refusal("its indices do not fit its data");
  Value* places = nullptr;
  if (batch_axes > 0) {
    const Extents batch = extents(data, 0, batch_axes);
    places = &reshape(b, positions(b, product(batch)), batch + Extents(last - batch_axes, 1));
  }
  for (size_t axis = batch_axes; axis < end; ++axis) {
    Value& own =
        from_front(b, b.gather(indices, b.index(static_cast<int64_t>(axis - batch_axes)), last), extent(data, axis));
    places = places != nullptr ? &b.add(b.mul(*places, extent(data, axis).scalar(b)), own) : &own;
  }
  return *places;
}

}  // namespace tensoropt
