#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/encode.h"
#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("Dead code goes, but not what the interface names") {
  const Rewritten weights = rewrite("g (float x, float k = {2}) => (float y) <float dead = {3}> { y = Neg(x) }");
  CHECK(weights.fired("erase-dead-initializers"));
  REQUIRE(weights.model->graph.initializers().size() == 1);
  CHECK(weights.model->graph.initializers()[0]->name == "k");
}

TEST_CASE("At IR 3 a new constant is listed as an input") {
  const Rewritten old = rewrite(R"(<ir_version: 3, opset_import: ["" : 9]>
    g (float x) => (float y) { k = Constant<value = float {4}>() r = Sqrt(k) y = Mul(x, r) })");
  CHECK(old.operators == "Mul");
  CHECK(old.model->ir_version == 3);
  CHECK(old.model->graph.inputs().size() == 2);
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

TEST_CASE("A dim is computed once") {
  const auto of_shapes = [](const std::string& dim) {
    return "g (float[N] a, float[" + dim + "] b) => (int64[1] y) { s = Shape(a) t = Shape(b) y = Mul(s, t) }";
  };
  check_rule("reuse-equal-elements", of_shapes("N"), "Shape Mul");
  check_unchanged(of_shapes("M"));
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
