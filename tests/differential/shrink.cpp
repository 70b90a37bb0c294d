#include "tests/differential/shrink.h"

namespace tensoropt::fuzz {
namespace {

class Shrinker {
 public:
  explicit Shrinker(Failure failure) : best_(std::move(failure)) {}

  Failure run() {
    while (simplify_flags()) {
    }
    while (keep_one_output() || cut_a_step()) {
    }
    return best_;
  }

 private:
  bool adopt(Program program, const Setup& setup) {
    prune(program.steps, program.outputs);
    const auto fault = run_trial(program, {setup}).fault;
    if (!fault || fault->kind != best_.fault.kind) return false;
    best_ = {std::move(program), setup, *fault};
    return true;
  }

  bool simplify_flags() {
    return std::ranges::any_of(best_.setup.simpler(), [&](const Setup& setup) { return adopt(best_.program, setup); });
  }

  // Each output alone, then all but one, then an earlier value in place of the only one.
  bool keep_one_output() {
    const Program program = best_.program;
    std::vector<Operands> choices;
    for (size_t i = 0; program.outputs.size() > 1 && i < program.outputs.size(); ++i) {
      choices.insert(choices.begin(), {program.outputs[i]});
      Operands& rest = choices.emplace_back(program.outputs);
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(i));
    }
    for (size_t i = 0; program.outputs.size() == 1 && i + 1 < program.steps.size(); ++i) {
      Operand value = program.steps[i].results[0];
      value.hides_dims = true;
      if (!value.is_sequence) choices.push_back({value});
    }
    return std::ranges::any_of(choices, [&](const Operands& outputs) {
      Program smaller = program;
      smaller.outputs = outputs;
      return adopt(std::move(smaller), best_.setup);
    });
  }

  // A node's results become inputs, which leaves what it was computed from unused.
  bool cut_a_step() {
    bool has_cut = false;
    for (size_t i = best_.program.steps.size(); i-- > 0;) {
      Program smaller = best_.program;
      if (i >= smaller.steps.size() || smaller.steps[i].results[0].is_sequence) continue;
      for (const Operand& result : smaller.steps[i].results) smaller.inputs.push_back(result);
      smaller.steps.erase(smaller.steps.begin() + static_cast<ptrdiff_t>(i));
      has_cut |= adopt(std::move(smaller), best_.setup);
    }
    return has_cut;
  }

  Failure best_;
};

}  // namespace

std::string guilty_rule(const Failure& failure) {
  const std::vector<std::string> rewrites = run_trial(failure.program, {failure.setup}).rewrites;
  const auto fails_after = [&](int64_t count) {
    Setup stopped = failure.setup;
    stopped.stop_after = count;
    const auto fault = run_trial(failure.program, {stopped}).fault;
    return fault && fault->kind == failure.fault.kind;
  };
  int64_t good = 0;
  int64_t bad = std::ssize(rewrites);
  if (fails_after(good) || !fails_after(bad)) return "";
  while (bad - good > 1) {
    const int64_t middle = (good + bad) / 2;
    (fails_after(middle) ? bad : good) = middle;
  }
  return rewrites[bad - 1];
}

Failure shrink(Failure failure) { return Shrinker(std::move(failure)).run(); }

}  // namespace tensoropt::fuzz
