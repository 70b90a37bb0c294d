#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/encode.h"
#include "ir/runtime/session.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

constexpr std::string_view kConstantSlope = R"(
  [ops.PRelu.operands.slope]
  constant = true
  constant_broadcast = "explicit"
  channel_broadcast = "implicit"
  single_broadcast = "implicit")";

}  // namespace

TEST_CASE("A slope that must be a constant is expanded as one") {
  const char* text = "g (float[2,3,2] x) => (float[2,3,2] y) <float[2] s = {0.5,-2}> { y = PRelu(x, s) }";
  Options options = for_target(std::string(kConstantSlope) + "\n[ops.Expand]\nabsent = true");
  check_rule("expand-constant-operand", text, "PRelu", options);
  options.fold_limit = 8;
  check_rule("prelu-to-where", text, "Less Mul Where", options);
}

TEST_CASE("A slope that the target broadcasts stays small") {
  for (const char* text : {"g (float[2,2,3] x) => (float[2,2,3] y) <float[2,1] s = {0.5,-2}> { y = PRelu(x, s) }",
                           "g (float[2,2,3] x) => (float[2,2,3] y) <float[1] s = {0.5}> { y = PRelu(x, s) }"}) {
    CHECK_FALSE(rewrite(text, for_target(kConstantSlope)).fired("expand-constant-operand"));
  }
}

TEST_CASE("A PRelu whose slope cannot be such a constant is spelled out") {
  const Options options = for_target(kConstantSlope);
  check_rule("prelu-to-where", "g (float[N,3,2] x) => (float[N,3,2] y) <float[2] s = {0.5,-2}> { y = PRelu(x, s) }",
             "Less Mul Where", options);
  const char* computed = "g (float[N,3] x, float[3] s) => (float[N,3] y) { y = PRelu(x, s) }";
  check_rule("prelu-to-where", computed, "Less Mul Where", options);
  const Options no_where = for_target(std::string(kConstantSlope) + "\n[ops.Where]\nabsent = true");
  check_unchanged(computed, without_lowering(no_where));
  CHECK(rewrite(computed, no_where).result.findings.empty());
}

TEST_CASE("A Clip with a run-time bound becomes Max and Min") {
  const std::string profile = "ops.Clip.operands.min.constant = true\nops.Clip.operands.max.constant = true\n";
  const char* both = "g (float[N] x, float lo, float hi) => (float[N] y) { y = Clip(x, lo, hi) }";
  check_rule("clip-to-max-min", both, "Max Min", for_target(profile));
  check_rule("clip-to-max-min", "g (int32[N] x, int32 lo) => (int32[N] y) { y = Clip(x, lo) }", "Max",
             for_target(profile));
  check_unchanged(both, without_lowering(for_target(profile + "ops.Min.absent = true")));
  CHECK(rewrite(both, for_target(profile + "ops.Min.absent = true")).fired("min-max-by-other"));
  check_unchanged("g (float[N] x) => (float[N] y) <float lo = {-1}, float hi = {1}> { y = Clip(x, lo, hi) }",
                  for_target(profile));
}

TEST_CASE("The missing bound of such a Clip still stops an infinity") {
  const char* text = "g (float[1] x, float lo) => (float[1] y) { y = Clip(x, lo) }";
  const Rewritten rewritten = rewrite(text, for_target("ops.Clip.operands.min.constant = true"));
  CHECK(rewritten.fired("clip-to-max-min"));
  Feed feed;
  feed["x"].tensor = Tensor::from_doubles(ElemType::kFloat, {1}, std::vector{std::numeric_limits<double>::infinity()});
  feed["lo"].tensor = Tensor::from_doubles(ElemType::kFloat, {}, std::vector{0.0});
  const auto run = [&](const Model& model) {
    return Session::from_bytes(encode_model(model).to_string()).run(feed)[0].tensor.doubles();
  };
  CHECK(run(*rewritten.model) == run(*model_from(text)));
}

TEST_CASE("vector_broadcast widens only computed vectors") {
  const Options options = for_target("vector_broadcast = 'same-rank'");
  check_rule("spell-out-broadcast", "g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Add(a, b) }", "Reshape Add",
             options);
  check_unchanged("g (float[N,2,3] a, float[2,3] b) => (float[N,2,3] y) { y = Add(a, b) }", options);
  check_unchanged("g (float[N,3] a, float b) => (float[N,3] y) { y = Add(a, b) }", options);
  CHECK_FALSE(rewrite("g (float[N,3] a) => (float[N,3] y) <float[3] b = {1,2,3}> { y = Add(a, b) }", options)
                  .fired("spell-out-broadcast"));
}

TEST_CASE("A MatMul's batch dims are expanded, but not a single matrix") {
  const Options options = for_target("[ops.MatMul]\nbroadcast = 'explicit'\nsingle_broadcast = 'implicit'");
  check_rule("spell-out-broadcast", "g (float[2,1,3,4] a, float[3,4,5] b) => (float[2,3,3,5] y) { y = MatMul(a, b) }",
             "Expand Expand MatMul", options);
  check_unchanged("g (float[2,3,4] a, float[4,5] b) => (float[2,3,5] y) { y = MatMul(a, b) }", options);
}

TEST_CASE("An Expand gets an input of its result's rank only where the profile names it") {
  const char* text = "g (float[3] x) => (float[2,3] y) <int64[2] s = {2,3}> { y = Expand(x, s) }";
  check_rule("spell-out-broadcast", text, "Reshape Expand", for_target("ops.Expand.vector_broadcast = 'same-rank'"));
  check_unchanged(text, for_target("broadcast = 'same-rank'"));
}
