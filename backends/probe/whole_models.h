// What no single node shows: subgraphs, sequences, functions, versions and the form of the file.
#pragma once

#include "backends/probe/facts.h"
#include "backends/probe/trials.h"

namespace tensoropt::probe {

// Those that are tried only in company.
std::vector<Op> whole_model_operators();
// False if it is none of those.
bool measure_in_company(Op op, Trials& trials, Facts& facts);
void measure_file(Trials& trials, Facts& facts);

}  // namespace tensoropt::probe
