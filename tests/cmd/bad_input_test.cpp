#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using namespace std::string_view_literals;

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::string_view kCaps = "ulimit -t 60";  // its shadow memory would pass any cap
#else
constexpr std::string_view kCaps = "ulimit -t 10 -d 1000000";
#endif

void check_refused(std::string_view name, std::string_view contents, std::string_view cause) {
  const TempFolder folder;
  folder.write(name, contents);
  folder.write("out.onnx", "earlier");
  const Ran ran = run_script(folder, cat(kCaps, "; tensoropt ", name, " -o out.onnx"));
  INFO(cause << " in " << ran.err);
  CHECK(ran.status == 2);
  CHECK(contains(ran.err, name));
  CHECK(contains(ran.err, cause));
  CHECK(std::ranges::count(ran.err, '\n') == 1);
  CHECK(ran.out.empty());
  CHECK(read_file(folder.path("out.onnx")) == "earlier");
  CHECK(names_in(folder.path()) == cat(name, " out.onnx"));
}

void check_graph_refused(std::string_view graph, std::string_view cause) {
  check_refused("m.onnxtxt", at_opset(18, graph), cause);
}

std::string repeated(std::string_view text, int count) {
  return join(std::vector<std::string_view>(static_cast<size_t>(count), text), "");
}

}  // namespace

TEST_CASE("A file that is no model is named for what it is") {
  const std::string model = read_file(source_path("testdata/example.onnx"));
  check_refused("m.onnx", "", "empty");
  check_refused("m.onnx", model.substr(0, model.size() / 2), "truncated");
  check_refused("m.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull");
  check_refused("m.onnx", "\n<!DOCTYPE html>\n<html></html>", "HTML");
  check_refused("m.onnx", "\x1f\x8b\x08\0\0\0"sv, "gzip");
  check_refused("m.onnx", "PK\x03\x04 model.onnx", "zip");
  check_refused("m.pt", "PK\x03\x04 archive/data.pkl", "PyTorch");
  check_refused("m.pt", "\x80\x02\x8a\x0a", "PyTorch");
  check_refused("m.safetensors", "\x3c\0\0\0\0\0\0\0{\"w\":"sv, "safetensors");
  check_refused("m.safetensors", "\x08\x01\0\0\0\0\0\0{\"w\":"sv, "safetensors");
  check_refused("m.tflite", "\x1c\0\0\0TFL3"sv, "TFLite");
  check_refused("m.ort", "\x14\0\0\0ORTM"sv, ".ort");
  check_refused("m.onnx", "Entry not found", "not an ONNX model");
  check_refused("m.onnxtxt", "<ir_version: 10> g (", "not valid ONNX text");
}

TEST_CASE("A folder and a missing file are refused") {
  const TempFolder folder;
  const Ran on_folder = run_script(folder, "mkdir d; tensoropt ./d -o out.onnx");
  CHECK(on_folder.status == 2);
  CHECK(contains(on_folder.err, "'./d' is a folder"));
  const Ran on_nothing = run_script(folder, "tensoropt gone.onnx -o out.onnx");
  CHECK(on_nothing.status == 2);
  CHECK(contains(on_nothing.err, "'gone.onnx': No such file"));
}

TEST_CASE("A broken model is refused with the cause") {
  check_graph_refused("g (float x) => (float y) { a = Add(x, y) y = Neg(a) }", "cycle");
  check_graph_refused("g (float x) => (float y) { y = Add(x, ghost) }", "'ghost', which is undefined");
  check_graph_refused("g (float x) => (float y) { z = Neg(x) }", "'y' is undefined");
  check_graph_refused("g (float x) => (float y) { y = Neg(x) y = Abs(x) }", "'y' is defined twice");
  check_graph_refused("g (float[2] a, float[3] b) => (float[3] y) { y = Add(a, b) }", "broadcast");
  check_graph_refused("g () => (float y) <float[4294967296,4294967296] w = {1}> { y = Neg(w) }", "overflow");
  check_graph_refused("g () => (float[3] y) <float[3] w = {1,2}> { y = Neg(w) }", "call for 12 bytes");
  check_graph_refused("g () => (float[3] y) <int64[99999999999] w = {1}> { y = Neg(w) }", "call for");
  check_refused("m.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 18, "l" : 1]>
    g (float x) => (float y) { y = l.F(x) }
    <domain: "l", opset_import: ["l" : 1]> F (a) => (b) { b = l.G(a) }
    <domain: "l", opset_import: ["l" : 1]> G (a) => (b) { b = l.F(a) })",
                "itself");
}

