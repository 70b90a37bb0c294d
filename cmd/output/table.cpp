#include "cmd/output/table.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "cmd/output/console.h"
#include "cmd/output/escape.h"
#include "support/text.h"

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

// The titles, then the rows, each with a cell for every column.
std::vector<std::vector<Cell>> escaped_rows(const Table& table, std::string (*escape)(std::string_view)) {
  std::vector<std::vector<Cell>> rows(1);
  for (const Table::Column& column : table.columns) rows[0].emplace_back(column.title, Tone::kStrong);
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  for (auto& row : rows) {
    row.resize(table.columns.size());
    for (Cell& cell : row) cell.text = escape(cell.text);
  }
  return rows;
}

std::string aligned(const Table& table, bool colour) {
  const auto rows = escaped_rows(table, escape_for_log);
  std::vector<size_t> widths(table.columns.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(width_of(row[i].text), kWidestColumn));
    }
  }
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

}  // namespace

std::string render_text(const Table& table) { return aligned(table, results_take_colour()); }

std::string render_text(const Cell& cell) {
  return coloured({escape_for_log(cell.text), results_take_colour() ? cell.tone : Tone::kPlain});
}

std::string render_plain_text(const Table& table) { return aligned(table, false); }

std::string render_markdown(const Table& table) {
  std::string out;
  for (const auto& row : escaped_rows(table, escape_for_markdown)) {
    const bool is_header = out.empty();
    for (const Cell& cell : row) out += cat("| ", cell.text, ' ');
    out += "|\n";
    if (!is_header) continue;
    for (const Table::Column& column : table.columns) out += column.is_numeric ? "|--:" : "|---";
    out += "|\n";
  }
  return out;
}

std::string render_csv(const Table& table) {
  std::string out;
  for (const auto& row : escaped_rows(table, escape_for_csv)) {
    for (size_t i = 0; i < row.size(); ++i) out += cat(row[i].text, i + 1 < row.size() ? ',' : '\n');
  }
  return out;
}

std::string render_html(const Table& table) {
  constexpr std::array<std::string_view, 6> kClasses{"", "strong", "good", "warning", "bad", "faint"};
  const auto rows = escaped_rows(table, escape_for_xml);
  std::string out = "<table><thead>";
  for (const auto& row : rows) {
    const bool is_header = &row == &rows.front();
    const std::string_view tag = is_header ? "th" : "td";
    out += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string classes =
          cat(kClasses[static_cast<size_t>(row[i].tone)], table.columns[i].is_numeric ? " number" : "");
      out +=
          cat('<', tag, classes.empty() ? "" : cat(" class=\"", trim(classes), '"'), '>', row[i].text, "</", tag, '>');
    }
    out += is_header ? "</tr></thead><tbody>\n" : "</tr>\n";
  }
  return out + "</tbody></table>\n";
}

std::string format_number(double value, int digits) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*g", digits, value);
  return text.data();
}

}  // namespace tensoropt
