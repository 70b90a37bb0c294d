// What each operator does with its operands. Passes ask this table and keep no lists of their own.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tensoropt {

// kUnknown stands for everything that a rewrite must leave alone: other domains, newer opsets, calls of functions
// and nodes that break their schema. kReturn is the node that holds a graph's outputs.
enum class Op : uint8_t {
  kUnknown,
  kReturn,
#define OP(name, ...) name,
#include "ir/op_table.def"
#undef OP
};
inline constexpr size_t kOpCount = static_cast<size_t>(Op::Xor) + 1;

inline constexpr int64_t kLastOpsetWithBroadcastFlag = 6;
inline constexpr int64_t kFirstOpsetWithExpand = 8;

enum class Role : char {
  kData = 'd',
  kBothWays = 'b',   // broadcasts against the other operands
  kOneWay = 'o',     // stretches to a shape that the other operands decide
  kBatch = 'm',      // broadcasts in all but its last two dims
  kScalar = 's',     // one number; ONNX requires rank 0 of most
  kIndices = 'i',    // its rank sets the result's
  kParameter = 'p',  // a shape, axes, a scale
  kTypeOnly = 't',
};

enum Trait : uint8_t {
  kElementwise = 1 << 0,  // each result element depends only on the elements that broadcast to it
  kCommutative = 1 << 1,
  kReduction = 1 << 2,  // has axes and keepdims
  kReshaping = 1 << 3,  // keeps the elements and their order
  kRandom = 1 << 4,
  kControlFlow = 1 << 5,
  kQuantization = 1 << 6,
  kSizedByData = 1 << 7,  // the values of its data decide its result's sizes
};

Op find_op(std::string_view name);
std::string_view name_of(Op op);
bool has_trait(Op op, Trait trait);
bool is_among(Op op, std::initializer_list<Op> ops);
// Before an operator broadcasts as NumPy does, its operands are plain data.
Role operand_role(Op op, size_t input, int64_t opset);
// Whether the operator, at this opset, predates NumPy broadcasting.
bool predates_broadcasting(Op op, int64_t opset);
// The least rank that ONNX allows its first operand.
int least_rank(Op op);

inline bool carries_data(Role role) {
  return role != Role::kScalar && role != Role::kParameter && role != Role::kTypeOnly;
}
inline bool broadcasts(Role role) { return role == Role::kBothWays || role == Role::kOneWay || role == Role::kBatch; }

}  // namespace tensoropt
