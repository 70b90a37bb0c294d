#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

Options limit(std::string_view op, std::string_view keys) { return for_target(cat("[ops.", op, "]\n", keys)); }

void check_fitted(std::string_view text, std::string_view operators, const Options& options) {
  const Rewritten rewritten = rewrite(text, options);
  INFO(text);
  CHECK(rewritten.fired("fit-rank"));
  CHECK(rewritten.result.is_legal());
  CHECK(rewritten.operators == std::string(operators));
}

void check_refused(std::string_view text, const Options& options) {
  // A lowering may still find a way, which must be right.
  rewrite(text, options);
  const Rewritten rewritten = rewrite(text, without_lowering(options));
  INFO(text);
  CHECK_FALSE(rewritten.fired("fit-rank"));
  CHECK_FALSE(rewritten.result.is_legal());
}

}  // namespace

TEST_CASE("An elementwise operator over the rank limit merges axes") {
  const char* relu = "g (float[N,2,3,4] x) => (float[N,2,3,4] y) { y = Relu(x) }";
  check_fitted(relu, "Reshape Relu Reshape", limit("Relu", "max_rank = 2"));
  check_fitted(relu, "Reshape Relu Reshape", limit("Relu", "max_rank = 1"));
  check_unchanged(relu, limit("Relu", "max_rank = 4"));
  check_fitted("g (float[2,3,4,5] x, float[5] b) => (float[2,3,4,5] y) { y = Add(x, b) }", "Reshape Add Reshape",
               limit("Add", "max_rank = 2"));
  check_fitted("g (float[2,3,4,5] x, float[3,1,1] b) => (float[2,3,4,5] y) { y = Sub(b, x) }",
               "Reshape Reshape Sub Reshape", limit("Sub", "max_rank = 3"));
}

TEST_CASE("A chain over the rank limit is reshaped once") {
  check_fitted("g (float[2,3,4] x) => (float[2,3,4] y) { a = Exp(x) y = Sin(a) }", "Reshape Exp Sin Reshape",
               for_target("ops.Exp.max_rank = 2\nops.Sin.max_rank = 2"));
}

TEST_CASE("Operands that stretch along alternate axes are expanded, if the target has Expand") {
  const char* text = "g (float[2,1,4] a, float[1,3,1] b) => (float[2,3,4] y) { y = Mul(a, b) }";
  check_fitted(text, "Expand Expand Reshape Reshape Mul Reshape", limit("Mul", "max_rank = 2"));
  check_refused(text, for_target("ops.Mul.max_rank = 2\nops.Expand.absent = true"));
}

TEST_CASE("Axes that may or may not stretch do not merge") {
  check_refused("g (float[N,3] a, float[M,3] b) => (float[?,3] y) { y = Add(a, b) }", limit("Add", "max_rank = 1"));
}

TEST_CASE("A Transpose merges the axes that stay neighbours") {
  const Options options = limit("Transpose", "max_rank = 3");
  check_fitted("g (float[2,3,4,5,6] x) => (float[5,6,4,2,3] y) { y = Transpose<perm = [3,4,2,0,1]>(x) }",
               "Reshape Transpose Reshape", options);
  check_fitted("g (float[2,1,3,4,1] x) => (float[1,4,2,3,1] y) { y = Transpose<perm = [4,3,0,2,1]>(x) }",
               "Reshape Transpose Reshape", options);
  check_refused("g (float[2,3,4,5] x) => (float[5,4,3,2] y) { y = Transpose(x) }", options);
}

