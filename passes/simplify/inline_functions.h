#pragma once

#include "passes/rewrite/pass.h"

namespace tensoropt {

// Inlines every call with Options::inline_functions. Without it, only the calls of functions whose bodies cannot be
// made legal for all callers at once. A runtime may have its own kernel for a function, so this is not in the registry.
const Pass& inline_functions_pass();

}  // namespace tensoropt
