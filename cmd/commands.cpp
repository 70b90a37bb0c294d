#include "cmd/commands.h"

#include <algorithm>

namespace tensoropt {

const std::vector<Command>& named_commands() {
  static const std::vector<Command> kCommands{
      {"check", "List what a target refuses in each model, and fail if there is any", run_check},
      {"report", "Show where a model runs, and which operators take scalars", run_report},
      {"verify", "Run two models in ONNX Runtime and compare their results", run_verify},
      {"inspect", "Show a model's interface, operators, parameters, multiply-adds and memory", run_inspect},
      {"diff", "List what changed between two models, and fail if anything did", run_diff},
      {"shapes", "Print each value's inferred type and shape", run_shapes},
      {"diagnose", "Run a model on a real backend, and find, cure and learn each fault", run_diagnose},
      {"probe", "Measure a backend and write its profile", run_probe},
      {"targets", "List the built-in targets", run_targets},
      {"passes", "List the passes", run_passes},
      {"completion", "Print the script that makes Tab complete in bash, zsh or fish", run_completion},
  };
  return kCommands;
}

const Command& optimize_command() {
  static const Command kCommand{"optimize", "Makes an ONNX model smaller, and legal for the backend that must run it.",
                                run_optimize};
  return kCommand;
}

const Command& take_command(std::vector<std::string>& arguments) {
  const auto word = arguments.begin() + static_cast<ptrdiff_t>(place_of_command(arguments));
  if (word == arguments.end()) return optimize_command();
  const auto command = std::ranges::find(named_commands(), *word, &Command::name);
  if (command == named_commands().end()) return optimize_command();
  arguments.erase(word);
  return *command;
}

size_t place_of_command(const std::vector<std::string>& arguments) {
  const std::vector<Option> options = arguments.empty() || !arguments[0].starts_with('-')
                                          ? std::vector<Option>()
                                          : CommandLine::options_of(run_optimize);
  size_t place = 0;
  for (; place < arguments.size() && arguments[place].size() > 1 && arguments[place].starts_with('-'); ++place) {
    // After these, a model may be named as a command is.
    if (arguments[place] == "--" || arguments[place].starts_with("-o") || arguments[place].starts_with("--out-dir") ||
        arguments[place] == "--output" || arguments[place].starts_with("--output="))
      return arguments.size();
    if (option_with_value(options, arguments[place]) != nullptr) ++place;
  }
  return std::min(place, arguments.size());
}

const Option* option_with_value(const std::vector<Option>& options, const std::string& word) {
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return word == "--" + option.name || (!option.letter.empty() && word == '-' + option.letter);
  });
  return found == options.end() || found->type == Option::Type::kFlag ? nullptr : &*found;
}

std::vector<CommandOptions> configurable_commands() {
  std::vector<CommandOptions> all{{optimize_command().name, CommandLine::options_of(run_optimize)}};
  for (const Command& command : named_commands()) {
    std::vector<Option> options = CommandLine::options_of(command.run);
    if (std::ranges::count(options, "config", &Option::name) > 0) all.push_back({command.name, std::move(options)});
  }
  return all;
}

}  // namespace tensoropt
