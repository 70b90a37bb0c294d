// Models that a real backend gets wrong, and gets right after tensoropt.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "backends/command_backend.h"
#include "backends/judge.h"
#include "ir/onnx/write.h"
#include "ir/runtime/sample_inputs.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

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

constexpr std::string_view kBatchSlope =
    "g (float[2,3,2] x) => (float[2,3,2] y) <float[2,1,2] s = {0.5,-2,3,0.25}> { y = PRelu(x, s) }";
constexpr std::string_view kRunTimeIndices = "g (float[5,3,4] x, int64[2] i) => (float[2,3,4] y) { y = Gather(x, i) }";

const std::map<std::string, Models> kFailing{
    {"opencv4",
     {kVectorProduct, kLastAxisSlope, kComputedSlope, kStackedWeights, kFlattenScalar, kRunTimeBound, kBatchSlope,
      kRunTimeIndices, "g (float[3,3] a, float[3] b) => (float[3,3] y) { y = Add(a, b) }",
      "g (float[2,3] x) => (float[2,6] y) <int64[2] times = {1,2}> { y = Tile(x, times) }",
      "g (float[2,3,4] a, float[4] b) => (float[2,3,4] y) { y = Mul(a, b) }"}},
    {"opencv5", {kVectorProduct, kLastAxisSlope, kComputedSlope, kStackedWeights, kFlattenScalar, kBatchSlope}},
    {"ort-webnn",
     {kRunTimeBound, "g (float x) => (float y) { t = Transpose(x) y = Exp(t) }",
      "g (float[1] x) => (float y) <int64[0] s = {}> { y = Reshape(x, s) }",
      "g (float[2,2,2,2,2,2] x) => (float[2,2,2,2,2,2] y) { y = Relu(x) }",
      "g (float[2,2,2,2,2,2,2] x) => (float[2,2,2,2,2,2,2] y) { y = Transpose<perm = [0,1,2,3,4,6,5]>(x) }"}},
};

Options options_for(const std::string& target) {
  return {.target = load_profile(target), .lift_io = target == "opencv4"};
}

void check_cured(const std::string& target, std::vector<std::string> serving_runner) {
  const TempFolder folder;
  std::ranges::transform(serving_runner, serving_runner.begin(), shell_quoted);
  CommandBackend backend(join(serving_runner, " "), true, 120, folder.path());
  int count = 0;
  for (const std::string_view text : kFailing.at(target)) {
    INFO(text);
    const auto model = model_from(at_opset(17, text));
    analyze(*model, {});
    Feed feed = *SampleInputs(*model, 1).make({}, 0);
    const auto written = [&] {
      std::string path = folder.path(cat(++count, ".onnx"));
      write_model(*model, path);
      return path;
    };
    const std::vector<RunValue> wanted = Session::from_file(written()).run(feed);
    CHECK_FALSE(judge(backend, *model, written(), feed, wanted).empty());
    for (const std::string& name : optimize(*model, options_for(target)).lifted) {
      if (feed.contains(name)) feed[name].tensor.dims = {1};
    }
    const std::string fault = judge(backend, *model, written(), feed, wanted);
    INFO(fault);
    CHECK(fault.empty());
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

TEST_CASE("check stops on the faults of which OpenCV says nothing") {
  const TempFolder folder;
  const auto status = [&](const char* target, std::string_view text) {
    return run_tensoropt({"check", folder.write("m.onnxtxt", at_opset(17, text)), "--target", target}).status;
  };
  CHECK(status("opencv4", kBatchSlope) == 1);
  CHECK(status("opencv5", kBatchSlope) == 1);
  CHECK(status("opencv5", "g (float[2,2,2] x) => (float[2,2,2] y) <float[1,2,1] s = {0.5,-2}> { y = PRelu(x, s) }") ==
        0);
  CHECK(status("opencv4", kRunTimeIndices) == 1);
  CHECK(status("opencv5", kRunTimeIndices) == 0);
  CHECK(status("opencv4", "g (float[2,3] x) => (int32[2,3] y) { y = Cast<to = 6>(x) }") == 1);
  CHECK(status("opencv4", "g (int32[2,3] x) => (float[2,3] y) { y = Cast<to = 1>(x) }") == 0);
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
