// What the lowerings share: sizes that may be dynamic, and a few recurring formulas. Only passes/lower/ includes this.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "ir/node_queries.h"
#include "passes/rewrite/builder.h"
#include "passes/rewrite/spelling.h"
#include "support/text.h"

namespace tensoropt {

using Lowerings = std::vector<Spelling>;

// One for each family's file.
void add_activation_lowerings(Lowerings& table);
void add_arithmetic_lowerings(Lowerings& table);
void add_attention_lowerings(Lowerings& table);
void add_basic_lowerings(Lowerings& table);
void add_comparison_lowerings(Lowerings& table);
void add_contrib_attention_lowerings(Lowerings& table);
void add_contrib_layer_lowerings(Lowerings& table);
void add_control_flow_lowerings(Lowerings& table);
void add_convolution_lowerings(Lowerings& table);
void add_einsum_lowerings(Lowerings& table);
void add_gather_lowerings(Lowerings& table);
void add_layout_lowerings(Lowerings& table);
void add_matrix_lowerings(Lowerings& table);
void add_normalization_lowerings(Lowerings& table);
void add_operand_lowerings(Lowerings& table);
void add_pooling_lowerings(Lowerings& table);
void add_quantization_lowerings(Lowerings& table);
void add_recurrent_lowerings(Lowerings& table);
void add_reduction_lowerings(Lowerings& table);
void add_resize_lowerings(Lowerings& table);
void add_sampling_lowerings(Lowerings& table);
void add_scan_lowerings(Lowerings& table);
void add_scatter_lowerings(Lowerings& table);
void add_selection_lowerings(Lowerings& table);
void add_signal_lowerings(Lowerings& table);
void add_standard_lowerings(Lowerings& table);

inline constexpr int kRoundsAndZero = kRounds | kLosesZeroSign;
inline constexpr double kInfinity = HUGE_VAL;
// For one node. docs/lowering.md states both.
inline constexpr int64_t kMostUnrolledNodes = 10'000;
inline constexpr uint64_t kMostUnrolledBytes = 64 << 20;

// A size: what inference knows of it, and how to compute it where that is no number.
class Extent {
 public:
  Extent(int64_t size = 0) : dim_(size) {}  // NOLINT(google-explicit-constructor)
  Extent(Dim dim, std::function<Value&(Builder&)> compute) : dim_(resolve(dim)), compute_(std::move(compute)) {}

  Dim dim() const { return dim_; }
  bool is(int64_t size) const { return dim_.is(size); }
  // Refuses unless it is a number.
  int64_t fixed() const;
  // As int64[1], and as a scalar.
  Value& vector(Builder& b) const;
  Value& scalar(Builder& b, ElemType elem = ElemType::kInt64) const;

 private:
  Dim dim_;
  std::function<Value&(Builder&)> compute_;
};

using Extents = std::vector<Extent>;

Extent operator+(const Extent& a, const Extent& b);
Extent operator-(const Extent& a, const Extent& b);
Extent operator*(const Extent& a, const Extent& b);
// Of sizes that are not negative, rounded down.
Extent operator/(const Extent& a, const Extent& b);
Extents operator+(Extents a, const Extents& b);
Extent product(std::span<const Extent> sizes);
// The shape that two broadcast to.
Extents broadcast(Extents a, Extents b);

// A negative axis counts from the end.
Extent extent(Value& x, int64_t axis);
// Of the axes [first, end).
Extents extents(Value& x, size_t first = 0, size_t end = SIZE_MAX);
// The elements of an integer vector, or the one of a scalar.
Extents extents_in(Value& sizes);
Value& vector_of(Builder& b, const Extents& sizes);

Value& reshape(Builder& b, Value& x, const Extents& shape);
Value& expand(Builder& b, Value& x, const Extents& shape);
// 0, 1, ... count - 1
Value& positions(Builder& b, const Extent& count, ElemType elem = ElemType::kInt64);
// A vector, shaped to broadcast along one axis of a tensor of that rank.
Value& along(Builder& b, Value& vector, size_t axis, size_t rank);
// The elements [first, end) of one axis.
Value& part(Builder& b, Value& x, size_t axis, const Extent& first, const Extent& end);
Value& move_axis(Builder& b, Value& x, size_t from, size_t to);
// With `fill`, or zeros. All amounts before the axes come first; a negative one crops.
Value& pad(Builder& b, Value& x, const Ints& amounts, Value* fill = nullptr);
// Indices as int64 that count from the front.
Value& from_front(Builder& b, Value& indices, const Extent& size);
// Where, for every type: runtimes have that operator for only a few.
Value& select(Builder& b, Value& condition, Quantity x, Quantity y);
// In a type for which runtimes have arithmetic: int32 for smaller integers and for bool.
Value& widened(Builder& b, Value& x);

size_t rank_of(const Value& x);
size_t axis_of(const Node& node, const Value& x);
bool holds_floats(const Value& x);
// The one element of a constant.
std::optional<double> single_number(const Value& x);
// Makes the spelling an approximation, unless the value is known to hold no infinity and no NaN.
void assume_finite(Builder& b, const Value& x);
void assume_no_nan(Builder& b, const Value& x);
// Refuses a spelling that would take more nodes, or a larger intermediate tensor, than is of any use.
void limit_nodes(int64_t count);
void limit_elements(const Extent& count);

}  // namespace tensoropt
