// The rewrites that are there for the time that a model takes.
#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

const std::string kHardSwish =
    R"(g (float[N,3] x) => (float[N,3] y) <float three = {3}, float zero = {0}, float six = {6}> {
  a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six) })";
const std::string kResidual = R"(g (float[B,3,2] x, float[B,3,2] skip) => (float[B,3,2] y)
  <float[2] gain = {1,2}, float[2] shift = {0.5,-1}, float[2] bias = {3,1}> {
  biased = Add(x, bias) sum = Add(biased, skip) y = LayerNormalization<epsilon = 0.1>(sum, gain, shift) })";

Options for_runtime(std::string_view more = "") { return for_target(cat("extends = 'onnxruntime'\n", more)); }
Options preferring(std::string_view op) { return for_runtime(cat("ops.'com.microsoft.", op, "'.prefer = true")); }

}  // namespace

TEST_CASE("Below opset 14 a HardSwish is two nodes, and the summary says what would make it one") {
  check_rule("fuse-hard-swish", at_opset(11, kHardSwish), "HardSigmoid Mul");
  CHECK(rewrite(at_opset(11, kHardSwish)).result.hints ==
        std::vector<std::string>{"More nodes would fuse with --opset 14 (1 HardSwish)."});
  CHECK(rewrite(at_opset(14, kHardSwish)).result.hints.empty());
  CHECK(rewrite(at_opset(11, kHardSwish), for_target("max_opset = 13")).result.hints.empty());
  check_unchanged(at_opset(11, kHardSwish), for_target("ops.HardSigmoid.absent = true"));
}

TEST_CASE("A target raises the opset only as far as a fusion needs, and not against --opset") {
  const Rewritten raised = rewrite(at_opset(11, kHardSwish), for_runtime());
  CHECK(raised.operators == "HardSwish");
  CHECK(raised.result.opset_after == 14);
  CHECK(rewrite(at_opset(11, "g (float[2] x) => (float[2] y) { y = Relu(x) }"), for_runtime()).result.opset_after ==
        11);
  CHECK(rewrite(at_opset(11, kHardSwish), for_runtime("fusing_opset = 13")).result.opset_after == 11);
  Options pinned = for_runtime();
  pinned.opset = 12;
  CHECK(rewrite(at_opset(11, kHardSwish), pinned).result.opset_after == 12);
}

TEST_CASE("Nor to where ONNX Runtime has no kernel for another node") {
  const auto text = [](std::string_view result) {
    return cat(
        R"(g (float[1,1,4,4] x, float[1,4] boxes) => (float[?,?,?,?] y) <float tiny = {0.1}, int64[1] last = {-1}, int64[1] first = {0}> {
      s = Mul(x, x) m = ReduceMean(s, last) v = Add(m, tiny) r = Sqrt(v) n = Div(x, r) y = )",
        result, " }");
  };
  CHECK(rewrite(text("Neg(n)"), for_runtime()).result.opset_after == 23);
  CHECK(rewrite(text("RoiAlign(n, boxes, first)"), for_runtime()).result.opset_after == 18);
}

TEST_CASE("The summary says what --freeze-initializers would gain") {
  const std::string text =
      R"(g (float[1,1,2,2] x, float[1,1,1,1] w, float[1] s) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}, float[1] s = {3}> {
    c = Conv(x, w) y = BatchNormalization(c, s, s, s, s) })";
  const auto model = model_from(text);
  CHECK(optimize(*model).hints == std::vector<std::string>{"--freeze-initializers would let 1 node fuse or fold."});
  const Rewritten frozen = rewrite(text, {.edits = {.freeze_initializers = true}});
  CHECK(frozen.operators == "Conv");
  CHECK(frozen.result.hints.empty());
}

TEST_CASE("A one-hot product is a lookup, with zeros for an index out of range") {
  const auto text = [](std::string_view rows, std::string_view corner) {
    return cat(
        R"(g (int64[N] given) => (float[?,2] y) <int64[7] edges = {-5,-4,-3,-1,2,3,4}, int64[3] classes = {0,1,2},
      int64 depth = {3}, float[2] levels = {0,1}, int64[1] last = {1}, float[3,2] w = {1,2,3,4,5,)",
        corner, "}> { i = Concat<axis = 0>(given, edges) ", rows, " y = MatMul(hot, w) }");
  };
  for (const char* rows :
       {"hot = OneHot(i, depth, levels)", "c = Unsqueeze(i, last) e = Equal(c, classes) hot = Cast<to = 1>(e)"}) {
    CHECK(rewrite(text(rows, "6")).operators.ends_with("Where Gather"));
    check_unchanged(text(rows, "inf"));
  }
}

TEST_CASE("Reshapes and Transposes meet across elementwise operators") {
  check_rule("cancel-reshapes-through-elementwise", R"(g (float[2,3,4] x, float[4] b) => (float[2,3,4] y)
    <int64[2] flat = {6,4}, int64[3] back = {2,3,4}> { f = Reshape(x, flat) a = Add(f, b) r = Relu(a) y = Reshape(r, back) })",
             "Add Relu");
  check_unchanged(R"(g (float[2,3,4] x, float[12] b) => (float[2,3,4] y)
    <int64[2] flat = {2,12}, int64[3] back = {2,3,4}> { f = Reshape(x, flat) a = Add(f, b) y = Reshape(a, back) })");
  check_rule("join-layouts-through-elementwise", R"(g (float[2,3,4] x) => (float[4,6] y)
    <int64[1] flat = {24}, int64[2] other = {4,6}> { f = Reshape(x, flat) r = Relu(f) y = Reshape(r, other) })",
             "Relu Reshape");
  check_rule("join-layouts-through-elementwise", R"(g (float[2,3,4] x) => (float[3,4,2] y) {
    t = Transpose<perm = [1,0,2]>(x) r = Relu(t) y = Transpose<perm = [0,2,1]>(r) })",
             "Relu Transpose");
  check_unchanged(R"(g (float[2,3,4] x, float[4] b) => (float[3,4,2] y) {
    t = Transpose<perm = [1,0,2]>(x) r = Add(t, b) y = Transpose<perm = [0,2,1]>(r) })");
  const auto sum = [](std::string_view order) {
    return cat(
        "g (float[2,2,2] a, float[2,2,2] b) => (float[2,2,2] y) { s = Transpose<perm = [1,2,0]>(a) t = Transpose<perm "
        "= ",
        order, ">(b) y = Sub(s, t) }");
  };
  check_rule("share-transpose", sum("[1,2,0]"), "Sub Transpose");
  check_unchanged(sum("[2,0,1]"));
}

