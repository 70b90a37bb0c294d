// One --dim for many models.
#pragma once

#include "passes/rewrite/options.h"

namespace tensoropt {

// Lets a model lack a dim that another of them has. One that none has stays an error, since it is likely misspelt.
void share_dims_among(const std::vector<std::string>& paths, InterfaceEdits& edits);

}  // namespace tensoropt
