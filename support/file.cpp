#include "support/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

FileHandle::~FileHandle() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileHandle lock_file(const std::string& path) {
  while (true) {
    // NFS locks only what is open for writing, but a read-only file can still be replaced.
    const int mode = access(path.c_str(), W_OK) != 0 && errno != ENOENT ? O_RDONLY : O_RDWR;
    FileHandle file(open(path.c_str(), mode | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
    struct stat locked{};
    struct stat current{};
    if (!file || flock(file.get(), LOCK_EX) != 0 || fstat(file.get(), &locked) != 0)
      throw_system_error("cannot lock", path);
    if (stat(path.c_str(), &current) == 0 && current.st_dev == locked.st_dev && current.st_ino == locked.st_ino)
      return file;
  }
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) throw_system_error("cannot replace", path);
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
