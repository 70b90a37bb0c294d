#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

const Options kExplicit{.broadcast = BroadcastForm::kExplicit};
const Options kSameRank{.broadcast = BroadcastForm::kSameRank};
const Options kFastMath{.fast_math = true};

// The gradients of sum(x * y) or sum(x / y), for a scalar y, as automatic differentiation writes them.
std::string gradient(std::string_view steps) {
  return cat("g (float[N,M] x, float y, float seed) => (float[N,M] dx, float dy) { s = Shape(x) d = Expand(seed, s) ",
             steps, " dy = ReduceSum<keepdims=0>(t) }");
}

int matrices_made(Model& model) {
  int count = 0;
  for_each_node(model, [&](const Node& node) { count += node.output().has_rank(2) ? 1 : 0; });
  return count;
}

}  // namespace

TEST_CASE("A left operand stays expanded where the inner dim may be empty") {
  const auto product_over = [](std::string_view inner) {
    return cat("g (float[1,3,", inner, "] a, float[4,", inner, ",2] b) => (float[4,3,2] y) <int64[3] s = {4,1,1}>",
               "{ e = Expand(a, s) y = MatMul(e, b) }");
  };
  check_rule("bypass-broadcast", product_over("5"), "MatMul");
  const auto model = model_from(product_over("K"));
  optimize(*model);
  CHECK(operators_of(*model) == "Expand MatMul");
}

TEST_CASE("An addend that cannot stretch tells Gemm's dims, and needs no Expand") {
  const auto model = model_from("g (float[?,2] a, float[2,3] b, float[3,3] c) => (float[?,?] y) { y = Gemm(a, b, c) }");
  optimize(*model, kExplicit);
  CHECK(operators_of(*model) == "Gemm");
  CHECK(model->warnings.empty());
  CHECK(model->graph.output(0).shape() == Shape{3, 3});
}

TEST_CASE("A slope that cannot stretch needs no Expand") {
  const auto with_slope = [](std::string_view dims) {
    const auto model = model_from(cat("g (float[1,N] x, float[", dims, "] s) => (float[1,N] y) { y = PRelu(x, s) }"));
    optimize(*model, kExplicit);
    CHECK(model->warnings.empty());
    return operators_of(*model);
  };
  CHECK(with_slope("1,4") == "PRelu");
  CHECK(with_slope("1,1") == "Shape Expand PRelu");
}

TEST_CASE("An Expand that proves a broadcast explicit keeps its target") {
  const auto model = model_from(R"(g (float[3,N,N] x, float[N,N] a, int64[2] sizes) => (float[3,N,N] y)
    <int64[1] one = {1}> { other = Reshape(x, sizes) m = Shape<end = 1>(other) n = Shape<end = 1>(a)
    target = Concat<axis = 0>(one, m, n) s = Expand(a, target) y = PRelu(x, s) })");
  CHECK(optimize(*model, kExplicit).is_legal());
  CHECK(model->warnings.empty());
}

TEST_CASE("Expands that were spelled out at an unknown rank do not sink again") {
  const auto model =
      model_from("g (float[] a, float[2,1] b, int64[3] s) => (float[] y) { wide = Expand(b, s) y = Add(a, wide) }");
  CHECK(optimize(*model, {.broadcast = BroadcastForm::kExplicit, .fast_math = true}).is_legal());
  CHECK(model->warnings.empty());
}

TEST_CASE("An operand of unknown rank may be the vector that a target cannot broadcast") {
  const auto findings_for = [](std::string_view dims) {
    const auto model = model_from(cat("g (float[", dims, "] a, float[2,3,4] b) => (float[] y) { y = Add(a, b) }"));
    return optimize(*model, for_target("ops.Add.operands.A.vector_broadcast = 'same-rank'")).findings.size();
  };
  CHECK(findings_for("") == 1);
  CHECK(findings_for("3,4") == 0);
}

