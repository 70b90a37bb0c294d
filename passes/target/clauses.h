// Whether a node meets the conditions of a profile's clauses.
#pragma once

#include "ir/graph.h"
#include "passes/target/profile.h"

namespace tensoropt {

// In this order, so that the least of several is their conjunction.
enum class Truth : uint8_t { kFalse, kUnknown, kTrue };

Truth holds(const OperandCondition& condition, const Node& node, Operand operand);
// `opset` is the one in force for the node.
Truth holds(const Clause& clause, const Node& node, int64_t opset);

// The limits under which the operand would no longer meet the condition, for the repairs to aim at.
Limits limits_that_escape(const OperandCondition& condition, const Value& operand);

}  // namespace tensoropt
