// No command replaces a file that it reads, or one of its outputs with another.
#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/files.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("A summary, a report, a dump or a model replaces no input and no other output") {
  for (const char* command :
       {"report m.onnx -o m.bin", "m.onnx -o o.onnx --summary m.bin", "m.onnx --out-dir o --summary m.bin",
        "m.onnx -o o.onnx --summary o.onnx.data", "m.onnx --out-dir o --summary o/m.onnx",
        "m.onnx --out-dir o --summary o/m.onnx.data", "m.onnx -o o.onnx --target p.toml --summary p.toml",
        "m.onnx -o p.toml --target p.toml", "report --config c.toml -o c.toml", "report --config c.toml -o p.toml",
        "001-dead-code.onnx -o o.onnx --dump-after-each .", "m.onnx link.onnx --out-dir other"}) {
    const TempFolder folder;
    write_external_model(folder, "m.onnx", "m.bin");
    folder.write("p.toml", "max_rank = 5");
    folder.write("c.toml", "target = 'p.toml'");
    REQUIRE(run_script(folder,
                       "mkdir other; tensoropt m.onnx -o - > other/m.onnx; ln -s other/m.onnx link.onnx; "
                       "cp m.onnx 001-dead-code.onnx")
                .status == 0);
    const auto contents = [&] { return run_script(folder, "find . -type f | sort | xargs cksum").out; };
    const std::string before = contents();
    const Ran ran = run_script(folder, cat("tensoropt ", command));
    INFO(command << ": " << ran.err);
    CHECK(ran.status == 2);
    CHECK((contains(ran.err, "would overwrite") || contains(ran.err, "would replace")));
    CHECK(contents() == before);
  }
}

TEST_CASE("An earlier summary beside the model is replaced") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "m.bin");
  folder.write("o.onnx.json", "earlier");
  CHECK(run_script(folder, "tensoropt m.onnx -o o.onnx --summary o.onnx.json").status == 0);
  CHECK(read_file(folder.path("o.onnx.json")).starts_with('{'));
}

TEST_CASE("A path that names an open file adds to it") {
  for (const char* redirected : {"/dev/stdout >> log", "/dev/fd/3 3>> log", "link 3>> log"}) {
    const TempFolder folder;
    write_graph(folder, "m.onnxtxt", "g (float x) => (float y) { y = Neg(x) }");
    folder.write("log", "earlier\n");
    INFO(redirected);
    CHECK(run_script(folder, cat("ln -s /proc/self/fd/3 link; tensoropt m.onnxtxt -o o.onnx -q --summary ", redirected))
              .status == 0);
    CHECK(read_file(folder.path("log")).starts_with("earlier\n{"));
  }
}

TEST_CASE("A profile that is reached through extends is not replaced") {
  const TempFolder folder;
  write_graph(folder, "m.onnxtxt", "g (float x) => (float y) { y = Neg(x) }");
  folder.write("base.toml", "max_rank = 5");
  folder.write("middle.toml", "extends = 'base.toml'");
  folder.write("p.toml", "extends = 'middle.toml'");
  CHECK(run_script(folder, "tensoropt m.onnxtxt -o base.toml --target p.toml").status == 2);
  CHECK(run_script(folder, "tensoropt report -o base.toml --target p.toml").status == 2);
  CHECK(read_file(folder.path("base.toml")) == "max_rank = 5");
}

TEST_CASE("Of two runs with external data on one output, one wins whole") {
  const TempFolder folder;
  write_external_model(folder, "a.onnx", "a.bin", "Add", 2);
  write_external_model(folder, "b.onnx", "b.bin", "Mul", 3);
  for (int round = 0; round < 300; ++round) {
    run_script(folder, "for m in a b; do tensoropt $m.onnx -o o.onnx --external-data -q & done; wait");
    const std::string written = op_and_weight(folder.path("o.onnx"));
    INFO("round " << round << ": " << written);
    REQUIRE((written == "Add 2" || written == "Mul 3"));
  }
}
