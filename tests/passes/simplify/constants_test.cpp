#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/encode.h"
#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("Dead code goes, but not what the interface names") {
  check_rule("erase-dead-node", "g (float x, float unused) => (float y) { d = Exp(unused) y = Neg(x) }", "Neg");
  const Rewritten weights = rewrite("g (float x, float k = {2}) => (float y) <float dead = {3}> { y = Neg(x) }");
  CHECK(weights.fired("erase-dead-initializers"));
  REQUIRE(weights.model->graph.initializers().size() == 1);
  CHECK(weights.model->graph.initializers()[0]->name == "k");
  check_rule("erase-dead-functions", R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float x) => (float y) { y = my.Used(x) }
    <domain: "my", opset_import: ["" : 18]> Used (a) => (b) { b = Neg(a) }
    <domain: "my", opset_import: ["" : 18]> Unused (a) => (b) { b = Exp(a) })",
             "Used Neg");
}

TEST_CASE("Constant nodes become initializers, unless they are outputs") {
  check_rule("lift-constant", "g (float x) => (float y) { k = Constant<value_float=2.0>() y = Mul(x, k) }", "Mul");
  check_unchanged("g (float x) => (float y) { y = Constant<value_float=2.0>() }");
}

TEST_CASE("At IR 3 a new constant is listed as an input") {
  const Rewritten old = rewrite(R"(<ir_version: 3, opset_import: ["" : 9]>
    g (float x) => (float y) { k = Constant<value = float {4}>() r = Sqrt(k) y = Mul(x, r) })");
  CHECK(old.operators == "Mul");
  CHECK(old.model->ir_version == 3);
  CHECK(old.model->graph.inputs().size() == 2);
}

TEST_CASE("Equal nodes and weights merge") {
  check_rule("merge-equal-nodes",
             "g (float[N] a, float[N] b) => (float[N] y) { p = Mul(a, b) q = Mul(b, a) y = Sub(p, q) }", "Mul Sub");
  check_unchanged("g (float[N] a, float[N] b) => (float[N] y) { p = Sub(a, b) q = Sub(b, a) y = Mul(p, q) }");
  check_unchanged("g (float[N] a) => (float[N] y) { p = Elu<alpha=1.0>(a) q = Elu<alpha=2.0>(a) y = Sub(p, q) }");
  check_rule(
      "merge-equal-constants",
      "g (float[N] a) => (float[N] y) <float j = {3}, float k = {3}> { p = Mul(a, j) q = Mul(a, k) y = Add(p, q) }",
      "Mul Add");
  check_unchanged(
      "g (float[N] a) => (float[N] y) <float j = {0.0}, float k = {-0.0}> { p = Div(a, j) q = Div(a, k) y = Sub(p, q) "
      "}");
}

TEST_CASE("Constants fold, unless they may change, are quantized or cannot be evaluated") {
  check_rule("fold-constant-node", "g (float[2] x) => (float[2] y) <float[2] k = {4,9}> { r = Sqrt(k) y = Mul(x, r) }",
             "Mul");
  check_unchanged("g (float[2] x, float[2] k = {4,9}) => (float[2] y) { r = Sqrt(k) y = Mul(x, r) }");
  check_unchanged(
      "g (float[2] x) => (float[2] y) <int8[2] w = {4,9}, float s = {0.5}> { r = DequantizeLinear(w, s) y = Mul(x, r) "
      "}");
  check_unchanged(R"(g (int8[2] x) => (int8[2] y) <int8[2] w = {4,9}, int8 zero = {0}, bool never = {0}> {
      c = Cast<to=9>(x) m = Cast<to=6>(c) s = ReduceSum<keepdims=0>(m) l = Less(s, s)
      y = If(l) <then_branch = t () => (int8[2] a) { a = Div(w, zero) }, else_branch = e () => (int8[2] b) { b = Neg(x) }> })");
}

TEST_CASE("What ONNX Runtime computes its own way is not folded") {
  check_unchanged(R"(g (float x) => (float[1,2] y) <float[1,4] k = {1,2,3,4}, float[2] s = {1,0.6}>
    { r = Resize<mode="linear", coordinate_transformation_mode="align_corners">(k, , s) y = Add(r, x) })");
}

