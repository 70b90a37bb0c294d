// Emits operators in the form that the model's opset has.
#pragma once

#include "ir/node_queries.h"
#include "passes/rewriter.h"

namespace tensoropt {

Value& int_vector(Rewriter& rewriter, const Ints& values, ElemType elem = ElemType::kInt64);
Value& number(Rewriter& rewriter, ElemType elem, double value);

// A constant in another shape. Null if the value is no constant, or if a copy for this user would pass --fold-limit.
Value* reshaped_constant(Rewriter& rewriter, Value& value, const Ints& dims);

// `target` may hold 0 and -1.
Value& emit_reshape(Rewriter& rewriter, Value& value, const Ints& target);
Value& emit_squeeze(Rewriter& rewriter, Value& value, const Ints& axes);
Value& emit_unsqueeze(Rewriter& rewriter, Value& value, const Ints& axes);
Value& emit_transpose(Rewriter& rewriter, Value& value, const Ints& order);
Value& emit_cast(Rewriter& rewriter, Value& value, ElemType to);
Value& emit_concat(Rewriter& rewriter, const Values& parts, int64_t axis);
// With no axes, over all.
Value& emit_reduction(Rewriter& rewriter, Op op, Value& value, const Ints& axes, bool keep_dims);
// Steps other than 1 need opset 10.
Value& emit_slice(Rewriter& rewriter, Value& value, const Ints& starts, const Ints& ends, const Ints& axes,
                  const Ints& steps = {});
Node& emit_split(Rewriter& rewriter, Value& value, int64_t axis, const Ints& sizes);

// The constant target, with 0 and -1, that reshapes `from` to `to` at every size of their dims, if there is one.
// A -1 is used only where the other dims cannot be 0; `wildcard` is an axis that had one: it keeps it,
// since that is the proof that the other dims are not 0.
std::optional<Ints> constant_reshape_target(const std::optional<Shape>& from, const Shape& to,
                                            std::optional<size_t> wildcard = {});

// The value in a shape with the same elements, by one node at most: null if that cannot be done.
Value* emit_reshape_to(Rewriter& rewriter, Value& value, const Shape& shape, std::optional<size_t> wildcard = {});

}  // namespace tensoropt
