#pragma once

#include <string>

namespace tensoropt::fuzz {

// ONNX Runtime starts at opset 7, so an older model is restated for it, here and not by the converter under test.
// Takes and gives a binary model. A node that lacks broadcast=1 where its operands need it throws RunError.
std::string runnable(const std::string& bytes);

}  // namespace tensoropt::fuzz
