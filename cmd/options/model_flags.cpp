#include "cmd/options/model_flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/dim/syntax.h"
#include "ir/limits.h"
#include "passes/registry.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// "0", "64k", "1.5MB", "2 GiB"
uint64_t parse_size(std::string_view text) {
  double count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  const std::string unit = lowercase(trim(text.substr(static_cast<size_t>(end - text.data()))));
  const size_t power = unit.empty() || unit == "b" ? 0 : std::string_view("kmg").find(unit[0]) + 1;
  const std::string suffix = power > 0 ? unit.substr(1) : unit;
  if (!(count >= 0) || (!suffix.empty() && suffix != "b" && (suffix != "ib" || power == 0))) {
    throw InputError(cat("--fold-limit needs a size such as 0, 64kB or 10MB, not ", quote(text)));
  }
  const double bytes = count * std::pow(suffix == "ib" ? 1024 : 1000, power);
  if (bytes > limits::kFoldedBytes)
    throw InputError(cat("--fold-limit can be ", format_bytes(limits::kFoldedBytes), " at most"));
  return static_cast<uint64_t>(bytes);
}

std::vector<std::string> pass_names(std::vector<std::string> names) {
  for (const Pass* pass : all_passes()) names.emplace_back(pass->name);
  return names;
}

// The condition with each dim that --dim fixes replaced by its size, since the model then has no such name.
std::string with_fixed_dims(std::string_view condition, const std::vector<std::string>& dims) {
  std::string result;
  while (!condition.empty()) {
    size_t length = 1;
    while (length < condition.size() && is_identifier(condition.substr(0, length + 1))) ++length;
    std::string_view word = condition.substr(0, length);
    condition.remove_prefix(length);
    for (const std::string_view dim : dims) {
      const size_t equals = dim.rfind('=');
      if (equals != std::string_view::npos && trim(dim.substr(0, equals)) == word) word = trim(dim.substr(equals + 1));
    }
    result += word;
  }
  return result;
}

// A misspelt pass is then one error however many models there are, and a configuration file can give its line.
Option& checking_passes(Option& option, const Options& options) {
  option.take = [take = option.take, &options](const std::string& text) {
    take(text);
    selected_passes(options);
  };
  return option;
}

}  // namespace

void ModelFlags::add_target_flags(CommandLine& command_line) {
  command_line.group("Target");
  command_line
      .option("--target", "NAME|FILE", target_, "The backend's profile (default: onnx); see 'tensoropt targets'")
      .file()
      .single()
      .offers(builtin_profile_names);
  add_form_flags(command_line);
  command_line.choice("--broadcast-op", broadcast_op_, {"Expand", "Broadcast"},
                      "The operator that spells out a broadcast");
}

void ModelFlags::add_form_flags(CommandLine& command_line) {
  command_line.choice("--broadcast", broadcast_, {kBroadcastForms.begin(), kBroadcastForms.end()},
                      "How broadcasts are written (default: as the target wants)");
  command_line.flag("--lift-io", options_.lift_io, "Let scalar inputs and outputs become [1]");
}

void ModelFlags::add_interface_flags(CommandLine& command_line) {
  InterfaceEdits& edits = options_.edits;
  command_line.group("Model");
  command_line.option("--input-shape", "NAME:DIMS", edits.input_shapes, "Set an input's shape, as in x:1,3,224,224")
      .by_name(':');
  command_line.option("--dim", "NAME=SIZE", edits.dims, "Fix a named dim, as in batch=1", true).by_name('=');
  command_line.option("--assume", "CONDITION", options_.assumptions,
                      "Promise something of the dims or of an input's values, as in 'seq>=1' or '0<=mask<=1'");
  command_line.option("--bind", "NAME=VALUE", edits.bindings, "Make an input a constant, as in lr=0.01").by_name('=');
  command_line.option("--expose", "NAME", edits.exposed, "Make a constant an input, with its value as the default",
                      true);
  command_line.option("--outputs", "A,B", edits.outputs, "Make these values the outputs; * and ? are wildcards", true);
  command_line.option("--from", "A,B", edits.from, "Make these inner values the inputs", true);
  command_line.option("--rename", "OLD=NEW", edits.renames, "Give an input, an output or another value a new name")
      .by_name('=');
  command_line.flag("--drop-unused-inputs", edits.drop_unused_inputs, "Remove the inputs that nothing reads");
  command_line.flag("--freeze-initializers", edits.freeze_initializers, "Treat inputs that have defaults as constants");
}

