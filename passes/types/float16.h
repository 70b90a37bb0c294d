// --float16. It changes the types of values, which no rewrite may, and so works outside the rewriter.
#pragma once

#include <map>

#include "passes/types/retype_io.h"

namespace tensoropt {

struct HalfConversion {
  struct Kept {
    std::string op;
    std::string node;
    std::string reason;
  };
  std::vector<Kept> kept;
  std::vector<RetypedValue> retyped;
  int64_t converted_nodes = 0;
};

// Functions must be inlined, and shapes inferred. `observed` is what Options::observe gave.
HalfConversion convert_to_half(Builder& builder, const std::map<std::string, double>& observed);

// The reverse, for running: a float model that rounds each value that was half. Shapes must be inferred.
void spell_out_half_rounding(Model& model);

}  // namespace tensoropt
