#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

constexpr std::string_view kStatistics =
    "float[2] g = {2,-3}, float[2] b = {1,2}, float[2] m = {0.5,1}, float[2] v = {3,0.25}";

std::string after_conv(std::string_view constants, std::string_view steps) {
  return cat("g (float[N,1,2,2] x) => (float[N,2,?,?] y) <float[2,1,1,1] w = {2,3}, ", constants, "> { c = Conv(x, w) ",
             steps, " }");
}

std::string layer_norm(std::string_view axis) {
  return cat("g (float[N,3,3] x, float[3] w, float[3] b) => (float[N,3,3] y) <int64[1] a = {", axis,
             R"(}, float two = {2}, float eps = {0.01}>
    { m = ReduceMean(x, a) d = Sub(x, m) p = Pow(d, two) v = ReduceMean(p, a) e = Add(v, eps) r = Sqrt(e) n = Div(d, r) s = Mul(n, w) y = Add(s, b) })");
}

std::string gelu(std::string_view root_of_two) {
  return cat("g (float[N] x) => (float[N] y) <float r = {", root_of_two, R"(}, float one = {1}, float half = {0.5}>
    { d = Div(x, r) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half) })");
}

constexpr std::string_view kProjections =
    R"(<float[2,4] u = {1,2,3,4,5,6,7,8}, float[2,4] v = {2,1,4,3,6,5,8,7}, float[2,4] w = {0,1,0,2,0,3,0,4},
  int64[4] s = {0,0,2,2}>)";

}  // namespace

TEST_CASE("BatchNormalization goes into the layer before it") {
  check_rule("fuse-batch-normalization", after_conv(kStatistics, "y = BatchNormalization(c, g, b, m, v)"), "Conv");
  check_rule("fuse-batch-normalization",
             cat("g (float[N,3] x) => (float[N,2] y) <float[2,3] w = {1,2,3,4,5,6}, ", kStatistics,
                 "> { c = Gemm<transB=1, alpha=0.5>(x, w, b) y = BatchNormalization(c, g, b, m, v) }"),
             "Gemm");
  check_rule("fuse-batch-normalization",
             cat("g (float[N,3,2,2] x) => (float[N,2,2,2] y) <float[3,2,1,1] w = {1,2,3,4,5,6}, ", kStatistics,
                 "> { c = ConvTranspose(x, w) y = BatchNormalization(c, g, b, m, v) }"),
             "ConvTranspose");
  check_unchanged(after_conv(kStatistics, "n = BatchNormalization(c, g, b, m, v) y = Add(n, c)"));
  // The product's channels are its last axis, and the normalization's are its second.
  check_unchanged(cat("g (float[N,2,2] x) => (float[N,2,2] y) <float[2,2] w = {1,2,3,4}, ", kStatistics,
                      "> { c = MatMul(x, w) y = BatchNormalization(c, g, b, m, v) }"));
}

TEST_CASE("A scale or a shift for each channel goes into the layer before it") {
  check_rule(
      "fuse-channel-arithmetic",
      after_conv("float[2,1,1] k = {4,5}, float j = {3}", "p = Mul(k, c) q = Add(p, k) r = Div(q, j) y = Sub(r, j)"),
      "Conv");
  check_unchanged(after_conv("float[2] k = {4,5}", "y = Mul(c, k)"));
  check_unchanged(after_conv("float[2,1,1] k = {4,5}", "y = Sub(k, c)"));
  check_unchanged(after_conv("float k = {1e38}", "y = Mul(c, k)"));
}

TEST_CASE("A scalar scale goes into weights, through what is linear") {
  const auto scores = [](std::string_view step) {
    return cat(
        "g (float[N,2] x, float[N,3] k) => (float[2,3] y) <float[2,2] w = {1,2,3,4}, float s = {8}> { q = MatMul(x, "
        "w) ",
        step, " y = Div(p, s) }");
  };
  check_unchanged(scores("r = Relu(q) p = Gemm<transA=1>(r, k)"));
}

