// The passes that shrink a model, one a file.
#pragma once

#include "passes/pass.h"

namespace tensoropt {

const Pass& dead_code_pass();
const Pass& lift_constants_pass();
const Pass& share_shapes_pass();
const Pass& common_subexpressions_pass();
const Pass& no_ops_pass();
const Pass& no_op_broadcasts_pass();
const Pass& fold_constants_pass();
const Pass& reshapes_pass();
const Pass& implicit_broadcasts_pass();

}  // namespace tensoropt
