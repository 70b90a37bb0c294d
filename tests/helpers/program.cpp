#include "tests/helpers/program.h"

#include <array>
#include <filesystem>
#include <reproc++/run.hpp>

#include "support/blob.h"
#include "support/file.h"
#include "support/staging.h"
#include "support/text.h"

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
  const std::array paths{folder.write("in", standard_input), folder.path("out"), folder.path("err")};
  reproc::options options;
  options.redirect.in.path = paths[0].c_str();
  options.redirect.out.path = paths[1].c_str();
  options.redirect.err.path = paths[2].c_str();
  const auto [status, error] = reproc::run(words, options);
  if (error) throw std::system_error(error, "cannot run " + words[0]);
  return {status, read_file(paths[1]), read_file(paths[2])};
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
