#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <new>

#include "cmd/commands.h"
#include "cmd/completion/candidates.h"
#include "cmd/console.h"
#include "cmd/crash.h"
#include "cmd/probe/runner.h"
#include "ir/errors.h"
#include "ir/staging.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

std::string overview() {
  std::string text = optimize_command().summary + "\n\nOther commands, each with its own --help:\n";
  for (const Command& command : named_commands())
    text += cat("  tensoropt ", command.name, std::string(12 - command.name.size(), ' '), command.summary, '\n');
  return text;
}

void reject_misspelt_command(const std::vector<std::string>& arguments) {
  const auto word = std::ranges::find_if_not(arguments, may_precede_command);
  std::error_code ignored;
  if (word == arguments.end() || word->find_first_of("./-") != std::string::npos ||
      std::filesystem::exists(*word, ignored)) {
    return;
  }
  if (*word == optimize_command().name) throw InputError("optimizing needs no command: tensoropt MODEL -o OUT");
  std::vector<std::string> names;
  for (const Command& command : named_commands()) names.push_back(command.name);
  throw InputError(cat("there is no command or file ", quote(*word), suggestion(*word, names)));
}

int dispatch(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments[0] == kCandidatesCommand) {
    print_result(completion_candidates({arguments.begin() + 1, arguments.end()}));
    return kExitDone;
  }
  if (arguments.size() == 1 && arguments[0] == "help") arguments[0] = "--help";
  const Command& command = take_command(arguments);
  const bool is_named = &command != &optimize_command();
  if (!is_named) reject_misspelt_command(arguments);
  CommandLine command_line({.command = command.name,
                            .program = is_named ? "tensoropt " + command.name : "tensoropt",
                            .description = is_named ? command.summary : overview(),
                            .arguments = std::move(arguments),
                            .all_options = configurable_commands});
  return command.run(command_line);
}

void clean_up_and_die(int signal) {
  probe::end_running_command();
  remove_staging_folders();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  for (const int signal : kEndingSignals) {
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A closed pipe and a file size limit then show as failed writes.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int run(const std::vector<std::string>& arguments) {
  try {
    return dispatch(arguments);
  } catch (const ReaderLeft&) {
    return kExitBadInput;
  } catch (const InputError& error) {
    log_error(error.what());
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    log_error("out of memory; allow more, or lower --fold-limit");
    return kExitBadInput;
  } catch (const std::exception& error) {
    log_error(bug_report(error.what()));
    return kExitBug;
  }
}

}  // namespace
}  // namespace tensoropt

int main(int argc, char** argv) {
  tensoropt::handle_signals();
  tensoropt::report_crashes();
  // ONNX Runtime may still be loading on another thread, and nothing is left to flush.
  std::_Exit(tensoropt::run({argv + 1, argv + argc}));
}
