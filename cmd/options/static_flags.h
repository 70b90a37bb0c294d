#pragma once

#include <string>

#include "ir/model.h"

namespace tensoropt {

// "--dim batch=1 --input-shape x:1,3", quoted for a shell: the flags that make every input static, each dim at the
// least size that the model is known to need. Shapes must be inferred.
std::string flags_for_static_inputs(const Model& model);

}  // namespace tensoropt