TEST_CASE("An output stays computed in a model that does not import Constant") {
  check_unchanged(R"(<ir_version: 10, opset_import: ["ai.onnx.ml" : 1]>
    g () => (float[2] y) <float[2] k = {-1,2}> { y = ai.onnx.ml.Binarizer(k) })");
}

TEST_CASE("A large step folds if its result is small") {
  check_rule("fold-constant-group", R"(g (float x) => (float y) <int64[2] s = {512,512}>
    { big = ConstantOfShape<value = float[1] {0.5}>(s) total = ReduceSum<keepdims=0>(big) y = Add(x, total) })",
             "Add");
}

TEST_CASE("Folding grows the file by no more than the limit") {
  const char* const two_fills = R"(g (float[1,128] x) => (float[1,128] y) <int64[2] s = {128,128}> {
    v = ConstantOfShape<value = float[1] {0.5}>(s) w = ConstantOfShape<value = float[1] {2}>(s) a = MatMul(x, v) y = MatMul(a, w) })";
  check_unchanged(two_fills);
  check_unchanged(two_fills, {.fold_limit = 100'000});
  const Rewritten folded = rewrite(two_fills, {.fold_limit = 140'000});
  CHECK(folded.operators == "MatMul MatMul");
  CHECK(encode_model(*folded.model).size() < 140'000);
}

TEST_CASE("Shape plumbing folds where dims are static") {
  check_rule("fold-known-elements", "g (float[N,4] x) => (int64 y) <int64 i = {1}> { s = Shape(x) y = Gather(s, i) }",
             "Constant");
  check_unchanged("g (float[N,4] x) => (int64 y) <int64 i = {0}> { s = Shape(x) y = Gather(s, i) }");
}

TEST_CASE("A dim is computed once") {
  const auto of_shapes = [](const std::string& dim) {
    return "g (float[N] a, float[" + dim + "] b) => (int64[1] y) { s = Shape(a) t = Shape(b) y = Mul(s, t) }";
  };
  check_rule("reuse-equal-elements", of_shapes("N"), "Shape Mul");
  check_unchanged(of_shapes("M"));
}

TEST_CASE("A shape comes from its cheapest source") {
  check_rule("rebuild-cheaper", R"(g (float[N,M,4] x) => (int64[2] y) <int64 i = {0}, int64 j = {1}, int64[1] z = {0}>
    { e = Exp(x) s = Shape(e) n = Gather(s, i) m = Gather(s, j) a = Unsqueeze(n, z) b = Unsqueeze(m, z) y = Concat<axis=0>(a, b) })",
             "Shape");
  check_rule("rebuild-cheaper",
             R"(g (float[N,3] x, float[3,4] w, float k) => (float[N,4] p, float[N,4] y) <int64[1] four = {4}>
    { n = Shape<end=1>(x) s = Concat<axis=0>(n, four) p = MatMul(x, w) y = Expand(k, s) })",
             "MatMul Shape Expand");
  check_unchanged("g (float[N] a, float[M] b) => (int64[2] y) { s = Shape(a) t = Shape(b) y = Concat<axis=0>(s, t) }");
}

TEST_CASE("Two-bit integers come back from the runtime with their own type") {
  for (const ElemType elem : {ElemType::kUint2, ElemType::kInt2}) {
    const auto model = model_from(at_opset(25, cat("g (float s) => (float[4] y) <int8[4] x = {0,1,0,1}> { n = Cast<to=",
                                                   static_cast<int>(elem), ">(x) y = DequantizeLinear(n, s) }")));
    optimize(*model);
    REQUIRE(operators_of(*model) == "DequantizeLinear");
    const Tensor& folded = *model->graph.nodes().front().input(0).data;
    CHECK(folded.elem == elem);
    CHECK(std::string(folded.bytes().load().view()) == std::string{0b01000100});
  }
}

TEST_CASE("An operator that would abort the runtime is not folded") {
  const auto model = model_from(R"(g () => (float[1,1,2] y) <float[1,1,1] x = {1}, int64[1,1,1] i = {99999}> {
    y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, i) })");
  optimize(*model);
  CHECK(operators_of(*model) == "MaxUnpool");
  const auto sum = model_from(R"(g () => (float[] y) <float[1,1] x = {1}> { y = Einsum<equation = "abcde">(x) })");
  optimize(*sum);
  CHECK(operators_of(*sum) == "Einsum");
}
