// Runs one node in another element type, between Casts.
#pragma once

#include "passes/rewrite/builder.h"
#include "passes/rewrite/spelling.h"

namespace tensoropt {

// Whether values of `from` may be held in `to` at all.
bool is_stand_in(ElemType to, ElemType from);

// For each group of operands whose type the target refuses, and whose values are proven to fit `to`.
Spelled retype_node(const Node& node, Builder& builder, ElemType to);
// The same with no proof, under --approximate.
Spelled retype_without_proof(const Node& node, Builder& builder);

// "'ids' may be from 0 to 4000000000, which int32 does not hold"
std::string misfit_text(const Value& value, Builder& builder, ElemType to);

}  // namespace tensoropt
