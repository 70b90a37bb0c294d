#include "cmd/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cmd/console.h"
#include "ir/progress.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

Clock::time_point start;
Clock::time_point next_drawing;
bool is_drawn = false;

void replace_line(std::string_view text) {
  const std::string line = cat('\r', text, "\x1b[K");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

// A line that wraps could not be drawn over.
std::string_view fit_to_terminal(std::string_view line) {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  size_t end = std::min<size_t>(line.size(), size.ws_col > 0 ? size.ws_col - 1 : 79);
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

}  // namespace

bool show_progress() {
  if (verbosity() == Verbosity::kQuiet || !is_terminal(STDERR_FILENO)) return false;
  start = Clock::now();
  next_drawing = start + 500ms;
  observe_progress(draw);
  return true;
}

void erase_progress() {
  if (std::exchange(is_drawn, false)) replace_line("");
}

}  // namespace tensoropt
