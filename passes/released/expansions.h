// The first release's entry to the standard's definitions. They are now the last rows of the table of lowerings.
#pragma once

#include "passes/opset/step.h"

namespace tensoropt {

// Replaces a node by the older operators that ONNX's standard defines it with. Refuses if there are none.
void replace_by_standard_expansion(Step& step);

}  // namespace tensoropt
