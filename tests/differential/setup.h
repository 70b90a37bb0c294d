// The flags that a generated model is optimized with.
#pragma once

#include "passes/rewrite/options.h"
#include "tests/helpers/random.h"

namespace tensoropt::fuzz {

struct Setup {
  std::string target = "onnx";
  std::optional<BroadcastForm> broadcast;
  std::optional<int64_t> opset;
  std::vector<std::string> passes;
  bool named_broadcast = false;
  bool lift_io = false;
  bool inline_functions = false;
  bool fast_math = false;
  std::optional<int64_t> stop_after;
  // Operators that the target lacks besides.
  std::vector<std::string> absent;
  // Types that it takes only in Cast, and where ONNX leaves no choice.
  std::vector<ElemType> absent_types;
  // It takes no rank above this one.
  std::optional<int64_t> max_rank;

  Options options() const;
  // As on the command line, each with a space before it.
  std::string flags() const;
  // Each has one flag or one pass less.
  std::vector<Setup> simpler() const;
};

// The default flags, then a target or a broadcast form, then any mix with some passes in a random order,
// then a target that lacks some operators, then one that lacks some types.
std::vector<Setup> draw_setups(test::Random& random, bool fast_math);

}  // namespace tensoropt::fuzz
