// The running program: where it is, and the libraries that it loads late.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tensoropt {

// The folder above the program's own: where it is installed, or the checkout that it was built in.
std::filesystem::path installation_folder();
// For the commands that the program starts. A value that the user has set stays.
void set_environment_default(const char* name, const std::string& value);
// From the first of the libraries that loads; null if that lacks it. Throws InputError, with `remedy`, if none does.
void* load_function(const std::vector<std::string>& libraries, const char* function, const std::string& remedy);

}  // namespace tensoropt
