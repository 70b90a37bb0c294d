// Where a symbolic integer can be had at the point that a walk has reached, and at what cost.
#pragma once

#include "passes/rewrite/rewriter.h"
#include "passes/simplify/scoped_table.h"

namespace tensoropt {

class DimSources {
 public:
  // Records the value's dims, and its elements if it is an integer tensor whose elements are all known.
  void add(Value& value);
  // An earlier value with the same type, shape and elements.
  Value* find_twin(const Value& value) const;

  // An earlier tensor whose shape is these dims.
  Value* find_tensor(std::span<const Dim> shape) const;

  struct Mark {
    size_t values;
    size_t axes;
    size_t tensors;
  };
  Mark mark() const { return {values_.mark(), axes_.mark(), tensors_.mark()}; }
  void forget_after(Mark mark);

  // A run of a vector's elements, and how to get it.
  struct Piece {
    enum class Kind : uint8_t { kConstant, kAsItIs, kFromScalar, kFromVector, kFromShape };
    Kind kind;
    Value* source;
    Ints numbers;  // the constants, or the positions in the source or its shape
  };
  struct Plan {
    std::vector<Piece> pieces;
    bool is_scalar = false;
    int cost = 0;  // in new nodes
  };

  // The cheapest way found to make an int64 scalar or vector.
  std::optional<Plan> plan(const std::vector<Dim>& elements, bool is_scalar, int64_t opset) const;
  Value& build(const Plan& plan, Rewriter& rewriter);
  // The values that building the plan would read.
  Values operands(const Plan& plan, int64_t opset) const;

 private:
  struct Axis {
    Value* tensor;
    size_t axis;
  };

  Value* find_value(std::span<const Dim> elements, bool is_scalar) const;
  const Axis* find_axis(Dim dim) const;
  Value* find_shape_of(const Value& tensor) const;
  std::optional<Piece> longest_piece(std::span<const Dim> elements, int64_t opset) const;
  int cost_of(const Piece& piece, bool is_scalar, int64_t opset) const;
  Value& build_piece(const Piece& piece, bool is_scalar, Rewriter& rewriter) const;

  ScopedTable<Value*> values_;
  ScopedTable<Axis> axes_;
  ScopedTable<Value*> tensors_;
};

// Its elements under the facts known now, if it is an integer or boolean tensor and all are known.
std::optional<std::vector<Dim>> known_elements(const Value& value);

}  // namespace tensoropt
