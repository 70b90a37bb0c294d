#include "support/program.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

std::filesystem::path installation_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

std::vector<std::string> program_arguments() {
  std::ifstream words("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (std::string word; std::getline(words, word, '\0');) arguments.push_back(word);
  return arguments;
}

void set_environment_default(const char* name, const std::string& value) { setenv(name, value.c_str(), 0); }

void* load_function(const std::vector<std::string>& libraries, const char* function, const std::string& remedy) {
  for (const std::string& path : libraries) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return dlsym(library, function);
  }
  throw InputError(cat("cannot load ", dlerror(), "; ", remedy));
}

}  // namespace tensoropt
