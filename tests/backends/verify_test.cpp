#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "backends/bisect.h"
#include "ir/runtime/npz.h"
#include "passes/rewrite/pass.h"
#include "passes/rewrite/rewriter.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

Ran verify(std::string_view first, std::string_view second, const std::string& flags = "") {
  const TempFolder folder;
  write_graph(folder, "a.onnxtxt", first);
  write_graph(folder, "b.onnxtxt", second);
  return run_script(folder, "tensoropt verify a.onnxtxt b.onnxtxt " + flags);
}

std::string computing(std::string_view nodes) { return cat("g (float[N,M] x) => (float[?,?] y) { ", nodes, " }"); }

void check_not_verified(std::string_view graph, const std::string& flags, std::string_view cause) {
  const TempFolder folder;
  write_graph(folder, "m.onnxtxt", graph);
  const Ran ran = run_script(folder, "TMPDIR=$PWD tensoropt m.onnxtxt -o out.onnx --verify " + flags);
  INFO(ran.err);
  CHECK(ran.status == 1);
  CHECK(contains(ran.out, "Not verified"));
  CHECK(contains(ran.err, cause));
  CHECK(contains(ran.err, "--inputs"));
  CHECK(names_in(folder.path()) == "m.onnxtxt");
}

Outcome drop_abs(Node& abs, Rewriter& rewriter) { return rewriter.replace(abs, abs.input(0)); }

}  // namespace

TEST_CASE("verify gives each output's cosine, and the place of its largest error") {
  const auto compared = [](std::string_view type, std::string_view values) {
    const auto giving = [](std::string_view result, std::string_view elements) {
      return cat("g () => (", result, " y) { y = Constant<value = ", result, " {", elements, "}>() }");
    };
    return nlohmann::json::parse(
        verify(giving("float[2,2]", "3,0,4,0"), giving(type, values), "--format json").out)["outputs"][0];
  };
  const auto turned = compared("float[2,2]", "3,0,0,0");
  CHECK(std::abs(turned["cosine"].get<double>() - 0.6) < 1e-12);
  CHECK(turned["place"] == nlohmann::json{1, 0});
  CHECK(compared("float[2,2]", "3,0,4,0")["cosine"] == 1);
  CHECK(compared("float[2,2]", "3,0,4,0")["place"].is_null());
  CHECK(compared("float[2,2]", "0,0,0,0")["cosine"] == 0);
  CHECK(compared("float[4]", "3,0,4,0")["cosine"].is_null());
}

TEST_CASE("verify tells equal models from different ones") {
  const std::string neg = computing("y = Neg(x)");
  const Ran equal = verify(neg, computing("m = Constant<value_float = -1.0>() y = Mul(x, m)"));
  CHECK(equal.status == 0);
  CHECK(contains(equal.out, "N=2, M=3; N=1, M=1"));
  const Ran values = verify(neg, computing("y = Abs(x)"), "--format json");
  CHECK(values.status == 1);
  CHECK(nlohmann::json::parse(values.out)["verdict"] == "different");
  CHECK(contains(verify(neg, computing("n = Neg(x) y = Transpose(n)")).err, "float[2,3] and is float[3,2]"));
  CHECK(contains(verify(neg, "g (float[N,M] x) => (float[N,M] z) { z = Neg(x) }").err, "its outputs are z"));
  // They differ only where a size is 1.
  CHECK(verify("g (float[N] x) => (float[] y) { y = Identity(x) }", "g (float[N] x) => (float[] y) { y = Squeeze(x) }")
            .status == 1);
}

