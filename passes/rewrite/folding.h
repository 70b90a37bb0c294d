// Constant evaluation, for the folding pass and for fusions that compute new weights.
#pragma once

#include <optional>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// Whether the node's results depend on its operands alone, and may be stored in its place.
bool is_foldable(const Node& node);

// The node's results on these operands; nothing if it cannot be evaluated or they contradict what was inferred.
std::optional<std::vector<TensorPtr>> evaluate(const Node& node, const std::vector<TensorPtr>& operands,
                                               Builder& builder);

// The size of a value in a file, if its shape and type fix it.
std::optional<int64_t> stored_size(const Value& value);

// Evaluates the new nodes that compute `value` from constants, and gives it as a constant. Null if that fails.
Value* fold_now(Value& value, Builder& builder);

// Pays for a new version of a weight that its other users keep alive. False if that would pass --fold-limit.
bool may_replace_weight(const Value& weight, Builder& builder);

}  // namespace tensoropt
