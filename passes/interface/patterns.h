// Names with * and ? in them.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace tensoropt {

bool is_pattern(std::string_view text);

// "; the nearest names are 'a', 'b', 'c'", or nothing if there are no names.
std::string nearest_names(std::string_view pattern, const std::vector<std::string>& names);

// The same, unless suggestion() has something better for a plain name.
std::string suggestion_or_nearest(std::string_view wrong, const std::vector<std::string>& names);

struct ChosenValue {
  Value* value;
  bool is_by_pattern;
};

// The values of the main graph that the flag's words name, each once. A word that is a value's name means that value;
// a pattern means the results of nodes that match it, in the graph's order. Throws InputError.
std::vector<ChosenValue> choose_values(Model& model, std::string_view flag, const std::vector<std::string>& words);

}  // namespace tensoropt