TEST_CASE("No fusion rounds what the model later makes a size or a phase of") {
  check_unchanged(after_conv("float k = {3}", "p = Mul(c, k) e = Exp(p) y = Ceil(e)"));
  check_unchanged(after_conv("float k = {3}", "p = Add(c, k) y = Sin(p)"));
  check_rule("fuse-channel-arithmetic", after_conv("float k = {4}", "p = Mul(c, k) y = Ceil(p)"), "Conv Ceil");
  check_rule("fuse-channel-arithmetic", after_conv("float k = {3}", "p = Add(c, k) y = Sin(p)"), "Conv Sin",
             {.fast_math = true});
}

TEST_CASE("A Pad with zeros goes into the Conv after it") {
  const auto padded = [](std::string_view filler) {
    return cat(
        "g (float[N,1,3,3] x) => (float[N,1,?,?] y) <int64[8] p = {0,0,1,0,0,0,2,1}, float[1,1,2,2] w = {1,2,3,4}, "
        "float f = {",
        filler, "}> { a = Pad(x, p, f) y = Conv<pads=[0,1,0,0]>(a, w) }");
  };
  check_rule("fuse-pad-into-conv", padded("0"), "Conv");
  check_unchanged(padded("1"));
}

TEST_CASE("Gemm takes in Add and Transpose") {
  check_unchanged("g (float[N,3] a, float[3,2] b, float[2] c) => (float[N,2] y) { p = MatMul(a, b) y = Add(c, p) }",
                  for_target("[ops.Gemm]\nabsent = true"));
}

TEST_CASE("A Gemm between reshapes is a MatMul") {
  const auto flattened = [](std::string_view result) {
    return cat("g (float[2,3,4] x, float[4,5] w, float[5] b) => (float[?,?,5] y) <int64[2] f = {-1,4}, int64[3] s = {",
               result, "}> { a = Reshape(x, f) p = Gemm(a, w, b) y = Reshape(p, s) }");
  };
  check_rule("unflatten-gemm", flattened("2,3,5"), "MatMul Add");
  check_unchanged(flattened("3,2,5"));
}

TEST_CASE("Normalizations are fused where the opset and the target have them") {
  check_rule("fuse-normalization", layer_norm("2"), "LayerNormalization");
  check_unchanged(layer_norm("1"));
  check_unchanged(layer_norm("2"), for_target("[ops.LayerNormalization]\nabsent = true"));
  const char* const rms = R"(g (float[N,3] x, float[3] w) => (float[N,3] y) <int64[1] a = {1}, float eps = {0.01}>
    { p = Mul(x, x) v = ReduceMean(p, a) e = Add(v, eps) r = Sqrt(e) i = Reciprocal(r) n = Mul(x, i) y = Mul(w, n) })";
  check_rule("fuse-normalization", at_opset(23, rms), "RMSNormalization");
  check_rule("fuse-reciprocal-root", rms, "Mul ReduceMean Add Sqrt Div Mul");
}

TEST_CASE("Gelu is fused only with its true constants") {
  check_rule("fuse-gelu", at_opset(20, gelu("1.4142135")), "Gelu");
  check_unchanged(at_opset(20, gelu("1.4142")));
  check_unchanged(gelu("1.4142135"));
}

