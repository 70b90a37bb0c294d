#include <absl/strings/str_replace.h>

#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

std::string weights(int count, int seed) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) values.push_back((i * 7 + seed * 3) % 11 / 8.0 - 0.625);
  return cat('{', join(values, ","), '}');
}

// Two heads of width 2 over three positions. `scores` makes `masked` of `raw`.
std::string encoder(std::string_view scores, std::string_view batch = "2") {
  return cat("g (float[", batch, ",3,4] x, float[", batch, ",1,1,3] mask) => (float[", batch, ",3,4] y) <",
             "float[4,4] wq = ", weights(16, 1), ", float[4,4] wk = ", weights(16, 2),
             ", float[4,4] wv = ", weights(16, 3), ", float[4] b = ", weights(4, 4),
             R"(, int64[4] parted = {0,0,2,2}, int64[3] joined = {0,0,4}, float root = {1.5},
    float zero = {0}, float lowest = {-3.4028234663852886e38}, float endless = {-inf}, float mild = {-10000},
    bool[3,3] hidden = {1,1,1, 0,0,1, 0,0,0}> {
      q0 = MatMul(x, wq) q1 = Add(q0, b) q2 = Reshape(q1, parted) q = Transpose<perm = [0,2,1,3]>(q2)
      k0 = MatMul(x, wk) k2 = Reshape(k0, parted) k = Transpose<perm = [0,2,3,1]>(k2)
      v0 = MatMul(x, wv) v1 = Add(b, v0) v2 = Reshape(v1, parted) v = Transpose<perm = [0,2,1,3]>(v2)
      raw = MatMul(q, k) )",
             scores, R"(
      shares = Softmax<axis = 3>(masked) mixed = MatMul(shares, v)
      o = Transpose<perm = [0,2,1,3]>(mixed) y = Reshape(o, joined) })");
}

// Four heads share two, behind a cache.
std::string decoder(std::string_view length, std::string_view mask, std::string_view repeats = "{0,0,1,1}") {
  return absl::StrReplaceAll(
      R"(
    g (float[1,$S,32] q0, float[1,$S,16] k0, float[1,$S,16] v0, float[1,2,2,8] old_k, float[1,2,2,8] old_v, float[1,1,$S,T] given)
        => (float[1,$S,32] y, float[1,2,?,8] new_k, float[1,2,?,8] new_v)
    <int64[4] parted = {0,0,-1,8}, int64[3] joined = {0,0,32}, int64[4] repeats = $REPEATS, float scale = {0.3},
     float[2,4] causal = {0,0,0,-inf, 0,0,0,0}, float[2,4] skewed = {0,0,-inf,-inf, 0,0,0,-inf}> {
      q1 = Reshape(q0, parted) q = Transpose<perm = [0,2,1,3]>(q1)
      k1 = Reshape(k0, parted) k2 = Transpose<perm = [0,2,1,3]>(k1) new_k = Concat<axis = 2>(old_k, k2)
      v1 = Reshape(v0, parted) v2 = Transpose<perm = [0,2,1,3]>(v1) new_v = Concat<axis = 2>(old_v, v2)
      k3 = Gather<axis = 1>(new_k, repeats) k = Transpose<perm = [0,1,3,2]>(k3) v = Gather<axis = 1>(new_v, repeats)
      raw = MatMul(q, k) scaled = Mul(raw, scale) masked = Add(scaled, $MASK)
      shares = Softmax(masked) mixed = MatMul(shares, v)
      o = Transpose<perm = [0,2,1,3]>(mixed) y = Reshape(o, joined) })",
      {{"$S", length}, {"$MASK", mask}, {"$REPEATS", repeats}, {",T]", length == "1" ? ",3]" : ",4]"}});
}

