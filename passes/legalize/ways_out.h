// Tells what a user can do about each node that stayed illegal, from why its spellings failed.
#pragma once

#include <vector>

#include "passes/rewrite/rewriter.h"
#include "passes/target/audit.h"

namespace tensoropt {

// Sharpens the remedies. With Options::explain, it also returns the failures of each node.
std::vector<Chain> find_ways_out(std::vector<Complaint>& complaints, Rewriter& rewriter);

}  // namespace tensoropt
