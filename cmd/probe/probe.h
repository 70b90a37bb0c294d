#pragma once

#include "cmd/command_line.h"

namespace tensoropt {

int run_probe(CommandLine& command_line);

}  // namespace tensoropt
