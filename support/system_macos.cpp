#ifdef __APPLE__
#include <crt_externs.h>
#include <fcntl.h>
#include <mach-o/dyld.h>
#include <sys/attr.h>
#include <sys/event.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "support/signals.h"
#include "support/system.h"

namespace tensoropt {

std::pair<FileHandle, FileHandle> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw_system_error("cannot make", "a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return {FileHandle(ends[0]), FileHandle(ends[1])};
}

void end_with_parent() {
  run_in_background([] {
    const pid_t parent = getppid();
    const FileHandle queue(kqueue());
    struct kevent event{};
    EV_SET(&event, parent, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, nullptr);
    if (parent != 1) kevent(queue.get(), &event, 1, &event, 1, nullptr);
    if (parent == 1 || getppid() != parent || (event.flags & EV_ERROR) == 0) kill(getpid(), SIGTERM);
  });
}

char** environment_variables() { return *_NSGetEnviron(); }

std::filesystem::path program_path() {
  std::array<char, PATH_MAX> path{};
  uint32_t size = path.size();
  _NSGetExecutablePath(path.data(), &size);
  std::error_code ignored;
  return std::filesystem::canonical(path.data(), ignored);
}

std::vector<std::string> program_arguments() { return {*_NSGetArgv(), *_NSGetArgv() + *_NSGetArgc()}; }

// It copies only whole files.
uint64_t copy_in_kernel(int /*from*/, uint64_t /*offset*/, uint64_t /*size*/, int /*to*/) { return 0; }

void for_each_entry(int folder, void (*visit)(int, const char*)) {
  struct Entry {
    uint32_t size;
    attribute_set_t returned;
    attrreference_t name;
  };
  attrlist wanted{.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_RETURNED_ATTRS | ATTR_CMN_NAME};
  alignas(uint64_t) std::array<char, 4096> entries{};
  for (int count = 0; (count = getattrlistbulk(folder, &wanted, entries.data(), entries.size(), 0)) > 0;) {
    for (const char* next = entries.data(); count > 0; --count) {
      const auto* entry = reinterpret_cast<const Entry*>(next);
      visit(folder, reinterpret_cast<const char*>(&entry->name) + entry->name.attr_dataoffset);
      next += entry->size;
    }
  }
}

}  // namespace tensoropt
#endif