std::string rotation(std::string_view second_angles) {
  return cat(R"(g (float[2,3,2,4] rows, float[1,1,3,2] angles) => (float[2,2,3,4] y) {
    x = Transpose<perm = [0,2,1,3]>(rows) others = Neg(angles) twice = Concat<axis = -1>(angles, )",
             second_angles, R"()
    cos = Cos(twice) sin = Sin(twice) a, b = Split<axis = 3, num_outputs = 2>(x) minus = Neg(b)
    turned = Concat<axis = -1>(minus, a) straight = Mul(x, cos) across = Mul(turned, sin) y = Add(straight, across) })");
}

Options for_runtime(std::string_view more = "") { return for_target(cat("extends = 'onnxruntime'\n", more)); }

Options at_own_opset() {
  Options options = for_runtime();
  options.opset = 18;
  return options;
}

bool has_softmax(const Rewritten& rewritten) { return rewritten.operators.find("Softmax") != std::string::npos; }

}  // namespace

TEST_CASE("An attention and its projections become ONNX Runtime's node, for a target that prefers it") {
  const std::string text = encoder("scaled = Div(raw, root) masked = Add(scaled, mask)", "B");
  check_rule("fuse-packed-attention", text, "Expand Attention", for_runtime());
  Options options = for_runtime("ops.'com.microsoft.Attention'.prefer = false");
  CHECK(has_softmax(rewrite(text, options)));
  options.assumptions = {"B>=1"};
  const Rewritten apart = rewrite(text, options);
  CHECK(apart.fired("fuse-multi-head-attention"));
  CHECK_FALSE(has_softmax(apart));
  CHECK(has_softmax(rewrite(text)));
}

TEST_CASE("A row with every key hidden keeps its result") {
  for (const char* scores : {"masked = Where(hidden, lowest, raw)", "masked = Where(hidden, endless, raw)",
                             "bias = Where(hidden, lowest, zero) once = Add(raw, bias) masked = Add(once, bias)"}) {
    INFO(scores);
    CHECK(rewrite(encoder(scores), for_runtime()).fired("fuse-packed-attention"));
    CHECK(rewrite(at_opset(23, encoder(scores))).fired("fuse-attention"));
  }
  // Such a row is uniform, and would follow the scores if the number were added to them.
  CHECK(has_softmax(rewrite(encoder("masked = Where(hidden, mild, raw)"), for_runtime())));
}

TEST_CASE("The standard node never sees the lowest float, which newer runtimes take for no key at all") {
  const Rewritten rewritten = rewrite(at_opset(23, encoder("masked = Where(hidden, lowest, raw)")));
  const Node& attention = rewritten.model->graph.nodes().back();
  REQUIRE(attention.op == Op::Attention);
  const double least = std::ranges::min(attention.input(3).constant()->doubles());
  CHECK((least > -3.4028234e38 && least < -3.4e38));
}

TEST_CASE("PyTorch's zeros for such a row stay zeros") {
  const std::string text = absl::StrReplaceAll(
      encoder("masked = Where(hidden, endless, raw)"),
      {{"mixed = MatMul(shares, v)", "lost = IsNaN(shares) safe = Where(lost, zero, shares) mixed = MatMul(safe, v)"}});
  check_rule("fuse-packed-attention", text, "Attention Where", for_runtime());
}

TEST_CASE("What is no attention stays") {
  CHECK(has_softmax(rewrite(encoder("masked = Mul(raw, mask)"), for_runtime())));
  CHECK(has_softmax(
      rewrite(absl::StrReplaceAll(encoder("masked = Add(raw, mask)"), {{"axis = 3", "axis = 2"}}), for_runtime())));
}

TEST_CASE("A run with no flags fuses only where nothing can be empty, and says what would") {
  const std::string text = at_opset(23, encoder("masked = Add(raw, mask)", "B"));
  const Rewritten plain = rewrite(text);
  CHECK(has_softmax(plain));
  CHECK(plain.result.hints.at(0).starts_with("1 Attention would fuse if no batch or sequence were empty"));
  Options options;
  options.assumptions = {"B>=1"};
  CHECK(rewrite(text, options).result.hints.empty());
  options = {.opset = 23};
  const Rewritten asked = rewrite(text, options);
  CHECK_FALSE(has_softmax(asked));
  CHECK(asked.result.hints.at(0).find("empty batch") != std::string::npos);
}

