// The first release's way to emit operators. New code calls the members of Builder.
#pragma once

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {

inline Value& int_vector(Builder& b, const Ints& values, ElemType elem = ElemType::kInt64) {
  return b.ints(values, elem);
}
inline Value& number(Builder& b, ElemType elem, double value) { return b.scalar(elem, value); }
inline Value* reshaped_constant(Builder& b, Value& value, const Ints& dims) { return b.reshaped_constant(value, dims); }
inline Value& emit_reshape(Builder& b, Value& value, const Ints& target) { return b.reshape(value, target); }
inline Value& emit_squeeze(Builder& b, Value& value, const Ints& axes) { return b.squeeze(value, axes); }
inline Value& emit_unsqueeze(Builder& b, Value& value, const Ints& axes) { return b.unsqueeze(value, axes); }
inline Value& emit_transpose(Builder& b, Value& value, const Ints& order) { return b.transpose(value, order); }
inline Value& emit_cast(Builder& b, Value& value, ElemType to) { return b.cast(value, to); }
inline Value& emit_concat(Builder& b, const Values& parts, int64_t axis) { return b.concat(parts, axis); }
inline Value& emit_reduction(Builder& b, Op op, Value& value, const Ints& axes, bool keep_dims) {
  return b.reduce(op, value, axes, keep_dims);
}
inline Value& emit_slice(Builder& b, Value& value, const Ints& starts, const Ints& ends, const Ints& axes,
                         const Ints& steps = {}) {
  return b.slice(value, starts, ends, axes, steps);
}
inline Node& emit_split(Builder& b, Value& value, int64_t axis, const Ints& sizes) {
  return b.split(value, axis, sizes);
}
inline Value* emit_reshape_to(Builder& b, Value& value, const Shape& shape, std::optional<size_t> wildcard = {}) {
  return b.reshape_to(value, shape, wildcard);
}

}  // namespace tensoropt
