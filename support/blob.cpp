#include "support/blob.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "support/errors.h"
#include "support/file.h"
#include "support/system.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr uint64_t kChunk = 1 << 20;
// A mapped file of this size is read in place. From a larger one, a copy keeps the pages from staying resident.
constexpr uint64_t kReadInPlace = 16 << 20;

FileHandle unnamed_file() {
  std::string path = temporary_folder() + "/tensoropt-XXXXXX";
  FileHandle file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_system_error("cannot make a temporary file in", temporary_folder());
  unlink(path.c_str());
  return file;
}

FileHandle drain(int descriptor, const std::string& path) {
  FileHandle copy = unnamed_file();
  std::string buffer(kChunk, '\0');
  while (true) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return copy;
    if (count < 0 && errno != EINTR) throw_system_error("cannot read", path);
    if (count > 0) write_all(copy.get(), {buffer.data(), static_cast<size_t>(count)}, temporary_folder());
  }
}

struct stat status_of(const FileHandle& file, const std::string& path) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw_system_error("cannot open", path);
  return status;
}

}  // namespace

struct Blob::Storage {
  std::string_view memory;
  std::shared_ptr<const void> owner;
  std::string path;                        // empty unless the bytes are in a file
  std::shared_ptr<const FileHandle> file;  // null for a file that is opened on demand
  dev_t device = 0;
  ino_t inode = 0;
  Fill fill;

