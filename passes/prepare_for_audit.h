#pragma once

#include "passes/rewrite/options.h"

namespace tensoropt {

// Makes the interface edits and infers shapes. For a target with limits it also inlines local functions, since a
// body's shapes are known only where it is called.
void prepare_for_audit(Model& model, const Options& options);

}  // namespace tensoropt
