#include "cmd/commands.h"
#include "cmd/diff/changes.h"
#include "cmd/output/console.h"
#include "ir/onnx/read.h"
#include "support/errors.h"

namespace tensoropt {
namespace {

constexpr const char* kDiffExamples = R"(Examples:
  tensoropt diff old.onnx new.onnx
  git show main:model.onnx | tensoropt diff - model.onnx --format markdown

Exit status: 0 nothing changed; 1 something did; 2 a file could not be read.)";

}  // namespace

int run_diff(CommandLine& command_line) {
  Comparison comparison;
  std::string format = "table";
  command_line.positional("A", comparison.before_path, "The model as it was");
  command_line.positional("B", comparison.after_path, "The model as it is");
  command_line.choice("--format", format, {"table", "json", "markdown"}, "How the changes are printed").per_command();
  command_line.allow_config_file();
  command_line.footer(kDiffExamples);
  if (!command_line.parse()) return kExitDone;

  if (comparison.before_path == "-" && comparison.after_path == "-")
    throw InputError("only one of the two models can come from standard input");
  const auto before = read_model(comparison.before_path);
  const auto after = read_model(comparison.after_path);
  comparison.changes = find_changes(*before, *after);
  const std::vector<Section> sections = comparison_sections(comparison, verbosity() == Verbosity::kVerbose);
  if (format == "json") print_result(comparison_json(comparison));
  if (format == "markdown") print_result(sections_markdown(sections));
  if (format == "table" && verbosity() != Verbosity::kQuiet) print_result(sections_text(sections));
  return comparison.changes.empty() ? kExitDone : kExitFailed;
}

}  // namespace tensoropt
