// The user's command that runs a model on the backend.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>

#include "ir/file.h"

namespace tensoropt::probe {

struct CaseFiles {
  std::string model;
  std::string inputs;
  std::string outputs;
};

class Runner {
 public:
  // A serving command starts once and answers a line for each line of paths. `log` takes what the command prints.
  Runner(std::string command, bool serves, double seconds, std::string log);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  const std::string& command() const { return command_; }
  // Why it failed, a crash and a hang included; empty if it did not.
  std::string run(const CaseFiles& files);

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  void start(const std::string& command);
  std::string ask(const CaseFiles& files, Deadline deadline);
  // Waits for the command until then, ends what is left of it, and says how it failed.
  std::string finish(Deadline deadline);

  std::string command_;
  bool serves_;
  double seconds_;
  std::string log_;
  pid_t child_ = 0;
  FileHandle requests_;
  FileHandle answers_;
};

// Ends the command of the one Runner, which Ctrl-C does not reach. Safe in a signal handler.
void end_running_command();

}  // namespace tensoropt::probe
