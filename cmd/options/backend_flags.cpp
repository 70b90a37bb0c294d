#include "cmd/options/backend_flags.h"

#include "backends/diagnose/agreement.h"
#include "support/errors.h"
#include "support/program.h"
#include "support/text.h"

namespace tensoropt {

void BackendFlags::add_to(CommandLine& command_line, bool is_optional) {
  command_line.choice("--backend", name_, backend_names(), "The real backend to run on").yields_to("run").is_shared =
      !is_optional;
  command_line.option("--python", "PATH", python_, "The Python that has that backend (default: python3)").file();
  command_line
      .option(
          "--run", "COMMAND", command_,
          "Any other: a shell command that runs {model} on the .npz file {inputs} and writes the .npz file {outputs}")
      .yields_to("backend")
      .is_shared = !is_optional;
  command_line.flag("--serve", serves_, "Start that command once, and send it a line of three paths for each model");
}

BackendCommand BackendFlags::backend() const {
  if (!name_.empty() && !command_.empty()) throw InputError("give either --backend or --run, not both");
  if (!name_.empty()) return named_backend(name_, python_.empty() ? "python3" : python_);
  if (trim(command_).empty())
    throw InputError("name a backend with --backend, or the command that runs a model with --run");
  for (const std::string_view placeholder : {"{model}", "{inputs}", "{outputs}"}) {
    if ((command_.find(placeholder) != std::string::npos) != serves_) continue;
    throw InputError(serves_
                         ? cat("with --serve the paths come on standard input; drop ", placeholder, " from --run")
                         : cat("--run lacks ", placeholder, "; write it as in 'run.sh {model} {inputs} {outputs}'"));
  }
  set_environment_default("TENSOROPT_RUNNERS", runners_folder());
  return {command_, serves_};
}

void BackendFlags::apply_to(VerifyOptions& options) const {
  if (!is_given()) return;
  const BackendCommand named = backend();
  options.backend_command = named.command;
  options.backend_serves = named.serves;
  options.tolerance.of_largest = named.computes_in_half ? diagnosis::kHalfShare : diagnosis::kFloatShare;
}

}  // namespace tensoropt
