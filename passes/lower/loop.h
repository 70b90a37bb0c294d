// Emits a Loop whose body is written as a formula.
#pragma once

#include "passes/lower/formulas.h"

namespace tensoropt {

// `body` gets the trip's number and the carried values, and gives their next ones and then what is to be stacked.
Node& emit_loop(Builder& b, const Values& operands,
                const std::function<Values(Value& trip, const Values& carried)>& body);

}  // namespace tensoropt
