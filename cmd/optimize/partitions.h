// The pieces that the target would run, for a summary.
#pragma once

#include "passes/rewrite/options.h"
#include "passes/target/partitions.h"

namespace tensoropt {

// Whether that takes inference, and so a second reading of the input.
bool may_be_split(const Options& options);

// Of the model as `check` would see it. It is read from `path`, unless `unedited` shows enough.
Partitions partitions_before(Model& unedited, const std::string& path, const Options& options);
Partitions partitions_after(Model& optimized, const Options& options);

}  // namespace tensoropt
