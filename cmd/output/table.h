#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tensoropt {

enum class Tone : uint8_t { kPlain, kStrong, kGood, kWarning, kBad, kFaint };

// The text is raw: each renderer escapes it for its own format.
struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): a row is written as a list of texts
  Cell(std::string cell_text = "", Tone cell_tone = Tone::kPlain) : text(std::move(cell_text)), tone(cell_tone) {}
  Cell(const char* cell_text) : text(cell_text) {}
  // NOLINTEND(google-explicit-constructor)
  std::string text;
  Tone tone = Tone::kPlain;
};

struct Table {
  struct Column {
    std::string title;
    bool is_numeric = false;
  };
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

// Aligned for a terminal, and in colour if results go to one.
std::string render_text(const Table& table);
std::string render_text(const Cell& cell);
// The same with no colour, for a file.
std::string render_plain_text(const Table& table);
std::string render_markdown(const Table& table);
std::string render_csv(const Table& table);
std::string render_html(const Table& table);

// With so many significant digits.
std::string format_number(double value, int digits = 3);

}  // namespace tensoropt
