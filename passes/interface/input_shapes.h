#pragma once

#include <set>

#include "ir/model.h"

namespace tensoropt {

// --input-shape ("x:1,3,224,224") and then --dim ("batch=1"). Throws InputError.
void set_input_shapes(Model& model, const std::vector<std::string>& shapes, const std::vector<std::string>& dims);

// Whether the text is a well-formed --dim for none of these names.
bool names_another_dim(std::string_view text, const std::set<std::string>& names);

}  // namespace tensoropt
