// The small steps of giving a part of a graph another element type.
#pragma once

#include <functional>
#include <vector>

#include "passes/rewrite/builder.h"

namespace tensoropt {

// Operands that have one type and change it together.
struct Slot {
  std::vector<Use> reads;
  Values writes;
};
// Of an If, Loop, Scan or SequenceMap: what it passes into, around and out of its subgraphs.
std::vector<Slot> slots_of(const Node& control);

// Of a tensor, or of the tensors in a sequence or an optional.
ElemType innermost_elem(const Type& type);
void set_innermost_elem(Type& type, ElemType elem);
void declare_elem(ValueInfo& info, ElemType elem);
// Its type and its declaration.
void set_elem(Value& value, ElemType elem);

// With `to` for the type of the result, where an attribute decides that.
Attributes with_result_type(const Node& node, ElemType from, ElemType to);

// Whether the target would take the node's types if these operands had this one.
bool target_takes(const Node& node, const Values& operands, ElemType elem, const Legality& legality);
// A constant is converted at once.
Value& in_type(Builder& builder, Value& value, ElemType to);
// Gives the value another type, and its uses a Cast back, which it returns.
Value& retype_behind_cast(Builder& builder, Value& value, ElemType to);
// The node in front of which a reader of the value can go first.
Node& place_after(const Value& value);

// Whether a small change of its operands can change its result by much.
bool jumps(const Node& node);

}  // namespace tensoropt
