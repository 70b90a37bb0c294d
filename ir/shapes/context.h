// What a shape rule sees, and the table of rules.
#pragma once

#include <array>
#include <initializer_list>
#include <map>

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

using ShapeRule = void (*)(ShapeContext&);

class ShapeRules {
 public:
  void add(std::initializer_list<Op> ops, ShapeRule rule);
  void add(std::string_view domain, std::initializer_list<std::string_view> names, ShapeRule rule);
  ShapeRule find(const Node& node) const;

 private:
  std::array<ShapeRule, kOpCount> standard_{};
  std::map<std::pair<std::string_view, std::string_view>, ShapeRule> others_;
};

const ShapeRules& shape_rules();

// One for each family's file.
void add_elementwise_rules(ShapeRules& rules);
void add_reshaping_rules(ShapeRules& rules);
void add_indexing_rules(ShapeRules& rules);
void add_generator_rules(ShapeRules& rules);
void add_reduction_rules(ShapeRules& rules);
void add_matrix_rules(ShapeRules& rules);
void add_convolution_rules(ShapeRules& rules);
void add_image_rules(ShapeRules& rules);
void add_layer_rules(ShapeRules& rules);
void add_quantization_rules(ShapeRules& rules);
void add_sequence_rules(ShapeRules& rules);
void add_control_flow_rules(ShapeRules& rules);
void add_contrib_rules(ShapeRules& rules);
void add_machine_learning_rules(ShapeRules& rules);

// Shared between families.
void same_as_first_input(ShapeContext& context);
void infer_call(ShapeContext& context);
std::optional<Shape> matmul_shape(const ShapeContext& context, const Shape* a, const Shape* b);
void infer_conv(ShapeContext& context, size_t weight_input);
void infer_global_pool(ShapeContext& context);

// After the shape rule: the elements of a small result, where they follow from the operands'.
void track_moved_elements(ShapeContext& context);
void track_computed_elements(ShapeContext& context);

// A float constant as a fraction over a power of two, if it is exactly a small one.
std::optional<std::pair<int64_t, int64_t>> small_fraction(double value);

}  // namespace tensoropt
