// Whether a target takes scalars in an operator, from its profile and from what ONNX itself demands.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "passes/target/legality.h"

namespace tensoropt {

enum class Verdict : uint8_t { kYes, kNo, kPartly, kUnknown };
inline constexpr std::array<std::string_view, 4> kVerdicts{"yes", "no", "partly", "unknown"};

struct OperandSupport {
  std::string name;
  bool is_output = false;
  Verdict verdict = Verdict::kUnknown;
  Provenance provenance;
};

struct OperatorSupport {
  std::string op;
  std::string native;
  // Of the required inputs that carry data. A refused scalar result turns a yes into partly.
  Verdict verdict = Verdict::kUnknown;
  bool absent = false;
  Provenance provenance;
  // The inputs that carry data, and the first output if the profile speaks of it.
  std::vector<OperandSupport> operands;
};

// The operators of the default domain, sorted.
std::vector<std::string> standard_operators();

// `op` is "Relu" or "com.microsoft.Gelu".
OperatorSupport scalar_support(const std::string& op, const Legality& legality);

}  // namespace tensoropt
