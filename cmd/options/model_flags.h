// The options that several commands share.
#pragma once

#include "backends/verification.h"
#include "cmd/options/command_line.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

class ModelFlags {
 public:
  void add_target_flags(CommandLine& command_line);
  // Those of the target flags that say how broadcasts and scalars are written.
  void add_form_flags(CommandLine& command_line);
  // Those that fix dims or change the inputs and outputs.
  void add_interface_flags(CommandLine& command_line);
  void add_rewriting_flags(CommandLine& command_line);

  // After parsing. Loads the target's profile.
  Options options() const;
  // As the user wrote it.
  const std::string& target() const { return target_; }

 private:
  Options options_;
  std::string target_ = "onnx";
  std::string broadcast_;
  std::string broadcast_op_ = "Expand";
};

class VerifyFlags {
 public:
  void add_to(CommandLine& command_line);
  VerifyOptions options() const;
  bool any_given() const;

 private:
  VerifyOptions options_;
  std::optional<int64_t> seed_;
  std::optional<double> timeout_;
};

}  // namespace tensoropt