TEST_CASE("One operand of unknown rank leaves open whether the other is broadcast") {
  const auto model = model_from("g (float[] a, float[3,4] b) => (float[] y) { y = MatMul(a, b) }");
  const Result result = optimize(*model, for_target("ops.MatMul.operands.B.broadcast = 'explicit'"));
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].kind.starts_with("unknown"));
}

TEST_CASE("Explicit form gives operands one shape, and implicit form undoes that") {
  const std::pair<const char*, const char*> cases[] = {
      {"g (float[2,3] a, float[3] b) => (float[2,3] y) { y = Add(a, b) }", "Expand Add"},
      {"g (float[N,3] a, float b) => (float[N,3] y) { p = Add(a, b) y = Mul(p, b) }", "Shape Expand Add Mul"},
      {"g (float[N,1] a, float[1,M] b) => (float[N,M] y) { y = Add(a, b) }", "Shape Expand Shape Expand Add"},
      {"g (float[] a, float[] b) => (float[] y) { y = Add(a, b) }", "Shape Expand Shape Expand Add"},
      {"g (bool[N,1] c, float[3] a, float b) => (float[N,3] y) { y = Where(c, a, b) }",
       "Expand Shape Expand Expand Where"},
      {"g (float[N,3] a, float[3] b) => (float[N,3] y) { y = PRelu(a, b) }", "Shape Expand PRelu"},
      {"g (float[N,3] a, float[3,2] b, float[2] c) => (float[N,2] y) { y = Gemm(a, b, c) }",
       "Shape Concat Expand Gemm"},
      {"g (uint8[2,2,3] a, uint8[3,4] b) => (int32[2,2,4] y) { y = MatMulInteger(a, b) }", "Expand MatMulInteger"},
      {"g (float[N,2,3] a, float[3,4] b) => (float[N,2,4] y) { y = MatMul(a, b) }", "Shape Concat Expand MatMul"},
  };
  for (const auto& [graph, spelled] : cases) {
    const Rewritten wide = rewrite(graph, kExplicit);
    INFO(graph);
    CHECK(wide.operators == spelled);
    CHECK(wide.result.is_legal());
    optimize(*wide.model);
    CHECK(operators_of(*wide.model) == operators_of(*model_from(graph)));
  }
  check_unchanged("g (float[N,3] a, float[N,3] b) => (float[N,3] y) { y = Add(a, b) }", kExplicit);
}

TEST_CASE("A slope of unknown rank is expanded once") {
  check_rule("spell-out-broadcast", "g (float[6,1] x, float[] s) => (float[6,1] y) { y = PRelu(x, s) }", "Expand PRelu",
             kExplicit);
}

TEST_CASE("Named broadcasts of small constants settle") {
  CHECK(
      rewrite(
          R"(g (float[1,3,2] x) => (float[6,1,3,2] y) <float[6,1,3,1] k = {1,2,3,4,5,6,1,2,3,4,5,6,1,2,3,4,5,6}> { y = Add(k, x) })",
          {.named_broadcast = true})
          .result.is_legal());
}

TEST_CASE("A spelled-out broadcast is not folded into a large constant") {
  Options roomy = kExplicit;
  roomy.fold_limit = 1 << 20;
  check_rule("spell-out-broadcast", "g (float[64,64] x) => (float[64,64] y) <float k = {2}> { y = Mul(x, k) }",
             "Expand Mul", roomy);
}

TEST_CASE("Same-rank form reshapes constants in place") {
  check_rule("spell-out-broadcast", "g (float[N,3] a) => (float[N,3] y) <float[3] b = {1,2,3}> { y = Add(a, b) }",
             "Add", kSameRank);
  check_rule("spell-out-broadcast", "g (float[2,N,3] a, float[3] b) => (float[2,N,3] y) { y = Add(a, b) }",
             "Reshape Add", kSameRank);
  check_unchanged("g (float[N,3] a, float[1,3] b) => (float[N,3] y) { y = Add(a, b) }", kSameRank);
}

