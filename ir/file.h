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

void write_all(int descriptor, std::string_view bytes, const std::string& name);
// "<action> 'path': <the system's reason>"
[[noreturn]] void throw_system_error(std::string_view action, const std::string& path);
// $TMPDIR, or /tmp.
std::string temporary_folder();

}  // namespace tensoropt