TEST_CASE("A model past a limit is refused") {
  check_graph_refused(cat("g (float[1", repeated(",1", 64), "] x) => (float y) { y = Neg(x) }"), "more than 64 dims");
  for (const int depth : {70, 20'000}) {
    check_graph_refused(cat("g (", repeated("seq(", depth), "float", repeated(")", depth), " x) => (float x) {}"),
                        "nested");
    check_graph_refused(cat("g (bool c) => (bool y) {", repeated("y = If(c) <then_branch = t () => (bool y) {", depth),
                            "y = Not(c)", repeated("}>", depth), '}'),
                        "nested");
  }
}

TEST_CASE("No cut or changed byte makes it crash") {
  const std::string model = read_file(source_path("testdata/example.onnx"));
  const TempFolder folder;
  std::vector<std::string> arguments{"--out-dir", folder.path("out"), "-q"};
  for (size_t at = 0; at < model.size(); at += 5) {
    std::string changed = model;
    changed[at] = static_cast<char>(changed[at] ^ (1 << (at % 8)));
    arguments.push_back(folder.write(cat("changed", at), changed));
    if (at % 50 == 0) arguments.push_back(folder.write(cat("cut", at), model.substr(0, at)));
  }
  const Ran ran = run_tensoropt(arguments);
  INFO(ran.err);
  CHECK(ran.status == 2);
}

TEST_CASE("What real files get wrong is read all the same") {
  const auto operators_after = [](const std::string& text, std::string_view warning = "") {
    const Ran ran = run_tensoropt({"-", "-o", "-"}, text);
    INFO(text << ran.err);
    REQUIRE(ran.status == 0);
    CHECK(contains(ran.err, warning));
    const TempFolder folder;
    folder.write("m.onnx", ran.out);
    REQUIRE(run_script(folder, "tensoropt m.onnx -o m.onnxtxt --passes none").status == 0);
    return operators_of(*model_from(read_file(folder.path("m.onnxtxt"))));
  };
  CHECK(operators_after(at_opset(18, "g (float x) => (float y) { y = Sin(a) a = Cos(x) }")) == "Cos Sin");
  CHECK(operators_after(at_opset(18, "g (float[2] x) => (float[7,7] y) { a = Identity(x) y = Sin(a) }")) == "Sin");
  CHECK(operators_after(at_opset(18, "g (float[2] x) => (float[] y) { a = Identity(x) y = Sin(a) }")) == "Sin");
  CHECK(operators_after(at_opset(18, "g (float[-1,-1] x) => (float[-1,-1] y) { y = Sin(x) }")) == "Sin");
  CHECK(operators_after(at_opset(18, "g (float x) => (float y) { a = Identity(x, x) y = Sin(a) }"), "warning") ==
        "Identity Sin");
  CHECK(contains(operators_after(at_opset(99, "g (float x) => (float y) { y = Sin(x) }"), "warning"), "Sin"));
}

TEST_CASE("Ordinary variation in paths and text is no error") {
  const TempFolder folder;
  const std::string input = folder.write("模型 one.ONNX", read_file(source_path("testdata/example.onnx")));
  CHECK(run_tensoropt({input, "-o", folder.path("résultat 1.ONNXTXT"), "--verify"}).status == 0);
  CHECK(read_file(folder.path("résultat 1.ONNXTXT")).starts_with('<'));

  const std::string text = read_file(source_path("testdata/example.onnxtxt"));
  const std::string wanted = run_tensoropt({input, "-o", "-"}).out;
  for (const std::string& variant : {text, "\xef\xbb\xbf" + join(split(text, '\n'), "\r\n"), text + "# the end"}) {
    const bool same = run_tensoropt({folder.write("v.onnxtxt", variant), "-o", "-"}).out == wanted;
    CHECK(same);
  }
}
