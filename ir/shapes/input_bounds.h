#pragma once

#include <string>

#include "ir/model.h"

namespace tensoropt {

// Notes a promise such as "0 <= mask <= 1" in Model::input_bounds. False if the text is not about an input's values;
// a dim of the same name comes first. Throws InputError if it can never hold.
bool assume_of_values(Model& model, const std::string& text);

}  // namespace tensoropt
