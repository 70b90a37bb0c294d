#include "passes/lower/tiling.h"

#include "ir/node_queries.h"
#include "support/text.h"

namespace tensoropt {

Value& at_rank(Builder& b, Value& value, size_t rank) {
  if (needed_shape(value).size() > rank) throw Refusal(cat(quote(value.name), " has too high a rank"));
  return b.unsqueeze(value, axis_range(0, rank - value.rank()));
}

Value& tiled(Builder& b, Value& value, std::span<const Dim> wanted, const std::function<Value&()>& sizes) {
  const Shape shape = needed_shape(value);
  if (proven_equal(shape, wanted)) return value;
  Shape repeats;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool stays = proven_equal(shape[axis], wanted[axis]) || proven_different(shape[axis], 1);
    repeats.push_back(stays ? 1 : (shape[axis].is(1) ? wanted[axis] : Dim::unknown()));
  }
  if (const auto fixed = constant_values(repeats)) return b.emit(Op::Tile, {&value, &b.ints(*fixed)});
  // 1 + (size == 1) * (wanted - 1), since a quotient would fail at size 0.
  Value& ones = b.ints(Ints(shape.size(), 1));
  Value& stretches = b.cast(b.emit(Op::Equal, {&b.sizes(value, 0, shape.size()), &ones}), ElemType::kInt64);
  Value& more = b.insert(6, Op::Sub, {&sizes(), &ones}).output();
  Value& extra = b.insert(6, Op::Mul, {&stretches, &more}).output();
  return b.emit(Op::Tile, {&value, &b.insert(6, Op::Add, {&extra, &ones}).output()});
}

}  // namespace tensoropt
