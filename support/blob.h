// Bytes that stay on disk until someone needs them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tensoropt {

// An immutable range of memory or of a file. Copies are cheap. Failures throw InputError.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes);
  // Memory that `owner` keeps alive.
  Blob(std::string_view bytes, std::shared_ptr<const void> owner);
  // A whole file, mapped. What cannot be mapped, such as a pipe or "-", is first copied to a temporary file.
  static Blob map_file(const std::string& path);
  // A whole regular file, opened only while it is read, since a model may have thousands.
  static Blob lazy_file(const std::string& path);
  // Bytes that `fill` computes each time that they are needed, from a part's offset and into its place.
  using Fill = std::function<void(uint64_t offset, std::span<char> part)>;
  static Blob computed(uint64_t size, Fill fill);

  uint64_t size() const { return size_; }
  Blob slice(uint64_t offset, uint64_t size) const;
  // The part of a mapped or loaded blob that `part` views.
  Blob slice(std::string_view part) const;

  bool is_addressable() const;
  // Needs is_addressable().
  std::string_view view() const;
  // An addressable blob with the same bytes, whose memory goes when it does.
  Blob load() const;
  // Lets the system take back the pages of a mapped file that view() touched.
  void release_pages() const;
  bool is_in_memory() const;
  // Whether `path` leads to the file that this was mapped from.
  bool is_still_at(const std::string& path) const;
  // The same bytes in an unnamed temporary file.
  Blob spill() const;

  // Appends to `descriptor`, inside the kernel where it can. `name` is for messages.
  void write_to(int descriptor, const std::string& name) const;
  bool same_bytes(const Blob& other) const;

 private:
  struct Storage;
  std::shared_ptr<const Storage> storage_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

}  // namespace tensoropt
