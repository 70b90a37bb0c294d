#include "tests/helpers/rewriting.h"

#include <catch2/catch_test_macros.hpp>

#include "backends/verification.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/program.h"

namespace tensoropt::test {

std::string at_opset(int opset, std::string_view graph) {
  return cat("<ir_version: 10, opset_import: [\"\" : ", opset, "]>\n", graph);
}

std::unique_ptr<Model> model_from(std::string_view text) {
  return parse_model_text(trim(text).starts_with('<') || trim(text).starts_with('#') ? std::string(text)
                                                                                     : at_opset(18, text));
}

std::string operators_of(Model& model) {
  std::vector<std::string> names;
  for_each_node(model, [&](const Node& node) { names.push_back(node.op_type); });
  return join(names, " ");
}

std::string structure_of(Model& model) {
  std::string text;
  for_each_node(model, [&](const Node& node) {
    text += node.op_type;
    for (const Attribute& each : node.attributes)
      text += each.holds_graphs() ? "" : cat(' ', each.name, '#', each.hash());
    // Equal constants may have been merged.
    for (const Value* input : node.inputs())
      text += input == nullptr ? " -" : (input->data ? cat(" #", input->data->hash()) : ' ' + input->name);
    text += '\n';
  });
  return text;
}

Rewritten rewrite(std::string_view text, Options options) {
  INFO(text);
  const TempFolder folder;
  const std::string before = folder.path("before.onnx");
  const std::string after = folder.path("after.onnx");
  Rewritten rewritten{model_from(text)};
  write_model(*rewritten.model, before);
  options.verify_each = true;
  options.after_edits = [&](Model& edited) { write_model(edited, before); };
  rewritten.result = optimize(*rewritten.model, options);
  rewritten.operators = operators_of(*rewritten.model);
  write_model(*rewritten.model, after);
  INFO("it became: " << rewritten.operators);

  const Verification verification =
      verify_models(before, after,
                    {.assumptions = options.assumptions,
                     .lifted = rewritten.result.lifted,
                     .avoids_empty_inputs = rewritten.result.statistics.assumes_no_empty_input});
  INFO(verification.problem);
  CHECK(verification.verdict == Verification::Verdict::kEqual);

  const auto again = read_model(after);
  options.edits = {};
  CHECK(optimize(*again, options).statistics.rewrites == 0);
  write_model(*again, before);
  const bool same_bytes = read_file(before) == read_file(after);
  CHECK(same_bytes);
  return rewritten;
}

void check_rule(std::string_view rule, std::string_view text, std::string_view operators, const Options& options) {
  const Rewritten rewritten = rewrite(text, options);
  INFO(rule << " on " << text);
  CHECK(rewritten.fired(rule));
  CHECK(rewritten.operators == std::string(operators));
}

void check_unchanged(std::string_view text, const Options& options) {
  const Rewritten rewritten = rewrite(text, options);
  INFO(text);
  CHECK(structure_of(*rewritten.model) == structure_of(*model_from(text)));
}

Options without_lowering(Options options) {
  options.skipped.emplace_back("lower-operators");
  return options;
}

Options for_target(std::string_view profile) {
  Options options;
  options.target = parse_profile(profile, "test.toml");
  return options;
}

}  // namespace tensoropt::test
