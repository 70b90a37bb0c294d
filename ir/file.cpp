#include "ir/file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "ir/errors.h"
#include "ir/text.h"

namespace tensoropt {

FileHandle::~FileHandle() {
  if (descriptor_ >= 0) close(descriptor_);
}

void write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_system_error("cannot write", name);
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
}

void throw_system_error(std::string_view action, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  throw InputError(cat(action, ' ', quote(path), ": ", reason));
}

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

}  // namespace tensoropt
