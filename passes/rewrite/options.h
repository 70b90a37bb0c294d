#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/target/profile.h"

namespace tensoropt {

struct Model;
struct Pass;

// Changes to the model's inputs and outputs, as the user types them.
struct InterfaceEdits {
  std::vector<std::string> input_shapes;  // "x:1,3,224,224"
  std::vector<std::string> dims;          // "batch=1"
  std::vector<std::string> bindings;      // "lr=0.01"
  std::vector<std::string> exposed;
  std::vector<std::string> outputs;
  bool freeze_initializers = false;
  // Inner values that become the inputs.
  std::vector<std::string> from;
  std::vector<std::string> renames;  // "old=new"
  bool drop_unused_inputs = false;
  // Of `dims`, those that this model lacks are no error.
  bool allows_unknown_dims = false;

  bool fixes_shapes() const { return !input_shapes.empty() || !dims.empty(); }
  bool any() const {
    return fixes_shapes() || !bindings.empty() || !exposed.empty() || !outputs.empty() || freeze_initializers ||
           !from.empty() || !renames.empty() || drop_unused_inputs;
  }
};

struct Options {
  Profile target;
  // Overrides the profile's overall form.
  std::optional<BroadcastForm> broadcast;
  // Write the Broadcast function where it can stand for an Expand.
  bool named_broadcast = false;
  bool lift_io = false;

  InterfaceEdits edits;
  std::vector<std::string> assumptions;  // "seq>=1"
  std::optional<int64_t> opset;
  bool inline_functions = false;

  // Empty for all; "none" for none.
  std::vector<std::string> passes;
  std::vector<std::string> skipped;
  // They run with the built-in simplifications, and must outlive the run.
  std::vector<const Pass*> extra_passes;
  // Names of nodes, or of their outputs.
  std::vector<std::string> kept;
  bool fast_math = false;
  // How many bytes folding may add to the file. By default 1 MiB, and only where that saves many nodes.
  std::optional<uint64_t> fold_limit;

  std::optional<int64_t> stop_after;
  bool explain = false;
  bool time_passes = false;
  // Verify the graph's structure after every step, not only at the end.
  bool verify_each = false;
  // Called after each step that changed the model, which is then fit to be written.
  std::function<void(std::string_view step, Model& model)> after_step;
  // Called once the interface edits are made, before any rewrite.
  std::function<void(Model& model)> after_edits;

  struct Rewrite {
    int64_t number;
    std::string_view pass;
    std::string_view rule;
    std::string node;
  };
  std::function<void(const Rewrite&)> on_rewrite;

  // Admit the spellings that are right only nearly, or only for some operands.
  bool approximate = false;
  std::optional<int64_t> ir_version;

  // Let inputs and outputs take types that the target has, or float16.
  bool retype_io = false;
  bool float16 = false;
  // Patterns for the names or operators of nodes that `float16` leaves alone.
  std::vector<std::string> keep_float;
  // For `float16`: runs the model, and gives the largest magnitude of each float value by its name.
  std::function<std::map<std::string, double>(Model& model)> observe;
};

}  // namespace tensoropt
