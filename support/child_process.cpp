#include "support/child_process.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "support/errors.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/signals.h"
#include "support/system.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr int kInputError = -1;
constexpr int kInternalError = -2;

struct Header {
  int64_t kind;
  uint64_t size;
};

bool read_exactly(int descriptor, void* buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = read(descriptor, static_cast<char*>(buffer) + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

void work_and_report(const std::function<void(const ChildProcess::Send&)>& work, int descriptor) {
  const auto send = [descriptor](int kind, std::string_view text) {
    const Header header{kind, text.size()};
    write_all(descriptor, cat(std::string_view(reinterpret_cast<const char*>(&header), sizeof header), text), "a pipe");
  };
  try {
    work(send);
  } catch (const InputError& error) {
    send(kInputError, error.what());
  } catch (const std::bad_alloc&) {
    send(kInputError, "out of memory; allow more, or lower --fold-limit");
  } catch (const std::exception& error) {
    send(kInternalError, error.what());
  }
}

[[noreturn]] void be_child(const std::function<void(const ChildProcess::Send&)>& work, int descriptor, pid_t parent) {
  for (const int signal : {SIGTERM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction action{};
    action.sa_handler = clean_up_and_die;
    action.sa_flags = SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
  end_with_parent();
  observe_progress(nullptr);
  try {
    if (getppid() == parent) work_and_report(work, descriptor);
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<void(const Send&)>& work) {
  auto [read_end, write_end] = make_pipe();
  notes_ = std::move(read_end);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw_system_error("cannot start", "a process");
  if (id_ == 0) be_child(work, write_end.get(), parent);
}

ChildProcess::~ChildProcess() {
  if (id_ <= 0) return;
  kill(id_, SIGTERM);
  reap();
}

int ChildProcess::reap() {
  int status = 0;
  while (id_ > 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status;
}

std::optional<ChildProcess::Note> ChildProcess::receive() {
  Header header{};
  if (!read_exactly(notes_.get(), &header, sizeof header)) return std::nullopt;
  Note note{static_cast<int>(header.kind), std::string(header.size, '\0')};
  if (!read_exactly(notes_.get(), note.text.data(), note.text.size())) return std::nullopt;
  if (note.kind == kInputError) throw InputError(note.text);
  if (note.kind == kInternalError) throw InternalError(note.text);
  return note;
}

std::string ChildProcess::cause_of_death() {
  const int status = reap();
  if (!WIFSIGNALED(status)) return cat("exit status ", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGKILL ? "killed, perhaps for lack of memory" : lowercase(strsignal(WTERMSIG(status)));
}

std::optional<size_t> ChildProcess::wait_for_any(const std::vector<ChildProcess*>& children, int milliseconds) {
  std::vector<pollfd> pipes;
  for (const ChildProcess* child : children) pipes.push_back({child->notes_.get(), POLLIN, 0});
  if (poll(pipes.data(), pipes.size(), milliseconds) <= 0) return std::nullopt;
  return std::ranges::find_if(pipes, [](const pollfd& pipe) { return pipe.revents != 0; }) - pipes.begin();
}

}  // namespace tensoropt
