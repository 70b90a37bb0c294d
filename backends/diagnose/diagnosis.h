// Runs a model on a backend, and finds, describes and cures each fault. docs/diagnose.md has the steps.
#pragma once

#include "backends/diagnose/lab.h"
#include "backends/diagnose/learned_profile.h"
#include "backends/verification.h"
#include "passes/pipeline.h"

namespace tensoropt::diagnosis {

struct Fault {
  // Both are empty for a fault of the file as a whole.
  std::string op;
  std::string node;
  Symptom symptom;
  // The least model that shows it.
  Specimen repro;
  // What was added to the profile, as TOML.
  std::string learned;
  // The spellings that cure it; empty if none does.
  std::string cure;
  // Then, what the user can do.
  std::string remedy;
};

struct Diagnosis {
  bool is_right = false;
  bool is_cut_short = false;
  std::vector<Fault> faults;
  // For the profile as it was learned.
  std::shared_ptr<Model> model;
  Result result;
};

// `path` can be read more than once. `sampling` says which inputs to run on. Throws InputError.
Diagnosis diagnose(const std::string& path, const Options& options, const VerifyOptions& sampling, Lab& lab,
                   LearnedProfile& profile);

}  // namespace tensoropt::diagnosis
