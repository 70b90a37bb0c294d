// Runs cases on the backend, as they are or after tensoropt, and holds the results against ONNX Runtime's.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/command_backend.h"
#include "backends/probe/case.h"
#include "passes/rewrite/options.h"

namespace tensoropt::probe {

struct Verdict {
  // Empty if the backend agrees with ONNX Runtime.
  std::string failure;
  // After tensoropt: it warned of this model, or refused it.
  bool is_foreseen = false;

  bool passed() const { return failure.empty(); }
  // Its first words. The rest may hold paths of the machine, which have no place in a profile.
  std::string kind() const;
};

class Trials {
 public:
  // Each case's files go in `folder`. A result that is there already, from the same command, is used again.
  // `log` is told of each case.
  Trials(CommandBackend& backend, std::string folder, std::function<void(std::string_view)> log)
      : backend_(backend), folder_(std::move(folder)), log_(std::move(log)) {}

  // Nothing if ONNX Runtime cannot run the case either.
  std::optional<Verdict> run(const Case& sample);
  Verdict run(const BuiltCase& built, const std::string& description) { return judge(built, description); }
  // With tensoropt's output in place of the case's model.
  Verdict run_optimized(const Case& sample, const Options& options);
  // Throws InputError unless the backend runs the simplest of models right now: a broken setup is no measurement.
  void check_runner();
  // Its results are then held to the precision of float16.
  void allow_half() { computes_in_half_ = true; }

 private:
  Verdict judge(const BuiltCase& built, const std::string& description, bool may_recall = true);

  CommandBackend& backend_;
  std::string folder_;
  std::function<void(std::string_view)> log_;
  // The records of failures since the backend last showed that it works.
  std::vector<std::string> doubtful_records_;
  bool computes_in_half_ = false;
};

}  // namespace tensoropt::probe