TEST_CASE("verify finds differences that ordinary inputs hide") {
  const std::vector<std::array<std::string, 3>> cases{
      {"(float[N] x, float[M] z) => (float[?] y)", "s = Shape(z) y = Expand(x, s)", "y = Identity(x)"},
      // Inference takes the two sizes for equal, but the runtime lets the one of an empty input differ.
      {"(float[N,1] x, float[M,1] z) => (int64[2] y) <bool[1] none = {0}>",
       "e = Compress<axis=1>(z, none) c = Concat<axis=1>(e, x) y = Shape(z)", "y = Shape(x)"},
      {"(float[64] x) => (float[1] y)", "s = Sqrt(x) y = ReduceSum(s)", "s = Log(x) y = ReduceSum(s)"},
      {"(float[16] x, int64[16] m) => (float[16] y)", "b = Cast<to=9>(m) f = Cast<to=1>(b) y = Mul(x, f)",
       "y = Identity(x)"},
      {"(float[4] x) => (float[4] y) <float[4] mask = {0,0,0,-1e9}>", "y = Add(mask, x)", "y = Sub(mask, x)"},
      {"(float[4] x, float w = {2}) => (float[4] y)", "y = Mul(x, w)", "y = Add(x, x)"},
      {"(optional(float[4]) x) => (bool y)", "y = OptionalHasElement(x)", "y = Constant<value = bool {1}>()"}};
  for (const auto& [signature, first, second] : cases) {
    INFO(first);
    const std::string original = cat("g ", signature, '{', first, '}');
    CHECK(verify(original, original).status == 0);
    CHECK(contains(verify(original, cat("g ", signature, '{', second, '}')).err, "differs"));
  }
}

TEST_CASE("verify gives no zero to a divisor or a size, and no value to a default that was frozen") {
  const std::string quotient = "g (int64[16] a, int64[16] b) => (int64[16] y) { y = Div(a, b) }";
  CHECK(verify(quotient, quotient).status == 0);
  const std::string image =
      "g (float[1,4,1] x, int64[2] size, int64[2] block) => (float[?,?,?,?] y) { y = Col2Im(x, size, block) }";
  CHECK_FALSE(contains(verify(image, image).err, "crashed"));
  CHECK(verify("g (float[4] x, float w = {2}) => (float[4] y) { y = Mul(x, w) }",
               "g (float[4] x) => (float[4] y) { y = Add(x, x) }")
            .status == 0);
}

TEST_CASE("verify takes a tolerance, and no tolerance excuses a NaN") {
  const std::string near = computing("m = Constant<value_float = -1.01>() y = Mul(x, m)");
  CHECK(verify(computing("y = Neg(x)"), near).status == 1);
  CHECK(verify(computing("y = Neg(x)"), near, "--rtol 0.02").status == 0);
  CHECK(verify(computing("y = Abs(x)"), computing("y = Sqrt(x)"), "--atol 100").status == 1);
}

TEST_CASE("verify calls no output equal when the second model fails to run") {
  const Ran result =
      verify(computing("y = Neg(x)"), computing("far = Constant<value_ints = [9999]>() y = Gather(x, far)"));
  CHECK(result.status == 1);
  CHECK(contains(result.out, "gave no result"));
  CHECK_FALSE(contains(result.out, "equal"));
}

TEST_CASE("A model that refuses, crashes or hangs on made-up inputs is not verified") {
  check_not_verified("g (float[3] x, int64 i) => (float y) <int64 k = {9}> { j = Add(i, k) y = Gather(x, j) }", "",
                     "does not run");
  // The processor traps on the least integer over -1.
  check_not_verified(R"(g (int64[1] x) => (int64[1] y) <int64[1] least = {-9223372036854775808}>
    { s = Sign(x) n = Neg(s) y = Div(least, n) })",
                     "", "crashed");
  check_not_verified(R"(g (float x) => (float y) <bool yes = {1}>
    { y = Loop("", yes, x) <body = b (int64 i, bool c, float a) => (bool d, float s) { d = Identity(c) s = Sin(a) }> })",
                     "--timeout 2", "--timeout");
}

TEST_CASE("A failed --verify writes nothing, and names the rewrite") {
  const TempFolder folder;
  // The inputs are 2 x 3, which breaks the model's word that they are square.
  write_graph(folder, "m.onnxtxt", R"(g (float[N,N] x) => (int64[1] y)
    { i = Identity(x) rows = Shape<end = 1>(i) columns = Shape<start = 1>(i) y = Sub(rows, columns) })");
  folder.write("in.npz", read_file(source_path("testdata/npz/plain.npz")));
  folder.write("out.onnx", "earlier");
  const std::string command = "tensoropt m.onnxtxt -o out.onnx --inputs in.npz ";
  const Ran ran = run_script(folder, command + "--format json");
  REQUIRE(ran.status == 1);
  CHECK(read_file(folder.path("out.onnx")) == "earlier");
  const auto culprit = nlohmann::json::parse(ran.out)["verification"]["culprit"];
  CHECK(contains(ran.err, "--skip " + culprit["pass"].get<std::string>()));
  const int64_t number = culprit["rewrite"];
  CHECK(run_script(folder, cat(command, "--stop-after ", number)).status == 1);
  CHECK(run_script(folder, cat(command, "--stop-after ", number - 1)).status == 0);
}

