// Files are written under a temporary name and renamed, so that a path never holds half of one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/file.h"

namespace tensoropt {

// A hidden folder that is removed, with its files, when this object goes.
class StagingFolder {
 public:
  // Beside `destination`, so that renaming is atomic; in the temporary folder if that is a stream or empty.
  explicit StagingFolder(const std::string& destination);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder();

  std::string path_of(std::string_view name) const;
  FileHandle create(std::string_view name) const;
  // Waits until the file is on the disk.
  void flush(std::string_view name) const;
  // Renames the file to `destination`, or copies it there if that is a stream.
  void publish(std::string_view name, const std::string& destination) const;

 private:
  std::string path_;
};

// The descriptor that a path such as "-", /dev/stderr or /dev/fd/3 stands for when it is written to.
std::optional<int> descriptor_named(const std::string& path);

// "-", a pipe or a device: something to write into, not to replace.
bool is_stream(const std::string& path);

// With the folders above it.
void make_folder(const std::string& path);

void write_file(const std::string& path, std::string_view contents);

// Removes the staging folders that this process uses. Safe in a signal handler.
void remove_staging_folders();

}  // namespace tensoropt
