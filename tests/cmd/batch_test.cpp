#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "tests/helpers/files.h"

using namespace tensoropt::test;

TEST_CASE("Many models: it carries on past a bad one, and sums up") {
  const TempFolder folder;
  folder.write("a.onnx", read_file(source_path("testdata/example.onnx")));
  folder.write("b.onnx", "");
  write_external_model(folder, "c.onnx", "c.bin");
  const Ran ran = run_script(folder, "tensoropt *.onnx --out-dir new/small -j 2 --verify --summary new/small/all.json");
  CHECK(ran.status == 2);
  CHECK(contains(ran.err, "error: b.onnx: the file is empty"));
  CHECK(contains(ran.out, "Wrote 2 of 3 models"));
  CHECK(names_in(folder.path("new/small")) == "a.onnx all.json c.onnx c.onnx.data");
  CHECK(op_and_weight(folder.path("new/small/c.onnx")) == "Add 2");
  CHECK(run_script(folder, "tensoropt a.onnx -o alone && cmp alone new/small/a.onnx").status == 0);

  const auto json = nlohmann::json::parse(read_file(folder.path("new/small/all.json")));
  CHECK(json["written"] == 2);
  CHECK(json["failed"] == 1);
  CHECK(json["models"][0]["summary"]["verification"]["verdict"] == "equal");
  CHECK(json["models"][1]["status"] == 2);
  CHECK(run_script(folder, "tensoropt a.onnx c.onnx --out-dir again").status == 0);
}

TEST_CASE("Many models: it carries on past a crash") {
  const TempFolder folder;
  write_external_model(folder, "a.onnx", "w.bin");
  write_external_model(folder, "b.onnx", "w.bin");
  // The first model's process waits at a pipe that nobody reads.
  const Ran ran = run_script(folder, R"(mkdir o; mkfifo o/a.onnx
    "$0" a.onnx b.onnx --out-dir o -j 1 & parent=$!
    for try in {1..3000}; do
      child=$(grep -ls "^PPid:.$parent$" /proc/[0-9]*/status | cut -d/ -f3)
      [[ -n $child ]] && break || sleep 0.01
    done
    kill -SEGV "${child:-$parent}"; wait $parent)");
  CHECK(ran.status == 3);
  CHECK(contains(ran.err, "a.onnx: internal error: crashed"));
  CHECK(op_and_weight(folder.path("o/b.onnx")) == "Add 2");
}

TEST_CASE("Many models: clashes are refused before any work") {
  const TempFolder folder;
  REQUIRE(run_script(folder, "mkdir x y").status == 0);
  write_external_model(folder, "x/m.onnx", "m.onnx.data");
  write_external_model(folder, "x/n.onnx", "m.onnx.data");
  write_external_model(folder, "y/m.onnx", "w.bin");
  const auto check_refused = [&](const std::string& arguments, std::string_view cause) {
    const Ran ran = run_script(folder, "tensoropt " + arguments);
    INFO(ran.err);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, cause));
    CHECK(names_in(folder.path()) == "x y");
    CHECK(op_and_weight(folder.path("x/n.onnx")) == "Add 2");
  };
  check_refused("x/m.onnx y/m.onnx --out-dir o", "would both be written to 'o/m.onnx'");
  check_refused("x/m.onnx x/n.onnx --out-dir x", "holds the weights of 'x/n.onnx'");
  check_refused("x/m.onnx y/m.onnx -o o", "--out-dir");
  check_refused("x/m.onnx -o o --out-dir p", "not both");
  check_refused("- --out-dir o", "pipe");
  check_refused("x/m.onnx --out-dir o --skip dead-cod", "no pass");
}

TEST_CASE("Many models: a dim that only some have is no error, but one that none has is") {
  const TempFolder folder;
  write_graph(folder, "a.onnxtxt", "g (float[batch] x) => (float[batch] y) { y = Relu(x) }");
  write_graph(folder, "b.onnxtxt", "g (float[seq] x) => (float[seq] y) { y = Relu(x) }");
  CHECK(run_script(folder, "tensoropt *.onnxtxt --out-dir o --dim batch=2,seq=3 --verify").status == 0);
  CHECK(contains(read_file(folder.path("o/a.onnxtxt")), "float[2] x"));
  CHECK(contains(read_file(folder.path("o/b.onnxtxt")), "float[3] x"));
  CHECK(run_script(folder, "tensoropt check *.onnxtxt --target webnn --dim batch=2,seq=3").status == 0);
  const Ran misspelt = run_script(folder, "tensoropt *.onnxtxt --out-dir p --dim seq=3,bacth=2");
  CHECK(misspelt.status == 2);
  CHECK(contains(misspelt.err, "no input has a dim named 'bacth'; did you mean 'batch'?"));
  CHECK(run_script(folder, "tensoropt a.onnxtxt -o p.onnx --dim seq=3").status == 2);
}
