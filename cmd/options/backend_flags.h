// The options that name a real backend.
#pragma once

#include "backends/named_backends.h"
#include "backends/verification.h"
#include "cmd/options/command_line.h"

namespace tensoropt {

class BackendFlags {
 public:
  // With `is_optional`, a configuration file must name the command, since a backend changes what that does.
  void add_to(CommandLine& command_line, bool is_optional = false);
  bool is_given() const { return !name_.empty() || !command_.empty(); }
  // After parsing. Throws InputError if none is named, or it is not installed.
  BackendCommand backend() const;
  // Makes the second model run there, if one is named.
  void apply_to(VerifyOptions& options) const;

 private:
  std::string name_;
  std::string python_;
  std::string command_;
  bool serves_ = false;
};

}  // namespace tensoropt
