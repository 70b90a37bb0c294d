// Descriptors, and the errors of system calls. Failures throw InputError.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace tensoropt {

// Closes its descriptor.
class FileHandle {
 public:
  explicit FileHandle(int descriptor = -1) : descriptor_(descriptor) {}
  FileHandle(FileHandle&& other) noexcept : descriptor_(other.descriptor_) { other.descriptor_ = -1; }
  FileHandle& operator=(FileHandle&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileHandle();
  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

// Waits for the lock of whichever file is at the path by then, and makes an empty one if there is none.
// The lock lasts as long as the handle.
FileHandle lock_file(const std::string& path);

// A file that is not there is no error.
void remove_file(const std::string& path);
void write_all(int descriptor, std::string_view bytes, const std::string& name);
// "<action> 'path': <the system's reason>"
[[noreturn]] void throw_system_error(std::string_view action, const std::string& path);
// $TMPDIR, or /tmp.
std::string temporary_folder();

}  // namespace tensoropt
