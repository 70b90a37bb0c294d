#include "cmd/output/tally.h"

#include <algorithm>
#include <map>
#include <span>

#include "support/text.h"

namespace tensoropt {

std::string counted(size_t count, std::string_view noun) { return cat(count, ' ', noun, count == 1 ? "" : "s"); }

std::string first_few(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return join(items, ", ");
  return cat(join(std::span(items).first(most), ", "), " and ", items.size() - most, " more");
}

std::string tally(const std::vector<std::string>& items, size_t most) {
  std::map<std::string_view, size_t> counts;
  for (const std::string& item : items) ++counts[item];
  std::vector<std::pair<std::string_view, size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  size_t others = 0;
  for (const auto& [item, count] : sorted) {
    if (parts.size() < most) {
      parts.push_back(cat(count, ' ', item));
    } else {
      others += count;
    }
  }
  if (others > 0) parts.push_back(counted(others, "other"));
  return join(parts, ", ");
}

std::string clipped(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xc0U) == 0x80) --most;
  return cat(text.substr(0, most), "...");
}

std::string with_separators(int64_t number) {
  std::string text = cat(number);
  for (ptrdiff_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3)
    text.insert(static_cast<size_t>(at), ",");
  return text;
}

}  // namespace tensoropt
