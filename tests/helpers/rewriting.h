// Checks a rewrite by running the model before and after.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ir/model.h"
#include "passes/pipeline.h"

namespace tensoropt::test {

// ONNX text. A graph with no header gets one for opset 18; at_opset gives it another.
std::unique_ptr<Model> model_from(std::string_view text);
std::string at_opset(int opset, std::string_view graph);

// The operators in order, those of subgraphs and functions included: "Shape Expand Add".
std::string operators_of(Model& model);

// The same with their attributes and operands, a line each.
std::string structure_of(Model& model);

struct Rewritten {
  std::unique_ptr<Model> model;
  Result result;
  std::string operators;

  bool fired(std::string_view rule) const { return result.statistics.by_rule.contains(rule); }
};

// Optimizes, and fails the test unless the results are the same in ONNX Runtime and a second run changes nothing.
Rewritten rewrite(std::string_view text, Options options = {});

// rewrite(), and also that the rule fired and left these operators.
void check_rule(std::string_view rule, std::string_view text, std::string_view operators, const Options& options = {});
// rewrite(), and also that the nodes, their attributes and their operands are as before: a near miss.
void check_unchanged(std::string_view text, const Options& options = {});

// Options for a target written in TOML.
Options for_target(std::string_view profile);
// For testing a repair alone.
Options without_lowering(Options options);

}  // namespace tensoropt::test
