#include "passes/lower/heads.h"

namespace tensoropt {
namespace {

Value& repeated_heads(Builder& b, Value& x, const Extent& heads) {
  if (proven_equal(heads.dim(), extent(x, 1).dim()) || extent(x, 1).is(1)) return x;
  return b.gather(x, b.div(positions(b, heads), (heads / extent(x, 1)).scalar(b)), 1);
}

}  // namespace

Value& split_heads(Builder& b, Value& x, int64_t heads) {
  return b.transpose(reshape(b, x, {extent(x, 0), extent(x, 1), heads, extent(x, 2) / heads}), {0, 2, 1, 3});
}

Value& merge_heads(Builder& b, Value& x) {
  return reshape(b, b.transpose(x, {0, 2, 1, 3}), {extent(x, 0), extent(x, 2), extent(x, 1) * extent(x, 3)});
}

Value& after_past(Builder& b, Value* past, Value& x) { return past != nullptr ? b.concat({past, &x}, 2) : x; }

// The queries are scaled, since the product of half floats may overflow.
Value& attention_scores(Builder& b, Value& queries, Value& keys, double scale) {
  const Extent size = extent(queries, 3);
  if (scale == 0 && size.dim().is_constant()) scale = 1 / std::sqrt(size.fixed());
  Value& scaled = scale != 0 ? b.mul(queries, scale) : b.div(queries, b.sqrt(size.scalar(b, queries.elem())));
  return b.matmul(scaled, b.transpose(repeated_heads(b, keys, extent(queries, 1)), {0, 1, 3, 2}));
}

Value& soft_capped(Builder& b, Value& scores, double cap) {
  return cap > 0 ? b.mul(b.tanh(b.div(scores, cap)), cap) : scores;
}

Value& weighted_values(Builder& b, Value& weights, Value& values) {
  return b.matmul(weights, repeated_heads(b, values, extent(weights, 1)));
}

Value& key_distances(Builder& b, Value& scores, Value& offset) {
  return b.sub(positions(b, extent(scores, 3)), b.add(b.unsqueeze(positions(b, extent(scores, 2)), {1}), offset));
}

Value& rotated(Builder& b, Value& heads, Value& cos, Value& sin, const Extent& features, bool is_interleaved) {
  const Extent half = features / 2;
  const auto member = [&](int64_t which) -> Value& {
    if (!is_interleaved) return part(b, heads, 3, half * which, half * (which + 1));
    return b.emit(Op::Slice, {&heads, &b.ints({which}), &features.vector(b), &b.ints({3}), &b.ints({2})});
  };
  Value& x = member(0);
  Value& y = member(1);
  Values parts{&b.sub(b.mul(x, cos), b.mul(y, sin)), &b.add(b.mul(x, sin), b.mul(y, cos))};
  if (is_interleaved)
    parts = {&reshape(b, b.concat({&b.unsqueeze(*parts[0], {4}), &b.unsqueeze(*parts[1], {4})}, 4),
                      extents(heads, 0, 3) + Extents{features})};
  if (!proven_equal(features.dim(), extent(heads, 3).dim()))
    parts.push_back(&part(b, heads, 3, features, extent(heads, 3)));
  return b.concat(parts, 3);
}

}  // namespace tensoropt
