#include "support/staging.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "support/blob.h"
#include "support/errors.h"
#include "support/file.h"
#include "support/system.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::array<std::atomic<const char*>, 64> folders_in_use;

void swap_in_use(const char* from, const char* to) {
  // A child process must leave its parent's folders alone.
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    for (auto& slot : folders_in_use) slot = nullptr;
  });
  for (auto& slot : folders_in_use) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

// By system calls alone, because a signal handler may not allocate.
// A runner that was killed leaves folders of its own in it.
void remove_folder(const char* path, int parent = AT_FDCWD) {
  const FileHandle folder(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW));
  for_each_entry(folder.get(), [](int inside, const char* name) {
    if (unlinkat(inside, name, 0) != 0) remove_folder(name, inside);
  });
  unlinkat(parent, path, AT_REMOVEDIR);
}

}  // namespace

std::optional<int> descriptor_named(const std::string& path) {
  constexpr int kMostLinks = 8;
  if (path == "-") return STDOUT_FILENO;
  std::filesystem::path link = path;
  std::error_code error;
  for (int step = 0; step < kMostLinks && !error; ++step) {
    int64_t number = 0;
    const bool is_listed = link.parent_path() == "/dev/fd" || link.parent_path() == "/proc/self/fd";
    if (is_listed && parse_integer(link.filename().string(), number)) return static_cast<int>(number);
    link = link.parent_path() / std::filesystem::read_symlink(link, error);
  }
  return std::nullopt;
}

bool is_stream(const std::string& path) {
  struct stat status{};
  if (descriptor_named(path)) return true;
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

StagingFolder::StagingFolder(const std::string& destination) {
  std::error_code ignored;
  if (destination.ends_with('/') || std::filesystem::is_directory(destination, ignored)) {
    throw InputError(cat(quote(destination), " is a folder; name a file in it"));
  }
  const bool beside = !destination.empty() && !is_stream(destination);
  const std::filesystem::path folder =
      beside ? std::filesystem::path(destination).parent_path().string() : temporary_folder();
  path_ = folder / ".tensoropt-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr)
    throw_system_error("cannot write in the folder", folder.empty() ? "." : folder.string());
  swap_in_use(nullptr, path_.c_str());
}

StagingFolder::~StagingFolder() {
  remove_folder(path_.c_str());
  swap_in_use(path_.c_str(), nullptr);
}

std::string StagingFolder::path_of(std::string_view name) const { return cat(path_, '/', name); }

FileHandle StagingFolder::create(std::string_view name) const {
  FileHandle file(open(path_of(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw_system_error("cannot create", std::string(name));
  return file;
}

void StagingFolder::flush(std::string_view name) const {
  const FileHandle file(open(path_of(name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || (fsync(file.get()) != 0 && errno != EINVAL)) throw_system_error("cannot write", path_of(name));
}

void StagingFolder::publish(std::string_view name, const std::string& destination) const {
  const std::string staged = path_of(name);
  if (is_stream(destination)) {
    // Opened anew, a file that the shell appends to would be written from its start.
    const auto descriptor = descriptor_named(destination);
    const FileHandle stream(descriptor ? dup(*descriptor) : open(destination.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream) throw_system_error("cannot write", destination);
    return Blob::lazy_file(staged).write_to(stream.get(), destination == "-" ? "standard output" : destination);
  }
  struct stat old{};
  if (stat(destination.c_str(), &old) == 0) chmod(staged.c_str(), old.st_mode & 0777U);
  if (rename(staged.c_str(), destination.c_str()) != 0) throw_system_error("cannot write", destination);
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw InputError(cat("cannot make the folder ", quote(path), ": ", error.message()));
}

void write_file(const std::string& path, std::string_view contents) {
  const StagingFolder folder(path);
  write_all(folder.create("file").get(), contents, path);
  folder.publish("file", path);
}

void remove_staging_folders() {
  for (const auto& slot : folders_in_use) {
    if (const char* path = slot.load()) remove_folder(path);
  }
}

}  // namespace tensoropt
