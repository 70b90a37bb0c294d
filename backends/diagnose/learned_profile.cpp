#include "backends/diagnose/learned_profile.h"

#include <absl/strings/str_replace.h>

#include "backends/probe/facts.h"
#include "passes/target/toml_text.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

using probe::toml_string;

bool is_toml(const std::string& text) try {
  parse_toml(text, "");
  return true;
} catch (const InputError&) {
  return false;
}

// Keys of the whole profile stand above every table. An older value stays as a comment.
std::string with_keys(const std::string& text, const std::map<std::string, std::string>& keys) {
  if (keys.empty()) return text;
  const toml::table table = parse_toml(text, "");
  std::vector<std::string> lines = split(text, '\n');
  size_t place = 0;
  for (const auto& [key, node] : table) {
    if (node.is_table()) continue;
    place = std::max<size_t>(place, node.source().end.line);
    if (keys.contains(lowercase(key.str()))) lines[node.source().begin.line - 1].insert(0, "# ");
  }
  for (const auto& [key, line] : keys)
    lines.insert(lines.begin() + static_cast<ptrdiff_t>(std::min(place++, lines.size())), line);
  return join(lines, "\n");
}

}  // namespace

std::string LearnedProfile::block(const Lesson& lesson, const std::string& table, bool as_clause) const {
  const bool is_absent = lesson.conditions.empty() && lesson.avoided.empty() && !as_clause;
  std::string text = is_absent ? cat("[ops.", table, "]\nabsent = true\n")
                               : cat("[[ops.", table, ".refuse]]\neffect = \"", lesson.effect, "\"\n");
  for (const std::string& condition : lesson.conditions) text += condition + '\n';
  if (!lesson.avoided.empty()) text += cat("avoid = [\"", join(lesson.avoided, "\", \""), "\"]\n");
  return cat(text, "reason = ", toml_string(lesson.reason),
             "\nevidence = \"measured\"\nsource = ", toml_string(source_), '\n');
}

std::string LearnedProfile::text() const {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string_view mark = start_.starts_with(kByteOrderMark) ? kByteOrderMark : "";
  std::string text = with_keys(absl::StrReplaceAll(start_.substr(mark.size()), {{"\r\n", "\n"}}), keys);
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  for (const Lesson& lesson : lessons) {
    const bool is_plain = lesson.op.find('.') == std::string::npos;
    const std::string table = is_plain ? lesson.op : toml_string(lesson.op);
    // TOML lets no table be opened twice, or added to if it is written inline. The operator has other names.
    const std::array blocks{block(lesson, table), block(lesson, table, true),
                            block(lesson, toml_string((is_plain ? "ai.onnx." : " ") + lesson.op), true)};
    const auto fitting =
        std::ranges::find_if(blocks, [&](const std::string& each) { return is_toml(cat(text, '\n', each)); });
    if (fitting == blocks.end())
      throw InputError(cat(printable(path_), ": no clause can be added, as 'ops' is an inline table"));
    text += '\n' + *fitting;
  }
  return cat(mark, start_.find("\r\n") != std::string::npos ? absl::StrReplaceAll(text, {{"\n", "\r\n"}}) : text);
}

}  // namespace tensoropt::diagnosis
