#pragma once

#include "ir/model.h"

namespace tensoropt {

// --input-shape ("x:1,3,224,224") and then --dim ("batch=1"). Throws InputError.
void set_input_shapes(Model& model, const std::vector<std::string>& shapes, const std::vector<std::string>& dims);

}  // namespace tensoropt
