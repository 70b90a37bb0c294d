#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backends/verification.h"
#include "ir/onnx/write.h"
#include "passes/opset/convert.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Catch::Matchers::ContainsSubstring;

namespace {

void convert(Model& model, int64_t opset) {
  const Result result = optimize(model, {.opset = opset, .passes = {"none"}});
  INFO((result.findings.empty() ? "" : result.findings[0].reason));
  REQUIRE(result.opset_after == opset);
}

void check_same_results(Model& a, Model& b) {
  const TempFolder folder;
  write_model(a, folder.path("a.onnx"));
  write_model(b, folder.path("b.onnx"));
  const Verification verification = verify_models(folder.path("a.onnx"), folder.path("b.onnx"), {});
  INFO(verification.problem);
  CHECK(verification.verdict == Verification::Verdict::kEqual);
}

// To the other opset and back, with the same results at each end. Returns the operators over there.
std::string there_and_back(int from, int to, std::string_view graph) {
  INFO(graph);
  const auto original = model_from(at_opset(from, graph));
  const auto model = model_from(at_opset(from, graph));
  convert(*model, to);
  std::string operators = operators_of(*model);
  // ONNX Runtime runs little before opset 7.
  if (to >= 7) check_same_results(*original, *model);
  convert(*model, from);
  check_same_results(*original, *model);
  return operators;
}

void check_reads_as(int opset, std::string_view old_graph, std::string_view new_graph) {
  const auto model = model_from(at_opset(opset, old_graph));
  convert(*model, 18);
  check_same_results(*model_from(new_graph), *model);
}

// The reason; and the model must be as it was.
std::string refusal(int from, int to, std::string_view graph) {
  const auto model = model_from(at_opset(from, graph));
  const std::string before = operators_of(*model);
  const Result result = optimize(*model, {.opset = to, .passes = {"none"}});
  CHECK(result.opset_after == from);
  CHECK(operators_of(*model) == before);
  REQUIRE(!result.is_legal());
  return result.findings[0].reason;
}

int64_t chosen(int64_t current, const Options& options) {
  return choose_opset(current, options, effective_profile(options));
}

}  // namespace

TEST_CASE("A model keeps its opset unless something needs another") {
  CHECK(chosen(6, {}) == 6);
  CHECK(chosen(6, {.broadcast = BroadcastForm::kImplicit}) == 7);
  CHECK(chosen(7, {.broadcast = BroadcastForm::kExplicit}) == 8);
  CHECK(chosen(13, {.broadcast = BroadcastForm::kExplicit}) == 13);
  CHECK(chosen(13, {.broadcast = BroadcastForm::kFlag}) == 6);
  CHECK(chosen(6, {.target = load_profile("no-scalars")}) == 7);
  CHECK(chosen(23, for_target("format = 1\nname = 'old'\nmax_opset = 11")) == 11);
  CHECK_THROWS_WITH(chosen(13, {.broadcast = BroadcastForm::kFlag, .opset = 13}), ContainsSubstring("6 or earlier"));
  CHECK_THROWS_WITH(chosen(13, {.broadcast = BroadcastForm::kExplicit, .opset = 7}), ContainsSubstring("8 or later"));
  CHECK_THROWS_WITH(chosen(13, {.opset = 99}), ContainsSubstring("from 1 to"));
}

TEST_CASE("The flag form is read at its axis") {
  check_reads_as(6, "g (float[3,3,3,3] a, float[3,3] b) => (float[3,3,3,3] y) { y = Add<broadcast=1, axis=1>(a, b) }",
                 "g (float[3,3,3,3] a, float[3,3] b) => (float[3,3,3,3] y) <int64[1] k = {2}> { u = Unsqueeze(b, k) y "
                 "= Add(a, u) }");
  check_reads_as(
      6, "g (float[N,3,3] a, float[3] b) => (float[N,3,3] y) { y = PRelu(a, b) }",
      "g (float[N,3,3] a, float[3] b) => (float[N,3,3] y) <int64[1] k = {1}> { u = Unsqueeze(b, k) y = PRelu(a, u) }");
}

