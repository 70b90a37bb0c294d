#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "backends/probe/facts.h"
#include "cmd/commands.h"
#include "cmd/diagnose/findings.h"
#include "cmd/options/backend_flags.h"
#include "cmd/options/file_guard.h"
#include "cmd/options/model_flags.h"
#include "cmd/output/console.h"
#include "cmd/output/escape.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "passes/target/toml_text.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultRuns = 2000;

void show_run(int64_t run, const std::string& purpose) {
  const bool in_place = verbosity() == Verbosity::kNormal && is_terminal(kStandardError);
  constexpr size_t kLineWidth = 76;
  const std::string line =
      escape_for_log(printable(cat("run ", run, ": ", in_place ? purpose.substr(0, kLineWidth - 10) : purpose)));
  if (verbosity() != Verbosity::kQuiet) std::fputs((in_place ? cat("\r\033[K", line) : line + '\n').c_str(), stderr);
}

// The file's own text if it is there, and else one that extends the target.
std::string starting_text(const std::string& path, const Profile& target, const std::string& written_target,
                          bool is_target_given) {
  if (path.empty() || !fs::exists(path)) {
    const fs::path folder = real_path(path.empty() ? "profile" : path).parent_path();
    const std::string base =
        target.files.empty() ? written_target : real_path(target.files.back()).lexically_proximate(folder).string();
    return cat("format = 1\nextends = ", probe::toml_string(base), '\n');
  }
  std::string text = read_settings_file(path);
  const Profile own = parse_profile(text, path);
  const toml::table table = parse_toml(text, path);
  std::string base = "onnx";
  for (const auto& [key, node] : table) base = lowercase(key.str()) == "extends" ? node.value_or(base) : base;
  const auto is_target = [&](const std::string& file) {
    return !target.files.empty() && real_path(file) == real_path(target.files.back());
  };
  if (is_target_given && !is_target(path) && std::ranges::none_of(own.files, is_target) &&
      lowercase(trim(base)) != lowercase(trim(written_target)))
    throw InputError(cat(quote(path), " extends ", quote(base), ", not ", quote(written_target),
                         "; leave --target out to add to it, or give --profile a new file"));
  return text;
}

}  // namespace

int run_diagnose(CommandLine& command_line) {
  std::string input;
  std::string output;
  std::string profile_path;
  std::string repro_folder;
  std::string format = "table";
  std::optional<int64_t> most_runs;
  bool best_effort = false;
  bool external_data = false;
  BackendFlags backend_flags;
  ModelFlags model_flags;
  VerifyFlags verify_flags;
  command_line.positional("MODEL", input, "The model that should run on the backend");
  backend_flags.add_to(command_line);
  command_line.option("-o,--output", "OUT", output, "Where to write the model, if it runs right in the end")
      .file()
      .per_command();
  command_line.flag("--best-effort", best_effort, "Write the model even if it does not");
  command_line
      .option("--profile", "FILE.toml", profile_path, "Write what was learned into this profile, or add it there")
      .file();
  command_line
      .option("--repro-dir", "DIR", repro_folder,
              "Write a small model and a bug report for each fault into this folder")
      .folder();
  command_line.option("--max-runs", "N", most_runs, cat("How often the backend may run (default: ", kDefaultRuns, ')'));
  command_line.choice("--format", format, {"table", "json"}, "How the result is printed").per_command();
  command_line.allow_config_file();
  command_line.group("Checks");
  verify_flags.add_to(command_line);
  model_flags.add_target_flags(command_line);
  model_flags.add_interface_flags(command_line);
  command_line.flag("--external-data", external_data, "Write the weights to OUT.data");
  model_flags.add_rewriting_flags(command_line);
  command_line.footer(
      "Example:\n  tensoropt diagnose model.onnx --backend opencv -o fixed.onnx --profile mine.toml --repro-dir "
      "bugs\n\n"
      "Exit status: 0 the final model runs right; 1 it does not; 2 bad usage or input, or no such backend.");
  if (!command_line.parse()) return kExitDone;

  if (most_runs && *most_runs < 1) throw InputError("--max-runs must be at least 1");
  if (!profile_path.empty() && (is_stream(profile_path) || lowercase(profile_path).ends_with(".json")))
    throw InputError("--profile needs the name of a TOML file");
  for (const std::string& other : {input, output}) {
    if (!profile_path.empty() && !other.empty() && real_path(other) == real_path(profile_path))
      throw InputError(cat("the profile would replace the model ", quote(other), "; give it another name"));
  }
  if (!output.empty()) spare_settings(command_line, "the model", output);
  // A path that cannot be written should show now, not after the search.
  for (const std::string& path : {output, profile_path}) static_cast<void>(StagingFolder(path));
  if (!repro_folder.empty()) make_folder(repro_folder);
  if (descriptor_named(output) == kStandardOutput) send_results_to_standard_error();
  const Options options = model_flags.options();
  VerifyOptions sampling = verify_flags.options();
  sampling.assumptions = options.assumptions;
  const std::unique_ptr<Model> original = read_model(input);
  std::optional<StagedModel> copy;
  if (is_stream(input)) copy.emplace(*original, "");

  const BackendCommand backend = backend_flags.backend();
  DiagnosisReport report{.backend = backend.title.empty() ? "the backend" : backend.title};
  const std::string start =
      starting_text(profile_path, options.target, model_flags.target(), command_line.is_given("target"));
  diagnosis::LearnedProfile profile(
      start, profile_path.empty() ? "profile" : profile_path,
      backend.title.empty() ? "tensoropt diagnose" : "tensoropt diagnose on " + backend.title);
  constexpr double kDay = 86400;
  diagnosis::Lab lab({backend, sampling.timeout_seconds > 0 ? std::min(sampling.timeout_seconds, kDay) : kDay,
                      most_runs.value_or(kDefaultRuns), sampling.tolerance.rtol, sampling.tolerance.atol, show_run});
  report.diagnosis = diagnosis::diagnose(copy ? copy->path() : input, options, sampling, lab, profile);
  report.runs = lab.runs();
  if (verbosity() == Verbosity::kNormal && is_terminal(kStandardError)) std::fputs("\r\033[K", stderr);

  if (!profile_path.empty()) write_file(report.profile = profile_path, profile.text());
  for (const diagnosis::Fault& fault : report.diagnosis.faults) {
    if (!repro_folder.empty()) report.repro_folders.push_back(write_repro(fault, report.backend, repro_folder));
  }
  if (!output.empty() && (report.diagnosis.is_right || best_effort))
    write_model(*report.diagnosis.model, report.output = output, {external_data, input});
  if (format == "json" || verbosity() != Verbosity::kQuiet)
    print_result(format == "json" ? diagnosis_json(report) : diagnosis_text(report));
  return report.diagnosis.is_right ? kExitDone : kExitFailed;
}

}  // namespace tensoropt
