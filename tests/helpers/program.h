// Runs the built program as a user would.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensoropt::test {

// Removed, with all in it, when it goes.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string path(std::string_view name = "") const;
  // Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const;

 private:
  std::string root_;
};

struct Ran {
  int status;  // 128 plus the signal, if one ended it
  std::string out;
  std::string err;
};

Ran run_tensoropt(const std::vector<std::string>& arguments, std::string_view standard_input = "");
// The first word is looked up on PATH.
Ran run_command(const std::vector<std::string>& words, std::string_view standard_input = "");

std::string program_path();
// A path in the source tree, such as "testdata/traps".
std::string source_path(std::string_view relative);
std::string read_file(const std::string& path);

}  // namespace tensoropt::test
