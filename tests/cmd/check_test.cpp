#include "support/text.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

constexpr std::string_view kScalarRelu = "g (float x) => (float y) { y = Relu(x) }";
constexpr std::string_view kVectorRelu = "g (float[3] x) => (float[3] y) { y = Relu(x) }";
constexpr std::string_view kBiasAdd = "g (float[2,3] a, float[3] b) => (float[2,3] y) { y = Add(a, b) }";

// The kinds of the problems, in order. The exit status must agree with them.
std::string problems(const std::string& text, std::vector<std::string> arguments) {
  const TempFolder folder;
  arguments.insert(arguments.begin(), {"check", folder.write("m.onnxtxt", text), "--format", "json"});
  const Ran ran = run_tensoropt(arguments);
  INFO(ran.err);
  const auto json = nlohmann::json::parse(ran.out);
  std::vector<std::string> kinds;
  for (const auto& violation : json["models"][0]["violations"]) kinds.push_back(violation["kind"]);
  CHECK(ran.status == (kinds.empty() ? 0 : 1));
  CHECK(json["passed"] == kinds.empty());
  return join(kinds, " ");
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("check fails on what the target refuses, and on nothing else") {
  CHECK(problems(at_opset(18, kScalarRelu), {"--target", "no-scalars"}) == "scalar scalar");
  CHECK(problems(at_opset(18, kVectorRelu), {"--target", "no-scalars"}).empty());
  CHECK(problems(at_opset(18, kScalarRelu), {}).empty());
  CHECK(problems(at_opset(18, kBiasAdd), {"--broadcast", "same-rank"}) == "broadcast");
  CHECK(problems(at_opset(18, "g (float[3] x) => (float[3] y) { y = Mish(x) }"), {"--target", "nnapi"}) == "absent");
  CHECK(problems(at_opset(18, "g (double[3] x) => (double[3] y) { y = Relu(x) }"), {"--target", "webnn"}) ==
        "type type");
}

TEST_CASE("check fixes dims before it looks") {
  const std::string model = at_opset(18, "g (float[N] x) => (float[N] y) { y = Relu(x) }");
  CHECK(problems(model, {"--target", "webnn"}) == "dynamic");
  CHECK(problems(model, {"--target", "webnn", "--dim", "N=2"}).empty());
  CHECK(problems(model, {"--target", "webnn", "--input-shape", "x:2"}).empty());
}

TEST_CASE("check holds a model to the target's opset and broadcast form") {
  const std::string by_flag =
      at_opset(6, "g (float[2,3] a, float[3] b) => (float[2,3] y) { y = Add<broadcast=1>(a, b) }");
  CHECK(problems(at_opset(25, kVectorRelu), {"--target", "tensorrt"}) == "opset");
  CHECK(problems(at_opset(24, kVectorRelu), {"--target", "tensorrt"}).empty());
  CHECK(problems(at_opset(13, kBiasAdd), {"--target", "caffe2"}) == "opset broadcast");
  CHECK(problems(at_opset(13, kBiasAdd), {"--broadcast", "flag"}) == "opset broadcast");
  CHECK(problems(by_flag, {"--target", "caffe2"}).empty());
  CHECK(problems(by_flag, {"--broadcast", "explicit"}) == "broadcast");
}

TEST_CASE("check looks into a local function with the shapes of its call") {
  const auto model = [](std::string_view type) {
    return cat(R"(<ir_version: 9, opset_import: ["": 18, "local": 1]> g ()", type, " x) => (", type,
               R"( y) { y = local.F(x) } <domain: "local", opset_import: ["": 18]> F (a) => (b) { b = Relu(a) })");
  };
  CHECK(problems(model("float"), {"--target", "no-scalars"}) == "scalar scalar");
  CHECK(problems(model("float[2]"), {"--target", "no-scalars"}).empty());
}

TEST_CASE("--fail-on-change fails a model that could shrink, and passes what tensoropt wrote") {
  const std::string model = at_opset(18,
                                     "g (float[2,3] a, float b) => (float[2,3] y) { n = Neg(b) s = Shape(a) e = "
                                     "Expand(n, s) i = Identity(a) y = Add(i, e) }");
  CHECK(problems(model, {}).empty());
  CHECK(problems(model, {"--fail-on-change"}) == "change");
  CHECK(problems(at_opset(18, kVectorRelu), {"--fail-on-change"}).empty());
  CHECK(run_tensoropt({"check", "-", "--fail-on-change"}, model).status == 1);
  const TempFolder folder;
  for (const std::string target : {"onnx", "no-scalars", "stablehlo", "tosa", "webnn"}) {
    INFO(target);
    REQUIRE(
        run_tensoropt({folder.write("m.onnxtxt", model), "-o", folder.path("out.onnx"), "--target", target}).status ==
        0);
    CHECK(run_tensoropt({"check", folder.path("out.onnx"), "--target", target, "--fail-on-change"}).status == 0);
  }
}

TEST_CASE("check goes on after a bad file, and every format tells of all three") {
  const TempFolder folder;
  const std::string illegal = folder.write("illegal.onnxtxt", at_opset(18, kScalarRelu));
  const std::string legal = folder.write("legal.onnxtxt", at_opset(18, kVectorRelu));
  const auto in_format = [&](const std::string& format) {
    const Ran ran = run_tensoropt(
        {"check", folder.write("bad.onnx", ""), illegal, legal, "--target", "no-scalars", "--format", format});
    CHECK(ran.status == 2);
    CHECK(has(ran.err, "the file is empty"));
    return ran.out;
  };
  CHECK(has(in_format("table"), "1 of 3 models pass."));
  const auto models = nlohmann::json::parse(in_format("json"))["models"];
  CHECK(models[0].contains("error"));
  CHECK(models[1]["violations"][0]["op"] == "Relu");
  CHECK(models[2]["passed"] == true);
  CHECK(has(in_format("junit"), R"(<testsuite name="tensoropt.no-scalars" tests="3" failures="1" errors="1">)"));
  CHECK(has(in_format("github"),
            "\n::error file=" + illegal + ",title=scalar (no-scalars)::Relu node 'y': its input 'x'"));
}

TEST_CASE("A second target is refused, so that it cannot hide the first") {
  const TempFolder folder;
  const std::string path = folder.write("m.onnxtxt", at_opset(18, kScalarRelu));
  const Ran ran = run_tensoropt({"check", path, "--target", "no-scalars", "--target", "onnx"});
  CHECK(ran.status == 2);
  CHECK(ran.err.find("once for each") != std::string::npos);
  CHECK(run_tensoropt({"check", path, "--target", "onnx", "--target", "onnx"}).status == 0);
}

TEST_CASE("A node that no output needs proves nothing, and may be unable to run") {
  const auto with_product = [](std::string_view result) {
    return at_opset(18, cat("g (float[N] a, float[M] b) => (float[?] y", result,
                            ") { p = MatMul(a, b) q = Neg(p) y = Add(a, b) }"));
  };
  CHECK(problems(with_product(", float q"), {"--broadcast", "explicit"}).empty());
  CHECK(problems(with_product(""), {"--broadcast", "explicit"}) == "broadcast broadcast");
  CHECK(
      problems(at_opset(18, "g (float[2] a, float[3] b) => (float[2] y) { p = MatMul(a, b) y = Neg(a) }"), {}).empty());
}
