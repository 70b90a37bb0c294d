#include "passes/target/toml_text.h"

#include <algorithm>

#include "support/blob.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

std::string read_settings_file(const std::string& path) {
  std::string text(Blob::map_file(path).view());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw InputError(cat(printable(path), ": the file is UTF-16; save it as UTF-8"));
  // It would state no limit, and so pass every check.
  if (trim(text).empty()) throw InputError(cat(printable(path), ": the file is empty"));
  return text;
}

toml::table parse_toml(std::string_view text, const std::string& path) try {
  // Each dot of a key is a table within a table, and toml++ would follow them until the stack ends.
  constexpr int64_t kMostDots = 1000;
  int64_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > kMostDots)
      throw InputError(cat(printable(path), ':', number, ": the line has more than ", kMostDots, " dots; shorten it"));
  }
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  throw InputError(cat(printable(path), ':', error.source().begin.line, ": ", printable(error.description())));
}

}  // namespace tensoropt
