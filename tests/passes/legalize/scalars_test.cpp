#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

using Names = std::vector<std::string>;

Options with_lift_io(std::string_view profile) {
  Options options = for_target(profile);
  options.lift_io = true;
  return options;
}

constexpr std::string_view kExp = "g (float x) => (float y) { y = Exp(x) }";

}  // namespace

TEST_CASE("Each wrap style has its own spelling") {
  check_rule("wrap-refused-scalar", kExp, "Reshape Exp Reshape", for_target("ops.Exp.scalar = false"));
  check_rule("wrap-refused-scalar", kExp, "Unsqueeze Exp Squeeze",
             for_target("wrap = 'squeeze'\nops.Exp.scalar = false"));
  check_rule("wrap-refused-scalar", kExp, "Unsqueeze Exp Squeeze",
             for_target("ops.Exp = {scalar = false, wrap = 'squeeze'}"));
  check_rule("wrap-refused-scalar", kExp, "Unsqueeze Exp Squeeze",
             for_target("ops.Exp.scalar = false\nops.Reshape.absent = true"));
}

TEST_CASE("Only what the target refuses is wrapped") {
  check_unchanged(kExp, for_target("ops.Sin.scalar = false"));
  check_unchanged(kExp, for_target("ops.Exp.scalar = 'unknown'"));
  check_unchanged(kExp, for_target("ops.Exp.scalar = 'computed'"));
  check_unchanged("g (float[1] x) => (float[1] y) { y = Exp(x) }", for_target("ops.Exp.scalar = false"));
  check_rule("wrap-refused-scalar", "g (float x) => (float y) { a = Exp(x) y = Sin(a) }", "Reshape Exp Reshape Sin",
             for_target("ops.Exp.scalar = false"));
}

TEST_CASE("A chain is wrapped once, and its constants in place") {
  check_rule("wrap-refused-scalar", "g (float x) => (float y) <float c = {3}> { a = Exp(x) b = Mul(a, c) y = Sin(b) }",
             "Reshape Exp Mul Sin Reshape", for_target("scalar = false"));
}

TEST_CASE("The lift style keeps a value at [1] from its producer to its consumers") {
  const char* text = R"(g (float[3] x, float[2,3] m) => (float[2,3] y) <int64 i = {1}>
    { s = Gather(x, i) a = Sin(s) b = Exp(a) c = Cos(b) y = Mul(m, c) })";
  check_rule("lift-through", text, "Gather Sin Exp Cos Mul", for_target("wrap = 'lift'\nops.Exp.scalar = false"));
  CHECK_FALSE(rewrite(text, for_target("ops.Exp.scalar = false")).fired("lift-through"));
}

TEST_CASE("A wrap is respelled where the target takes only the other spelling") {
  const char* text = "g (float[1] x) => (float y) <int64[0] s = {}> { y = Reshape(x, s) }";
  const std::string profile = "ops.Reshape.operands.reshaped.scalar = false\n";
  check_rule("respell-wrap", text, "Squeeze", for_target(profile));
  check_unchanged(text, for_target("ops.Reshape.operands.data.scalar = false"));
  CHECK_FALSE(rewrite(text, for_target(profile + "ops.Squeeze.scalar = false")).result.is_legal());
}

TEST_CASE("Each kind of operand has a form without scalars") {
  for (const char* text : {
           "g (float[N,3,4] x) => (float[N,4] y) <int64 i = {-1}> { y = Gather<axis = 1>(x, i) }",
           "g (float[3] x) => (float y) <int64 i = {2}> { y = Gather(x, i) }",
           "g (float[2,3] x) => (float y) <int64[2] i = {1,2}> { y = GatherND(x, i) }",
           "g (float[3] x, float u) => (float[3] y) <int64[1] i = {1}> { y = ScatterND(x, i, u) }",
           "g (float[N,3] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }",
           "g (float x) => (float y) { y = ReduceSumSquare(x) }",
           "g (float[4] x) => (int64 y) { y = ArgMax<keepdims = 0>(x) }",
           "g (float[4] a, float[4] b) => (float y) { y = MatMul(a, b) }",
           R"(g (float[4] a, float[4] b) => (float y) { y = Einsum<equation = "i,i->">(a, b) })",
           "g (float[N,M] x) => (int64 y) { y = Size(x) }",
           "g (float x) => (float[2,3] y) <int64[2] s = {2,3}> { y = Expand(x, s) }",
           "g (float x) => (float[1,1] y) { y = Flatten<axis = 0>(x) }",
           "g (float x, float lo) => (float y) { y = Clip(x, lo) }",
           "g (bool c, float[N] a, float b) => (float[N] y) { y = Where(c, a, b) }",
           "g (float[2,3] a, float[3,4] b, float c) => (float[2,4] y) { y = Gemm(a, b, c) }",
           R"(g (float x) => (float y) <float s = {0.1}, int8 z = {1}>
              { q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) })",
       }) {
    for (const std::string_view style : kWrapStyles) {
      INFO(text << " by " << style);
      const Rewritten rewritten = rewrite(text, for_target(cat("scalar = false\nwrap = '", style, '\'')));
      CHECK(rewritten.result.statistics.rewrites > 0);
      CHECK(rewritten.result.is_legal());
    }
  }
}

