// The runs of an original model that another is held to.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/verification.h"

namespace tensoropt {

struct ReferenceRun {
  std::string label;
  Feed feed;
  std::vector<RunValue> results;
};

// On VerifyOptions::input_files, where a failure is an InputError; or else on the made-up inputs that the model
// accepts, where RunError is thrown if there are none.
std::vector<ReferenceRun> run_reference(LoadedModel& loaded, Model& model, const Model& candidate,
                                        const VerifyOptions& options);

// Tells VerifyOptions::on_step. With no inputs, the step is to load the model.
void announce(const VerifyOptions& options, bool is_reference, const std::string& inputs = "");
// On one line, and not too long.
std::string brief(const RunError& error);

// Those that are no input of the model.
void drop_unknown_arrays(Feed& feed, const Model& model);

}  // namespace tensoropt
