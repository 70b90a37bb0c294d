// One model's way from its file to its output.
#pragma once

#include "cmd/optimize/summary.h"

namespace tensoropt {

struct Job {
  std::string input;
  std::string output;
  Options options;
  bool external_data = false;
  bool best_effort = false;
  bool strict = false;
  bool shows_progress = false;
  // While verifying, where there is no terminal.
  bool logs_progress = false;
  std::optional<VerifyOptions> verify;
  std::string dump_folder;
  // --inputs, which --float16 watches even where nothing is verified.
  std::vector<std::string> input_files;
};

// Logs warnings and what keeps the output from being written. Throws InputError.
Summary run_job(const Job& job);

}  // namespace tensoropt
