// The forms of an operator that backends often refuse, and that have another spelling.
#pragma once

#include "backends/probe/case.h"

namespace tensoropt::probe {

struct Form {
  Case sample;
  // The lines of the clause that holds of such nodes.
  std::string conditions;
};

std::vector<Form> forms_of(Op op);

}  // namespace tensoropt::probe
