// Many models, each in a process of its own, so that none can stop the others.
#pragma once

#include "cmd/optimize/job.h"

namespace tensoropt {

struct BatchEntry {
  std::string input;
  std::string output;
  int status = 0;
  // The first error, if the status is not 0.
  std::string error;
  // Empty if the job did not get that far.
  std::string summary_json;
  std::string details_text;
};

// Under the input's own name.
std::string output_in(const std::string& folder, const std::string& input);

// Runs `pattern` on each input. Throws InputError, before any work, if one output would replace another's files.
std::vector<BatchEntry> run_batch(const Job& pattern, const std::vector<std::string>& inputs, const std::string& folder,
                                  size_t at_once);

std::string batch_text(const std::vector<BatchEntry>& entries);
std::string batch_json(const std::vector<BatchEntry>& entries);

}  // namespace tensoropt
