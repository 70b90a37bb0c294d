// The differential tester. docs/testing.md describes it.
#include <CLI/CLI.hpp>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "ir/runtime/session.h"
#include "passes/registry.h"
#include "tests/differential/idioms.h"
#include "tests/differential/shrink.h"

namespace tensoropt::fuzz {
namespace {

struct Arguments {
  uint64_t seed = 1;
  uint64_t graphs = 100'000;
  int64_t seconds = INT32_MAX;
  std::string out = "build/fuzz-failures";
  bool prints = false;
};

bool uses_fast_math(uint64_t seed) { return seed % 6 == 0; }

class Campaign {
 public:
  explicit Campaign(Arguments arguments) : arguments_(std::move(arguments)) {}

  int run() {
    // Once, for every child process.
    warm_up_runtime();
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(arguments_.seconds);
    uint64_t done = 0;
    for (; done < arguments_.graphs && std::chrono::steady_clock::now() < end; ++done) try_seed(arguments_.seed + done);
    std::cout << "Seeds " << arguments_.seed << " to " << arguments_.seed + done - 1 << ":\n";
    print_counts();
    // A generator whose models do not run would pass every check.
    const bool is_idle = done >= 100 && counts_["graphs checked"] * 4 < static_cast<int64_t>(done) * 3;
    if (is_idle) std::cout << "Fewer than three graphs in four were checked.\n";
    return signatures_.empty() && !is_idle ? 0 : 1;
  }

 private:
  void try_seed(uint64_t seed) {
    const Program program = generate(seed, uses_fast_math(seed));
    test::Random random(~seed);
    const std::vector<Setup> setups = draw_setups(random, uses_fast_math(seed));
    if (arguments_.prints) {
      for (const Setup& setup : setups) std::cout << "# tensoropt MODEL -o OUT" << setup.flags() << '\n';
      std::cout << text_of(program);
    }
    const Trial trial = run_trial(program, setups);
    for (const auto& [what, count] : trial.counts) counts_[what] += count;
    if (trial.fault) report({program, setups[trial.fault->setup], *trial.fault});
  }

  // Only the first few of each kind and rule are shrunk.
  void report(Failure failure) {
    const std::string rule = guilty_rule(failure);
    std::string gist = failure.fault.detail.substr(0, 24);
    std::erase_if(gist, [](unsigned char c) { return std::isdigit(c) != 0; });
    const std::string signature = cat(failure.fault.kind, ": ", rule.empty() ? gist : rule);
    constexpr int64_t kMostShrunk = 8;
    signatures_.insert(signature);
    if (++counts_["FAULT " + signature] > kMostShrunk) return;
    failure = shrink(std::move(failure));
    const std::string path = cat(arguments_.out, '/', failure.fault.kind, '-', failure.program.seed, ".onnxtxt");
    const std::string guilty = guilty_rule(failure);
    const std::string text =
        cat("# ", failure.fault.kind, guilty.empty() ? "" : " after " + guilty, ": ", failure.fault.detail,
            "\n# tensoropt ", path, " -o out.onnx --verify", failure.setup.flags(),
            "\n# tensoropt_fuzz --graphs 1 --seed ", failure.program.seed, '\n', text_of(failure.program));
    std::filesystem::create_directories(arguments_.out);
    std::ofstream(path) << text;
    std::cout << text << '\n' << std::flush;
  }

  void print_counts() {
    std::vector<std::string_view> idle;
    for (const Pass* pass : all_passes()) {
      // The tester of operators answers for these.
      if (pass->name == "lower-operators" || pass->name == "resampling" || pass->name == "element-types") continue;
      for (const std::string_view rule : rule_names(*pass)) {
        if (!counts_.contains(cat("rule ", rule)) && rule != "negate-integer-reciprocal") idle.push_back(rule);
      }
    }
    for (const auto& [what, count] : counts_) std::cout << std::setw(9) << count << "  " << what << '\n';
    std::cout << (idle.empty() ? "Every rule fired." : "Never fired: " + join(idle, ", ")) << '\n';
    std::cout << signatures_.size() << " distinct faults.\n";
  }

  Arguments arguments_;
  Counts counts_;
  std::set<std::string> signatures_;
};

}  // namespace
}  // namespace tensoropt::fuzz

int main(int argc, char** argv) try {
  tensoropt::fuzz::Arguments arguments;
  CLI::App app("Optimizes random models and compares their results");
  app.option_defaults()->always_capture_default();
  app.add_option("--seed", arguments.seed, "The first graph's seed; the next ones count up from it");
  app.add_option("--graphs", arguments.graphs, "How many graphs to try")->check(CLI::PositiveNumber);
  app.add_option("--seconds", arguments.seconds, "Stop after this long")->check(CLI::Range(1, INT32_MAX));
  app.add_option("--out", arguments.out, "The folder for the shrunk failures");
  app.add_flag("--print", arguments.prints, "Print each model and its flags");
  CLI11_PARSE(app, argc, argv);
  return tensoropt::fuzz::Campaign(arguments).run();
} catch (const std::exception& error) {
  std::cerr << "tensoropt_fuzz: " << error.what() << '\n';
  return 2;
}