TEST_CASE("An operand that ONNX requires to be a scalar stays one") {
  const char* text = "g (float[N] x, float lo) => (float[N] y) { y = Clip(x, lo) }";
  check_unchanged(text, for_target("scalar = false"));
  const Options options = for_target("ops.Clip.operands.min.scalar = false");
  CHECK(rewrite(text, options).fired("clip-to-max-min"));
  const Rewritten refused = rewrite(text, without_lowering(options));
  CHECK(refused.operators == "Clip");
  CHECK_FALSE(refused.result.is_legal());
}

TEST_CASE("--lift-io makes [1] the inputs and outputs that would be wrapped at once") {
  const char* text = "g (float a, float b) => (float y, float z) { y = Exp(a) z = Sin(b) }";
  const Rewritten some = rewrite(text, with_lift_io("ops.Exp.scalar = false"));
  CHECK(some.operators == "Exp Sin");
  CHECK(some.result.lifted == Names{"a", "y"});
  CHECK(rewrite(text, with_lift_io("ops.Cos.scalar = false")).result.lifted.empty());
}

TEST_CASE("A target with no scalar inputs or outputs needs --lift-io") {
  const char* profile = "scalar = false\nscalar_io = false\nwrap = 'lift'";
  CHECK_FALSE(rewrite(kExp, for_target(profile)).result.is_legal());
  const Rewritten lifted = rewrite(kExp, with_lift_io(profile));
  CHECK(lifted.result.is_legal());
  CHECK(lifted.operators == "Exp");
  CHECK(lifted.result.lifted == Names{"x", "y"});
}

TEST_CASE("Lifting for a wrap whose axes come at run time settles") {
  const Rewritten lifted = rewrite(R"(g (int64 a, int64 b, int64[2] axes) => (int64[1,1] y) {
    s = Add(a, b) y = Unsqueeze(s, axes) })",
                                   {.target = load_profile("opencv4")});
  CHECK(lifted.model->warnings.empty());
}

TEST_CASE("Two outputs with one scalar value settle") {
  for (const bool lift_io : {false, true}) {
    const Rewritten lifted =
        rewrite("g (int64[2] x) => (int64 y, int64 z) <int64 i = {0}> { z = Gather<axis = -1>(x, i) y = Identity(z) }",
                {.target = load_profile("opencv4"), .lift_io = lift_io});
    CHECK(lifted.model->warnings.empty());
    CHECK(lifted.result.is_legal() == lift_io);
  }
}

TEST_CASE("What was lifted for a wrap in a subgraph is not unwrapped again") {
  const char* text = R"(g (int64[3] x) => (int64 sum, int64[3,1] sums) <int64 start = {3}, int64[1] axes = {0}> {
    sum, sums = Scan<num_scan_inputs = 1, body = row (int64 a, int64 b) => (int64 c, int64[1] d) {
      c = Add(a, b) d = Unsqueeze(c, axes) }>(start, x) })";
  CHECK(rewrite(text, {.target = load_profile("opencv4")}).model->warnings.empty());
}

TEST_CASE("A function too old to hold a Reshape's target is inlined to be wrapped") {
  check_rule("inline-call", R"(<ir_version: 10, opset_import: ["" : 8, "local" : 1]>
    g (float x) => (float y) { y = local.f(x) }
    <domain: "local", opset_import: ["" : 8]> f (a) => (b) { b = Exp(a) })",
             "Reshape Exp Reshape", for_target("ops.Exp.scalar = false"));
}

TEST_CASE("A refused wrap is not traded for a refused scalar") {
  const Options options{.target = load_profile("opencv4"), .passes = {"wrap-scalars", "unwrap-scalars"}};
  const Rewritten wrapped = rewrite("g () => (float y) <float x = {4}> { y = Sqrt(x) }", options);
  CHECK(wrapped.operators == "Sqrt Squeeze");
}

TEST_CASE("So is a function that only the conversion makes that old") {
  Options options = for_target("ops.Exp.scalar = false");
  options.opset = 8;
  check_rule("inline-call", R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float x) => (float y) { y = local.f(x) }
    <domain: "local", opset_import: ["" : 18]> f (a) => (b) { b = Exp(a) })",
             "Reshape Exp Reshape", options);
}
