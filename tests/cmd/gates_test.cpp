// check and verify pass only what they have looked at.
#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

using Json = nlohmann::json;

// `command` names the graphs a.onnxtxt and b.onnxtxt, and the profile t.toml.
Ran run_on(const std::string& command, std::string_view a, std::string_view b = "", std::string_view profile = "") {
  const TempFolder folder;
  for (const auto& [name, text] : {std::pair("a.onnxtxt", a), std::pair("b.onnxtxt", b)})
    folder.write(name, text.starts_with('<') ? std::string(text) : at_opset(18, text));
  folder.write("t.toml", profile);
  return run_script(folder, "tensoropt " + command);
}

constexpr std::string_view kRelu = "g (float[2] x) => (float[2] y) { y = Relu(x) }";

}  // namespace

TEST_CASE("verify compares values that noise is added to") {
  for (const char* noise :
       {"n = RandomNormalLike(x)", "n = RandomUniform<shape = [64]>()", "p = Sigmoid(x) n = Bernoulli(p)"}) {
    const auto noisy = [&](std::string_view op) {
      return cat("g (float[64] x) => (float[64] y) { ", noise, " t = ", op, "(x) y = Add(t, n) }");
    };
    INFO(noise);
    CHECK(run_on("verify a.onnxtxt b.onnxtxt", noisy("Tanh"), noisy("Tanh")).status == 0);
    CHECK(run_on("verify a.onnxtxt b.onnxtxt", noisy("Tanh"), noisy("Exp")).status == 1);
  }
}

TEST_CASE("verify uses the dims that the second model fixes") {
  const char* open = "g (float[N,M] x) => (float[N,M] y) { y = Relu(x) }";
  CHECK(run_on("verify a.onnxtxt b.onnxtxt", open, "g (float[7,M] x) => (float[7,M] y) { y = Relu(x) }").status == 0);
  CHECK(run_on("verify a.onnxtxt b.onnxtxt", open, "g (float[7,M] x) => (float[7,M] y) { y = Abs(x) }").status == 1);
}

TEST_CASE("verify says what it is doing on a long run") {
  const Ran ran =
      run_on("verify a.onnxtxt a.onnxtxt --timeout 7", R"(g (float x) => (float y) <int64 n = {1000000000000}>
    { y = Loop(n, "", x) <body = b (int64 i, bool c, float s) => (bool d, float t) { d = Identity(c) t = Sin(s) }> })");
  INFO(ran.err);
  CHECK(ran.status == 1);
  CHECK(split(trim(ran.err), '\n').size() > 1);
}

TEST_CASE("check reports the nodes of which a profile says nothing, and --strict fails on them") {
  const char* model = R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float[2] x) => (float[2] y) { a = Relu(x) b = Mish(a) y = my.Thing(b) })";
  const char* profile = "unlisted = 'unknown'\n[ops.Relu]";
  const Ran json = run_on("check a.onnxtxt --target t.toml --format json", model, "", profile);
  CHECK(json.status == 0);
  const Json unjudged = Json::parse(json.out)["models"][0]["unjudged"];
  REQUIRE(unjudged.size() == 2);
  CHECK(unjudged[0]["op"] == "Mish");
  const Ran text = run_on("check a.onnxtxt --target t.toml", model, "", profile);
  CHECK(contains(text.out, "unjudged"));
  CHECK_FALSE(contains(text.out, "legal for"));
  CHECK(run_on("check a.onnxtxt --target t.toml --strict", model, "", profile).status == 1);
  CHECK(run_on("check a.onnxtxt --strict", model).status == 1);
  CHECK(run_on("a.onnxtxt -o o.onnx --target t.toml", model, "", profile).status == 0);
  CHECK(run_on("a.onnxtxt -o o.onnx --target t.toml --strict", model, "", profile).status == 1);
  CHECK(run_on("check a.onnxtxt --target t.toml --strict", kRelu, "", profile).status == 0);
}

TEST_CASE("--strict fails on what is otherwise a warning, and writes nothing") {
  const char* model = "g (float[2] x) => (float[2] y) { y = Acos(x) }";
  CHECK(run_on("a.onnxtxt -o o.onnx --target t.toml", model, "", "ops.Acos.absent = true").status == 0);
  const Ran strict =
      run_on("a.onnxtxt -o o.onnx --target t.toml --strict; echo status $?; ls", model, "", "ops.Acos.absent = true");
  CHECK(contains(strict.out, "status 1"));
  CHECK_FALSE(contains(strict.out, "\no.onnx"));
}

