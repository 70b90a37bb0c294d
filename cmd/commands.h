// One function and one file for each command. Each declares its options, parses them and returns the exit status.
#pragma once

#include "cmd/command_line.h"

namespace tensoropt {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;  // a check or a verification failed, or the target cannot be met
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBug = 3;

int run_optimize(CommandLine& command_line);
int run_check(CommandLine& command_line);
int run_report(CommandLine& command_line);
int run_verify(CommandLine& command_line);
int run_shapes(CommandLine& command_line);
int run_targets(CommandLine& command_line);
int run_passes(CommandLine& command_line);

}  // namespace tensoropt
