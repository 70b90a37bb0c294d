// A shell command in a process group of its own, so that a time limit or Ctrl-C also ends what it started.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "support/file.h"

namespace tensoropt {

using Deadline = std::chrono::steady_clock::time_point;

class ShellCommand {
 public:
  // The file `log` takes what it prints, except for the standard output of one that `answers`. Throws InputError.
  ShellCommand(const std::string& command, const std::string& log, bool answers);
  ShellCommand(const ShellCommand&) = delete;
  ShellCommand& operator=(const ShellCommand&) = delete;
  ~ShellCommand();

  // False if it no longer reads.
  bool send(std::string_view text);
  // Nothing if its output ends or the time runs out.
  std::optional<std::string> read_line(Deadline deadline);
  // Closes its input, waits until then, and ends what is left of it. Says how it failed, or "".
  std::string finish(Deadline deadline);

 private:
  int id_ = 0;
  FileHandle requests_;
  FileHandle answers_;
};

// One word for the shell.
std::string shell_quoted(std::string_view text);
// Ends the newest command, which Ctrl-C does not reach. Safe in a signal handler.
void end_running_command();

}  // namespace tensoropt
