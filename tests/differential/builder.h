// Adds nodes to a Program in the form that its opset has, and works out their shapes.
#pragma once

#include <functional>

#include "support/text.h"
#include "tests/differential/program.h"
#include "tests/helpers/random.h"

namespace tensoropt::fuzz {

// Thrown by an idiom that does not suit its operand or the opset. The generator then draws another.
struct Unfit {};
inline void require(bool condition) {
  if (!condition) throw Unfit();
}

inline constexpr ElemType kFloat = ElemType::kFloat;
inline constexpr ElemType kInt64 = ElemType::kInt64;
inline constexpr ElemType kBool = ElemType::kBool;
inline constexpr int64_t kEnd = INT64_MAX;

std::string list(const Ints& values);
Sizes broadcast(Sizes a, Sizes b);

class Builder : public test::Random {
 public:
  // A model for --fast-math gets no infinity and no NaN.
  Builder(uint64_t seed, bool for_fast_math);

  int64_t opset() const { return program.opset; }
  // Half the time, counted from the end.
  int64_t spelled_axis(int64_t axis, int64_t rank);
  int64_t any_axis(const Operand& x);
  Size any_size();
  Sizes any_shape();
  // A shape that stretches to `shape`.
  Sizes narrower(Sizes shape);
  // A shape that broadcasts with `shape`, and may widen it.
  Sizes compatible(const Sizes& shape);

  Operand declare(ElemType elem, Sizes shape);
  Operand input(ElemType elem, Sizes shape);
  Operand constant(ElemType elem, const Ints& dims, const std::vector<double>& values);
  Operand number(ElemType elem, double value) { return constant(elem, {}, {value}); }
  Operand weights(ElemType elem, const Sizes& shape);
  Operand ints(const Ints& values);
  Operand index(int64_t value);
  Operand filled(ElemType elem, const Sizes& shape, double value);
  // An earlier value, a constant, a fill, an Expand or a new input.
  Operand some(ElemType elem, const Sizes& shape);
  // The size as an int64 scalar, or the sizes as a vector, computed as exporters do.
  Operand size_value(const Size& size);
  Operand shape_value(const Sizes& sizes);

  // `op` may carry attributes. The results are as inexact and as wild as the operands.
  Operands emit_many(const std::string& op, const Operands& operands, Operands results);
  Operand emit(const std::string& op, const Operands& operands, ElemType elem, Sizes shape);
  Operand unary(const std::string& op, const Operand& x) { return emit(op, {x}, x.elem, x.shape); }
  // Notes that the value, and so all that is computed from it, is less exact or may not be finite.
  Operand loosen(Operand value, Exactness exactness, bool is_wild = false);
  Operand rounded(const Operand& value) { return loosen(value, Exactness::kRounded); }

  Operand binary(const std::string& op, const Operand& a, const Operand& b);
  Operand cast(const Operand& x, ElemType to);
  Operand shape_of(const Operand& x) { return emit("Shape", {x}, kInt64, {x.rank()}); }
  Operand expand(const Operand& x, const Sizes& target);
  Operand reshape(const Operand& x, const Sizes& shape);
  Operand unsqueeze(const Operand& x, Ints axes);
  Operand squeeze(const Operand& x, Ints axes);
  Operand transpose(const Operand& x, const Ints& order);
  Operand concat(const Operands& parts, int64_t axis);
  Operand slice(const Operand& x, int64_t axis, const Size& start, const Size& end, int64_t step = 1);
  Operand gather(const Operand& x, int64_t axis, const Operand& indices);
  Operand reduce(const std::string& op, const Operand& x, Ints axes, bool keeps_dims);

  // The text of a subgraph, or of a function's signature and body, whose nodes `fill` adds.
  std::string subgraph(const Operands& inputs, const std::function<Operands()>& fill, bool is_function = false);

  Program program;
  // What idioms may build on.
  Operands visible;
  bool is_for_fast_math;
  int depth = 0;

 private:
  Operand literal(ElemType elem, const Ints& dims, const std::string& values);
  Operand given_at_run_time(const Sizes& elements);
  Operand with_axes(const std::string& op, const Operand& x, Ints axes, int64_t rank, Sizes shape);
  Operand holder_of(const Size& size);

  bool in_function_ = false;
  int names_ = 0;
};

}  // namespace tensoropt::fuzz
