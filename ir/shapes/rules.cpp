#include "ir/shapes/rules.h"

#include "ir/node_queries.h"

namespace tensoropt {

void ShapeRules::add(std::initializer_list<Op> ops, ShapeRule rule) {
  for (const Op op : ops) standard_[static_cast<size_t>(op)] = rule;
}

void ShapeRules::add(std::string_view domain, std::initializer_list<std::string_view> names, ShapeRule rule) {
  for (const std::string_view name : names) others_[{domain, name}] = rule;
}

ShapeRule ShapeRules::find(const Node& node) const {
  if (node.callee != nullptr) return infer_call;
  if (node.op != Op::kUnknown) return standard_[static_cast<size_t>(node.op)];
  const bool breaks_schema = node.schema == nullptr && !schema_history(node.domain, node.op_type).empty();
  const auto found = others_.find({canonical_domain(node.domain), node.op_type});
  return found == others_.end() || has_references(node) || breaks_schema ? nullptr : found->second;
}

const ShapeRules& shape_rules() {
  static const ShapeRules kRules = [] {
    ShapeRules rules;
    for (const auto add :
         {add_elementwise_rules, add_reshaping_rules, add_indexing_rules, add_generator_rules, add_reduction_rules,
          add_matrix_rules, add_convolution_rules, add_image_rules, add_layer_rules, add_quantization_rules,
          add_sequence_rules, add_control_flow_rules, add_contrib_rules, add_machine_learning_rules}) {
      add(rules);
    }
    return rules;
  }();
  return kRules;
}

}  // namespace tensoropt
