#pragma once

#include "cmd/options/model_source.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

// "--dim batch=1 --input-shape x:1,3", quoted for a shell: what `options` lack to make every input static, at small
// sizes that the model's shapes allow.
std::string flags_for_static_inputs(ModelSource& source, Options options);

}  // namespace tensoropt
