// Questions that several rules ask.
#pragma once

#include <optional>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

inline constexpr std::string_view kRoundingIsAmplified = "the model later rounds this value or uses it as a phase";

// Both shapes are known, and equal at every size of their dims.
bool same_shape(const Value& a, const Value& b);

// The value that every element has, bit for bit: of a constant, or of a ConstantOfShape, Expand or reshape of one.
std::optional<double> uniform_value(const Value& value);
// The same for a constant of one element.
std::optional<double> single_value(const Value& value);

// The other operand of a node with two, if `value` is one of them.
Value* other_operand(const Node& node, const Value& value);
// The only node that reads the value, if it is that operator and in the same graph.
Node* only_user_if(const Value& value, Op op);

// What the producer of a single-use value is, if it is that operator and in the same graph as its user.
Node* private_producer(const Value& value, Op op);

// The same for whichever operator makes it.
Node* private_producer(const Value& value);
// What the value is a reshape of, through any number of them; or else the value itself.
Value& unreshaped(Value& value);

// The other operand of an Add or Mul, and the number that is one of them. The first is null if there is no such number.
std::pair<Value*, double> split_off_number(const Node* node);
// The operand of a Mul or Div by a number, and the factor. The first is null for any other node.
std::pair<Value*, double> split_off_factor(const Node* node);
// Whether `value` is Pow(base, exponent), or base * base for 2.
bool is_power_of(const Value& value, const Value& base, int exponent);

// Whether so intricate an operator may be brought in. A probe tries only a plain form of it, which proves too little.
bool is_vouched_for(Op op, const Rewriter& rewriter);

// What an Expand or a ConstantOfShape broadcasts to the shape in its last operand; null if it cannot be made.
Value* unexpanded(const Node& node, Rewriter& rewriter);
// Whether its elements, in order, are 0, 1, 2, ...
bool counts_up_from_zero(const Value& value);
// Where a Reshape's target has its -1.
std::optional<size_t> wildcard_axis(const Node& node);
// The amounts of a Pad that only adds zeros, as numbers.
std::optional<Ints> zero_padding(const Node& pad);

}  // namespace tensoropt
