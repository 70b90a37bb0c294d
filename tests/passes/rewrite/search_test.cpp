#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/encode.h"
#include "passes/rewrite/rewriter.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

Spelled by_sub(const Node& node, Builder& b) { return b.sub(0, node.input(0)); }
Spelled by_neg(const Node& node, Builder& b) { return b.add(node.input(0), b.neg(node.input(1))); }
Spelled by_mul(const Node& node, Builder& b) { return b.mul(node.input(0), -1); }
Spelled by_muls(const Node& node, Builder& b) { return b.mul(b.mul(node.input(0), -2), 0.5); }
Spelled by_max(const Node& node, Builder& b) { return b.max(node.input(0), b.neg(node.input(0))); }

// Neg and Sub are spelled by each other, and nothing else is known.
const std::array kCycle{Spelling{"abs-test", {"Abs"}, by_max}, Spelling{"neg-test", {"Neg"}, by_sub},
                        Spelling{"sub-test", {"Sub"}, by_neg}};
const std::array kRivals{Spelling{"cheap-but-rounds", {"Neg"}, by_sub, kRounds},
                         Spelling{"exact-but-dear", {"Neg"}, by_muls}, Spelling{"exact-and-cheap", {"Neg"}, by_mul}};

template <const auto& kSpellings>
Options with_only(std::string_view profile) {
  static const Pass kPass{"own", "", {{"", {}, legalize_by<kSpellings>}}, Pass::Stage::kLegalize, {}, kSpellings};
  Options options = for_target(profile);
  options.extra_passes = {&kPass};
  options.passes = {"own"};
  options.explain = true;
  return options;
}

std::string lacking(std::string_view operators) {
  std::string profile;
  for (const std::string& op : split(operators, ' ')) profile += cat("ops.", op, ".absent = true\n");
  return profile;
}

Ran optimizing(std::string_view graph, std::string_view absent, const std::string& flags) {
  const TempFolder folder;
  folder.write("m.onnxtxt", at_opset(20, graph));
  folder.write("t.toml", lacking(absent));
  return run_script(folder, "tensoropt m.onnxtxt -o o.onnx --target t.toml " + flags);
}

constexpr std::string_view kAbs = "g (float[N] x) => (float[N] y) { y = Abs(x) }";
constexpr std::string_view kGelu = "g (float[N] x) => (float[N] y) { y = Gelu(x) }";

}  // namespace

TEST_CASE("Three rules that know nothing of each other form a chain") {
  Options options = for_target(lacking("HardSwish HardSigmoid Clip"));
  options.explain = true;
  const Rewritten rewritten = rewrite("g (float[N] x) => (float[N] y) { y = HardSwish(x) }", options);
  CHECK(rewritten.result.findings.empty());
  REQUIRE(rewritten.result.statistics.chains.size() == 1);
  CHECK(rewritten.result.statistics.chains[0].story ==
        "hard-swish-by-hard-sigmoid (HardSigmoid: hard-sigmoid-by-clip (Clip: clip-to-max-min))");
}

TEST_CASE("A cycle of spellings ends, and its failed chain leaves no trace") {
  CHECK(rewrite(kAbs, with_only<kCycle>(lacking("Abs Neg"))).operators == "Sub Max");
  const auto untouched = model_from(kAbs);
  optimize(*untouched, with_only<kCycle>(lacking("Acos")));
  const Rewritten failed = rewrite(kAbs, with_only<kCycle>(lacking("Abs Neg Sub")));
  CHECK(encode_model(*failed.model).to_string() == encode_model(*untouched).to_string());
  CHECK(failed.result.statistics.rewrites == 0);
  REQUIRE(failed.result.explanations.size() == 1);
  CHECK(contains(failed.result.explanations[0].reason, "abs-test: it would need Neg"));
}

TEST_CASE("The most exact spelling wins, and then the cheapest") {
  const char* neg = "g (float[N] x) => (float[N] y) { y = Neg(x) }";
  CHECK(rewrite(neg, with_only<kRivals>(lacking("Neg"))).fired("exact-and-cheap"));
  CHECK(rewrite(neg, with_only<kRivals>(lacking("Neg Mul"))).fired("cheap-but-rounds"));
}

TEST_CASE("An approximation needs its flag, is named with its bound, and is allowed for by --verify") {
  CHECK(contains(optimizing(kGelu, "Gelu Erf", "").err, "--approximate would cure it"));
  const Ran coarse = optimizing(kGelu, "Gelu Erf Exp Tanh Sub", "--approximate --verify --strict");
  INFO(coarse.out << coarse.err);
  CHECK(coarse.status == 0);
  CHECK(contains(coarse.out, "error at most"));
  CHECK_FALSE(contains(optimizing(kGelu, "Gelu", "--approximate").out, "error at most"));
}

TEST_CASE("What cannot be lowered is reported with the way out that fits") {
  const auto way_out = [](std::string_view graph, std::string_view absent) {
    return optimizing(graph, absent, "").err;
  };
  CHECK(contains(way_out("g (float[N,2] x) => (int64[2] y) { y = Shape(x) }", "Shape Size"), "--dim N=SIZE"));
  CHECK(contains(way_out("g (float[N] x) => (int64[1,?] y) { r = Relu(x) y = NonZero(r) }", "NonZero"), "--outputs r"));
  const char* floored = "g (float[N] x) => (float[N] y) { s = Softplus(x) y = Floor(s) }";
  CHECK(contains(way_out(floored, "Softplus"), "--approximate would cure it"));
  CHECK(contains(optimizing(floored, "Softplus", "--approximate").out, "later rounds"));
  const char* stepped = "g (float[N] x) => (float[N] y) { s = Erf(x) y = Floor(s) }";
  CHECK(contains(optimizing(stepped, "Erf", "--approximate").err, "--fast-math"));
  CHECK(optimizing(floored, "Softplus", "--fast-math --strict").status == 0);
}

TEST_CASE("A weight that is only not frozen is no reason to lower its layer") {
  const Options options = for_target("ops.Gemm.operands.B.constant = true");
  check_unchanged("g (float[1,2] x, float[2,1] w) => (float[1,1] y) <float[2,1] w = {1,2}> { y = Gemm(x, w) }",
                  options);
  CHECK(rewrite("g (float[1,2] x, float[2,1] w) => (float[1,1] y) { y = Gemm(x, w) }", options).operators == "MatMul");
}

TEST_CASE("Unrolling stops at its cap") {
  const auto looping = [](int64_t trips) {
    return cat(
        "g (float x) => (float y) <int64 n = {", trips,
        R"(}> { y = Loop(n, "", x) <body = b (int64 i, bool c, float s) => (bool d, float t) { d = Identity(c) t = Sin(s) }> })");
  };
  CHECK(optimizing(looping(50), "Loop", "--strict --verify").status == 0);
  const Ran endless = optimizing(looping(1'000'000'000), "Loop", "--strict");
  CHECK(endless.status == 1);
  CHECK(contains(endless.err, "10000"));
}