TEST_CASE("With fast math, factors and broadcasts leave sums") {
  const char* const scaled = "g (float[N,3] x, float s) => (float y) { p = Div(x, s) y = ReduceSum<keepdims=0>(p) }";
  check_rule("move-factor-out-of-sum", scaled, "ReduceSum Div", kFastMath);
  check_unchanged(scaled);
  check_unchanged("g (float[N,3] x, float s) => (float y) { p = Div(s, x) y = ReduceSum<keepdims=0>(p) }", kFastMath);

  const auto summing = [](const std::string& axis) {
    return "g (float[3] x) => (float[?] y) <int64[2] t = {5,3}, int64[1] a = {" + axis +
           "}> { e = Expand(x, t) y = ReduceSum<keepdims=0>(e, a) }";
  };
  check_rule("sum-of-expand", summing("0"), "Mul", kFastMath);
  check_unchanged(summing("1"), kFastMath);
  check_unchanged(summing("0"));

  const char* const dot = "g (float[N,3] a, float[N,3] b) => (float y) { p = Mul(a, b) y = ReduceSum<keepdims=0>(p) }";
  check_rule("sum-of-product", dot, "Reshape Reshape MatMul Reshape", kFastMath);
  check_unchanged(dot);
  check_unchanged(
      "g (float[N,3] a, float[N,3] b) => (float[N,1] y) <int64[1] z = {1}> { p = Mul(a, b) y = ReduceSum(p, z) }",
      kFastMath);
}

TEST_CASE("The gradient for a scalar makes no matrix but dx") {
  for (const char* steps :
       {"dx = Mul(d, y) t = Mul(d, x)", "dx = Div(d, y) n = Neg(d) p = Mul(n, x) q = Mul(y, y) t = Div(p, q)",
        "dx = Div(d, y) n = Neg(d) p = Div(x, y) q = Div(p, y) t = Mul(n, q)"}) {
    INFO(steps);
    CHECK(matrices_made(*rewrite(gradient(steps), kFastMath).model) == 1);
  }
}

TEST_CASE("Explanations say why an Expand stays") {
  const Rewritten kept = rewrite(
      "g (float[1,4] x) => (float[3,4] y) <int64[2] t = {3,4}> { e = Expand(x, t) y = Softmax(e) }", {.explain = true});
  REQUIRE(kept.result.explanations.size() == 1);
  CHECK(kept.result.explanations[0].node == "e");
  CHECK(kept.result.explanations[0].reason.find("Softmax node that makes 'y' needs this shape") != std::string::npos);
}

TEST_CASE("A quantized matrix keeps its batch dims in step with those of its scale and zero point") {
  for (const Options* form : {&kSameRank, &kExplicit}) {
    for (const char* text :
         {"g (uint8[N,3,4] a, uint8[4,5] b, uint8[5] z) => (int32[N,3,5] y) { y = MatMulInteger(a, b, \"\", z) }",
          R"(g (uint8[2,3,4] a, uint8[4,2] b) => (uint8[2,3,2] y)
             <float s = {0.5}, uint8 z = {1}, float[2] bs = {1,2}, uint8[2] bz = {0,1}>
             { y = QLinearMatMul(a, s, z, b, bs, bz, s, z) })"}) {
      const Rewritten rewritten = rewrite(text, *form);
      CHECK(rewritten.fired("spell-out-broadcast"));
      CHECK(rewritten.result.is_legal());
    }
  }
  const auto expanded = [](std::string_view zero_point) {
    return cat("g (uint8[2,3,4] a, uint8[4,5] b, uint8", zero_point, " z) => (int32[2,3,5] y) <int64[3] s = {2,4,5}> ",
               "{ e = Expand(b, s) y = MatMulInteger(a, e, \"\", z) }");
  };
  check_rule("bypass-broadcast", expanded(""), "MatMulInteger");
  check_unchanged(expanded("[2,1,5]"));
}
