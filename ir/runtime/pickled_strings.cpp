#include "ir/runtime/pickled_strings.h"

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "support/errors.h"

namespace tensoropt {
namespace {

[[noreturn]] void not_strings() {
  throw InputError("it holds Python objects other than strings; give it a dtype, as with array.astype(str)");
}

class Scanner {
 public:
  explicit Scanner(std::string_view pickle) : rest_(pickle) {}

  // The only list in the pickle is that of the items, and the tuple of the array's state ends after it.
  std::vector<std::string> items() {
    constexpr uint64_t kMostBytes = uint64_t{1} << 30;
    std::vector<std::string> items;
    uint64_t bytes = 0;
    for (bool in_list = false;;) {
      const char code = take(1)[0];
      if (in_list && code == 't') return items;
      in_list |= code == ']';
      if (skip_bookkeeping(code)) continue;
      newest_ = string_from(code);
      if (!in_list) {
        if (!newest_) skip_operand(code);
      } else if (newest_) {
        // A few bytes can repeat a long string.
        bytes += newest_->size();
        if (bytes > kMostBytes) throw InputError("its strings take more than 1 GiB");
        items.emplace_back(*newest_);
      } else if (std::string_view("](ae").find(code) == std::string_view::npos) {
        not_strings();
      }
    }
  }

 private:
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) not_strings();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t number(size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  // Frames, and notes of the newest object for later references.
  bool skip_bookkeeping(char code) {
    switch (code) {
      case '\x95': take(8); return true;
      case '\x94': memo_.emplace(memo_.size(), newest_); return true;
      case 'q': memo_[number(1)] = newest_; return true;
      case 'r': memo_[number(4)] = newest_; return true;
      default: return false;
    }
  }

  std::optional<std::string_view> string_from(char code) {
    switch (code) {
      case 'C':
      case '\x8c': return take(number(1));
      case 'B':
      case 'X': return take(number(4));
      case 'h':
      case 'j': {
        const auto found = memo_.find(number(code == 'h' ? 1 : 4));
        return found != memo_.end() ? found->second : std::nullopt;
      }
      default: return std::nullopt;
    }
  }

  // Of the codes that describe the array and its dtype.
  void skip_operand(char code) {
    if (code == '\x80' || code == 'K') take(1);
    if (code == 'M') take(2);
    if (code == 'J') take(4);
    for (int lines = code == 'c' ? 2 : 0; lines > 0;) lines -= take(1)[0] == '\n' ? 1 : 0;
  }

  std::string_view rest_;
  std::optional<std::string_view> newest_;
  std::map<uint64_t, std::optional<std::string_view>> memo_;
};

}  // namespace

std::vector<std::string> pickled_strings(std::string_view pickle) { return Scanner(pickle).items(); }

}  // namespace tensoropt
