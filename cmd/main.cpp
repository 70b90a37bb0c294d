#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <new>

#include "cmd/commands.h"
#include "cmd/console.h"
#include "cmd/probe/probe.h"
#include "ir/errors.h"
#include "ir/staging.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

struct Command {
  std::string name;
  std::string summary;
  int (*run)(CommandLine&);
};

const std::vector<Command>& commands() {
  static const std::vector<Command> kCommands{
      {"check", "List what a target refuses in each model, and fail if there is any", run_check},
      {"report", "Show which operators take scalars, on a target or in a model", run_report},
      {"verify", "Run two models in ONNX Runtime and compare their results", run_verify},
      {"shapes", "Print each value's inferred type and shape", run_shapes},
      {"probe", "Measure a backend and write its profile", run_probe},
      {"targets", "List the built-in targets", run_targets},
      {"passes", "List the passes", run_passes},
  };
  return kCommands;
}

std::string overview() {
  std::string text =
      "Makes an ONNX model smaller, and legal for the backend that must run it.\n\nOther commands, each with its own "
      "--help:\n";
  for (const Command& command : commands())
    text += cat("  tensoropt ", command.name, std::string(9 - command.name.size(), ' '), command.summary, '\n');
  return text;
}

void reject_misspelt_command(const std::string& word) {
  std::error_code ignored;
  if (word.find_first_of("./-") != std::string::npos || std::filesystem::exists(word, ignored)) return;
  std::vector<std::string> names;
  for (const Command& command : commands()) names.push_back(command.name);
  throw InputError(cat("there is no command or file ", quote(word), suggestion(word, names)));
}

int dispatch(std::vector<std::string> arguments) {
  const auto word =
      std::ranges::find_if(arguments, [](const std::string& argument) { return argument != "-q" && argument != "-v"; });
  const auto command =
      word == arguments.end() ? commands().end() : std::ranges::find(commands(), *word, &Command::name);
  if (command != commands().end()) {
    arguments.erase(word);
    CommandLine command_line("tensoropt " + command->name, command->summary, std::move(arguments));
    return command->run(command_line);
  }
  if (word != arguments.end()) reject_misspelt_command(*word);
  CommandLine command_line("tensoropt", overview(), std::move(arguments));
  return run_optimize(command_line);
}

void clean_up_and_die(int signal) {
  remove_staging_folders();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A closed pipe and a file size limit then show as failed writes.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int run(const std::vector<std::string>& arguments) {
  try {
    return dispatch(arguments);
  } catch (const InputError& error) {
    log_error(error.what());
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    log_error("out of memory; allow more, or lower --fold-limit");
    return kExitBadInput;
  } catch (const std::exception& error) {
    log_error(cat("internal error: ", printable(error.what()),
                  "\nThis is a bug in tensoropt " TENSOROPT_VERSION
                  ". Please report it with the model and this command:\n  tensoropt ",
                  printable(join(arguments, " "))));
    return kExitBug;
  }
}

}  // namespace
}  // namespace tensoropt

int main(int argc, char** argv) {
  tensoropt::handle_signals();
  // ONNX Runtime may still be loading on another thread, and nothing is left to flush.
  std::_Exit(tensoropt::run({argv + 1, argv + argc}));
}
