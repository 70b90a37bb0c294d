// The parts that the standard's attention and ONNX Runtime's share. Heads are [batch, heads, length, size].
#pragma once

#include "passes/lower/formulas.h"

namespace tensoropt {

// From and to [batch, length, heads * size].
Value& split_heads(Builder& b, Value& x, int64_t heads);
Value& merge_heads(Builder& b, Value& x);
// `past` may be null.
Value& after_past(Builder& b, Value* past, Value& x);
// Scaled by 1 / sqrt(size) if `scale` is 0. Each head of the keys serves several neighbouring ones of the queries.
Value& attention_scores(Builder& b, Value& queries, Value& keys, double scale);
Value& soft_capped(Builder& b, Value& scores, double cap);
Value& weighted_values(Builder& b, Value& weights, Value& values);
// [queries, keys], after any axes of `offset`: how far each key lies after its query. Query 0 stands at `offset`.
Value& key_distances(Builder& b, Value& scores, Value& offset);
// Turns the first features of each head. `cos` and `sin` are half as wide as those, and broadcast to the heads.
Value& rotated(Builder& b, Value& heads, Value& cos, Value& sin, const Extent& features, bool is_interleaved);

}  // namespace tensoropt
