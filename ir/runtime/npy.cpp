#include "ir/runtime/npy.h"

#include <algorithm>
#include <cstring>

#include "ir/limits.h"
#include "ir/runtime/pickled_strings.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

[[noreturn]] void malformed() { throw InputError("it is not a NumPy array; save it again with numpy.savez"); }

// The text between `open` and `close` after a key of the header's dictionary.
std::string_view header_entry(std::string_view header, std::string_view key, char open, char close) {
  const size_t at = header.find(key);
  const size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size());
  const size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) malformed();
  return header.substr(begin + 1, end - begin - 1);
}

Ints parse_dims(std::string_view text) {
  Ints dims;
  for (const std::string& item : split(text, ',')) {
    if (!trim(item).empty() && !parse_integer(item, dims.emplace_back())) malformed();
  }
  if (dims.size() > limits::kRank || !checked_count(dims)) malformed();
  return dims;
}

ElemType elem_of(char code, int64_t width) {
  if (code == 'U' || code == 'S') return ElemType::kString;
  if (code == 'b' && width == 1) return ElemType::kBool;
  // NumPy has no code for the bfloat16 of ml_dtypes, and saves it as two opaque bytes.
  if (code == 'V' && width == 2) return ElemType::kBfloat16;
  const char* family = code == 'f' ? "float" : (code == 'i' ? "int" : (code == 'u' ? "uint" : "complex"));
  const auto elem = std::strchr("fiuc", code) != nullptr ? parse_elem_type(cat(family, width * 8)) : std::nullopt;
  if (!elem) throw InputError("its dtype is none that ONNX has; use numbers, booleans or strings");
  return *elem;
}

std::string to_row_major(const std::string& data, const Ints& dims, size_t width) {
  std::string out(data.size(), '\0');
  Ints index(dims.size());
  for (size_t from = 0; from < data.size(); from += width) {
    int64_t to = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) to = to * dims[axis] + index[axis];
    data.copy(&out[static_cast<size_t>(to) * width], width, from);
    for (size_t axis = 0; axis < dims.size() && ++index[axis] == dims[axis]; ++axis) index[axis] = 0;
  }
  return out;
}

std::string utf8_of(std::string_view utf32) {
  std::string out;
  for (size_t i = 0; i < utf32.size(); i += 4) {
    uint32_t code = 0;
    std::memcpy(&code, &utf32[i], 4);
    const int following = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
    out += static_cast<char>(following == 0 ? code : (0xff80U >> following) | (code >> (6 * following)));
    for (int left = following; left-- > 0;) out += static_cast<char>(0x80U | ((code >> (6 * left)) & 0x3fU));
  }
  return out;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY")) malformed();
  const size_t length_width = bytes[6] == 1 ? 2 : 4;
  size_t header_size = 0;
  std::memcpy(&header_size, &bytes[8], length_width);
  bytes.remove_prefix(8 + length_width);
  if (header_size > bytes.size()) malformed();
  const std::string_view header = bytes.substr(0, header_size);
  const std::string_view descr = header_entry(header, "'descr'", '\'', '\'');
  const Ints dims = parse_dims(header_entry(header, "'shape'", '(', ')'));
  if (descr == "|O") {
    const std::vector<std::string> strings = pickled_strings(bytes.substr(header_size));
    if (std::ssize(strings) != *checked_count(dims)) throw InputError("its data does not match its shape");
    return Tensor::from_strings(dims, strings);
  }
  int64_t units = 0;
  if (descr.size() < 3 || !parse_integer(descr.substr(2), units) || units < 1 || units > (1 << 20)) elem_of('O', 0);
  const ElemType elem = elem_of(descr[1], units);
  const auto width = static_cast<size_t>(descr[1] == 'U' ? 4 * units : units);
  std::string data(bytes.substr(header_size));
  if (data.size() % width != 0 || std::cmp_not_equal(data.size() / width, *checked_count(dims)))
    throw InputError("its data does not match its shape");

  const size_t word = descr[1] == 'U' ? 4 : (descr[1] == 'c' ? width / 2 : width);
  for (size_t i = 0; descr[0] == '>' && descr[1] != 'S' && i < data.size(); i += word)
    std::reverse(&data[i], &data[i] + word);
  if (trim(header_entry(header, "'fortran_order'", ':', ',')) == "True") data = to_row_major(data, dims, width);
  if (elem != ElemType::kString) return Tensor::from_bytes(elem, dims, Blob(std::move(data)));
  std::vector<std::string> strings;
  for (size_t i = 0; i < data.size(); i += width) {
    std::string& text = strings.emplace_back(descr[1] == 'U' ? utf8_of(std::string_view(data).substr(i, width))
                                                             : data.substr(i, width));
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return Tensor::from_strings(dims, strings);
}

}  // namespace tensoropt
