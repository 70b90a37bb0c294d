#include "tests/differential/trial.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "support/file.h"
#include "support/text.h"
#include "tests/differential/checks.h"

namespace tensoropt::fuzz {
namespace {

constexpr rlim_t kMostSeconds = 20;

[[noreturn]] void work(const Program& program, const std::vector<Setup>& setups, int pipe_end) {
  const rlimit processor_time{kMostSeconds, kMostSeconds + 1};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CPU, &processor_time);
  setrlimit(RLIMIT_CORE, &no_core);
  check_promises(program, setups, [&](Event event, std::string text) {
    std::ranges::replace(text, '\n', ' ');
    write_all(pipe_end, cat(static_cast<char>(event), text, '\n'), "a pipe");
  });
  _exit(0);
}

std::string read_all(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(descriptor, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

}  // namespace

Trial run_trial(const Program& program, const std::vector<Setup>& setups) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw_system_error("cannot open", "a pipe");
  const pid_t child = fork();
  if (child < 0) throw_system_error("cannot start", "a child process");
  if (child == 0) work(program, setups, ends[1]);
  close(ends[1]);
  const std::string events = read_all(FileHandle(ends[0]).get());
  int status = 0;
  waitpid(child, &status, 0);

  Trial trial;
  std::string activity;
  size_t setup = 0;
  for (const std::string& line : split(events, '\n')) {
    if (line.empty()) continue;
    const std::string text = line.substr(1);
    switch (static_cast<Event>(line[0])) {
      case Event::kCount: ++trial.counts[text]; break;
      case Event::kActivity: activity = text; break;
      case Event::kSetup:
        setup = std::stoul(text);
        trial.rewrites.clear();
        break;
      case Event::kRewrite:
        ++trial.counts["rule " + text];
        trial.rewrites.push_back(text);
        break;
      case Event::kFault: trial.fault = {text.substr(0, text.find('\t')), text.substr(text.find('\t') + 1), setup};
    }
  }
  if (status == 0) return trial;
  const std::string end = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit";
  if (activity.empty()) {
    ++trial.counts["graphs passed over: they crash the runtime"];
  } else {
    trial.fault = {WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU ? "hang" : "crash", cat(end, " in ", activity),
                   setup};
  }
  return trial;
}

}  // namespace tensoropt::fuzz
