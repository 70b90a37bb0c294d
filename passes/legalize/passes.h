// The passes that repair what a target refuses, one a file.
#pragma once

#include <vector>

#include "passes/rewrite/pass.h"

namespace tensoropt {

const Pass& element_types_pass();
const Pass& wrap_scalars_pass();
const Pass& fit_ranks_pass();
const Pass& constant_operands_pass();
const Pass& spell_broadcasts_pass();
const Pass& part_operands_pass();
const Pass& lower_operators_pass();

// All of them, in the order in which they are tried on a node.
inline std::vector<const Pass*> legalize_passes() {
  return {&element_types_pass(),    &wrap_scalars_pass(),  &fit_ranks_pass(),      &constant_operands_pass(),
          &spell_broadcasts_pass(), &part_operands_pass(), &lower_operators_pass()};
}

}  // namespace tensoropt
