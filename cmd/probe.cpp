
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "backends/probe/samples.h"
#include "backends/probe/survey.h"
#include "cmd/commands.h"
#include "cmd/options/backend_flags.h"
#include "cmd/options/file_guard.h"
#include "cmd/output/console.h"
#include "support/errors.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> probed_names() {
  std::vector<std::string> names;
  for (const Op op : probe::probed_operators()) names.emplace_back(name_of(op));
  return names;
}

std::vector<Op> chosen_operators(const std::vector<std::string>& written) {
  std::vector<Op> ops = probe::probed_operators();
  const std::vector<std::string> names = probed_names();
  std::vector<Op> chosen;
  for (const std::string& name : written) {
    const auto found = std::ranges::find(names, lowercase(trim(name)), lowercase);
    if (found == names.end()) throw InputError(cat("probe has no cases for ", quote(name), suggestion(name, names)));
    chosen.push_back(find_op(*found));
  }
  std::erase_if(ops, [&](Op op) { return !chosen.empty() && std::ranges::count(chosen, op) == 0; });
  return ops;
}

bool shows_progress_in_place() { return verbosity() == Verbosity::kNormal && is_terminal(kStandardError); }

void show_probe_progress(std::string_view stage, size_t done, size_t total) {
  constexpr size_t kLogEvery = 10;
  const bool in_place = shows_progress_in_place();
  if (verbosity() == Verbosity::kQuiet || (!in_place && done % kLogEvery != 0)) return;
  std::fputs(cat(in_place ? "\r\033[K" : "", '[', done + 1, '/', total, "] ", stage, in_place ? "" : "\n").c_str(),
             stderr);
}

}  // namespace

int run_probe(CommandLine& command_line) {
  BackendFlags backend_flags;
  std::string output;
  std::string name;
  std::string source;
  std::string work;
  std::vector<std::string> op_names;
  std::optional<double> seconds;
  backend_flags.add_to(command_line);
  command_line.option("-o,--output", "FILE", output, "Where the profile goes").file().per_command();

  command_line.option("--timeout", "SECONDS", seconds, "The time limit for one case (default 60)").per_command();
  command_line.option("--ops", "A,B", op_names, "Measure only these operators", true).offers(probed_names);
  command_line.option("--name", "NAME", name, "The profile's name (default: that of the file)");
  command_line.option("--source", "TEXT", source, "The backend and its version, which reports show as the evidence");
  command_line.option("--work-dir", "DIR", work, "Keep each case and its result here; a second run goes on from them")
      .folder();
  command_line.allow_config_file();
  command_line.footer(cat(
      "Example:\n  tensoropt probe --backend opencv -o opencv.toml\n\n",
      "For the command, $TENSOROPT_RUNNERS is the folder of opencv.py and webnn.mjs: ", printable(runners_folder())));
  if (!command_line.parse()) return kExitDone;

  const BackendCommand named = backend_flags.backend();
  if (source.empty()) source = named.title;
  if (output.empty()) throw InputError("name the profile to write, with -o FILE.toml");
  constexpr double kDay = 86400;
  if (seconds && !(*seconds > 0 && *seconds <= kDay))
    throw InputError("--timeout must be above 0 and at most 86400 seconds");
  const std::vector<Op> ops = chosen_operators(op_names);
  // A path that cannot be written should show now, not after the measuring.
  const StagingFolder beside_output(output);
  spare_settings(command_line, "the profile", output);
  const StagingFolder scratch("");
  if (output == "-") send_results_to_standard_error();
  if (!work.empty()) make_folder(work);
  const std::string folder = fs::absolute(work.empty() ? fs::path(scratch.path_of("")).parent_path().string() : work);
  if (named.serves && folder.find_first_of("\t\n") != std::string::npos)
    throw InputError(
        cat("--serve cannot pass paths in ", quote(folder), "; give --work-dir a folder with no tab or line break"));
  CommandBackend backend(named.command, named.serves, seconds.value_or(60), folder);
  probe::Trials trials(backend, folder, log_detail);
  if (named.computes_in_half) trials.allow_half();

  if (name.empty()) name = is_stream(output) ? "measured" : fs::path(output).stem().string();
  probe::Facts facts;
  facts.overall.keys = {
      {"format", "1"},
      {"name", probe::toml_string(name)},
      {"description", probe::toml_string((source.empty() ? name : source) + ", as measured")},
      {"evidence", probe::toml_string("measured")},
      {"source", probe::toml_string(source.empty() ? "tensoropt probe" : "tensoropt probe on " + source)},
      {"unlisted", probe::toml_string("unknown")}};
  trials.check_runner();
  const probe::Tally tally = probe::survey(ops, trials, facts, show_probe_progress);
  if (shows_progress_in_place()) std::fputs("\r\033[K", stderr);
  trials.check_runner();

  const std::string summary =
      cat("Of ", tally.cases, " cases of operators that the backend has, ", tally.failed,
          " fail. With this profile, tensoropt cures ", tally.cured, " and breaks ", tally.broken, '.');
  facts.overall.comments.push_back(summary);
  write_file(output, facts.to_toml());
  if (verbosity() != Verbosity::kQuiet) print_result(cat(summary, "\nWrote ", printable(output), '\n'));
  if (tally.broken > 0) log_warning("some cases pass only without tensoropt; the profile's comments name them");
  return kExitDone;
}

}  // namespace tensoropt