void ModelFlags::add_rewriting_flags(CommandLine& command_line) {
  command_line.group("Model");
  command_line.option("--opset", "N", options_.opset, "Convert to this opset");
  command_line.option("--ir-version", "N", options_.ir_version,
                      "Write this IR version (default: the model's; with --opset, the oldest that fits)");
  command_line.flag("--inline-functions", options_.inline_functions,
                    "Replace calls of local functions by their bodies");
  command_line.flag("--retype-io", options_.retype_io,
                    "Let inputs and outputs take types that the target has, or float16");
  command_line.flag("--float16", options_.float16,
                    "Halve the weights and activations, but for what would overflow or vanish");
  command_line.option("--keep-float", "PATTERN", options_.keep_float,
                      "With --float16, leave the nodes of this name or operator in float", true);
  command_line.group("Passes");
  Option& passes = command_line.option("--passes", "A,B", options_.passes,
                                       "Run only these, or 'none'; see 'tensoropt passes'", true);
  checking_passes(passes, options_).offers([] { return pass_names({"none"}); }).if_empty("none");
  Option& skip = command_line.option("--skip", "A,B", options_.skipped, "Run all but these", true);
  checking_passes(skip, options_).offers([] { return pass_names({}); });
  command_line.option("--keep", "NODE", options_.kept, "Leave this node as it is; * and ? are wildcards");
  command_line.flag("--fast-math", options_.fast_math,
                    "Allow rewrites that can move an overflow, a NaN or the sign of a zero");
  command_line.flag("--approximate", options_.approximate,
                    "Where nothing exact serves the target, allow a spelling with a stated error or assumption");
  const auto take_limit = [this](const std::string& text) {
    if (!text.empty()) options_.fold_limit = parse_size(trim(text));
  };
  command_line.option("--fold-limit", "SIZE", take_limit,
                      "How much folding may add to the file (default: up to 1MiB, where that saves many nodes)");
}

Options ModelFlags::options() const {
  Options options = options_;
  if (!options.keep_float.empty() && !options.float16) throw InputError("--keep-float needs --float16");
  options.target = load_profile(target_);
  if (!broadcast_.empty())
    options.broadcast =
        static_cast<BroadcastForm>(std::ranges::find(kBroadcastForms, broadcast_) - kBroadcastForms.begin());
  for (std::string& condition : options.assumptions) condition = with_fixed_dims(condition, options.edits.dims);
  options.named_broadcast = broadcast_op_ == "Broadcast";
  return options;
}

void VerifyFlags::add_to(CommandLine& command_line) {
  command_line.option("--inputs", "FILE.npz", options_.input_files, "Run on these arrays instead of made-up ones")
      .file();
  command_line.option("--rtol", "X", options_.tolerance.rtol,
                      "Relative tolerance (default: 1e-4; 2e-2 for half floats)");
  command_line.option("--atol", "X", options_.tolerance.atol,
                      "Absolute tolerance (default: a tenth of that default, times the output's largest value)");
  command_line.option("--seed", "N", seed_, "Seed for made-up inputs (default: 0)");
  command_line.option("--timeout", "SECONDS", timeout_, "For each load and each run (default: 120; 0 for none)");
}

VerifyOptions VerifyFlags::options() const {
  VerifyOptions options = options_;
  options.seed = static_cast<uint64_t>(seed_.value_or(0));
  options.timeout_seconds = timeout_.value_or(options.timeout_seconds);
  return options;
}

bool VerifyFlags::any_given() const {
  return !options_.input_files.empty() || options_.tolerance.rtol || options_.tolerance.atol || seed_ || timeout_;
}

}  // namespace tensoropt
