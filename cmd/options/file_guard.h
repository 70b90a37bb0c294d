// Keeps what a command writes from replacing what it reads.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cmd/options/command_line.h"

namespace tensoropt {

// Absolute, with links followed. The file need not exist.
std::filesystem::path real_path(const std::string& path);

// The external data of the model, if it may be among the files of `folder`. Empty if the model cannot be read.
std::vector<std::string> data_files_in(const std::filesystem::path& folder, const std::string& model);

// Each throws InputError if writing `what` to `path` would lose an input.
// Of the configuration file, the profiles and the arrays that the command line names.
void spare_settings(const CommandLine& command_line, std::string_view what, const std::string& path);
// Of those, and of the models with their external data.
void spare_inputs(const CommandLine& command_line, std::string_view what, const std::string& path);

}  // namespace tensoropt
