// The passes that repair what a target refuses, one a file.
#pragma once

#include "passes/pass.h"

namespace tensoropt {

const Pass& wrap_scalars_pass();
const Pass& spell_broadcasts_pass();

}  // namespace tensoropt
