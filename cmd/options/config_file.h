// --config: options from a TOML file, whose top serves all commands and whose tables serve one each.
#pragma once

#include <map>
#include <set>

#include "cmd/options/option.h"

namespace tensoropt {

// Checks the whole file against `all`, and gives `running` the values that `typed` does not override.
// Returns the names of the options that it set. Throws InputError, with the file and the line.
std::set<std::string> apply_config_file(const std::string& path, const CommandOptions& running,
                                        const std::map<std::string, std::vector<std::string>>& typed,
                                        const std::vector<CommandOptions>& all);

}  // namespace tensoropt
