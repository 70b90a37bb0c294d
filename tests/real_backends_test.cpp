// Models that a real backend gets wrong, and gets right after tensoropt.
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "ir/onnx/write.h"
#include "ir/runtime/compare.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "ir/runtime/sample_inputs.h"
#include "ir/text.h"
#include "tests/program.h"
#include "tests/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

using Models = std::vector<std::string_view>;

constexpr std::string_view kVectorProduct = "g (float[3,4] a, float[4] b) => (float[3] y) { y = MatMul(a, b) }";
constexpr std::string_view kLastAxisSlope =
    "g (float[1,3,3,3] x) => (float[1,3,3,3] y) <float[3] s = {0.5,-2,3}> { y = PRelu(x, s) }";
constexpr std::string_view kComputedSlope = "g (float[2,3,4] x, float[4] s) => (float[2,3,4] y) { y = PRelu(x, s) }";
constexpr std::string_view kStackedWeights = R"(g (float[2,2,1,2] x) => (float[2,2,1,2] y)
  <float[2,2,2] w = {1,2,3,4,-5,6,7,-8}> { y = MatMul(x, w) })";
constexpr std::string_view kFlattenScalar = "g (float x) => (float[1,1] y) { y = Flatten<axis = 0>(x) }";
constexpr std::string_view kRunTimeBound = "g (float[2,3] x, float lo) => (float[2,3] y) { y = Clip(x, lo) }";

const std::map<std::string, Models> kFailing{
    {"opencv4",
     {kVectorProduct, kLastAxisSlope, kComputedSlope, kStackedWeights, kFlattenScalar, kRunTimeBound,
      "g (float[3,3] a, float[3] b) => (float[3,3] y) { y = Add(a, b) }",
      "g (float[2,3,4] a, float[4] b) => (float[2,3,4] y) { y = Mul(a, b) }"}},
    {"opencv5", {kVectorProduct, kLastAxisSlope, kComputedSlope, kStackedWeights, kFlattenScalar}},
    {"ort-webnn",
     {kRunTimeBound, "g (float x) => (float y) { t = Transpose(x) y = Exp(t) }",
      "g (float[1] x) => (float y) <int64[0] s = {}> { y = Reshape(x, s) }",
      "g (float[2,2,2,2,2,2] x) => (float[2,2,2,2,2,2] y) { y = Relu(x) }",
      "g (float[2,2,2,2,2,2,2] x) => (float[2,2,2,2,2,2,2] y) { y = Transpose<perm = [0,1,2,3,4,6,5]>(x) }"}},
};

Options options_for(const std::string& target) {
  return {.target = load_profile(target), .lift_io = target == "opencv4"};
}

// OpenCV gives a result of rank 0 or 1 more dims of size 1.
bool agrees(const RunValue& wanted, RunValue got) {
  if (wanted.tensor.dims.size() < 2 && wanted.tensor.count() == got.tensor.count())
    got.tensor.dims = wanted.tensor.dims;
  return compare_values(wanted, got, {1e-3, 1e-4}).mismatch.empty();
}

void check_cured(const std::string& target, const std::vector<std::string>& serving_runner) {
  const TempFolder folder;
  std::vector<RunValue> wanted;
  std::string requests;
  for (const std::string_view text : kFailing.at(target)) {
    const auto model = model_from(at_opset(17, text));
    analyze(*model, {});
    Feed feed = *SampleInputs(*model, 1).make({}, 0);
    const auto request = [&](const std::string& name) {
      write_model(*model, folder.path(name + ".onnx"));
      requests += cat(folder.path(name + ".onnx"), '\t', folder.write(name + ".in.npz", encode_npz(feed)), '\t',
                      folder.path(name + ".npz"), '\n');
    };
    const size_t number = wanted.size();
    request(cat(2 * number));
    wanted.push_back(Session::from_file(folder.path(cat(2 * number, ".onnx"))).run(feed)[0]);
    for (const std::string& name : optimize(*model, options_for(target)).lifted) {
      if (feed.contains(name)) feed[name].tensor.dims = {1};
    }
    request(cat(2 * number + 1));
  }
  const Ran ran = run_command(serving_runner, requests);
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  const std::vector<std::string> answers = split(trim(ran.out), '\n');
  REQUIRE(answers.size() == 2 * wanted.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    const bool is_after = i % 2 == 1;
    INFO((is_after ? "after: " : "before: ") << kFailing.at(target)[i / 2] << ": " << answers[i]);
    const bool is_right = answers[i] == "ok" && agrees(wanted[i / 2], read_npz(folder.path(cat(i, ".npz"))).at("y"));
    CHECK(is_right == is_after);
  }
}

std::string setting_or_skip(const char* variable, const char* meaning) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') SKIP("set " << variable << " to " << meaning);
  return value;
}

}  // namespace

TEST_CASE("The measured profiles repair each of these models") {
  for (const auto& [target, models] : kFailing) {
    for (const std::string_view text : models) {
      INFO(target << ": " << text);
      const Result result = rewrite(at_opset(17, text), options_for(target)).result;
      CHECK(result.statistics.rewrites > 0);
      CHECK(result.findings.empty());
    }
  }
}

TEST_CASE("OpenCV 4 fails before and agrees with ONNX Runtime after") {
  const std::string python = setting_or_skip("TENSOROPT_OPENCV4_PYTHON", "a Python that has OpenCV 4.13");
  check_cured("opencv4", {python, source_path("runners/opencv.py"), "--serve"});
}

TEST_CASE("OpenCV 5 fails before and agrees with ONNX Runtime after") {
  const std::string python = setting_or_skip("TENSOROPT_OPENCV5_PYTHON", "a Python that has OpenCV 5.0");
  check_cured("opencv5", {python, source_path("runners/opencv.py"), "--serve"});
}

TEST_CASE("WebNN fails before and agrees with ONNX Runtime after") {
  const std::string chrome =
      setting_or_skip("TENSOROPT_CHROME", "a Chrome that has WebNN, and run 'npm install' in runners/");
  check_cured("ort-webnn", {"node", source_path("runners/webnn.mjs"), "--chrome", chrome, "--serve"});
}
