// Small helpers for building messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tensoropt {

template <typename T>
void append_text(std::string& out, const T& part) {
  if constexpr (std::is_same_v<T, char> || std::is_convertible_v<const T&, std::string_view>) {
    out += part;
  } else {
    using std::to_string;
    out += to_string(part);
  }
}

template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <typename Items>
std::string join(const Items& items, std::string_view separator) {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    append_text(out, item);
    first = false;
  }
  return out;
}

std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
bool parse_integer(std::string_view text, int64_t& value);
// In the pattern, * stands for any text and ? for one byte.
bool matches_pattern(std::string_view pattern, std::string_view text);

// Valid UTF-8 with control characters spelled out, so that a name from a model cannot drive a terminal.
std::string printable(std::string_view text);
std::string quote(std::string_view name);

// "; did you mean 'x'?" for the nearest candidate, else the candidates if they are few, else nothing.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates);

// "1.5 MB"
std::string format_bytes(uint64_t bytes);

}  // namespace tensoropt
