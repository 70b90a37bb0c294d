#pragma once

#include "backends/verification.h"

namespace tensoropt {

// verify_models in a process of its own. If ONNX Runtime crashes, or a step takes longer than
// VerifyOptions::timeout_seconds, the verdict is not kEqual and the problem says so.
Verification verify_models_guarded(const std::string& reference_path, const std::string& candidate_path,
                                   const VerifyOptions& options);

}  // namespace tensoropt
