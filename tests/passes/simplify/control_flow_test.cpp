#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

std::string branching_on(std::string_view size) {
  return cat("g (float[N,", size,
             R"(] x) => (float[?,?] y) <int64[1] four = {4}> { n = Shape<start=1>(x) c = Equal(n, four)
    y = If(c) <then_branch = t () => (float[?,?] y1) { k = Constant<value_float=3.0>() y1 = Mul(x, k) },
               else_branch = e () => (float[?,?] y2) { y2 = Neg(x) }> })");
}

std::string looping(int trips) {
  return cat("g (float[2] x) => (float[2] y) <int64 n = {", trips, R"(}, bool go = {1}> { r = Loop(n, go, x)
    <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c) w = Exp(v) }> y = Neg(r) })");
}

}  // namespace

TEST_CASE("A decided If is its branch") {
  check_rule("inline-decided-if", branching_on("4"), "Mul");
  check_rule("inline-decided-if", branching_on("5"), "Neg");
  CHECK(rewrite(branching_on("M")).operators == "Shape Equal If Mul Neg");
}

TEST_CASE("An If loses the outputs that nobody reads") {
  const std::string body = R"({ a, b = If(c) <then_branch = t () => (float p, float q) { p = Neg(x) q = Exp(x) },
    else_branch = e () => (float r, float s) { r = Abs(x) s = Cos(x) }> })";
  check_rule("prune-if-outputs", "g (bool c, float x) => (float b) " + body, "If Exp Cos");
  check_unchanged("g (bool c, float x) => (float a, float b) " + body);
}

TEST_CASE("A Loop of no trip or one is unrolled") {
  check_rule("unroll-loop", looping(0), "Neg");
  check_rule("unroll-loop", looping(1), "Exp Neg");
  check_unchanged(looping(2));
}

TEST_CASE("A Loop loses a carried value that feeds only itself") {
  const auto carrying = [](const std::string& step) {
    return R"(g (int64 n, float x) => (float y) <bool go = {1}> { y, z = Loop(n, go, x, x)
      <body = b (int64 i, bool c, float u, float v) => (bool d, float p, float q) { d = Identity(c) q = Cos(v) p = )" +
           step + " }> }";
  };
  check_rule("prune-loop-outputs", carrying("Sin(u)"), "Loop Identity Sin");
  check_unchanged(carrying("Add(u, q)"));
}

TEST_CASE("The members of a known sequence are read directly") {
  const auto splitting = [](const std::string& size) {
    return "g (float[" + size +
           ",2] x) => (float[?,2] y) <int64 two = {2}, int64 i = {1}> { s = SplitToSequence(x, two) y = SequenceAt(s, "
           "i) }";
  };
  check_rule("split-to-known-sequence", splitting("5"), "Split");
  check_unchanged(splitting("N"));
}

TEST_CASE("A graph that is an attribute's default is part of its function") {
  constexpr std::string_view kModel = R"(<ir_version: 10, opset_import: ["" : 13, "my" : 1]>
    g (bool c, float[3] x) => (float[?] y, int64[?] s) { y = my.F(c, x) s = my.G(x) }
    <domain: "my", opset_import: ["" : 13, "my" : 1]>
    F <branch: graph = t () => (float[?] r) { k = Constant<value = float[2,1] {1,2}>() dims = my.G(k) f = my.H(dims)
                                              m = ReduceMax<axes = [1], keepdims = 0>(k) r = Add(m, f) }> (c, a) => (b)
    { b = If(c) <then_branch: graph = @branch, else_branch = e () => (float[?] q) { q = Neg(a) }> }
    <domain: "my", opset_import: ["" : 13]> G (a) => (b) { b = Shape(a) }
    <domain: "my", opset_import: ["" : 13]> H (a) => (b) { b = Cast<to = 1>(a) })";
  CHECK(rewrite(kModel).operators.ends_with("Shape Cast"));
  CHECK(rewrite(kModel, {.inline_functions = true}).model->functions.empty());
  CHECK(opset_of(rewrite(kModel, {.opset = 18}).model->opsets) == 18);
}

TEST_CASE("Functions are simplified in place, and inlined on request") {
  const char* const calls = R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float[N] x, float[2,2] m) => (float[N] y, float[2,2] z) { y = my.F<slope=0.5>(x) z = my.F(m) }
    <domain: "my", opset_import: ["" : 18]> F <slope: float = 0.25> (a) => (b)
    { s = Shape(a) e = Expand(a, s) b = LeakyRelu<alpha: float = @slope>(e) })";
  CHECK(rewrite(calls).operators == "F F LeakyRelu");
  check_rule("inline-call", calls, "LeakyRelu LeakyRelu", {.inline_functions = true});
}

