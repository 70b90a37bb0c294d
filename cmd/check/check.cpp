#include <algorithm>

#include "cmd/check/results.h"
#include "cmd/commands.h"
#include "cmd/console.h"
#include "cmd/model_flags.h"
#include "cmd/model_source.h"
#include "cmd/prepare_for_audit.h"
#include "ir/errors.h"
#include "ir/text.h"
#include "passes/legalize/audit.h"
#include "passes/pipeline.h"

namespace tensoropt {
namespace {

constexpr const char* kExamples = R"(Examples:
  tensoropt check model.onnx --target webnn --dim batch=1
  tensoropt check models/*.onnx --target opencv4 --fail-on-change --format junit > check.xml

Exit status: 0 all pass; 1 some model fails; 2 some file could not be checked.)";

// Stored shapes are only hints, so writing them counts as no change.
std::optional<Finding> pending_change(Model& model, const Options& options) {
  const Result result = optimize(model, options);
  std::vector<std::string> changes;
  for (const auto& [pass, count] : result.statistics.by_pass) changes.push_back(cat(pass, " (", count, ')'));
  if (result.opset_after != result.opset_before)
    changes.push_back(cat("opset ", result.opset_before, " to ", result.opset_after));
  if (!result.lifted.empty()) changes.push_back(cat("--lift-io (", result.lifted.size(), ')'));
  if (changes.empty()) return std::nullopt;
  return Finding{"change",
                 false,
                 "",
                 "",
                 "optimizing would change the model: " + join(changes, ", "),
                 "run tensoropt on it with the same options"};
}

std::vector<Finding> check_model(const std::string& path, const Options& options, bool fail_on_change) {
  ModelSource source(path);
  const auto model = source.read();
  std::vector<Finding> found;
  try {
    prepare_for_audit(*model, options);
    for (Complaint& complaint : audit(*model, Legality(effective_profile(options)))) {
      Finding& finding = found.emplace_back(std::move(complaint.finding));
      // A finding's remedy is for what the legalizer could not repair, and here it has not tried.
      if (finding.is_blocking)
        finding.remedy = "run tensoropt with this target; if that is not enough, " + finding.remedy;
    }
    if (auto change = fail_on_change ? pending_change(*source.read(), options) : std::nullopt)
      found.push_back(std::move(*change));
  } catch (const InputError& error) {
    throw InputError(cat(printable(path), ": ", error.what()));
  }
  for (const std::string& warning : model->warnings) log_warning(cat(printable(path), ": ", warning));
  return found;
}

}  // namespace

int run_check(CommandLine& command_line) {
  std::vector<std::string> paths;
  std::string format = "table";
  bool fail_on_change = false;
  ModelFlags flags;
  command_line.positional("MODEL", paths, "The models to check");
  command_line.choice("--format", format, {"table", "json", "junit", "github"}, "How the results are printed")
      .per_command();
  command_line.flag("--fail-on-change", fail_on_change,
                    "Also fail if optimizing, with the options below, would change the model");
  command_line.allow_config_file();
  flags.add_target_flags(command_line);
  flags.add_interface_flags(command_line);
  flags.add_rewriting_flags(command_line);
  command_line.footer(kExamples);
  if (!command_line.parse()) return kExitDone;

  const Options options = flags.options();
  CheckResults results{options.target.name};
  int status = kExitDone;
  for (const std::string& path : paths) {
    CheckedModel& model = results.models.emplace_back(CheckedModel{path});
    try {
      model.findings = check_model(path, options, fail_on_change);
      status = std::max(status, model.passed() ? kExitDone : kExitFailed);
    } catch (const InputError& error) {
      model.error = error.what();
      log_error(model.error);
      status = kExitBadInput;
    }
  }
  if (format == "json") print_result(check_json(results));
  if (format == "junit") print_result(check_junit(results));
  if (format == "github") print_result(check_github(results));
  if (format == "table" && (status != kExitDone || verbosity() != Verbosity::kQuiet)) print_result(check_text(results));
  return status;
}

}  // namespace tensoropt
