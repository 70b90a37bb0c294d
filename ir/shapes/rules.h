// The table of shape rules, and what their files share.
#pragma once

#include <array>
#include <initializer_list>
#include <map>

#include "ir/shapes/context.h"

namespace tensoropt {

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

}  // namespace tensoropt
