#include "passes/lower/table.h"

#include "passes/lower/formulas.h"
#include "passes/types/retype_node.h"
#include "support/errors.h"

namespace tensoropt {

std::span<const Spelling> lowerings() {
  static const Lowerings kTable = [] {
    // It comes first, so that it competes with each lowering whose own nodes would need it.
    Lowerings table{{"retype-without-proof",
                     {},
                     retype_without_proof,
                     kExact,
                     "The same operator in int32 or float, between Casts",
                     "The target lacks its type; needs `--approximate`"}};
    for (const auto add : {add_activation_lowerings,    add_arithmetic_lowerings,    add_attention_lowerings,
                           add_basic_lowerings,         add_comparison_lowerings,    add_contrib_attention_lowerings,
                           add_contrib_layer_lowerings, add_control_flow_lowerings,  add_convolution_lowerings,
                           add_einsum_lowerings,        add_gather_lowerings,        add_layout_lowerings,
                           add_matrix_lowerings,        add_normalization_lowerings, add_pooling_lowerings,
                           add_quantization_lowerings,  add_recurrent_lowerings,     add_reduction_lowerings,
                           add_resize_lowerings,        add_sampling_lowerings,      add_scan_lowerings,
                           add_scatter_lowerings,       add_selection_lowerings,     add_signal_lowerings,
                           add_operand_lowerings,       add_standard_lowerings})
      add(table);
    return table;
  }();
  return kTable;
}

std::span<const Spelling> lowering_named(std::string_view name) {
  const auto found = std::ranges::find(lowerings(), name, &Spelling::name);
  if (found == lowerings().end()) throw InternalError(cat("there is no lowering ", name));
  return {found, 1};
}

}  // namespace tensoropt
