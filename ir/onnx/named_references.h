// Quantization annotations, sharding specs and training graphs refer to values by name.
// They pass through as they are, so the values that they name are pinned.
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace tensoropt {

std::vector<std::string_view> annotated_names(std::string_view tensor_annotation);
void pin_operands(Node& node);
// An initializer that training updates also stops being a constant.
void pin_training_references(std::string_view training_info, Graph& graph);

}  // namespace tensoropt
