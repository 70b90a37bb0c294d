// --from: inner values become the inputs. Both throw InputError.
#pragma once

#include "passes/interface/patterns.h"

namespace tensoropt {

// Gives each value's readers a new input, with its name and its inferred type. What made the value is still there.
void cut_at(Model& model, std::vector<ChosenValue>& values);

// Removes what only the old values needed, and puts the new inputs first.
void finish_cut(Model& model, const std::vector<ChosenValue>& inputs);

}  // namespace tensoropt
