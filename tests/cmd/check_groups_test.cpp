// What check tells a reader: causes, pieces, and the flags that fix dims.
#include <algorithm>

#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Json = nlohmann::json;

namespace {

constexpr std::string_view kNoTanh = "ops.Tanh.absent = true";

Ran run_on(std::string_view graph, std::string_view profile, const std::string& command) {
  const TempFolder folder;
  write_graph(folder, "m.onnxtxt", graph);
  folder.write("t.toml", profile);
  return run_script(folder, "tensoropt " + command + " --target t.toml");
}

// "2: b", for two pieces with the node b between them.
std::string pieces(std::string_view nodes, std::string_view profile = kNoTanh) {
  const Ran ran =
      run_on(cat("g (float[N] x, bool c) => (float[N] y) { ", nodes, " }"), profile, "check m.onnxtxt --format json");
  INFO(ran.err);
  const Json model = Json::parse(ran.out)["models"][0];
  std::string text = cat(model["partitions"].get<int>(), ':');
  for (const Json& each : model["splits"]) text += ' ' + each["node"].get<std::string>();
  return text;
}

size_t lines_with(const std::string& text, std::string_view part) {
  return static_cast<size_t>(
      std::ranges::count_if(split(text, '\n'), [&](const std::string& line) { return contains(line, part); }));
}

std::string chain_of(const std::vector<std::string>& ops) {
  std::string nodes = "t0 = Identity(x)";
  for (size_t i = 0; i < ops.size(); ++i) nodes += cat(" t", i + 1, " = ", ops[i], "(t", i, ')');
  return cat("g (float[2] x) => (float[2] y) { ", nodes, " y = Identity(t", ops.size(), ") }");
}

}  // namespace

TEST_CASE("A refused node splits the model only if pieces lie on both sides of it") {
  CHECK(pieces("a = Relu(x) y = Relu(a)") == "1:");
  CHECK(pieces("y = Tanh(x)") == "0:");
  CHECK(pieces("a = Tanh(x) b = Relu(a) y = Tanh(b)") == "1:");
  CHECK(pieces("a = Relu(x) b = Tanh(a) y = Add(a, b)") == "2: b");
  CHECK(pieces("a = Relu(x) b = Tanh(a) d = Tanh(b) e = Relu(d) f = Tanh(e) y = Relu(f)") == "3: b d f");
  CHECK(pieces("a = Relu(x) b = Tanh(a) d = Tanh(a) y = Add(b, d)") == "2: b d");
  CHECK(pieces("k = Constant<value = float {1}>() b = Tanh(k) y = Add(x, b)") == "1:");
  CHECK(pieces("y = Relu(x)", "static_shapes = true") == "0:");
  CHECK(pieces(R"(a = Relu(x) y = If(c) <then_branch = t () => (float[N] p) { p = Tanh(a) },
                  else_branch = e () => (float[N] q) { q = Neg(a) }>)") == "2:");
}

TEST_CASE("The summary gives the pieces before and after") {
  const std::string model = chain_of({"Relu", "Tanh", "Relu", "Atan", "Relu"});
  const std::string profile = cat(kNoTanh, "\nops.Atan.absent = true");
  const Json json = Json::parse(run_on(model, profile, "- -o o.onnx --format json < m.onnxtxt").out);
  CHECK(json["before"]["partitions"] == 3);
  CHECK(json["after"]["partitions"] == 2);
  CHECK(json["after"]["splits"][0]["op"] == "Atan");
  CHECK(contains(run_on(model, profile, "m.onnxtxt -o o.onnx").out, "would run 2 pieces, split by 1 Atan"));
}

TEST_CASE("check gives each cause once, the worst first, and -v every node") {
  std::vector<std::string> ops(30, "Tanh");
  ops.emplace_back("Atan");
  const std::string profile = cat(kNoTanh, "\n[[ops.Atan.refuse]]\neffect = 'wrong'\noperands.input.rank = 1");
  const std::string text = run_on(chain_of(ops), profile, "check m.onnxtxt").out;
  CHECK(text.starts_with("refused: 1 node (1 Atan)\n"));
  CHECK(contains(
      text,
      "absent: 30 nodes (30 Tanh)\n  Tanh node 't1': the target lacks this operator; likewise t2, t3 and 27 more\n"));
  CHECK(lines_with(text, "way out") == 2);
  CHECK(lines_with(run_on(chain_of(ops), profile, "check m.onnxtxt -v").out, "lacks this operator") == 30);
  CHECK(lines_with(run_on(chain_of(ops), profile, "check m.onnxtxt --format github").out, "::error") == 2);
  CHECK(lines_with(run_on(chain_of(ops), profile, "check m.onnxtxt --format junit").out, "lacks this operator") == 30);
}

TEST_CASE("GitHub gets ten annotations at most, which the models share") {
  const std::vector<std::string> ops = split("Abs Acos Asin Atan Ceil Cos Erf Exp Floor Log Neg Sin Tan", ' ');
  std::string profile;
  for (const std::string& op : ops)
    profile += cat("[[ops.", op, ".refuse]]\nreason = 'no ", op, "'\noperands.input0.rank = 1\n");
  const std::string one = run_on(chain_of(ops), profile, "check m.onnxtxt --format github").out;
  CHECK(lines_with(one, "::error") == 10);
  CHECK(contains(one, "3 more causes"));
  const std::string two = run_on(chain_of(ops), profile, "check m.onnxtxt ./m.onnxtxt --format github").out;
  CHECK(lines_with(two, "::error file=m.") == 5);
  CHECK(lines_with(two, "::error file=./m.") == 5);
}

TEST_CASE("No real model fills more than a screen") {
  for (const char* target : {"nnapi", "opencv4", "caffe2"}) {
    const Ran ran =
        run_tensoropt({"check", source_path("testdata/models/adamw_step_dy18_static_noopt.onnx"), "--target", target});
    CHECK(ran.status == 1);
    CHECK(std::ranges::count(ran.out + ran.err, '\n') <= 40);
  }
}

TEST_CASE("The flags that check prints make a dynamic model static") {
  constexpr std::string_view kDynamic = R"(g (float[N,?] a, float[past] k, float["past + N"] m, float["it's $x"] o)
    => (float[] p, float[] q, float[] r, float[] s) <int64[1] i = {3}> { p = Relu(a) q = Gather(k, i) r = Relu(m) s = Relu(o) })";
  constexpr std::string_view kStatic = "static_shapes = true";
  const std::string flags =
      Json::parse(run_on(kDynamic, kStatic, "check m.onnxtxt --format json").out)["models"][0]["static_flags"];
  CHECK(flags == R"(--dim N=1 --input-shape a:1,1 --dim past=4 --dim 'it'\''s $x=1')");
  CHECK(contains(run_on(kDynamic, kStatic, "check m.onnxtxt").out, flags));
  CHECK(run_on(kDynamic, kStatic, "check m.onnxtxt " + flags).status == 0);
  constexpr std::string_view kInBlocks =
      "g (float[N,W] x) => (float[] y) <int64[3] s = {0,-1,16}> { y = Reshape(x, s) }";
  const std::string larger =
      Json::parse(run_on(kInBlocks, kStatic, "check m.onnxtxt --format json").out)["models"][0]["static_flags"];
  CHECK(run_on(kInBlocks, kStatic, "check m.onnxtxt " + larger).status == 0);
}
