#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Json = nlohmann::json;

namespace {

Json inspected(std::string_view text, std::vector<std::string> flags = {}) {
  const TempFolder folder;
  flags.insert(flags.begin(),
               {"inspect", folder.write("m.onnxtxt", text.starts_with('<') ? std::string(text) : at_opset(23, text))});
  return json_output(flags);
}

Json macs(std::string_view inputs, std::string_view node) {
  return inspected(cat(R"(<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]> g ()", inputs,
                       ") => (float[] y) { y = ", node, " }"))["macs"];
}

constexpr std::string_view kTwoLayers = R"(g (float[N,2] x) => (float[N,1] y)
  <float[2,3] w = {1,2,3,4,5,6}, float[3,1] v = {1,2,3}, int64[1] spare = {1}>
  { [wide] h = MatMul(x, w) b = Constant<value = float[3] {1,2,3}>() a = Add(h, b) [narrow] y = MatMul(a, v) })";

}  // namespace

TEST_CASE("Multiply-adds of convolutions are those worked out by hand") {
  CHECK(macs("float[2,3,8,8] x, float[4,3,3,3] w, float[4] b", "Conv<pads=[1,1,1,1], strides=[2,2]>(x, w, b)") ==
        (2 * 4 * 4 * 4) * (3 * 3 * 3));
  CHECK(macs("float[1,8,5,5] x, float[12,2,3,3] w", "Conv<group=4>(x, w)") == (12 * 3 * 3) * (2 * 3 * 3));
  CHECK(macs("float[1,6,5,5] x, float[6,4,3,3] w", "ConvTranspose<strides=[2,2], group=2>(x, w)") ==
        (6 * 5 * 5) * (4 * 3 * 3));
}

TEST_CASE("Multiply-adds of matrix products are those worked out by hand") {
  CHECK(macs("float[2,1,3,5] a, float[4,5,7] b", "MatMul(a, b)") == 2 * 4 * 3 * 5 * 7);
  CHECK(macs("float[5] a, float[5] b", "MatMul(a, b)") == 5);
  CHECK(macs("float[5,3] a, float[7,5] b, float[7] c", "Gemm<transA=1, transB=1>(a, b, c)") == 3 * 5 * 7);
  CHECK(macs("float[2,3,5] a, float[1,5,7] b", R"(Einsum<equation="...ij,...jk->...ik">(a, b))") == 2 * 3 * 5 * 7);
  CHECK(macs("float[2,3] a, float[3,5] b, float[5,7] c", R"(Einsum<equation="ij,jk,kl">(a, b, c))") ==
        2 * 3 * 5 + 2 * 5 * 7);
  CHECK(macs("float[2,3] a", "Relu(a)") == 0);
}

TEST_CASE("Multiply-adds of recurrences and attention are those worked out by hand") {
  CHECK(macs("float[7,2,3] x, float[2,20,3] w, float[2,20,5] r",
             R"(LSTM<hidden_size=5, direction="bidirectional">(x, w, r))") == 7 * 2 * 2 * 4 * 5 * (3 + 5));
  CHECK(macs("float[7,2,3] x, float[1,15,3] w, float[1,15,5] r", "GRU<hidden_size=5>(x, w, r)") ==
        7 * 2 * 3 * 5 * (3 + 5));
  const int scores = 2 * 4 * 3 * 5;
  CHECK(macs("float[2,4,3,8] q, float[2,2,5,8] k, float[2,2,5,6] v", "Attention(q, k, v)") == scores * (8 + 6));
  CHECK(macs("float[2,3,32] q, float[2,5,16] k, float[2,5,12] v",
             "Attention<q_num_heads=4, kv_num_heads=2>(q, k, v)") == scores * (8 + 6));
  CHECK(macs("float[2,4,3,8] q, float[2,4,1,8] k, float[2,4,4,8] p", R"(Attention(q, k, k, "", p, p))") ==
        scores * (8 + 8));
  CHECK(macs("float[2,3,8] x, float[8,24] w, float[24] b", "com.microsoft.Attention<num_heads=2>(x, w, b)") ==
        2 * 3 * 8 * 24 + 2 * (2 * 2 * 3 * 3 * 4));
}

