#include "cmd/probe/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

#include "ir/blob.h"
#include "ir/file.h"
#include "ir/text.h"

namespace tensoropt::probe {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<pid_t> running_group;

std::string for_shell(std::string_view path) { return cat('\'', join(split(path, '\''), "'\\''"), '\''); }

std::string fill_in(std::string_view command, const CaseFiles& files) {
  std::string filled;
  while (!command.empty()) {
    size_t taken = 0;
    for (const auto& [name, path] : {std::pair("{model}", &files.model), std::pair("{inputs}", &files.inputs),
                                     std::pair("{outputs}", &files.outputs)}) {
      // The path gets quotes of its own, so the user's are dropped.
      for (const std::string& written : {cat('"', name, '"'), cat('\'', name, '\''), cat(name)}) {
        if (taken > 0 || !command.starts_with(written)) continue;
        filled += for_shell(*path);
        taken = written.size();
      }
    }
    if (taken == 0) filled += command[0];
    command.remove_prefix(std::max<size_t>(taken, 1));
  }
  return filled;
}

// The ends to read and to write.
std::pair<FileHandle, FileHandle> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot make a pipe to", "the runner");
  return {FileHandle(ends[0]), FileHandle(ends[1])};
}

std::string last_line(const std::string& path) {
  const Blob file = Blob::map_file(path);
  const std::string_view text = trim(file.view());
  return std::string(text.substr(text.rfind('\n') + 1));
}

}  // namespace

void end_running_command() {
  if (const pid_t group = running_group.exchange(0); group != 0) kill(-group, SIGKILL);
}

Runner::Runner(std::string command, bool serves, double seconds, std::string log)
    : command_(std::move(command)), serves_(serves), seconds_(seconds), log_(std::move(log)) {}

Runner::~Runner() {
  if (child_ != 0) finish(Clock::now() + std::chrono::seconds(10));
}

void Runner::start(const std::string& command) {
  const FileHandle log(open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!log) throw_system_error("cannot create", log_);
  auto [child_input, requests] = make_pipe();
  auto [answers, child_output] = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, child_input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, serves_ ? child_output.get() : log.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.get(), STDERR_FILENO);
  // In a process group of its own, so that a time limit also ends what the command started.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const std::array<const char*, 4> words{"sh", "-c", command.c_str(), nullptr};
  const int error = posix_spawn(&child_, "/bin/sh", &actions, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    child_ = 0;
    errno = error;
    throw_system_error("cannot start", "/bin/sh");
  }
  running_group = child_;
  requests_ = std::move(requests);
  answers_ = std::move(answers);
}

std::string Runner::finish(Deadline deadline) {
  requests_ = FileHandle();
  // It is not reaped before the kill, so the group's id cannot have passed to another process.
  siginfo_t end{};
  while (waitid(P_PID, static_cast<id_t>(child_), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  end_running_command();
  waitpid(std::exchange(child_, 0), nullptr, 0);
  if (end.si_pid == 0) return "timeout: no result within the time limit";
  constexpr int kShellSignals = 128;
  if (end.si_code != CLD_EXITED) return cat("crash: signal ", end.si_status);
  if (end.si_status > kShellSignals && end.si_status < kShellSignals + NSIG)
    return cat("crash: signal ", end.si_status - kShellSignals);
  return end.si_status == 0 ? "" : cat("exit status ", end.si_status);
}

std::string Runner::ask(const CaseFiles& files, Deadline deadline) {
  const std::string request = cat(files.model, '\t', files.inputs, '\t', files.outputs, '\n');
  const bool is_sent = write(requests_.get(), request.data(), request.size()) == std::ssize(request);
  for (std::string line; is_sent;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd answer{answers_.get(), POLLIN, 0};
    char next = 0;
    if (left <= 0 || poll(&answer, 1, static_cast<int>(left)) <= 0 || read(answers_.get(), &next, 1) != 1) break;
    line += next;
    if (next != '\n') continue;
    if (trim(line) == "ok") return "";
    if (line.starts_with("error:")) return trim(line) == "error:" ? "error" : std::string(trim(line.substr(6)));
    // Anything else is the backend's chatter.
    line.clear();
  }
  const std::string failure = finish(deadline);
  return failure.empty() ? "the runner ended without an answer" : failure;
}

std::string Runner::run(const CaseFiles& files) {
  const Deadline deadline =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds_));
  if (child_ == 0) start(serves_ ? command_ : fill_in(command_, files));
  const std::string failure = serves_ ? ask(files, deadline) : finish(deadline);
  const std::string said = child_ == 0 && failure.starts_with("exit status") ? last_line(log_) : "";
  return said.empty() ? failure : cat(failure, ": ", said);
}

}  // namespace tensoropt::probe
