// Keeps the shapes that a file states in step with a change to its inputs.
#pragma once

#include <map>
#include <set>

#include "ir/model.h"

namespace tensoropt {

// What each dim's name becomes: a size or another name.
using DimValues = std::map<std::string, DeclaredDim, std::less<>>;

// Throws InputError if the name already has another value.
void add_dim_value(DimValues& values, std::string_view flag, const std::string& name, const DeclaredDim& value);

// The names of the inputs' dims, and the names within those that are expressions.
std::set<std::string> input_dim_names(const Model& model);

// In inputs, outputs and value_info, and also within expressions such as "past + 1".
void substitute_dims(Model& model, const DimValues& values);

// Drops what the file states of the sizes of everything that is computed from these inputs.
void forget_sizes_after(Model& model, const Values& inputs);

}  // namespace tensoropt
