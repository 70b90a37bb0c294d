// A backend behind a command of the user's. docs/diagnose.md has the protocol.
#pragma once

#include <optional>
#include <string>

#include "backends/backend.h"
#include "support/command.h"
#include "support/staging.h"

namespace tensoropt {

class CommandBackend : public Backend {
 public:
  // A serving command starts once and answers a line for each line of paths. The arrays of a model NAME.onnx pass
  // through NAME.inputs.npz and NAME.outputs.npz in `folder`. `seconds` is the limit for one run.
  CommandBackend(std::string command, bool serves, double seconds, std::string folder);

  const std::string& command() const { return command_; }
  void set_time_limit(double seconds) { seconds_ = seconds; }
  std::unique_ptr<LoadedModel> load(const Model& model, const std::string& path) override;

 private:
  class Loaded;

  // Why it failed, a crash and a hang included; empty if it did not.
  std::string run(const std::string& model, const std::string& inputs, const std::string& outputs);
  std::string finish(Deadline deadline);

  std::string command_;
  bool serves_;
  double seconds_;
  std::string folder_;
  StagingFolder scratch_{""};
  std::optional<ShellCommand> running_;
};

}  // namespace tensoropt
