#include "cmd/crash.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "cmd/commands.h"
#include "ir/staging.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

// Made beforehand, since a signal handler may not allocate.
std::array<std::string, NSIG> messages;

void report_and_exit(int signal) {
  remove_staging_folders();
  const std::string& message = messages[static_cast<size_t>(signal)];
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(kExitBug);
}

std::string command_as_typed() {
  std::ifstream words("/proc/self/cmdline");
  std::vector<std::string> command;
  for (std::string word; std::getline(words, word, '\0');) command.push_back(word);
  return printable(join(command, " "));
}

}  // namespace

std::string bug_report(std::string_view cause) {
  static const std::string kCommand = command_as_typed();
  return cat("internal error: ", printable(cause),
             "\nThis is a bug in tensoropt " TENSOROPT_VERSION
             ". Please report it with the model and this command:\n  ",
             kCommand);
}

void report_crashes() {
  // The stack may be what overflowed.
  static std::array<char, 1 << 16> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    messages[static_cast<size_t>(signal)] =
        cat("tensoropt: error: ", bug_report(cat("crashed (", lowercase(strsignal(signal)), ')')), '\n');
    struct sigaction action{};
    action.sa_handler = report_and_exit;
    action.sa_flags = SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace tensoropt
