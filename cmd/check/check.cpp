#include <algorithm>

#include "cmd/check/results.h"
#include "cmd/commands.h"
#include "cmd/options/model_flags.h"
#include "cmd/options/model_source.h"
#include "cmd/options/shared_dims.h"
#include "cmd/options/static_flags.h"
#include "cmd/output/console.h"
#include "cmd/output/finding_groups.h"
#include "passes/pipeline.h"
#include "passes/prepare_for_audit.h"
#include "passes/target/audit.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr const char* kCheckExamples = R"(Examples:
  tensoropt check model.onnx --target webnn --dim batch=1
  tensoropt check models/*.onnx --target opencv4 --fail-on-change --format junit > check.xml

Exit status: 0 all pass; 1 some model fails; 2 some file could not be checked.)";

// Stored shapes are only hints, so writing them counts as no change.
std::optional<Finding> pending_change(Model& model, const Options& options) {
  const int64_t ir_version = model.ir_version;
  const Result result = optimize(model, options);
  std::vector<std::string> changes;
  for (const auto& [pass, count] : result.statistics.by_pass) changes.push_back(cat(pass, " (", count, ')'));
  if (result.opset_after != result.opset_before)
    changes.push_back(cat("opset ", result.opset_before, " to ", result.opset_after));
  if (model.ir_version != ir_version) changes.push_back(cat("IR version ", ir_version, " to ", model.ir_version));
  if (!result.lifted.empty()) changes.push_back(cat("--lift-io (", result.lifted.size(), ')'));
  if (changes.empty()) return std::nullopt;
  return Finding{"change",
                 false,
                 "",
                 "",
                 "optimizing would change the model: " + join(changes, ", "),
                 "run tensoropt on it with the same options"};
}

void check_model(CheckedModel& checked, const Options& options, bool fail_on_change) {
  const std::string& path = checked.path;
  ModelSource source(path);
  const auto model = source.read();
  try {
    prepare_for_audit(*model, options);
    checked.findings = check(*model, options);
    Legality legality(effective_profile(options));
    legality.set_opset(opset_of(model->opsets));
    checked.unjudged = unjudged_nodes(*model, legality);
    checked.partitions = find_partitions(*model, legality);
    if (std::ranges::any_of(checked.findings, is_dynamic_input))
      checked.static_flags = flags_for_static_inputs(source, options);
    if (auto change = fail_on_change ? pending_change(*source.read(), options) : std::nullopt)
      checked.findings.push_back(std::move(*change));
  } catch (const InputError& error) {
    throw InputError(cat(printable(path), ": ", error.what()));
  }
  for (const std::string& warning : model->warnings) log_warning(cat(printable(path), ": ", warning));
}

}  // namespace

int run_check(CommandLine& command_line) {
  std::vector<std::string> paths;
  std::string format = "table";
  bool fail_on_change = false;
  bool strict = false;
  ModelFlags flags;
  command_line.positional("MODEL", paths, "The models to check");
  command_line.choice("--format", format, {"table", "json", "junit", "github"}, "How the results are printed")
      .per_command();
  command_line.flag("--fail-on-change", fail_on_change,
                    "Also fail if optimizing, with the options below, would change the model");
  command_line.flag("--strict", strict, "Also fail on nodes of which the profile says nothing");
  command_line.allow_config_file();
  flags.add_target_flags(command_line);
  flags.add_interface_flags(command_line);
  flags.add_rewriting_flags(command_line);
  command_line.footer(kCheckExamples);
  if (!command_line.parse()) return kExitDone;

  Options options = flags.options();
  share_dims_among(paths, options.edits);
  CheckResults results{.target = options.target.name, .lists_every_problem = verbosity() == Verbosity::kVerbose};
  int status = kExitDone;
  for (const std::string& path : paths) {
    CheckedModel& model = results.models.emplace_back(CheckedModel{path});
    try {
      model.is_strict = strict;
      check_model(model, options, fail_on_change);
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