TEST_CASE("Grouped heads and their caches go into the standard node, for which the opset is raised") {
  const Rewritten rewritten = rewrite(decoder("2", "causal"), for_runtime());
  CHECK(rewritten.operators == "Attention Add");
  CHECK(rewritten.result.opset_after == 23);
  CHECK(rewrite(decoder("2", "causal", "{0,1,0,1}"), for_runtime()).operators.find("Gather") != std::string::npos);
}

TEST_CASE("Below opset 23 they need a mask that is proven causal, or a single query") {
  check_rule("fuse-group-query-attention", decoder("2", "causal"), "GroupQueryAttention", at_own_opset());
  check_rule("fuse-group-query-attention", decoder("1", "given"), "GroupQueryAttention", at_own_opset());
  CHECK(has_softmax(rewrite(decoder("2", "skewed"), at_own_opset())));
  CHECK(has_softmax(rewrite(decoder("2", "given"), at_own_opset())));
}

TEST_CASE("A target that lacks or refuses the node keeps the parts, and lowering is not undone") {
  const std::string text = at_opset(23, encoder("masked = Add(raw, mask)"));
  CHECK(has_softmax(rewrite(text, for_target("ops.Attention.absent = true"))));
  CHECK(has_softmax(rewrite(text, for_target("[[ops.Attention.refuse]]\noperands.attn_mask.given = true"))));
  const Rewritten lowered =
      rewrite(at_opset(23, "g (float[1,2,3,4] q) => (float[1,2,3,4] y) { y = Attention(q, q, q) }"),
              for_target("ops.Attention.absent = true"));
  CHECK(has_softmax(lowered));
  CHECK(lowered.result.findings.empty());
}

TEST_CASE("The standard node takes over the Transposes round it") {
  const auto text = [](std::string_view order) {
    return at_opset(23, cat(R"(g (float[2,3,2,4] a, float[2,3,2,4] b, float[2,3,2,4] c) => (float[?,?,?,?] y) {
      q = Transpose<perm = [0,2,1,3]>(a) k = Transpose<perm = [0,2,1,3]>(b) v = Transpose<perm = [0,2,1,3]>(c)
      o = Attention(q, k, v) y = Transpose<perm = )",
                            order, ">(o) }"));
  };
  check_rule("absorb-head-transposes", text("[0,2,1,3]"), "Reshape Reshape Reshape Attention Reshape");
  check_unchanged(text("[0,2,3,1]"));
}

TEST_CASE("A rotation is fused where both halves turn by the same angles") {
  for (const Options& options : {for_runtime(), at_own_opset()}) {
    const Rewritten rewritten = rewrite(rotation("angles"), options);
    CHECK(rewritten.fired("fuse-rotary"));
    CHECK((opset_of(rewritten.model->opsets, "com.microsoft") != 0) == options.opset.has_value());
    CHECK_FALSE(rewrite(rotation("others"), options).fired("fuse-rotary"));
  }
}

TEST_CASE("A target gets the standard node in a form that it takes, and a probed one only if it prefers it") {
  const std::string text = at_opset(23, encoder("masked = Add(raw, mask)"));
  const Rewritten parted = rewrite(text, for_target("ops.Attention.operands.Q.min_rank = 4"));
  CHECK_FALSE(has_softmax(parted));
  CHECK(parted.operators.ends_with("Add Transpose Reshape"));
  CHECK(has_softmax(rewrite(text, for_target("unlisted = 'unknown'\n[ops.Attention]"))));
  CHECK_FALSE(has_softmax(rewrite(text, for_target("unlisted = 'unknown'\nops.Attention.prefer = true"))));
}