  std::shared_ptr<const FileHandle> open_file() const {
    if (file) return file;
    auto opened = std::make_shared<FileHandle>(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const struct stat status = status_of(*opened, path);
    if (status.st_dev != device || status.st_ino != inode)
      throw InputError(cat(quote(path), " was replaced while in use"));
    return opened;
  }
};

Blob::Blob(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  *this = Blob(*owner, owner);
}

Blob::Blob(std::string_view bytes, std::shared_ptr<const void> owner) : size_(bytes.size()) {
  auto storage = std::make_shared<Storage>();
  storage->memory = bytes;
  storage->owner = std::move(owner);
  storage_ = std::move(storage);
}

Blob Blob::map_file(const std::string& path) {
  FileHandle file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const struct stat status = status_of(file, path);
  if (S_ISDIR(status.st_mode)) throw InputError(cat(quote(path), " is a folder; name a file in it"));
  // Standard input may be a file that has been read in part.
  if (!S_ISREG(status.st_mode) || lseek(file.get(), 0, SEEK_CUR) > 0) file = drain(file.get(), path);
  Blob blob;
  blob.size_ = static_cast<uint64_t>(status_of(file, path).st_size);
  if (blob.size_ == 0) return blob;
  void* address = mmap(nullptr, blob.size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) throw_system_error("cannot map", path);
  auto storage = std::make_shared<Storage>();
  storage->memory = {static_cast<const char*>(address), blob.size_};
  storage->owner = std::shared_ptr<void>(address, [size = blob.size_](void* mapped) { munmap(mapped, size); });
  storage->path = path;
  storage->file = std::make_shared<FileHandle>(std::move(file));
  blob.storage_ = std::move(storage);
  return blob;
}

Blob Blob::lazy_file(const std::string& path) {
  const struct stat status = status_of(FileHandle(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), path);
  if (!S_ISREG(status.st_mode)) throw InputError(cat(quote(path), " is not a regular file"));
  auto storage = std::make_shared<Storage>();
  storage->path = path;
  storage->device = status.st_dev;
  storage->inode = status.st_ino;
  Blob blob;
  blob.storage_ = std::move(storage);
  blob.size_ = static_cast<uint64_t>(status.st_size);
  return blob;
}

Blob Blob::computed(uint64_t size, Fill fill) {
  auto storage = std::make_shared<Storage>();
  storage->fill = std::move(fill);
  Blob blob;
  blob.storage_ = std::move(storage);
  blob.size_ = size;
  return blob;
}

Blob Blob::slice(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) throw InternalError("a slice reaches past its blob");
  Blob part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

Blob Blob::slice(std::string_view part) const {
  return part.empty() ? Blob() : slice(static_cast<uint64_t>(part.data() - view().data()), part.size());
}

bool Blob::is_addressable() const { return size_ == 0 || !storage_->memory.empty(); }

bool Blob::is_in_memory() const { return size_ == 0 || (storage_->path.empty() && !storage_->fill); }

bool Blob::is_still_at(const std::string& path) const {
  const struct stat mapped = status_of(*storage_->open_file(), path);
  struct stat current{};
  return stat(path.c_str(), &current) == 0 && current.st_dev == mapped.st_dev && current.st_ino == mapped.st_ino;
}

std::string_view Blob::view() const {
  return size_ == 0 ? std::string_view() : storage_->memory.substr(offset_, size_);
}

Blob Blob::load() const {
  if (is_in_memory() || (is_addressable() && storage_->memory.size() <= kReadInPlace)) return *this;
  const std::shared_ptr<char> buffer(static_cast<char*>(::operator new(size_)),
                                     [](char* bytes) { ::operator delete(bytes); });
  if (storage_->fill) {
    storage_->fill(offset_, {buffer.get(), size_});
    return {{buffer.get(), size_}, buffer};
  }
  const auto file = storage_->open_file();
  for (uint64_t done = 0; done < size_;) {
    const ssize_t count = pread(file->get(), buffer.get() + done, size_ - done, static_cast<off_t>(offset_ + done));
    if (count == 0) throw InputError(cat(quote(storage_->path), " became shorter while in use"));
    if (count < 0 && errno != EINTR) throw_system_error("cannot read", storage_->path);
    done += static_cast<uint64_t>(std::max<ssize_t>(count, 0));
  }
  return {{buffer.get(), size_}, buffer};
}

void Blob::release_pages() const {
  if (is_in_memory() || !is_addressable()) return;
  madvise(const_cast<char*>(storage_->memory.data()), storage_->memory.size(), MADV_DONTNEED);
}

Blob Blob::spill() const {
  // One file for as long as any spilled blob lives, so that descriptors cannot run out.
  thread_local std::weak_ptr<const Storage> shared;
  Blob spilled;
  spilled.storage_ = shared.lock();
  if (!spilled.storage_) {
    auto storage = std::make_shared<Storage>();
    storage->path = temporary_folder();
    storage->file = std::make_shared<FileHandle>(unnamed_file());
    shared = spilled.storage_ = std::move(storage);
  }
  const int descriptor = spilled.storage_->file->get();
  spilled.offset_ = static_cast<uint64_t>(lseek(descriptor, 0, SEEK_END));
  spilled.size_ = size_;
  write_to(descriptor, spilled.storage_->path);
  return spilled;
}

void Blob::write_to(int descriptor, const std::string& name) const {
  // Pipes and other file systems refuse; the loop then does the rest and reports real errors.
  const bool is_in_a_file = !is_in_memory() && !storage_->fill;
  uint64_t done = is_in_a_file ? copy_in_kernel(storage_->open_file()->get(), offset_, size_, descriptor) : 0;
  for (; done < size_; done += kChunk) {
    write_all(descriptor, slice(done, std::min(kChunk, size_ - done)).load().view(), name);
  }
}

bool Blob::same_bytes(const Blob& other) const {
  if (size_ != other.size_) return false;
  if (storage_ == other.storage_ && offset_ == other.offset_) return true;
  // Different weights nearly always differ early, so the first reads are short.
  uint64_t step = 1 << 12;
  for (uint64_t done = 0; done < size_; done += step, step = std::min(2 * step, kChunk)) {
    const uint64_t count = std::min(step, size_ - done);
    if (slice(done, count).load().view() != other.slice(done, count).load().view()) return false;
  }
  return true;
}

}  // namespace tensoropt
