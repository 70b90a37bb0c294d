#include "cmd/table.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "cmd/console.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

// One long name should not push every other row off the screen.
constexpr size_t kWidestColumn = 64;

size_t width_of(std::string_view text) {
  return static_cast<size_t>(
      std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; }));
}

std::string coloured(const Cell& cell) {
  constexpr std::array<std::string_view, 6> kCodes{"", "1", "32", "33", "31", "2"};
  return cell.tone == Tone::kPlain ? cell.text
                                   : cat("\x1b[", kCodes[static_cast<size_t>(cell.tone)], 'm', cell.text, "\x1b[0m");
}

}  // namespace

std::string render_text(const Table& table) {
  std::vector<std::vector<Cell>> rows(1);
  for (const Table::Column& column : table.columns) rows[0].emplace_back(column.title, Tone::kStrong);
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<size_t> widths(table.columns.size());
  for (auto& row : rows) {
    row.resize(widths.size());
    for (size_t i = 0; i < row.size(); ++i) {
      row[i].text = printable(row[i].text);
      widths[i] = std::max(widths[i], std::min(width_of(row[i].text), kWidestColumn));
    }
  }
  const bool colour = results_take_colour();
  std::string out;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], width_of(row[i].text)), ' ');
      const std::string text = colour ? coloured(row[i]) : row[i].text;
      out += table.columns[i].is_numeric ? cat(padding, text, "  ") : cat(text, padding, "  ");
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

std::string format_number(double value, int digits) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*g", digits, value);
  return text.data();
}

}  // namespace tensoropt