TEST_CASE("A reduction merges reduced axes with reduced ones, and kept with kept") {
  const Options options = limit("ReduceL1", "max_rank = 2");
  check_fitted("g (float[2,3,4,5] x) => (float[2,3,1,1] y) <int64[2] a = {2,-1}> { y = ReduceL1(x, a) }",
               "Reshape ReduceL1 Reshape", options);
  check_fitted("g (float[2,3,1] x) => (float[2,3] y) <int64[1] a = {2}> { y = ReduceL1<keepdims = 0>(x, a) }",
               "Reshape ReduceL1 Reshape", options);
  check_refused("g (float[2,3,4] x) => (float[2,1,4] y) <int64[1] a = {1}> { y = ReduceL1(x, a) }", options);
  check_fitted("g (float[2,3,4] x) => (int64[2,3,1] y) { y = ArgMax<axis = 2>(x) }", "Reshape ArgMax Reshape",
               limit("ArgMax", "max_rank = 2"));
}

TEST_CASE("An operator that works along some axes merges the others, or gets axes of size 1") {
  const std::vector<std::pair<std::string, std::string>> nodes{{"Softmax", "y = Softmax<axis = 2>(x)"},
                                                               {"Concat", "y = Concat<axis = -2>(x, w)"},
                                                               {"Split", "y, z = Split<axis = 2, num_outputs = 2>(x)"},
                                                               {"Gather", "y = Gather<axis = 2>(x, picks)"},
                                                               {"TopK", "y, z = TopK<axis = 2>(x, two)"},
                                                               {"CumSum", "y = CumSum(x, axis)"},
                                                               {"Slice", "y = Slice(x, one, three, two)"},
                                                               {"Pad", "y = Pad(x, pads)"},
                                                               {"Tile", "y = Tile(x, repeats)"}};
  for (const auto& [op, node] : nodes) {
    // ONNX Runtime's TopK divides by zero on an empty batch.
    const std::string text =
        cat("g (float[", op == "TopK" ? "2" : "N", R"(,3,4,5] x, float[N,3,2,5] w) => (float[?,3,?,5] y)
      <int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, int64 axis = {2}, int64[2] picks = {3,0},
       int64[8] pads = {0,0,1,0,0,0,2,0}, int64[4] repeats = {1,1,2,1}> {)",
            node, '}');
    for (const char* keys : {"max_rank = 3", "min_rank = 5"}) {
      INFO(op << " with " << keys);
      const Rewritten rewritten = rewrite(text, limit(op + ".operands.input0", keys));
      CHECK(rewritten.fired("fit-rank"));
      CHECK(rewritten.result.is_legal());
    }
    check_refused(text, limit(op, "max_rank = 2"));
  }
}

TEST_CASE("An Expand merges axes") {
  check_fitted("g (float[2,3,1,1] x) => (float[2,3,4,5] y) <int64[2] s = {4,5}> { y = Expand(x, s) }",
               "Reshape Expand Reshape", limit("Expand", "max_rank = 2"));
}

TEST_CASE("A MatMul's vectors become matrices, and its batch dims merge") {
  const Options options = limit("MatMul", "min_rank = 2");
  check_fitted("g (float[4] a, float[4,5] b) => (float[5] y) { y = MatMul(a, b) }", "Reshape MatMul Reshape", options);
  check_fitted("g (float[N,3,4] a, float[4] b) => (float[N,3] y) { y = MatMul(a, b) }", "Reshape MatMul Reshape",
               options);
  check_unchanged("g (float[1,4] a, float[4,1] b) => (float[1,1] y) { y = MatMul(a, b) }", options);
  check_fitted("g (float[3,4] a, float[4,5] b) => (float[3,5] y) { y = MatMul(a, b) }",
               "Reshape Reshape MatMul Reshape", limit("MatMul", "min_rank = 3"));
  check_fitted("g (float[2,3,3,4] a, float[2,3,4,5] b) => (float[2,3,3,5] y) { y = MatMul(a, b) }",
               "Reshape Reshape MatMul Reshape", limit("MatMul", "max_rank = 3"));
  check_refused("g (float[2,1,3,4] a, float[1,3,4,5] b) => (float[2,3,3,5] y) { y = MatMul(a, b) }",
                limit("MatMul", "max_rank = 3"));
}

