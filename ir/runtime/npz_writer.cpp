#include "ir/runtime/npz_writer.h"

#include <zlib.h>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string little_endian(uint64_t value, size_t width) {
  if (value >> (8 * width) != 0) throw InputError("the arrays are too many or too large for an .npz archive");
  return {reinterpret_cast<const char*>(&value), width};
}

std::string encode_npy(const Tensor& tensor) {
  const ElemType elem = tensor.elem;
  if (!is_number(elem) || elem == ElemType::kBfloat16) throw InputError(cat("NumPy has no dtype for ", elem));
  const char family = is_integer(elem) ? (is_signed_integer(elem) ? 'i' : 'u') : (is_float(elem) ? 'f' : 'b');
  const int width = bit_width(elem) / 8;
  std::string header =
      cat("{'descr': '", width == 1 ? '|' : '<', family, width, "', 'fortran_order': False, 'shape': (",
          join(tensor.dims, ", "), tensor.dims.size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64, after the 10 bytes of magic, version and length and a newline.
  header.append(63 - (10 + header.size()) % 64, ' ');
  return cat("\x93NUMPY\x01", '\0', little_endian(header.size() + 1, 2), header, '\n', tensor.bytes().load().view());
}

}  // namespace

std::string encode_npz(const Feed& arrays) {
  constexpr uint64_t kZipVersion = 20;
  constexpr uint64_t kUtf8Names = 1 << 11;
  constexpr uint64_t kFirstDate = 0x21;  // 1980-01-01, so that equal arrays give equal bytes
  std::string entries;
  std::string directory;
  for (const auto& [key, value] : arrays) {
    if (value.kind != TypeKind::kTensor) throw InputError(cat(quote(key), " is no tensor, so NumPy cannot hold it"));
    const std::string name = key + ".npy";
    const std::string array = encode_npy(value.tensor);
    const std::string size = little_endian(array.size(), 4);
    const std::string fields = cat(
        little_endian(kZipVersion, 2), little_endian(kUtf8Names, 2), std::string(4, '\0'), little_endian(kFirstDate, 2),
        little_endian(crc32_z(0, reinterpret_cast<const Bytef*>(array.data()), array.size()), 4), size, size,
        little_endian(name.size(), 2), little_endian(0, 2));
    directory += cat("PK\x01\x02", little_endian(kZipVersion, 2), fields, std::string(10, '\0'),
                     little_endian(entries.size(), 4), name);
    entries += cat("PK\x03\x04", fields, name, array);
  }
  const std::string count = little_endian(arrays.size(), 2);
  return cat(entries, directory, "PK\x05\x06", std::string(4, '\0'), count, count, little_endian(directory.size(), 4),
             little_endian(entries.size(), 4), little_endian(0, 2));
}

}  // namespace tensoropt
