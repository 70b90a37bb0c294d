// The backends whose runners come with tensoropt.
#pragma once

#include <string>
#include <vector>

namespace tensoropt {

struct BackendCommand {
  // For CommandBackend; empty for none.
  std::string command;
  bool serves = false;
  // With its version, as "OpenCV 5.0.0"; empty for a command of the user's.
  std::string title;
  bool computes_in_half = false;
};

std::vector<std::string> backend_names();
// Installed beside the program, or in the checkout that it was built in.
std::string runners_folder();
// Asks the runner for its version. Throws InputError, with the line that installs it, if the backend does not load.
BackendCommand named_backend(const std::string& name, const std::string& python);

}  // namespace tensoropt