TEST_CASE("A 1-D convolution or pool becomes a 2-D one") {
  check_fitted(R"(g (float[N,2,9] x, float[3,2,3] w, float[3] b) => (float[N,3,?] y)
    { y = Conv<pads = [1,2], strides = [2], dilations = [2]>(x, w, b) })",
               "Reshape Reshape Conv Reshape", limit("Conv.operands.X", "min_rank = 4"));
  check_fitted("g (float[N,2,9] x) => (float[N,2,?] y) { y = MaxPool<kernel_shape = [3], pads = [0,1]>(x) }",
               "Reshape MaxPool Reshape", limit("MaxPool", "min_rank = 4"));
  check_fitted(at_opset(19, R"(g (float[3,2,5] x) => (float[3,2,5] y) {
                 y = AveragePool<kernel_shape = [3], pads = [1,1], count_include_pad = 1>(x) })"),
               "Reshape AveragePool Reshape", limit("AveragePool", "min_rank = 4"));
  check_refused("g (float[1,2,4,4,4] x) => (float[1,2,3,3,3] y) { y = MaxPool<kernel_shape = [2,2,2]>(x) }",
                limit("MaxPool", "max_rank = 4"));
}

TEST_CASE("A vector is raised for a target that holds it as a column, only where that would show") {
  const Options options = for_target("column_vectors = true");
  check_fitted("g (float[4] x) => (float[4] y) { y = Softmax(x) }", "Reshape Softmax Reshape", options);
  check_unchanged("g (float[4] x) => (float[4] y) { y = Softmax<axis = 0>(x) }", options);
  check_fitted("g (float[4] x) => (float[1] y) <int64[1] a = {-1}> { y = ReduceMax(x, a) }", "Reshape ReduceMax",
               options);
  check_unchanged("g (float[4] x) => (float[1] y) { y = ReduceMax(x) }", options);
  check_unchanged("g (float[4] x) => (float[1,1] y) <int64[1] i = {1}> { v = Gather(x, i) y = Flatten(v) }", options);
}

TEST_CASE("An input vector and a reduced one are raised for such a target, lest they broadcast to a square") {
  const Options options = for_target("column_vectors = true");
  const Rewritten mixed = rewrite(R"(g (float[4,2] m, float[4] b) => (float[4] y) <int64[1] axes = {1}>
    { a = ReduceSum<keepdims = 0>(m, axes) y = Sub(a, b) })",
                                  options);
  CHECK(mixed.fired("fit-rank"));
  CHECK(mixed.result.is_legal());
  check_unchanged("g (float[4] a, float[4] b) => (float[4] y) { y = Sub(a, b) }", options);
}

TEST_CASE("A rank that the target refuses in a reshape too leaves a Transpose as it was") {
  const Rewritten fitted =
      rewrite("g (float[1,2,3,K,4,5] x) => (float[K,5,1,2,4,3] y) { y = Transpose<perm = [3,5,0,1,4,2]>(x) }",
              {.target = load_profile("webnn-strict")});
  CHECK(fitted.operators == "Transpose");
  CHECK_FALSE(fitted.result.is_legal());
  CHECK(fitted.model->warnings.empty());
}

TEST_CASE("An operand keeps its rank if parameters have its dims") {
  check_refused(
      "g (uint8[2,2,3,4] a, uint8[2,2,4,5] b, uint8[2,2,1,5] z) => (int32[2,2,3,5] y) { y = MatMulInteger(a, b, \"\", "
      "z) }",
      limit("MatMulInteger", "max_rank = 3"));
  check_refused(at_opset(7, R"(g (float[2,3,4] x, float[3,4] s) => (float[2,3,4] y)
    { v = Abs(s) y = BatchNormalization<spatial=0>(x, s, s, s, v) })"),
                limit("BatchNormalization", "operands.X.min_rank = 4"));
}
