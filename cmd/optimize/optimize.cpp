
#include <algorithm>
#include <thread>

#include "cmd/commands.h"
#include "cmd/optimize/batch.h"
#include "cmd/optimize/job.h"
#include "cmd/options/backend_flags.h"
#include "cmd/options/file_guard.h"
#include "cmd/options/model_flags.h"
#include "cmd/options/shared_dims.h"
#include "cmd/output/console.h"
#include "cmd/output/progress_bar.h"
#include "ir/runtime/session.h"
#include "support/errors.h"
#include "support/signals.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr const char* kOptimizeExamples = R"(Examples:
  tensoropt model.onnx -o out.onnx --verify
  tensoropt model.onnx -o out.onnx --target opencv4 --lift-io --dim batch=1
  tensoropt model.onnx -o out.onnx --broadcast explicit
  tensoropt models/*.onnx --out-dir small -j 4
  tensoropt report --target webnn

A path that ends in .onnxtxt is ONNX text, and - is standard input or output.
Exit status: 0 done; 1 a check failed or the target cannot be met; 2 bad usage or input; 3 a bug in tensoropt.)";

// Loading the runtime takes as long as reading and inferring, so it starts first, on the other core.
void start_loading_runtime() {
  run_in_background([] {
    try {
      warm_up_runtime();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Whoever needs the runtime meets the same error, and reports it.
    }
  });
}

struct Destinations {
  std::string output;
  std::string folder;
  std::string format = "table";
  std::string summary;
};

bool is_standard_output(const std::string& path) { return descriptor_named(path) == kStandardOutput; }

// OUT itself, OUT.data or OUT.1.data.
bool is_part_of(const std::string& output, const std::string& path) {
  const std::string model = real_path(output);
  const std::string real = real_path(path);
  return real == model || (real.starts_with(model + '.') && real.ends_with(".data"));
}

void check_destinations(const CommandLine& command_line, const std::vector<std::string>& inputs,
                        const Destinations& to) {
  if (to.output.empty() && to.folder.empty())
    throw InputError("say where the result goes, with -o OUT or --out-dir DIR");
  if (!to.output.empty() && !to.folder.empty()) throw InputError("give either -o or --out-dir, not both");
  if (to.folder.empty() && inputs.size() > 1)
    throw InputError(cat("-o takes one model, and ", quote(inputs[1]), " is a second; use --out-dir DIR for several"));
  if (is_standard_output(to.output) && is_standard_output(to.summary))
    throw InputError("the model and the summary cannot both go to standard output");
  const bool has_summary = !to.summary.empty() && !is_stream(to.summary);
  for (const std::string& input : inputs) {
    const std::string output = to.folder.empty() ? to.output : output_in(to.folder, input);
    spare_settings(command_line, "the model", output);
    if (has_summary && is_part_of(output, to.summary))
      throw InputError(cat("the summary would replace the model ", quote(output), "; give it another name"));
  }
  if (!has_summary) return;
  spare_inputs(command_line, "the summary", to.summary);
  // Found out now, a bad place for the summary costs no work and leaves no output.
  if (!to.folder.empty()) make_folder(to.folder);
  static_cast<void>(StagingFolder(to.summary));
}

// `details` is what the user asked for, and is printed with -q too.
void print_summary(const Destinations& to, const std::string& json, const std::string& details,
                   const std::string& table) {
  erase_progress();
  if (!to.summary.empty()) write_file(to.summary, json);
  print_result(to.format == "json" ? json : details + (verbosity() == Verbosity::kQuiet ? "" : table));
}

int optimize_one(Job job, const std::string& input, const Destinations& to) {
  job.input = input;
  job.output = to.output;
  job.shows_progress = show_progress();
  job.logs_progress = true;
  const Summary summary = run_job(job);
  print_summary(to, summary_json(summary), details_text(summary.result), summary_text(summary));
  return summary.succeeded ? kExitDone : kExitFailed;
}

int optimize_many(const Job& pattern, const std::vector<std::string>& inputs, const Destinations& to, size_t at_once) {
  show_progress();
  const std::vector<BatchEntry> entries = run_batch(pattern, inputs, to.folder, at_once);
  std::string details;
  for (const BatchEntry& entry : entries) {
    if (!entry.details_text.empty()) details += cat(printable(entry.input), ":\n", entry.details_text);
  }
  print_summary(to, batch_json(entries), details, batch_text(entries));
  return std::ranges::max_element(entries, {}, &BatchEntry::status)->status;
}

}  // namespace

int run_optimize(CommandLine& command_line) {
  Job job;
  ModelFlags model_flags;
  VerifyFlags verify_flags;
  bool verify = false;
  bool explain = false;
  bool time_passes = false;
  std::optional<int64_t> stop_after;
  std::optional<int64_t> at_once;
  std::vector<std::string> inputs;
  Destinations to;
  command_line.positional("MODEL", inputs, "The model to optimize; several with --out-dir");
  command_line.option("-o,--output", "OUT", to.output, "Where to write the result")
      .file()
      .per_command()
      .yields_to("out-dir");
  command_line.option("--out-dir", "DIR", to.folder, "Write each result into this folder, under its model's name")
      .folder()
      .yields_to("output");
  command_line.option("-j,--jobs", "N", at_once,
                      "How many models to work on at once (default, or 0: one for each core)");
  command_line.allow_config_file();
  model_flags.add_target_flags(command_line);
  command_line.flag("--best-effort", job.best_effort, "Write the model even if some nodes stay illegal");
  command_line.flag("--strict", job.strict,
                    "Fail on what would only be a warning, and on nodes of which the profile says nothing");
  model_flags.add_interface_flags(command_line);
  command_line.flag("--external-data", job.external_data, "Write the weights to OUT.data");
  model_flags.add_rewriting_flags(command_line);
  command_line.group("Checks");
  command_line.flag("--verify", verify, "Run both models in ONNX Runtime, and write nothing if they differ");
  verify_flags.add_to(command_line);
  BackendFlags backend_flags;
  backend_flags.add_to(command_line, true);
  command_line.group("Seeing");
  command_line.choice("--format", to.format, {"table", "json"}, "How the summary is printed").per_command();
  command_line.option("--summary", "FILE.json", to.summary, "Also write the summary as JSON").file();
  command_line.flag(
      "--explain", explain,
      "Say how each node was legalized, and why each illegal node, Expand and scalar reshape had to stay");
  command_line.option("--dump-after-each", "DIR", job.dump_folder, "Write the model after each step that changes it")
      .folder();
  command_line.option("--stop-after", "N", stop_after, "Make only the first N rewrites");
  command_line.flag("--time-passes", time_passes, "Print the time that each pass took");
  command_line.footer(kOptimizeExamples);
  if (!command_line.parse()) return kExitDone;
  check_destinations(command_line, inputs, to);

  start_loading_runtime();
  job.options = model_flags.options();
  job.options.explain = explain;
  job.options.time_passes = time_passes;
  job.options.stop_after = stop_after;
  job.input_files = verify_flags.options().input_files;
  if (command_line.is_given("verify") ? verify : verify_flags.any_given() || backend_flags.is_given()) {
    job.verify = verify_flags.options();
    backend_flags.apply_to(*job.verify);
  }
  if (is_standard_output(to.output) || is_standard_output(to.summary)) send_results_to_standard_error();
  if (to.folder.empty()) return optimize_one(job, inputs[0], to);
  share_dims_among(inputs, job.options.edits);
  const auto asked = static_cast<size_t>(at_once.value_or(0));
  return optimize_many(job, inputs, to, asked > 0 ? asked : std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace tensoropt
