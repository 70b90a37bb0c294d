#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "ir/onnx/read.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

struct WithExample {
  WithExample() { folder.write("m.onnx", read_file(source_path("testdata/example.onnx"))); }

  Ran run(const std::string& script) const { return run_script(folder, script); }
  std::string on_terminal(const std::string& arguments, const std::string& variables = "") const {
    return run(cat("P=$0 TERM=xterm NO_COLOR= ", variables, " script -qec '\"$P\" ", arguments, "' /dev/null")).out;
  }

  TempFolder folder;
};

}  // namespace

TEST_CASE_METHOD(WithExample, "The example shrinks, and the table and the JSON say how") {
  const Ran ran = run("tensoropt m.onnx -o out.onnx --verify --summary s.json");
  REQUIRE(ran.status == 0);
  CHECK(ran.err.empty());
  CHECK(operators_of(*read_model(folder.path("out.onnx"))) == "Sigmoid MatMul Mul Reshape");
  for (const char* part : {"Expand", "Verified in", "Wrote out.onnx"}) CHECK(contains(ran.out, part));
  const auto json = nlohmann::json::parse(read_file(folder.path("s.json")));
  CHECK(json["before"]["nodes"] == 13);
  CHECK(json["after"]["nodes"] == 4);
  CHECK(json["after"]["bytes"] == read_file(folder.path("out.onnx")).size());
  CHECK(json["verification"]["verdict"] == "equal");
  CHECK(run("tensoropt m.onnx -o out.onnx -q").out.empty());
}

TEST_CASE_METHOD(WithExample, "Pipes carry the model, and nothing else") {
  const Ran ran = run(R"(set -eo pipefail; tensoropt m.onnx -o out.onnx
    cat m.onnx | tensoropt - -o - --verify | cmp - out.onnx
    tensoropt <(cat m.onnx) -o /dev/stdout | cmp - out.onnx
    cat out.onnx | tensoropt verify m.onnx -)");
  INFO(ran.err);
  CHECK(ran.status == 0);
}

TEST_CASE_METHOD(WithExample, "Each dump is a model with the same results") {
  const Ran ran = run(R"(set -e; tensoropt m.onnx -o out.onnx --dump-after-each d -q; tensoropt m.onnx -o plain.onnx -q
    cmp out.onnx plain.onnx
    for dump in d/*; do tensoropt verify m.onnx "$dump" -q; done)");
  INFO(ran.err);
  CHECK(ran.status == 0);
  CHECK(names_in(folder.path("d")).starts_with("001-"));
  CHECK(contains(names_in(folder.path("d")), "simplify.onnx"));
}

TEST_CASE_METHOD(WithExample, "Help, version and mistakes") {
  const Ran help = run("tensoropt --help");
  CHECK(help.status == 0);
  for (const char* part : {"Examples:", "--out-dir", "Exit status"}) CHECK(contains(help.out, part));
  CHECK(run("tensoropt --version").out.starts_with("tensoropt 0."));
  for (const auto& [arguments, cause] : {std::pair{"m.onnx", "-o OUT"},
                                         {"m.onnx -o o --verfy", "'--verify'"},
                                         {"m.onnx -o o --summary m.onnx", "would overwrite"},
                                         {"m.onnx -o .", "is a folder"}}) {
    const Ran ran = run(cat("tensoropt ", arguments));
    INFO(ran.err);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, cause));
  }
  CHECK(names_in(folder.path()) == "m.onnx");
}

TEST_CASE_METHOD(WithExample, "Colour and the progress bar are for a terminal only") {
  CHECK(contains(on_terminal("m.onnx -o out.onnx"), "\x1b[0m"));
  CHECK_FALSE(contains(on_terminal("m.onnx -o out.onnx", "NO_COLOR=1"), "\x1b[0m"));
  write_graph(folder, "slow.onnxtxt", R"(g (float x) => (float y) <bool yes = {1}>
    { y = Loop("", yes, x) <body = b (int64 i, bool c, float a) => (bool d, float s) { d = Identity(c) s = Sin(a) }> })");
  CHECK(contains(on_terminal("slow.onnxtxt -o out.onnx --timeout 1"), "<=>"));
  const Ran piped = run("tensoropt slow.onnxtxt -o out.onnx --timeout 1");
  CHECK((piped.out + piped.err).find_first_of("\x1b\r") == std::string::npos);
}
