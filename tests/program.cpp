#include "tests/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "ir/blob.h"
#include "ir/file.h"
#include "ir/staging.h"
#include "ir/text.h"

namespace tensoropt::test {

TempFolder::TempFolder() : root_(temporary_folder() + "/tensoropt-test-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw_system_error("cannot make", root_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TempFolder::path(std::string_view name) const { return name.empty() ? root_ : cat(root_, '/', name); }

std::string TempFolder::write(std::string_view name, std::string_view contents) const {
  write_file(path(name), contents);
  return path(name);
}

Ran run_command(const std::vector<std::string>& words, std::string_view standard_input) {
  const TempFolder folder;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, folder.write("in", standard_input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, folder.path("out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, folder.path("err").c_str(), O_WRONLY | O_CREAT, 0600);
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  pid_t child = 0;
  errno = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (child == 0 || waitpid(child, &status, 0) != child) throw_system_error("cannot run", words[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(folder.path("out")),
          read_file(folder.path("err"))};
}

Ran run_tensoropt(const std::vector<std::string>& arguments, std::string_view standard_input) {
  std::vector<std::string> words{program_path()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return run_command(words, standard_input);
}

std::string program_path() { return TENSOROPT_PROGRAM; }

std::string source_path(std::string_view relative) { return cat(TENSOROPT_SOURCE, '/', relative); }

std::string read_file(const std::string& path) { return std::string(Blob::map_file(path).view()); }

}  // namespace tensoropt::test