TEST_CASE("Dynamic dims give expressions, and --dim numbers") {
  CHECK(inspected(kTwoLayers)["macs"] == "9*N");
  CHECK(inspected(kTwoLayers)["peak_activation_bytes"] == "24*N");
  const Json json = inspected(kTwoLayers, {"--dim", "N=10", "--top", "1"});
  CHECK(json["format"] == 1);
  CHECK(json["macs"] == 90);
  CHECK(json["peak_activation_bytes"] == 240);
  CHECK(json["inputs"][0]["shape"] == Json{10, 2});
  CHECK(json["operators"] == Json{{"MatMul", 2}, {"Add", 1}, {"Constant", 1}});
  CHECK(json["parameters"] == 13);
  CHECK(json["types"]["float"] == Json{{"parameters", 12}, {"bytes", 48}});
  CHECK(json["largest_weights"].size() == 1);
  CHECK(json["largest_weights"][0]["name"] == "w");
  CHECK(json["costliest_nodes"] == Json::array({{{"op", "MatMul"}, {"node", "wide"}, {"macs", 60}}}));
}

TEST_CASE("A sum that outgrows a dim is still whole") {
  std::string inputs = "float[2,2] w";
  std::string nodes;
  for (int i = 0; i < 200; ++i) {
    inputs += cat(", float[n", i, ",2] x", i);
    nodes += cat(" y", i, " = MatMul(x", i, ", w)");
  }
  const std::string sum = inspected(cat("g (", inputs, ") => (float[] y0) {", nodes, " }"))["macs"];
  CHECK(split(sum, '+').size() == 200);
  CHECK(contains(sum, "4*n199"));
}

TEST_CASE("A value lives until its last reader, and what comes from weights alone is no activation") {
  const auto peak = [](std::string_view nodes) {
    return inspected(
        cat("g (float[10] x) => (float[10] y) <float[1] w = {1}> { ", nodes, " }"))["peak_activation_bytes"];
  };
  CHECK(peak("a = Relu(x) b = Relu(a) y = Relu(b)") == 80);
  CHECK(peak("a = Relu(x) b = Relu(a) y = Add(x, b)") == 120);
  CHECK(peak("n = Neg(w) y = Mul(x, n)") == 80);
}

TEST_CASE("Loops count each trip, branches the costlier one, and functions each call") {
  const auto loop = [](std::string_view trips) {
    return inspected(
        cat(R"(g (float[2,2] x, int64 n) => (float[] y) <int64 five = {5}> { y = Loop()", trips, R"(, "", x) <body =
      b (int64 i, bool c, float[2,2] s) => (bool d, float[2,2] t) { d = Identity(c) t = MatMul(s, x) }> })"));
  };
  CHECK(loop("five")["macs"] == 40);
  CHECK(loop("n")["macs"] == 8);
  CHECK(loop("n")["loops_counted_once"].size() == 1);
  CHECK(
      inspected(
          R"(g (float[2,2] x, bool c) => (float[] y) { y = If(c) <then_branch = t () => (float[] a) { a = MatMul(x, x) },
    else_branch = e () => (float[] b) { h = MatMul(x, x) b = MatMul(h, x) }> })")["macs"] == 16);
  CHECK(inspected(
            R"(<ir_version: 9, opset_import: ["": 18, "l": 1]> g (float[2,2] x, float[3,3] z) => (float[] a, float[] b)
    { a = l.F(x) b = l.F(z) } <domain: "l", opset_import: ["": 18]> F (p) => (q) { q = MatMul(p, p) })")["macs"] ==
        8 + 27);
}

TEST_CASE("What cannot be counted is named") {
  const Json json = inspected(R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float[2,2] x) => (float[] y) { a = MatMul(x, x) b = my.Op(a) y = MatMul(b, x) })");
  CHECK(json["macs"] == 8);
  CHECK(json["uncounted"].size() == 2);
  CHECK(inspected("g (float[2] a, float[3] b) => (float[] y) { y = MatMul(a, b) }")["nodes"] == 1);
}

TEST_CASE("The table has the figures, and a wrong dim is an error") {
  const std::string model = at_opset(18, kTwoLayers);
  const Ran ran = run_tensoropt({"inspect", "-", "--dim", "N=1000"}, model);
  for (const char* part : {"9,000", "13 (56 B)", "float[1000,2]", "ai.onnx 18", "66.7%"})
    CHECK(contains(ran.out, part));
  CHECK(contains(run_tensoropt({"inspect", "-", "--dim", "M=1"}, model).err, "did you mean 'N'"));
}
