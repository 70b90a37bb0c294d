#include "support/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/command.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP};

// Made beforehand, since a signal handler may not allocate.
std::array<std::string, NSIG> crash_messages;
int crash_status = 1;

void report_and_exit(int signal) {
  end_running_command();
  remove_staging_folders();
  const std::string& message = crash_messages[static_cast<size_t>(signal)];
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(crash_status);
}

}  // namespace

void clean_up_and_die(int signal) {
  end_running_command();
  remove_staging_folders();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void clean_up_when_ended() {
  for (const int signal : kEndingSignals) {
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void report_crashes(const std::function<std::string(std::string_view)>& message, int exit_status) {
  // The stack may be what overflowed.
  static std::array<char, 1 << 16> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);
  crash_status = exit_status;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    crash_messages[static_cast<size_t>(signal)] = message(lowercase(strsignal(signal)));
    struct sigaction action{};
    action.sa_handler = report_and_exit;
    action.sa_flags = SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

void run_in_background(void (*work)()) {
  sigset_t endings;
  sigset_t before;
  sigemptyset(&endings);
  for (const int signal : kEndingSignals) sigaddset(&endings, signal);
  pthread_sigmask(SIG_BLOCK, &endings, &before);
  std::thread(work).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace tensoropt