TEST_CASE("Projections of one input merge, with what follows them") {
  const auto heads = [](std::string_view third_input, std::string_view third_order) {
    return cat("g (float[B,T,2] x, float[B,T,2] z) => (float[B,2,T,2] y) ", kProjections,
               " { q = MatMul(x, u) k = MatMul(x, v) p = MatMul(", third_input, R"(, w)
      a = Reshape(q, s) b = Reshape(k, s) c = Reshape(p, s) d = Transpose<perm=[0,2,1,3]>(a) e = Transpose<perm=[0,2,1,3]>(b)
      f = Transpose<perm=[)",
               third_order, "]>(c) m = PRelu(d, e) y = PRelu(m, f) }");
  };
  const Rewritten merged = rewrite(heads("x", "0,2,1,3"));
  CHECK(merged.operators == "MatMul Reshape Transpose Split PRelu PRelu");
  CHECK((merged.fired("merge-projections") && merged.fired("sink-split-below-reshapes") &&
         merged.fired("sink-split-below-transposes")));
  CHECK(rewrite(heads("x", "0,3,1,2")).operators == "MatMul Reshape Split Transpose Transpose Transpose PRelu PRelu");
  check_unchanged(heads("z", "0,2,1,3"));
}

TEST_CASE("Raw data is centred before its normalization, and a layer's result is not") {
  const auto normalizing = [](std::string_view step) {
    return cat("g (float[N,3] x) => (float[N,3] y) <int64[1] a = {1}, float eps = {0.00001}, float far = {5000}, ",
               "float[3,3] w = {1,2,3,4,5,6,7,8,0}> { h = ", step, R"( m = ReduceMean(h, a) d = Sub(h, m) p = Mul(d, d)
               v = ReduceMean(p, a) e = Add(v, eps) r = Sqrt(e) y = Div(d, r) })");
  };
  check_rule("fuse-normalization", normalizing("MatMul(x, w)"), "MatMul LayerNormalization");
  auto raw = model_from(normalizing("Add(x, far)"));
  optimize(*raw);
  CHECK(operators_of(*raw) == "Add ReduceMean Sub LayerNormalization");
  // Far from 0 the fused kernel alone is wrong in the first digit.
  const TempFolder folder;
  write_model(*raw, folder.path("after.onnx"));
  const std::string before = folder.write("before.onnxtxt", at_opset(18, normalizing("Add(x, far)")));
  CHECK(run_tensoropt({"verify", before, folder.path("after.onnx"), "--atol", "0.01"}).status == 0);
}

TEST_CASE("No fusion is made where a call, a caller or a CastLike goes on to round") {
  const auto model = [](std::string_view main, std::string_view body) {
    return cat(R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]> g (float[N,1] x) => (float[N,1] y) {)", main,
               R"(} <domain: "my", opset_import: ["" : 18]> F (x) => (y) {)", body, '}');
  };
  const std::string scaled =
      "w = Constant<value = float[1,1] {0.7}>() k = Constant<value = float {1.4285714}>() m = MatMul(x, w) s = Mul(m, "
      "k) ";
  for (const bool rounds : {false, true}) {
    const std::string last = rounds ? "y = Floor" : "y = Exp";

    CHECK((rewrite(model(scaled + "y = my.F(s)", last + "(x)")).result.statistics.by_pass.count("fuse-weights") == 0) ==
          rounds);
    CHECK((rewrite(model("t = my.F(x) " + last + "(t)", scaled + "y = Neg(s)"))
               .result.statistics.by_pass.count("fuse-weights") == 0) == rounds);
  }
  CHECK(rewrite("g (float[N,1] x, int64 i) => (int64[N,1] y) {" + scaled + "y = CastLike(s, i) }").operators ==
        "MatMul Mul Cast");
}

TEST_CASE("A weight is not scaled into nothing, and a shift that rounds stays") {
  const auto scaling = [](std::string_view weight) {
    return cat("g (float[N,1] x) => (float[N,1] y) <float[1,1] w = {", weight,
               "}, float k = {1e-9}> { m = MatMul(x, w) y = Mul(m, k) }");
  };
  check_unchanged(scaling("1e-37"));
  CHECK(rewrite(scaling("1e-3")).operators == "MatMul");
  CHECK(rewrite(scaling("0.0")).operators == "MatMul");
  check_unchanged(after_conv("float k = {12582912}", "s = Add(c, k) y = Sub(s, k)"));
}
