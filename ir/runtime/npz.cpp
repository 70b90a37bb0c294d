#include "ir/runtime/npz.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/runtime/npy.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr uint64_t kInZip64 = 0xffffffff;

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw InputError("the archive is truncated; save it again");
  return bytes.substr(offset, size);
}

uint64_t number(std::string_view bytes, uint64_t offset, size_t width) {
  uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

std::string inflate_entry(std::string_view packed, uint64_t size) {
  constexpr uint64_t kBestRatio = 1040;  // of deflate
  if (size > UINT32_MAX || packed.size() > UINT32_MAX || size > (packed.size() + 1) * kBestRatio) {
    throw InputError("a compressed array has an impossible size; save it with numpy.savez");
  }
  std::string out(size, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(size);
  const bool whole =
      inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!whole) throw InputError("a compressed array is damaged; save it again");
  return out;
}

// One record of the central directory.
struct Entry {
  std::string_view name;
  uint64_t method;
  uint64_t checksum;
  uint64_t size;
  uint64_t packed_size;
  uint64_t offset;
};

Entry take_entry(std::string_view& directory) {
  const uint64_t name_size = number(directory, 28, 2);
  std::string_view extra = part(directory, 46 + name_size, number(directory, 30, 2));
  Entry entry{part(directory, 46, name_size), number(directory, 10, 2), number(directory, 16, 4),
              number(directory, 24, 4),       number(directory, 20, 4), number(directory, 42, 4)};
  directory.remove_prefix(part(directory, 0, 46 + name_size + extra.size() + number(directory, 32, 2)).size());
  for (; !extra.empty(); extra.remove_prefix(part(extra, 0, 4 + number(extra, 2, 2)).size())) {
    uint64_t next = 4;
    for (uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (number(extra, 0, 2) == 1 && *field == kInZip64) *field = number(extra, std::exchange(next, next + 8), 8);
    }
  }
  return entry;
}

std::string_view central_directory(std::string_view bytes) {
  const size_t end = bytes.rfind("PK\x05\x06");
  if (end == std::string_view::npos)
    throw InputError("this is not a whole .npz archive; write one with numpy.savez(FILE, name=array)");
  if (end < 20 || !bytes.substr(end - 20).starts_with("PK\x06\x07"))
    return part(bytes, number(bytes, end + 16, 4), number(bytes, end + 12, 4));
  const std::string_view wide = part(bytes, number(bytes, end - 12, 8), 56);
  return part(bytes, number(wide, 48, 8), number(wide, 40, 8));
}

}  // namespace

Feed parse_npz(std::string_view bytes) {
  Feed arrays;
  for (std::string_view directory = central_directory(bytes); !directory.empty();) {
    const Entry entry = take_entry(directory);
    if (!entry.name.ends_with(".npy")) continue;
    const std::string name(entry.name.substr(0, entry.name.size() - 4));
    const std::string_view header = part(bytes, entry.offset, 30);
    const std::string_view packed =
        part(bytes, entry.offset + 30 + number(header, 26, 2) + number(header, 28, 2), entry.packed_size);
    if (entry.method != 0 && entry.method != Z_DEFLATED)
      throw InputError("the archive is compressed in a way that NumPy does not use");
    const std::string array = entry.method == 0 ? std::string(packed) : inflate_entry(packed, entry.size);
    try {
      if (crc32_z(0, reinterpret_cast<const Bytef*>(array.data()), array.size()) != entry.checksum)
        throw InputError("it is damaged; save it again");
      arrays[name].tensor = parse_npy(array);
    } catch (const InputError& error) {
      throw InputError(cat("array ", quote(name), ": ", error.what()));
    }
  }
  return arrays;
}

Feed read_npz(const std::string& path) {
  const Blob file = Blob::map_file(path);
  try {
    return parse_npz(file.view());
  } catch (const InputError& error) {
    throw InputError(cat(printable(path), ": ", error.what()));
  }
}

}  // namespace tensoropt
