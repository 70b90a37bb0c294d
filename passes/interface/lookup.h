// Finds what a flag names. Each throws InputError, with a suggestion, if there is no such thing.
#pragma once

#include "ir/model.h"

namespace tensoropt {

struct InputSetting {
  Value* input;
  std::string_view setting;
};

// Splits "name:rest" after the name of an input, which may itself hold the separator.
InputSetting split_at_input(Model& model, std::string_view flag, std::string_view text, char separator,
                            std::string_view example);

Value& main_graph_value(Model& model, std::string_view flag, std::string_view name);

}  // namespace tensoropt
