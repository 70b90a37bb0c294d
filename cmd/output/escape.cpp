#include "cmd/output/escape.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <initializer_list>

#include "support/text.h"

namespace tensoropt {

std::string without_log_commands(std::string_view text, std::string_view bracket) {
  return absl::StrReplaceAll(text, {{"##[", cat("##", bracket)}, {"##vso[", cat("##vso", bracket)}});
}

std::string escape_for_log(std::string_view text) {
  std::string out = without_log_commands(printable(text));
  // Runners also obey "::name" at the start of a line.
  if (trim(out).starts_with("::")) out.replace(out.find(':'), 1, "\\x3a");
  return out;
}

std::string escape_for_xml(std::string_view text) {
  return without_log_commands(
      absl::StrReplaceAll(printable(text),
                          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}),
      "&#91;");
}

std::string escape_for_markdown(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]|~#$@").find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return absl::StrReplaceAll(out, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"://", "\\://"}, {"www.", "www\\."}});
}

std::string escape_for_csv(std::string_view text) {
  std::string out = without_log_commands(printable(text));
  if (trim(out).find_first_of("=+-@") == 0) out.insert(0, 1, '\'');
  // Some locales split at a semicolon.
  return out.find_first_of(",;\"") == std::string::npos ? out
                                                        : cat('"', absl::StrReplaceAll(out, {{"\"", "\"\""}}), '"');
}

std::string escape_for_workflow_message(std::string_view text) {
  return absl::StrReplaceAll(escape_for_log(text), {{"%", "%25"}});
}

std::string escape_for_workflow_property(std::string_view text) {
  return absl::StrReplaceAll(escape_for_workflow_message(text), {{":", "%3A"}, {",", "%2C"}});
}

}  // namespace tensoropt
