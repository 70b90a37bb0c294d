#ifdef __linux__
#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>

#include "support/system.h"

namespace tensoropt {

std::pair<FileHandle, FileHandle> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot make", "a pipe");
  return {FileHandle(ends[0]), FileHandle(ends[1])};
}

void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGTERM); }

char** environment_variables() { return environ; }

std::filesystem::path program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::vector<std::string> program_arguments() {
  std::ifstream words("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (std::string word; std::getline(words, word, '\0');) arguments.push_back(word);
  return arguments;
}

uint64_t copy_in_kernel(int from, uint64_t offset, uint64_t size, int to) {
  uint64_t done = 0;
  while (done < size) {
    auto place = static_cast<off_t>(offset + done);
    const ssize_t count = copy_file_range(from, &place, to, nullptr, size - done, 0);
    if (count <= 0) break;
    done += static_cast<uint64_t>(count);
  }
  return done;
}

void for_each_entry(int folder, void (*visit)(int, const char*)) {
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") visit(folder, entry->d_name);
      offset += entry->d_reclen;
    }
  }
}

}  // namespace tensoropt
#endif
