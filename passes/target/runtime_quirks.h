// Where ONNX Runtime departs from the standard. Most models end up there, so no rewrite may lead into one of these
// faults, whatever the target.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace tensoropt {

// Why a simplification of `root` would make the runtime fail, or "".
std::string_view runtime_objection(const Node& root, const std::vector<Node*>& inserted,
                                   const std::vector<std::pair<Value*, Value*>>& replacements);
// Even with its optimizations off it drops a Cast that feeds a Cast to bool, so that 0.5 -> int -> bool comes out true.
bool joins_hazardous_casts(const std::vector<Node*>& inserted,
                           const std::vector<std::pair<Value*, Value*>>& replacements);
// With its optimizations on it computes (1 / x) * z as z / x, for integers too.
bool is_misfused_reciprocal(const Node& divide);
// With its optimizations on it drops arithmetic with an empty constant, and an Expand to an empty shape.
bool is_mistaken_for_no_op(const Node& node);
// Of each block of strings its Gather copies the first alone.
bool gathers_wrongly(const Value& data);
// Its MatMul does not stretch the left operand's batch dims if the right operand's, or its rows, may be empty.
bool stretches_left_batch(const Shape& wide, const Shape& narrow);

// Whether its results for this node must not be stored for every other backend, or it may abort on it.
bool runtime_misjudges(const Node& node);
// The same, for these operands only.
bool runtime_misjudges(const Node& node, const std::vector<TensorPtr>& operands);

}  // namespace tensoropt
