// Broadcasting by Tile.
#pragma once

#include <functional>
#include <span>

#include "passes/rewrite/builder.h"

namespace tensoropt {

// With ones in front.
Value& at_rank(Builder& b, Value& value, size_t rank);
// Repeats the dims of size 1 to reach `wanted`, of the same rank. Where that is not fixed, `sizes` computes it.
Value& tiled(Builder& b, Value& value, std::span<const Dim> wanted, const std::function<Value&()>& sizes);

}  // namespace tensoropt
