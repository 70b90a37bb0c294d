// Runs two models on the same inputs and compares their results.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/runtime/compare.h"

namespace tensoropt {

struct VerifyOptions {
  // .npz files, one run each. With none, inputs are made up.
  std::vector<std::string> input_files;
  Tolerance tolerance;
  uint64_t seed = 0;
  // Conditions that made-up sizes must meet.
  std::vector<std::string> assumptions;
  // Inputs and outputs that are scalars in the reference and [1] in the candidate.
  std::vector<std::string> lifted;
  // For each load and each run under verify_models_guarded. 0 is no limit.
  double timeout_seconds = 120;
  // Called before each load and each run.
  std::function<void(bool is_reference, const std::string& step)> on_step;
  // The candidate was converted to float16: each of its half results is rounded, which ONNX Runtime would not do.
  bool rounds_halves = false;
  // Its inputs and outputs may have other element types than the reference's.
  bool converts_types = false;
  // If set, the candidate runs behind this command, as CommandBackend has it.
  std::string backend_command;
  bool backend_serves = false;
  // Either model may lack inputs that the other, or a file, has.
  bool drops_inputs = false;
  // No made-up size is 0.
  bool avoids_empty_inputs = false;
};

struct Verification {
  enum class Verdict : uint8_t { kEqual, kDifferent, kNotRun };
  struct Output {
    std::string name;
    Difference worst;
    bool is_random = false;  // it depends on noise, which both models drew alike
  };

  Verdict verdict = Verdict::kNotRun;
  std::vector<Output> outputs;
  // The inputs of each run that the reference accepted.
  std::vector<std::string> runs;
  // Why it is not kEqual.
  std::string problem;
  // How the models were changed or held, so that they could be compared.
  std::vector<std::string> notes;
};

// Each path is one that read_model takes. Throws InputError.
Verification verify_models(const std::string& reference_path, const std::string& candidate_path,
                           const VerifyOptions& options);

}  // namespace tensoropt
