#pragma once

#include "ir/model.h"

namespace tensoropt {

// Each is "old=new", for a value of the main graph. All are made at once, so two names can be swapped.
// Throws InputError.
void rename_values(Model& model, const std::vector<std::string>& renames);

}  // namespace tensoropt