TEST_CASE("The flag form is written with a swap where it can be, and else with Tile") {
  CHECK(there_and_back(13, 6, "g (float[3] a, float[N,3] b) => (float[N,3] y) { y = Add(a, b) }") == "Add");
  CHECK(there_and_back(13, 6, "g (float[3] a, float[N,3] b) => (bool[N,3] y) { y = Less(a, b) }") == "Greater");
  CHECK(there_and_back(13, 6, "g (float[3] a, float[2,3] b) => (float[2,3] y) { y = Sub(a, b) }") ==
        "Unsqueeze Tile Sub");
  CHECK(there_and_back(13, 6, "g (float[N,3,3] a, float[3,1] b) => (float[N,3,3] y) { y = Div(a, b) }") ==
        "Squeeze Div");
  CHECK(there_and_back(13, 6, "g (float[N,3,3] a, float[3,1] b) => (float[N,3,3] y) { y = PRelu(a, b) }") ==
        "Squeeze PRelu");
  CHECK(there_and_back(13, 6, "g (float[3,0,2] a, float[1,0,2] b) => (float[3,0,2] y) { y = PRelu(a, b) }") ==
        "Tile PRelu");
  there_and_back(13, 6, "g (float[N,1] a, float[1,M] b) => (float[N,M] y) { y = Sub(a, b) }");
  there_and_back(13, 6, "g (float[N,3,M] a, float[N,1,M] b) => (float[N,3,M] y) { y = Mul(a, b) }");
  there_and_back(13, 6, "g (float[N,1] a, float[M] b, float c) => (float[N,M] y) { y = Max(a, b, c) }");
  there_and_back(13, 6, "g (float[2,3] a, float[3,4] b, float[2,1] c) => (float[2,4] y) { y = Gemm(a, b, c) }");
  there_and_back(13, 7, "g (float[3] a, float[N,3] b) => (float[N,3] y) { s = Shape(b) y = Expand(a, s) }");
}

TEST_CASE("Softmax keeps its axes across opset 13") {
  CHECK(there_and_back(11, 13, "g (float[N,4] x) => (float[N,4] y) { y = Softmax(x) }") == "Softmax");
  CHECK(there_and_back(11, 13, "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) }") ==
        "Flatten Softmax Reshape");
  there_and_back(11, 13, "g (float[N,3,M] x) => (float[N,3,M] y) { y = LogSoftmax(x) }");
  CHECK(there_and_back(13, 9, "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=-2>(x) }") ==
        "Transpose Softmax Transpose");
}

TEST_CASE("Parameters move between attributes and inputs") {
  CHECK(there_and_back(9, 21, R"(g (float[4,6] x) => (float[3] y, float[4] z) {
    c = Clip<min=-0.5>(x) p = Pad<pads=[1,0,0,0], value=2.0>(c) s = Slice<starts=[1], ends=[5], axes=[0]>(p)
    a, b = Split<axis=1>(s) y = ReduceMean<axes=[0], keepdims=0>(a) t, i = TopK<k=1>(b) d = Dropout<ratio=0.2>(t) z = Squeeze<axes=[1]>(d) })") ==
        "Clip Pad Slice Split ReduceMean TopK Dropout Squeeze");
  there_and_back(18, 13, "g (float[5] x) => (float[3] a, float[2] b) { a, b = Split<num_outputs=2>(x) }");
  there_and_back(18, 11,
                 "g (float[2,N] x) => (float[2,?] y) <int64[2] p = {1,2}, int64[1] k = {-1}> { y = Pad(x, p, , k) }");
  there_and_back(18, 9, "g (float[N,3] x) => (float[3] y) <int64 i = {-1}> { y = Gather<axis=-2>(x, i) }");
  there_and_back(18, 11, "g (float[N,3,M] x) => (int64[2] y) { y = Shape<start=-2>(x) }");
  there_and_back(18, 13,
                 "g (float[N,M] x) => (float[M,N] y) { t = Transpose(x) s = Shape(t) y = Reshape<allowzero=1>(x, s) }");
}

TEST_CASE("Resampling keeps its coordinates") {
  there_and_back(9, 19, "g (float[1,1,3,4] x) => (float[1,1,6,6] y) <float[4] s = {1,1,2,1.5}> { y = Upsample(x, s) }");
  there_and_back(
      10, 13,
      "g (float[1,1,3,4] x) => (float[1,1,6,8] y) <float[4] s = {1,1,2,2}> { y = Resize<mode=\"linear\">(x, s) }");
  rewrite(at_opset(10, "g (float[1,1,5,4] x) => (float[1,1,?,?] y) <float[4] s = {1,1,0.7,1.5}> { y = Resize(x, s) }"),
          {.opset = 13});
  there_and_back(
      16, 20,
      "g (float[1,1,3,3] x, float[1,2,2,2] p) => (float[1,1,2,2] y) { y = GridSample<mode=\"bicubic\">(x, p) }");
  there_and_back(10, 16,
                 "g (float[1,1,6,6] x) => (float[1,1,1,1] y) <float[1,4] r = {0,1,3,4}, int64[1] i = {0}> { y = "
                 "RoiAlign(x, r, i) }");
  there_and_back(17, 20, "g (float[1,4,3,1] x) => (float[1,4,3,2] y) { y = DFT(x) }");
}

