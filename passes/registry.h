#pragma once

#include <string>
#include <vector>

#include "passes/rewrite/options.h"
#include "passes/rewrite/pass.h"

namespace tensoropt {

// Has no rules: it stands for writing the inferred shapes into the model.
inline constexpr std::string_view kInferShapes = "infer-shapes";

// In the order in which they run.
const std::vector<const Pass*>& all_passes();

// Those that --passes and --skip leave. Throws InputError for a name that is no pass.
std::vector<const Pass*> selected_passes(const Options& options);

}  // namespace tensoropt
