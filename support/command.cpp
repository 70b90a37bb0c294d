#include "support/command.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

#include "support/system.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<pid_t> running_group;

}  // namespace

ShellCommand::ShellCommand(const std::string& command, const std::string& log, bool answers) {
  const FileHandle log_file(open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!log_file) throw_system_error("cannot create", log);
  auto [its_input, requests] = make_pipe();
  auto [lines, its_output] = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, its_input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, answers ? its_output.get() : log_file.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log_file.get(), STDERR_FILENO);
  // Not through reproc, which cannot start a process group.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const std::array<const char*, 4> words{"sh", "-c", command.c_str(), nullptr};
  const int error =
      posix_spawn(&id_, "/bin/sh", &actions, &attributes, const_cast<char**>(words.data()), environment_variables());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    id_ = 0;
    errno = error;
    throw_system_error("cannot start", "/bin/sh");
  }
  // A forked child must leave its parent's command alone.
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { running_group = 0; });
  running_group = id_;
  requests_ = std::move(requests);
  answers_ = std::move(lines);
}

ShellCommand::~ShellCommand() {
  if (id_ != 0) finish(Clock::now() + std::chrono::seconds(10));
}

bool ShellCommand::send(std::string_view text) {
  return write(requests_.get(), text.data(), text.size()) == std::ssize(text);
}

std::optional<std::string> ShellCommand::read_line(Deadline deadline) {
  for (std::string line;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd answer{answers_.get(), POLLIN, 0};
    char next = 0;
    if (left <= 0 || poll(&answer, 1, static_cast<int>(left)) <= 0 || read(answers_.get(), &next, 1) != 1)
      return std::nullopt;
    if (next == '\n') return line;
    line += next;
  }
}

std::string ShellCommand::finish(Deadline deadline) {
  requests_ = FileHandle();
  // It is not reaped before the kill, so the group's id cannot have passed to another process.
  siginfo_t end{};
  while (waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  kill(-id_, SIGKILL);
  pid_t own = id_;
  running_group.compare_exchange_strong(own, 0);
  waitpid(std::exchange(id_, 0), nullptr, 0);
  if (end.si_pid == 0) return "timeout: no result within the time limit";
  constexpr int kShellSignals = 128;
  if (end.si_code != CLD_EXITED) return cat("crash: signal ", end.si_status);
  if (end.si_status > kShellSignals && end.si_status < kShellSignals + NSIG)
    return cat("crash: signal ", end.si_status - kShellSignals);
  return end.si_status == 0 ? "" : cat("exit status ", end.si_status);
}

std::string shell_quoted(std::string_view text) { return cat('\'', absl::StrReplaceAll(text, {{"'", "'\\''"}}), '\''); }

void end_running_command() {
  if (const pid_t group = running_group.exchange(0); group != 0) kill(-group, SIGKILL);
}

}  // namespace tensoropt
