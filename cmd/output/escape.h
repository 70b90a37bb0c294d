// Keeps a name from a model plain text in each format. Every one spells out control characters, and bytes that are
// not UTF-8, as \xNN.
#pragma once

#include <string>
#include <string_view>

namespace tensoropt {

// CI runners obey "##[name]" and "##vso[name]" anywhere in a log. `bracket` is the format's other way to write '['.
std::string without_log_commands(std::string_view text, std::string_view bracket = "\\x5b");

// For a terminal, and for a CI runner that looks for commands in its log.
std::string escape_for_log(std::string_view text);
// For XML and HTML, in content and in quoted attributes.
std::string escape_for_xml(std::string_view text);
std::string escape_for_markdown(std::string_view text);
// A whole field, which no spreadsheet takes for a formula.
std::string escape_for_csv(std::string_view text);
// The message and the properties of a GitHub workflow command.
std::string escape_for_workflow_message(std::string_view text);
std::string escape_for_workflow_property(std::string_view text);

}  // namespace tensoropt