TEST_CASE("An operator that the older opset lacks is expanded") {
  there_and_back(20, 11, "g (float[N,4] x) => (float[N,4] y) { y = Gelu(x) }");
  there_and_back(23, 18, "g (float[1,2,3,4] q) => (float[1,2,3,4] y) { y = Attention<is_causal=1>(q, q, q) }");
  there_and_back(17, 11,
                 "g (float[2,4] x, float[4] s, float[4] b) => (float[2,4] y) { y = LayerNormalization(x, s, b) }");
  there_and_back(21, 18,
                 "g (float[2,4,3] x, float[4] s, float[4] b) => (float[2,4,3] y) { y = "
                 "GroupNormalization<num_groups=2>(x, s, b) }");
  there_and_back(14, 11, "g (float[N,M] x) => (float[N,M] y) <int64 k = {1}> { y = Trilu(x, k) }");
  there_and_back(13, 11, "g (int64[N] a, int64 b) => (int64[N] y) { y = Min(a, b) }");
  there_and_back(13, 11, "g (int8[N] a, int8 b) => (int8[N] y) { y = Max(a, b) }");
}

TEST_CASE("An Attention query that sees no key stays finite") {
  for (const int opset : {23, 24}) {
    for (const char* causal : {"0", "1"}) {
      there_and_back(opset, 18,
                     cat("g (float[N,2,3,4] q) => (float[N,2,3,4] y) <bool[3,3] m = {0,0,0, 0,0,1, 0,1,1}> ",
                         "{ y = Attention<is_causal=", causal, ">(q, q, q, m) }"));
    }
    there_and_back(opset, 18, R"(g (float[1,2,2,4] q, float[1,2,3,4] past, float[2,5] m) => (float[1,2,2,4] y)
      { y, k, v = Attention<is_causal=1>(q, q, q, m, past, past) })");
  }
  CHECK_THAT(refusal(23, 18, R"(g (float[1,1,2,2] q, float[2,2] m) => (float[1,1,2,2] y, float[1,1,2,2] s)
    { y, "", "", s = Attention<qk_matmul_output_mode=1>(q, q, q, m) })"),
             ContainsSubstring("qk_matmul_output_mode"));
}

TEST_CASE("An AffineGrid is expanded for every batch and size") {
  for (const char* corners : {"0", "1"}) {
    const std::string call = cat("{ s = Shape(x) y = AffineGrid<align_corners=", corners, ">(t, s) }");
    there_and_back(20, 16, "g (float[N,2,3] t, float[N,1,3,1] x) => (float[N,3,1,2] y) " + call);
    there_and_back(20, 16, "g (float[1,3,4] t, float[1,1,2,3,4] x) => (float[1,2,3,4,3] y) " + call);
  }
}

TEST_CASE("An expansion is right where the standard's own is not") {
  there_and_back(12, 11, "g (float[N] x) => (float[N] y) { y = Celu<alpha=-2.0>(x) }");
  there_and_back(12, 11, "g (float x) => (float y) { y = Celu(x) }");
  there_and_back(
      11, 10,
      "g () => (int64[2] y) <int64 a = {0}, int64 b = {33554433}, int64 c = {33554432}> { y = Range(a, b, c) }");
  there_and_back(11, 10,
                 "g () => (float[?] y) <float a = {0}, float b = {1}, float c = {0.04}> { y = Range(a, b, c) }");
  there_and_back(
      13, 8,
      "g () => (float[1,1,2,2] y) <float[1,1,2,2] x = {10000,10001,10002,10003}> { y = MeanVarianceNormalization(x) }");
  there_and_back(23, 18,
                 "g (double[2] s) => (double[2] y) <double[2] x = {1e30, 2e30}> { y = RMSNormalization(x, s) }");
}

TEST_CASE("An attribute that came later is not lost on the way down") {
  there_and_back(18, 10, R"(g (float[1,1,4,4] x) => (float[1,1,2,2] y) <float[4] s = {1,1,0.5,0.5}>
    { y = Resize<mode="linear", antialias=1, coordinate_transformation_mode="asymmetric">(x, "", s) })");
  there_and_back(14, 13, "g (int8[3] a) => (int8[3] y) { y = Add(a, a) }");
  CHECK_THAT(refusal(12, 11, "g (float[3] a) => (int64[1] y) { y = ArgMax<select_last_index=1>(a) }"),
             ContainsSubstring("select_last_index"));
}

TEST_CASE("An input that a function's caller omits stays omitted") {
  const auto calling = [](std::string_view arguments) {
    return cat(
        R"(<ir_version: 8, opset_import: ["" : 17, "my" : 1]> g (float[2,4] x, float[4] s) => (float[2,4] y) { y = my.F()",
        arguments,
        R"() } <domain: "my", opset_import: ["" : 17]> F (a, s, b) => (c) { c = LayerNormalization(a, s, b) })");
  };
  CHECK(rewrite(calling("x, s"), {.opset = 16}).operators.ends_with("Div Mul"));
  CHECK(rewrite(calling("x, s, s"), {.opset = 16}).model->functions.size() == 1);
}

