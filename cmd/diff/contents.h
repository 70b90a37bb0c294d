// Types, tensors and attributes in words, and how two of them differ.
#pragma once

#include "ir/graph.h"

namespace tensoropt {

// As the file states it.
std::string declared_text(const ValueInfo* info);
// Its type, and its elements if they are few.
std::string weight_text(const Value& weight);
std::string attribute_text(const Attribute& attribute);

// Graphs are compared elsewhere, so here only their number counts.
bool same_attribute(const Attribute& a, const Attribute& b);
// Bit for bit; "" if they do not differ. Large ones are read in parts.
std::string weight_difference(const Value& a, const Value& b);

}  // namespace tensoropt
