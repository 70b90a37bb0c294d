#include <thread>

#include "cmd/commands.h"
#include "cmd/console.h"
#include "cmd/job.h"
#include "cmd/model_flags.h"
#include "ir/errors.h"
#include "ir/runtime/session.h"
#include "ir/staging.h"

namespace tensoropt {
namespace {

constexpr const char* kExamples = R"(Examples:
  tensoropt model.onnx -o out.onnx --verify
  tensoropt model.onnx -o out.onnx --target opencv4 --lift-io --dim batch=1
  tensoropt model.onnx -o out.onnx --broadcast explicit
  tensoropt report --target webnn

A path that ends in .onnxtxt is ONNX text, and - is standard input or output.
Exit status: 0 done; 1 a check failed or the target cannot be met; 2 bad usage or input; 3 a bug in tensoropt.)";

// Loading the runtime takes as long as reading and inferring, so it starts first, on the other core.
void start_loading_runtime() {
  std::thread([] {
    try {
      warm_up_runtime();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Whoever needs the runtime meets the same error, and reports it.
    }
  }).detach();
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
  std::string format = "table";
  std::string summary_path;
  command_line.positional("MODEL", job.input, "The model to optimize");
  command_line.option("-o,--output", "OUT", job.output, "Where to write the result");
  model_flags.add_target_flags(command_line);
  command_line.flag("--best-effort", job.best_effort, "Write the model even if some nodes stay illegal");
  model_flags.add_interface_flags(command_line);
  command_line.flag("--external-data", job.external_data, "Write the weights to OUT.data");
  model_flags.add_rewriting_flags(command_line);
  command_line.group("Checks");
  command_line.flag("--verify", verify, "Run both models in ONNX Runtime, and write nothing if they differ");
  verify_flags.add_to(command_line);
  command_line.group("Seeing");
  command_line.choice("--format", format, {"table", "json"}, "How the summary is printed");
  command_line.option("--summary", "FILE.json", summary_path, "Also write the summary as JSON");
  command_line.flag("--explain", explain, "Say why each remaining Expand and scalar reshape had to stay");
  command_line.option("--dump-after-each", "DIR", job.dump_folder, "Write the model after each step that changes it");
  command_line.option("--stop-after", "N", stop_after, "Make only the first N rewrites");
  command_line.flag("--time-passes", time_passes, "Print the time that each pass took");
  command_line.footer(kExamples);
  if (!command_line.parse()) return kExitDone;
  if (job.output.empty()) throw InputError("say where the result goes, with -o OUT");
  if (job.output == "-" && summary_path == "-")
    throw InputError("the model and the summary cannot both go to standard output");

  start_loading_runtime();
  job.options = model_flags.options();
  job.options.explain = explain;
  job.options.time_passes = time_passes;
  job.options.stop_after = stop_after;
  if (verify || verify_flags.any_given()) job.verify = verify_flags.options();
  if (job.output == "-" || job.output == "/dev/stdout" || summary_path == "-") send_results_to_standard_error();
  // Found out now, a bad place for the summary costs no work and leaves no output.
  if (!summary_path.empty()) static_cast<void>(StagingFolder(summary_path));

  const Summary summary = run_job(job);
  if (!summary_path.empty()) write_file(summary_path, summary_json(summary));
  if (format == "json") {
    print_result(summary_json(summary));
  } else {
    print_result(details_text(summary.result) + (verbosity() == Verbosity::kQuiet ? "" : summary_text(summary)));
  }
  return summary.is_written ? kExitDone : kExitFailed;
}

}  // namespace tensoropt
