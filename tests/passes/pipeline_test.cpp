#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "passes/rewrite/rewriter.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(std::string_view folder, std::string_view extension) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(source_path(folder))) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

constexpr std::string_view kChain =
    "g (float[N] x) => (float[N] y) { a = Identity(x) b = Identity(a) c = Identity(b) y = Neg(c) }";

}  // namespace

TEST_CASE("Real exports keep their results in every form, and settle") {
  const auto models = files_in("testdata/models", ".onnx");
  REQUIRE(!models.empty());
  const TempFolder folder;
  const std::string once = folder.path("once.onnx");
  const std::string twice = folder.path("twice.onnx");
  for (const fs::path& model : models) {
    for (const char* flag :
         {"--broadcast=implicit", "--broadcast=same-rank", "--broadcast=explicit", "--target=no-scalars"}) {
      const Ran first =
          run_tensoropt({model, "-o", once, flag, "--inputs", fs::path(model).replace_extension(".inputs0.npz")});
      INFO(model.filename().string() << ' ' << flag << '\n' << first.err);
      REQUIRE(first.status == 0);
      CHECK(first.out.find("Verified") != std::string::npos);
      REQUIRE(run_tensoropt({once, "-o", twice, flag}).status == 0);
      const bool same_bytes = read_file(once) == read_file(twice);
      CHECK(same_bytes);
    }
  }
}

TEST_CASE("Passes can be chosen, skipped and stopped") {
  const auto after = [](const Options& options) {
    const auto model = model_from(kChain);
    optimize(*model, options);
    return operators_of(*model);
  };
  CHECK(after({.passes = {"no-ops"}}) == "Neg");
  CHECK(after({.passes = {"dead-code"}}) == "Identity Identity Identity Neg");
  CHECK(after({.passes = {"none"}}) == "Identity Identity Identity Neg");
  CHECK(after({.skipped = {"no-ops", "reshapes"}}) == "Identity Identity Identity Neg");
  CHECK(after({.stop_after = 2}) == "Identity Neg");
  CHECK_THROWS_AS(after({.skipped = {"no-opts"}}), InputError);
}

TEST_CASE("The pipeline ends even if a rule never stops applying") {
  const Pass restless{"restless", "", {{"copy-neg", {Op::Neg}, [](Node& node, Rewriter& rewriter) {
                                          return rewriter.replace_inputs(node, node.inputs());
                                        }}}};
  const auto model = model_from(kChain);
  optimize(*model, {.extra_passes = {&restless}});
  CHECK(operators_of(*model) == "Neg");
  REQUIRE(model->warnings.size() == 1);
  CHECK(model->warnings[0].find("did not settle") != std::string::npos);
}

TEST_CASE("Operators of another domain or a newer opset are left alone") {
  for (
      const char* text :
      {R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]> g (float x) => (float y) { a = my.Identity(x) y = Neg(a) })",
       R"(<ir_version: 10, opset_import: ["" : 99]> g (float x) => (float y) { a = Identity(x) y = Neg(a) })",
       R"(g (float x) => (float y) { a = Identity<stray=1>(x) y = Neg(a) })"}) {
    const auto model = model_from(text);
    optimize(*model);
    CHECK(operators_of(*model) == "Identity Neg");
  }
}

TEST_CASE("A derived dim does not take the name of an input dim that may differ") {
  const Rewritten rewritten =
      rewrite(R"(g (float[N] x, float["N + 1"] m) => (float[1] y) { a = Softmax(m) b = Softmax(a)
    r = ReduceMax(b) c = Concat<axis=0>(x, r) e = Softmax(c) f = Softmax(e) y = ReduceMax(f) })");
  const Value& joined = rewritten.model->graph.output(0).producer()->input(0);
  CHECK_FALSE(joined.declared->type->shape->at(0).is_named());
}

TEST_CASE("An assumed remainder decides a test of it") {
  constexpr std::string_view kModel = R"(g (float[N] x) => (bool y) <int64 k = {8}, int64 zero = {0}>
    { s = Size(x) m = Mod(s, k) y = Equal(m, zero) })";
  const auto model = model_from(kModel);
  optimize(*model, {.assumptions = {"N % 8 == 0"}});
  REQUIRE(model->graph.output(0).constant() != nullptr);
  CHECK(model->graph.output(0).constant()->ints() == Ints{1});
  check_unchanged(kModel);
}

TEST_CASE("An output is merged with its twin only where an Identity can bear its name") {
  constexpr std::string_view kSequences =
      "g (float[2] x) => (seq(float[2]) y, seq(float[2]) z) { y = SequenceConstruct(x) z = SequenceConstruct(x) }";
  check_unchanged(at_opset(13, kSequences));
  CHECK(rewrite(at_opset(14, kSequences)).operators == "SequenceConstruct Identity");
  check_unchanged(at_opset(
      15, "g (float[2] x) => (optional(float[2]) y, optional(float[2]) z) { y = Optional(x) z = Optional(x) }"));
  check_unchanged(R"(<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 1]>
    g (float[2,2] x) => (seq(map(int64,float)) y, seq(map(int64,float)) z) {
      y = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(x) z = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(x) })");
}

TEST_CASE("A type of 4 bits meets no operator that it did not meet before") {
  check_unchanged(at_opset(
      21,
      R"(g (int4[N,4] x) => (int64[2] y, float[N,4] d) <float s = {1}> { d = DequantizeLinear(x, s) y = Shape(d) })"));
  CHECK(
      rewrite(
          at_opset(21,
                   R"(g (float[1,4,1] x) => (float[1,1,4] d) <float s = {1}> { q = QuantizeLinear<output_dtype=22>(x, s)
    a = Transpose<perm=[1,0,2]>(q) b = Transpose<perm=[1,2,0]>(a) d = DequantizeLinear(b, s) })"))
          .operators.find("Reshape") == std::string::npos);
}

TEST_CASE("A default need not have the size that another input gives to its dim") {
  const auto expanding = [](std::string_view constant) {
    return cat("g (float[N,2] x, float[N,2] h) => (float[N,2] y) ", constant,
               " { s = Shape(x) e = Expand(h, s) y = Softmax(e) }");
  };
  check_unchanged(expanding("<float[1,2] h = {1,2}>"));
  CHECK(rewrite(expanding("")).operators == "Softmax");
}

TEST_CASE("Blocks of strings are neither gathered anew nor folded") {
  check_unchanged(R"(g (string[2,3] x) => (string[4,3] y) <int64[1] a = {1}, int64[3] e = {2,2,3}, int64[2] r = {4,3}>
    { u = Unsqueeze(x, a) v = Expand(u, e) y = Reshape(v, r) })");
  check_unchanged(
      R"(g () => (string[1,2] y) <int64[1] a = {1}, string[2,2] c = {"a","b","c","d"}> { y = Gather(c, a) })");
}

TEST_CASE("A repair and a simplification do not undo each other for ever") {
  const auto settles = [](std::string_view text, const Options& options) {
    return rewrite(text, options).model->warnings.empty();
  };
  CHECK(settles("g (double[N,6,2] x) => (double[?,?,?] y) <int64[1] to = {2}> { y = Expand(x, to) }",
                {.target = load_profile("nnapi")}));
  const auto model = model_from("g (float[M,3,1,4] x, int64[5] to) => (float[?,?,?,?,?] y) { y = Expand(x, to) }");
  optimize(*model, for_target("max_rank = 4"));
  CHECK(model->warnings.empty());
}
