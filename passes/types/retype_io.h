// --retype-io: inputs and outputs get types that the target has. Each returns those that it changed.
#pragma once

#include <vector>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

struct RetypedValue {
  std::string name;
  bool is_output;
  ElemType from;
  ElemType to;
};

// Callers then give only values that the new type holds.
std::vector<RetypedValue> retype_inputs(Rewriter& rewriter);
// Only with a proof that the values fit, or under --approximate.
std::vector<RetypedValue> retype_outputs(Rewriter& rewriter);

}  // namespace tensoropt
