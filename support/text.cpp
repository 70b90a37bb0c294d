#include "support/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <numeric>

namespace tensoropt {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t next = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (a[i] == b[j] ? 0 : 1)});
      diagonal = row[j + 1];
      row[j + 1] = next;
    }
  }
  return row.back();
}

// The length of the well-formed, non-control character at the front, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : (lead < 0xf0 ? 3 : 4);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kSmallest{0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool no_character = code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < kSmallest[length] || surrogate || reorders_text || no_character ? 0 : length;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) { return absl::StrSplit(text, separator); }

std::string_view trim(std::string_view text) { return absl::StripAsciiWhitespace(text); }

bool matches_pattern(std::string_view pattern, std::string_view text) {
  // Names hold brackets and backslashes, which are plain text here.
  const std::string escaped = absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}});
  return fnmatch(escaped.c_str(), std::string(text).c_str(), 0) == 0;
}

std::string lowercase(std::string_view text) { return absl::AsciiStrToLower(text); }

bool parse_integer(std::string_view text, int64_t& value) {
  text = trim(text);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

std::string printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      const auto byte = static_cast<unsigned char>(text[0]);
      out += cat("\\x", kHex[byte >> 4], kHex[byte & 15U]);
    }
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string quote(std::string_view name) { return cat('\'', printable(name), '\''); }

std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestCompared = 256;
  const std::string wanted = lowercase(wrong.substr(0, kLongestCompared));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(wanted, lowercase(std::string_view(candidate).substr(0, kLongestCompared)));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr) return cat("; did you mean ", quote(*nearest), '?');
  if (candidates.empty() || candidates.size() > 20) return "";
  return cat("; the choices are ", printable(join(candidates, ", ")));
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return cat(bytes, " B");
  auto size = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  constexpr std::array<const char*, 4> kUnits{"kB", "MB", "GB", "TB"};
  for (; size >= 1000 && unit + 1 < kUnits.size(); ++unit) size /= 1000;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %s", size, kUnits[unit]);
  return text.data();
}

}  // namespace tensoropt
