// One function and one file for each command. Each declares its options, parses them and returns the exit status.
// Completion and --config call them just to hear the options, so none may act before parse().
#pragma once

#include "cmd/options/command_line.h"

namespace tensoropt {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;  // a check or a verification failed, or the target cannot be met
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBug = 3;

int run_optimize(CommandLine& command_line);
int run_check(CommandLine& command_line);
int run_report(CommandLine& command_line);
int run_verify(CommandLine& command_line);
int run_inspect(CommandLine& command_line);
int run_diff(CommandLine& command_line);
int run_shapes(CommandLine& command_line);
int run_probe(CommandLine& command_line);
int run_diagnose(CommandLine& command_line);
int run_targets(CommandLine& command_line);
int run_passes(CommandLine& command_line);
int run_completion(CommandLine& command_line);

struct Command {
  std::string name;
  std::string summary;
  int (*run)(CommandLine&);
};

const std::vector<Command>& named_commands();
// The one that runs when none is named.
const Command& optimize_command();
// Removes the command's name from the arguments, if it is there.
const Command& take_command(std::vector<std::string>& arguments);
// The index of the first argument that is neither an option nor its value; their number if no command can stand there.
size_t place_of_command(const std::vector<std::string>& arguments);
// The option that the word names, if it takes the next word as its value.
const Option* option_with_value(const std::vector<Option>& options, const std::string& word);
// Those that take --config.
std::vector<CommandOptions> configurable_commands();

}  // namespace tensoropt