TEST_CASE("A pool with automatic padding keeps its size") {
  there_and_back(22, 12, R"(g (float[1,1,8] x) => (float[1,1,4] y)
    { y = MaxPool<auto_pad="SAME_UPPER", ceil_mode=1, kernel_shape=[5], strides=[2]>(x) })");
}

TEST_CASE("A target that spells out any kind of broadcast gets an opset with Expand") {
  const Rewritten rewritten = rewrite(at_opset(7, "g (float[2,3] x, float[3] b) => (float[2,3] y) { y = Add(x, b) }"),
                                      for_target("vector_broadcast = 'explicit'"));
  CHECK(rewritten.operators == "Expand Add");
}

TEST_CASE("Scan gains and loses its batch axis") {
  there_and_back(9, 8,
                 R"(g (float[2] s, float[3,2] x) => (float[2] t, float[3,2] y) { t, y = Scan(s, x) <num_scan_inputs=1,
    scan_input_directions=[1], body = b (float[2] p, float[2] q) => (float[2] u, float[2] v) { u = Add(p, q) v = Neg(u) }> })");
}

TEST_CASE("A function is converted in place, unless its form depends on the caller") {
  const auto with_body = [](std::string_view body) {
    return cat(
        R"(<ir_version: 8, opset_import: ["" : 13, "my" : 1]> g (float[2,3] x) => (float[1,3] y) { y = my.F<k=[0]>(x) }
      <domain: "my", opset_import: ["" : 13]> F <k> (u) => (v) { )",
        body, '}');
  };
  const Rewritten kept = rewrite(with_body("v = ReduceMax<axes=[0]>(u)"), {.opset = 18});
  CHECK(opset_of(kept.model->functions.at(0)->opsets) == 18);
  CHECK(rewrite(with_body("v = ReduceMax<axes: ints = @k>(u)"), {.opset = 18}).operators == "ReduceMax");
}

TEST_CASE("A node with no form in the opset is named, and nothing changes") {
  CHECK_THAT(refusal(13, 6, "g (float[3] a, float[2,3] b) => (float[2,3] y) { s = Sub(a, b) y = Erf(s) }"),
             ContainsSubstring("needs --approximate"));
  CHECK_THAT(refusal(13, 6, "g (float[3] a) => (float[3] y) { y = Acos(a) }"),
             ContainsSubstring("first appears in opset 7"));
  CHECK_THAT(refusal(13, 12, "g (bfloat16[3] a) => (bfloat16[3] y) { y = Exp(a) }"),
             ContainsSubstring("cannot be bfloat16"));
  CHECK_THAT(refusal(13, 11, "g (float[3] a, int64[1] k) => (float[1] y) { y = ReduceSum(a, k) }"),
             ContainsSubstring("must be a constant"));

  CHECK_THAT(
      refusal(23, 18,
              "g (float[1,1,2,2] q, float[2,2] m) => (float[1,1,2,2] y) { y = Attention<softcap=2.0>(q, q, q, m) }"),
      ContainsSubstring("softcap"));
}

TEST_CASE("The missing bound of a Clip still stops an infinity at an older opset") {
  CHECK(there_and_back(13, 10, R"(g (float low) => (float[1] y) <float[1] x = {inf}> { y = Clip(x, low) })") ==
        "Max Min");
  // 31744 is infinity, which passes only the older Clip of float16.
  there_and_back(10, 13, "g () => (float16[1] y) <float16[1] x = {31744}> { y = Clip<min=0.0>(x) }");
  there_and_back(13, 10, "g () => (float16[1] y) <float16[1] x = {31744}, float16 low = {0}> { y = Clip(x, low) }");
}

TEST_CASE("A Clip with crossed bounds still loads at an older opset") {
  CHECK(rewrite("g (float[6] x) => (float[6] y) <float lo = {0}, float hi = {-0.5}> { y = Clip(x, lo, hi) }",
                {.opset = 10})
            .operators == "Clip");
}

TEST_CASE("A Range that becomes a Loop keeps its rank, so the model settles") {
  const auto model = model_from(R"(<ir_version: 10, opset_import: ["" : 20, "local" : 1]>
    g (float[N] b, int64 n, float[4,N] x) => (float[?,N] y) <int64 zero = {0}, int64 one = {1}> {
      rows = Range(zero, n, one) a = Gather(x, rows) y = local.f(a, b) }
    <domain: "local", opset_import: ["" : 20]> f (a, b) => (y) { y = Add(a, b) })");
  optimize(*model, {.broadcast = BroadcastForm::kFlag});
  CHECK(model->graph.output(0).has_rank(2));
  CHECK(optimize(*model, {.broadcast = BroadcastForm::kFlag}).statistics.rewrites == 0);
}
