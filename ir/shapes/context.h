// What a shape rule sees.
#pragma once

#include "ir/shapes/engine.h"

namespace tensoropt {

// Each output starts as a tensor of unknown rank, with the element type that the schema implies.
// A rule leaves unknown what it cannot prove, and calls fail() only if the node can never run.
class ShapeContext {
 public:
  ShapeContext(Engine& engine, Node& node, bool strict);

  Engine& engine() const { return engine_; }
  Node& node() const { return node_; }
  bool is_strict() const { return strict_; }

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  const std::vector<const Type*>& types() const { return inputs_; }
  // Unknown if the input is omitted.
  const Type& type(size_t input) const;
  // Null if the rank is not known.
  const Shape* shape(size_t input) const;
  // Unknown if there is no such axis.
  Dim dim(size_t input, int64_t axis) const;
  // The elements of a 1-D integer input, unknown where need be; nothing if their number is unknown.
  std::optional<Shape> shape_operand(size_t input) const;
  // The element of a one-element input that holds an integer, or unknown.
  Dim scalar_operand(size_t input) const;

  size_t output_count() const { return node_.outputs().size(); }
  Type& output(size_t index = 0);
  void set_shape(std::optional<Shape> shape, size_t index = 0) { output(index).shape = std::move(shape); }
  void set_rank(size_t rank, size_t index = 0) { set_shape(Shape(rank, Dim::unknown()), index); }
  // The output gets the element type and the shape of the input.
  void copy_type(size_t input, size_t index = 0);
  // The symbol that an axis of the first output gets if it stays unknown.
  Dim fresh(size_t axis) const;

  // Each learns what the node's running proves, or fails.
  Dim require_equal(Dim a, Dim b) const;
  void require_at_least(Dim dim, int64_t low) const;
  size_t require_axis(int64_t axis, size_t rank) const;
  Shape broadcast_shapes(std::span<const Dim> a, std::span<const Dim> b) const;
  [[noreturn]] void fail(std::string_view reason) const;

 private:
  Engine& engine_;
  Node& node_;
  bool strict_;
  std::vector<const Type*> inputs_;
  std::vector<std::unique_ptr<Type>> resolved_;
  std::vector<Type> outputs_;
  Type no_output_;
};

}  // namespace tensoropt
