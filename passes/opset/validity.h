// Whether a node, as it stands, is valid under another opset's schema.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// How its operands or attributes break that schema, or "".
std::string signature_problem(Node& node, int64_t opset);

// The signature and the types. `origin` is the schema that it was valid under. Throws Refusal.
void check_valid(Node& node, const Schema& origin, int64_t opset);

// Removes the attributes that `schema` lacks and that ask for nothing but what it does anyway.
void drop_idle_attributes(Node& node, const Schema& schema);

}  // namespace tensoropt
