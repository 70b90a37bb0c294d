// Reading the dim expressions that users type. to_string(Dim) writes the same syntax.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/dim/dim.h"

namespace tensoropt {

// Gives the dim for a name, or throws.
using DimLookup = std::function<Dim(std::string_view)>;

// Integers and names under + - * // % ( ), min, max and broadcast. Throws InputError.
Dim parse_dim(std::string_view text, const DimLookup& lookup);

// `difference` is 0, or else at least 0.
struct DimCondition {
  Dim difference;
  bool is_equality = false;
};

// Expressions joined by >=, >, <=, < or ==, as in "1 <= seq <= 512". Throws InputError.
std::vector<DimCondition> parse_dim_conditions(std::string_view text, const DimLookup& lookup);

bool is_identifier(std::string_view text);

}  // namespace tensoropt