TEST_CASE("A mistyped node is named with its two types") {
  for (const char* command : {"check a.onnxtxt", "a.onnxtxt -o o.onnx"}) {
    const Ran ran =
        run_on(command, "g (float16[2] h, float[2] x) => (float[2] y) { sum = Add(h, x) y = Cast<to = 1>(sum) }");
    const std::string said = ran.out + ran.err;
    INFO(said);
    CHECK(ran.status == 1);
    CHECK((contains(said, "sum") && contains(said, "float16") &&
           (contains(said, "float ") || contains(said, "float,") || contains(said, "float;") ||
            contains(said, "float\n"))));
  }
}

TEST_CASE("A model of opset 29 and IR 14 is optimized, verified and converted") {
  const char* model =
      R"(<ir_version: 14, opset_import: ["" : 29]> g (float[N] x) => (float[N] y) { a = Identity(x) b = Expm1(a) y = Relu(b) })";
  const auto written = [&](const std::string& flags) {
    return run_on(cat("a.onnxtxt -o o.onnxtxt -q --verify ", flags, " && cat o.onnxtxt"), model).out;
  };
  CHECK((contains(written(""), "ir_version: 14") && !contains(written(""), "Identity")));
  CHECK((contains(written("--opset 17"), "ir_version: 8") && !contains(written("--opset 17"), "Expm1")));
  CHECK(contains(written("--opset 17 --ir-version 10"), "ir_version: 10"));
  CHECK(run_on("a.onnxtxt -o o.onnx --ir-version 99", model).status == 2);
}

TEST_CASE("An IR version that cannot hold the model is refused") {
  const Ran ran = run_on("a.onnxtxt -o o.onnx --ir-version 7", R"(<ir_version: 10, opset_import: ["" : 13, "my" : 1]>
    g (float[2] x) => (float[2] y) { y = my.F(x) } <domain: "my", opset_import: ["" : 13]> F (a) => (b) { b = Neg(a) })");
  CHECK(ran.status == 1);
  CHECK(contains(ran.err, "function"));
}

TEST_CASE("An opset at which ONNX Runtime lacks a kernel is warned of") {
  const std::string model =
      at_opset(16, "g (float[1,1,4,4] x, float[1,4] r, int64[1] i) => (float[1,1,1,1] y) { y = RoiAlign(x, r, i) }");
  CHECK(contains(run_on("a.onnxtxt -o o.onnx --opset 23", model).err, "RoiAlign-22"));
  CHECK_FALSE(contains(run_on("a.onnxtxt -o o.onnx --opset 21", model).err, "RoiAlign"));
}

TEST_CASE("Options may stand before the command") {
  const Ran ran = run_on("--config t.toml check a.onnxtxt", kRelu, "", "target = 'webnn'");
  CHECK(ran.status == 0);
  CHECK(contains(ran.out, "webnn"));
}

TEST_CASE("An Attention's mask stretches to its scores, not to its result") {
  const auto status = [](std::string_view mask) {
    const std::string graph = cat("g (float[1,2,3,8] q, float[1,2,5,8] k, float[", mask,
                                  "] m) => (float[1,2,3,8] y) { y = Attention(q, k, k, m) }");
    return run_on("check a.onnxtxt --target t.toml", at_opset(23, graph), "", "ops.Attention.broadcast = 'explicit'")
        .status;
  };
  CHECK(status("1,2,3,5") == 0);
  CHECK(status("3,5") == 1);
}

TEST_CASE("protobuf's text and JSON are read and written by extension, and a broken one is named") {
  for (const char* name : {"m.json", "m.textproto", "m.pbtxt", "M.JSON"}) {
    INFO(name);
    CHECK(
        run_on(cat("a.onnxtxt -o ", name, " && grep -qi 'op_\\?type' ", name, " && tensoropt verify a.onnxtxt ", name),
               kRelu)
            .status == 0);
    const Ran broken = run_on(cat("--version; echo '{ graph' > ", name, "; tensoropt ", name, " -o o.onnx"), kRelu);
    CHECK(broken.status == 2);
    CHECK(contains(broken.err, name));
  }
}
