#include "support/program.h"

#include <dlfcn.h>

#include <cstdlib>

#include "support/errors.h"
#include "support/system.h"
#include "support/text.h"

namespace tensoropt {

std::filesystem::path installation_folder() { return program_path().parent_path().parent_path(); }

void set_environment_default(const char* name, const std::string& value) { setenv(name, value.c_str(), 0); }

void* load_function(const std::vector<std::string>& libraries, const char* function, const std::string& remedy) {
  for (const std::string& path : libraries) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return dlsym(library, function);
  }
  throw InputError(cat("cannot load ", dlerror(), "; ", remedy));
}

}  // namespace tensoropt
