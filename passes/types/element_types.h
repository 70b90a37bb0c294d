#pragma once

#include "passes/rewrite/pass.h"

namespace tensoropt {

// passes/legalize/passes.h lists it with the other repairs.
const Pass& element_types_pass();

}  // namespace tensoropt
