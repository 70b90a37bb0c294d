#include "backends/guarded_verification.h"
#include "cmd/commands.h"
#include "cmd/options/backend_flags.h"
#include "cmd/options/model_flags.h"
#include "cmd/output/console.h"
#include "cmd/output/json.h"
#include "cmd/output/progress_bar.h"
#include "cmd/output/verification.h"

namespace tensoropt {

int run_verify(CommandLine& command_line) {
  std::string reference;
  std::string candidate;
  std::string format = "table";
  std::vector<std::string> assumptions;
  VerifyFlags flags;
  command_line.positional("A", reference, "The original model");
  command_line.positional("B", candidate, "The model that should give the same results");
  flags.add_to(command_line);
  BackendFlags backend_flags;
  backend_flags.add_to(command_line, true);
  command_line.option("--assume", "CONDITION", assumptions, "A condition that made-up sizes must meet, as in 'seq>=8'");
  command_line.choice("--format", format, {"table", "json"}, "How the result is printed").per_command();
  command_line.allow_config_file();
  command_line.footer("Example:\n  tensoropt verify model.onnx out.onnx --inputs sample.npz");
  if (!command_line.parse()) return kExitDone;

  show_progress();
  log_progress();
  VerifyOptions options = flags.options();
  options.assumptions = assumptions;
  backend_flags.apply_to(options);
  const Verification verification = verify_models_guarded(reference, candidate, options);
  erase_progress();
  if (format == "json") print_result(render_json(verification_json(verification)));
  if (format == "table" && verbosity() != Verbosity::kQuiet) print_result(verification_text(verification));
  if (verification.verdict == Verification::Verdict::kEqual) return kExitDone;
  log_error(verification.problem);
  return kExitFailed;
}

}  // namespace tensoropt