TEST_CASE("A normalization from its moments is fused along any one axis") {
  const auto text = [](std::string_view share, std::string_view ending) {
    return cat(R"(g (float[N,2,4] x) => (float[N,2,4] y) <int64[1] axis = {1}, float zero = {0}, float tiny = {0.1},
      float[2,1] gain = {1,2}, float[2,1] bias = {3,-1}, float share = {)",
               share, R"(}> {
      s = ReduceSum(x, axis) mean = Mul(s, share) xx = Mul(x, x) squares = ReduceMean(xx, axis) mm = Mul(mean, mean)
      d = Sub(squares, mm) v = Max(zero, d) e = Add(v, tiny) r = Sqrt(e) inverse = Div(gain, r) )",
               ending, " }");
  };
  for (const char* ending : {"c = Sub(x, mean) n = Mul(c, inverse) y = Add(n, bias)",
                             "n = Mul(x, inverse) o = Mul(mean, inverse) b = Sub(bias, o) y = Add(n, b)"}) {
    check_rule("fuse-moments", text("0.5", ending), "Transpose LayerNormalization Transpose");
    check_unchanged(text("0.25", ending));
  }
}

TEST_CASE("A scale and a shift after an activation go into the next Conv") {
  const auto text = [](std::string_view activation, std::string_view pads) {
    return cat(
        "g (float[1,1,3,3] x) => (float[1,1,?,?] y) <float a = {0.3}, float b = {0.7}, float[1,1,2,2] w = {1,2,-3,4}> "
        "{ r = ",
        activation, "(x) m = Mul(r, a) s = Add(m, b) y = Conv<pads = ", pads, ">(s, w) }");
  };
  check_rule("fuse-input-affine", text("Relu", "[0,0,0,0]"), "Relu Conv");
  check_rule("fuse-input-affine", text("Relu", "[1,0,0,1]"), "Relu Add Conv");
  check_unchanged(text("Neg", "[0,0,0,0]"));
}

TEST_CASE("The slow SkipLayerNormalization is avoided, taken apart or made, as the profile says") {
  check_unchanged(kResidual);
  check_rule("hide-residual-add", kResidual, "Add Sum LayerNormalization", for_runtime());
  check_rule("fuse-skip-normalization", kResidual, "SkipLayerNormalization", preferring("SkipLayerNormalization"));
  const std::string fused = R"(<ir_version: 10, opset_import: ["" : 14, "com.microsoft" : 1]>
    g (float[B,3,2] x, float[B,3,2] skip) => (float[B,3,2] y) <float[2] gain = {1,2}, float[2] shift = {0.5,-1}> {
      y = com.microsoft.SkipLayerNormalization<epsilon = 0.1>(x, skip, gain, shift, gain) })";
  check_rule("split-skip-normalization", fused, "Add Sum LayerNormalization", for_runtime());
  check_unchanged(fused);
}

TEST_CASE("A bias and its Gelu are fused for a profile that prefers it") {
  for (const auto& [form, op] : {std::pair("none", "BiasGelu"), std::pair("tanh", "FastGelu")}) {
    const auto text = [&](std::string_view bias) {
      return at_opset(20, cat("g (float[2,2] x, float", bias,
                              " b) => (float[2,2] y) { s = Add(b, x) y = Gelu<approximate = \"", form, "\">(s) }"));
    };
    check_rule("fuse-bias-gelu", text("[2]"), op, preferring(op));
    check_unchanged(text("[2]"), for_runtime());
    check_unchanged(text("[2,1]"), preferring(op));
  }
}

TEST_CASE("So are embeddings and their normalization") {
  const auto text = [](std::string_view places) {
    return cat(
        R"(g (int64[B,2] words) => (float[B,2,3] y) <float[3,3] w = {1,2,4,3,0,1,2,2,5}, float[3] gain = {1,2,3}> {
      flipped = Neg(words) a = Gather(w, words) )",
        places, " s = Add(a, b) y = LayerNormalization(s, gain, gain) }");
  };
  const Options options = preferring("EmbedLayerNormalization");
  CHECK(rewrite(text("b = Gather(w, flipped)"), options).operators.ends_with("EmbedLayerNormalization"));
  CHECK_FALSE(rewrite(text("c = Gather(w, flipped) b = Neg(c)"), options).fired("fuse-embedding"));
}

TEST_CASE("A large matrix is summed by a product, for a profile that calls the plain way slow") {
  const std::string sum = "g (float[512,512] x) => (float y) { a = Abs(x) y = ReduceSum<keepdims = 0>(a) }";
  Options options = for_runtime();
  check_unchanged(sum, options);
  options.fast_math = true;
  check_rule("sum-by-matmul", sum, "Abs MatMul ReduceSum", options);
}
