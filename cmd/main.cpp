
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <new>

#include "cmd/commands.h"
#include "cmd/completion/candidates.h"
#include "cmd/output/bug_report.h"
#include "cmd/output/console.h"
#include "support/errors.h"
#include "support/signals.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string overview() {
  std::string text = optimize_command().summary + "\n\nOther commands, each with its own --help:\n";
  for (const Command& command : named_commands())
    text += cat("  tensoropt ", command.name, std::string(12 - command.name.size(), ' '), command.summary, '\n');
  return text;
}

void reject_misspelt_command(const std::vector<std::string>& arguments) {
  const auto word = arguments.begin() + static_cast<ptrdiff_t>(place_of_command(arguments));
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

std::string crash_message(std::string_view cause) {
  return cat("tensoropt: error: ", bug_report(cat("crashed (", cause, ')')), '\n');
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
  tensoropt::clean_up_when_ended();
  tensoropt::report_crashes(tensoropt::crash_message, tensoropt::kExitBug);
  // ONNX Runtime may still be loading on another thread, and nothing is left to flush.
  std::_Exit(tensoropt::run({argv + 1, argv + argc}));
}