TEST_CASE("Bisection finds the one wrong rewrite among right ones") {
  const TempFolder folder;
  // Dropping an Abs is right after Exp, and wrong after Log.
  const std::string path =
      write_graph(folder, "m.onnxtxt", computing(R"(a = Identity(x) b = Exp(a) c = Abs(b) d = Log(c)
    [guilty] e = Abs(d) f = Identity(e) h = Exp(f) k = Abs(h) y = Sin(k))"));
  const Pass wrong{"wrong", "", {{"drop-abs", {Op::Abs}, drop_abs}}};
  Options options;
  options.extra_passes = {&wrong};
  options.passes = {"no-ops", "wrong"};
  const int64_t rewrites = optimize(*model_from(read_file(path)), options).statistics.rewrites;
  REQUIRE(rewrites == 5);

  const auto culprit = bisect_rewrites(path, path, options, {}, rewrites);
  REQUIRE(culprit);
  CHECK(culprit->number == 3);
  CHECK(culprit->rule == "drop-abs");
  CHECK(contains(culprit->node, "guilty"));
  CHECK(contains(advice_on(culprit), "--skip wrong"));
  CHECK_FALSE(
      bisect_rewrites(path, write_graph(folder, "other.onnxtxt", computing("y = Neg(x)")), options, {}, rewrites));
}

TEST_CASE("Every way in which NumPy saves an array is read") {
  for (const char* name : {"plain", "compressed", "fortran", "big_endian"}) {
    INFO(name);
    const Tensor x = read_npz(source_path(cat("testdata/npz/", name, ".npz"))).at("x").tensor;
    CHECK(x.same_value(Tensor::from_ints(ElemType::kFloat, {2, 3}, Ints{0, 1, 2, 3, 4, 5})));
  }
  const Feed kinds = read_npz(source_path("testdata/npz/kinds.npz"));
  CHECK(kinds.at("input:0").tensor.same_value(Tensor::from_ints(ElemType::kInt64, {}, Ints{-7})));
  CHECK(kinds.at("a/flags").tensor.same_value(Tensor::from_ints(ElemType::kBool, {2}, Ints{1, 0})));
  CHECK(kinds.at("empty").tensor.same_value(Tensor::from_ints(ElemType::kFloat16, {0, 2}, {})));
  CHECK(kinds.at("words").tensor.strings() == std::vector<std::string>{"é", "", "模型😀"});
}

TEST_CASE("A damaged .npz is refused") {
  CHECK_THROWS_AS(read_npz(source_path("testdata/npz/objects.npz")), InputError);
  const std::string whole = read_file(source_path("testdata/npz/plain.npz"));
  for (size_t size = 0; size + 22 < whole.size(); ++size) CHECK_THROWS_AS(parse_npz(whole.substr(0, size)), InputError);
  std::string changed = whole;
  changed[whole.find("PK\x01\x02") - 1] ^= 1;
  CHECK_THROWS_AS(parse_npz(changed), InputError);
}

TEST_CASE("--inputs must fit the model") {
  const std::string flags = cat("--inputs '", source_path("testdata/npz/plain.npz"), '\'');
  // They agree on that file's values, none of which is negative.
  CHECK(verify(computing("y = Relu(x)"), computing("y = Abs(x)"), flags).status == 0);
  for (const char* unfit :
       {"g (float[2,3] z) => (float[2,3] y) { y = Neg(z) }", "g (int64[2,3] x) => (int64[2,3] y) { y = Neg(x) }",
        "g (float[2,3] x, float z) => (float[2,3] y) { y = Add(x, z) }"}) {
    const Ran ran = verify(unfit, unfit, flags);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, "plain.npz"));
  }
}