TEST_CASE("A branch that can never finish is left as it is, so that the model still loads") {
  const auto reshaping_to = [](std::string_view rows) {
    return cat("g (float[2,3] x, bool c) => (float[?,?] y) <int64[1] rest = {-1}> { y = If(c) <",
               "then_branch = a () => (float[?,?] o) { o = Neg(x) }, else_branch = b () => (float[?,?] o) {",
               "rows = Constant<value_ints = [", rows, "]>() s = Concat<axis = 0>(rows, rest) o = Reshape(x, s) }> }");
  };
  check_rule("fold-known-elements", reshaping_to("3"), "If Neg Reshape");
  check_unchanged(reshaping_to("4"));
}

TEST_CASE("A branch that can never finish still loses its dead nodes, and has no form in an old If") {
  const char* text = R"(g (float[2] x, bool c) => (float[?] y) <int64[1] far = {2}> { y, unused = If(c) <
    then_branch = a () => (float[?] o, float[?] p) { o = Gather(x, far) p = Exp(x) },
    else_branch = b () => (float[?] o, float[?] p) { o = Neg(x) p = Sin(x) }> })";
  const auto model = model_from(text);
  optimize(*model);
  CHECK(operators_of(*model) == "If Gather Neg");
  REQUIRE(model->warnings.size() == 1);
  CHECK(model->warnings[0].starts_with("Gather node that makes 'o', in a subgraph, can never run"));
  CHECK_FALSE(optimize(*model, {.opset = 10}).is_legal());
}

TEST_CASE("A loop's condition takes the shape that the body gives it") {
  const auto looping = [](std::string_view shape) {
    return cat("g (float", shape,
               " x, bool c) => (int64[?] y) <int64 n = {3}> { y = Loop(n, c) <body = b (int64 i, bool go) => (bool",
               shape, " on, int64 rank) { on = Equal(x, x) s = Shape(go) rank = Size(s) }> }");
  };
  CHECK(rewrite(looping("[1]")).operators == "Loop Equal Shape Size");
  CHECK(rewrite(looping("")).operators.find("Shape") == std::string::npos);
}

TEST_CASE("Nested constant Loops, and a Loop on an optional value, stay") {
  const auto model = model_from(R"(g (optional(seq(float[2])) p) => (seq(float[2]) y) <int64 n = {0}, bool c = {1}> {
    y = Loop(n, c, p) <body = b (int64 i, bool k, optional(seq(float[2])) v) => (bool k, seq(float[2]) o) { o = OptionalGetElement(v) }> })");
  optimize(*model);
  CHECK(operators_of(*model) == "Loop OptionalGetElement");
}

TEST_CASE("A function gains no operator that the model's opset has in another version") {
  const auto under = [](int opset) {
    return cat(R"(<ir_version: 9, opset_import: ["" : )", opset,
               R"(, "my" : 1]> g (float[4] x) => (float[4] y) { y = my.F(x) }
      <domain: "my", opset_import: ["" : 20]> F (x) => (y) {
        h = Constant<value = float {0.5}>() o = Constant<value = float {1}>() r = Constant<value = float {1.4142135}>()
        d = Div(x, r) e = Erf(d) a = Add(e, o) m = Mul(x, a) y = Mul(m, h) })");
  };
  check_rule("fuse-gelu", under(20), "F Gelu");
  check_unchanged(under(19));
}

TEST_CASE("A custom operator in a function keeps its version, and its unused call") {
  const auto after = [](int version, const Options& options) {
    const auto model = model_from(cat(
        R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1, "custom" : )", version,
        R"(]> g (float x) => (float y) { unused = my.F(x) y = my.F(x) } <domain: "my", opset_import: ["custom" : 1]> F (x) => (y) { y = custom.Op(x) })"));
    optimize(*model, options);
    return operators_of(*model);
  };
  CHECK(after(1, {}) == "F F Op");
  CHECK(after(2, {.inline_functions = true}) == "F F Op");
  CHECK(after(1, {.inline_functions = true}) == "F Op Op");
}

TEST_CASE("Two Casts that the runtime would merge wrongly do not meet across a call") {
  const auto casting_to = [](int elem, std::string_view type) {
    return cat(R"(<ir_version: 8, opset_import: ["" : 18, "my" : 1]> g (float[8] x) => ()", type,
               R"([8] y) { i = Cast<to=6>(x) a = Identity(i) y = my.F(a) }
      <domain: "my", opset_import: ["" : 18]> F (x) => (y) { y = Cast<to=)",
               elem, ">(x) }");
  };
  check_unchanged(casting_to(9, "bool"));
  CHECK(rewrite(casting_to(7, "int64")).operators == "Cast F Cast");
}
