#include "cmd/output/progress_bar.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "cmd/output/console.h"
#include "support/progress.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kFirstLine = 2s;

Clock::time_point start;
Clock::time_point next_drawing;
bool is_drawn = false;

void replace_line(std::string_view text) { std::fputs(cat('\r', text, "\x1b[K").c_str(), stderr); }

// A line that wraps could not be drawn over.
std::string_view fit_to_terminal(std::string_view line) {
  size_t end = std::min(line.size(), terminal_width(kStandardError) - 1);
  while (end > 0 && end < line.size() && (static_cast<unsigned char>(line[end]) & 0xc0U) == 0x80) --end;
  return line.substr(0, end);
}

void draw(std::string_view activity, uint64_t done, uint64_t total) {
  constexpr uint64_t kWidth = 24;
  const Clock::time_point now = Clock::now();
  if (now < next_drawing) return;
  next_drawing = now + 100ms;
  std::string bar(kWidth, ' ');
  if (total > 0) {
    std::fill_n(bar.begin(), std::min(kWidth, kWidth * done / total), '=');
  } else {
    bar.replace(static_cast<size_t>((now - start) / 100ms) % (kWidth - 2), 3, "<=>");
  }
  replace_line(fit_to_terminal(cat('[', bar, "] ", total > 0 ? cat(100 * done / total, "% ") : "", (now - start) / 1s,
                                   " s, ", activity, total == 0 && done > 0 ? cat(": ", done) : "")));
  is_drawn = true;
}

// A log cannot be drawn over, so it gets a line now and then.
void log_line(std::string_view activity, uint64_t /*done*/, uint64_t /*total*/) {
  const Clock::time_point now = Clock::now();
  if (now < next_drawing) return;
  next_drawing = now + std::max<Clock::duration>(kFirstLine, (now - start) / 4);
  log_at(LogLevel::kDetail, cat((now - start) / 1s, " s, ", activity));
}

}  // namespace

bool show_progress() {
  if (verbosity() == Verbosity::kQuiet || !is_terminal(kStandardError)) return false;
  start = Clock::now();
  next_drawing = start + 500ms;
  observe_progress(draw);
  return true;
}

void erase_progress() {
  if (std::exchange(is_drawn, false)) replace_line("");
}

void log_progress() {
  if (verbosity() == Verbosity::kQuiet || is_terminal(kStandardError)) return;
  start = Clock::now();
  next_drawing = start + kFirstLine;
  observe_progress(log_line);
}

}  // namespace tensoropt
