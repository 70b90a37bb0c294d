#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "support/text.h"
#include "tests/helpers/files.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

// A folder with m.onnxtxt, and with project/t.toml for --config.
struct Project {
  TempFolder folder;

  explicit Project(std::string_view config) {
    std::filesystem::create_directory(folder.path("project"));
    folder.write("project/t.toml", config);
    write_graph(folder, "m.onnxtxt", R"(g (float[batch,seq] "input.1", float[2,2] m, float lr) =>
      (float[batch,seq] y, float[2,2] z) { t = Identity("input.1") y = Relu(t) s = Sigmoid(lr) z = Mul(m, s) })");
  }

  Ran run(const std::string& arguments) const {
    return run_script(folder, cat("tensoropt ", arguments, " --config project/t.toml"));
  }

  std::string optimized(const std::string& arguments = "") const {
    const Ran ran = run("m.onnxtxt -o out.onnxtxt " + arguments);
    INFO(ran.err);
    REQUIRE(ran.status == 0);
    return read_file(folder.path("out.onnxtxt"));
  }

  // What the same options give when they are typed.
  std::string typed(const std::string& arguments) const {
    REQUIRE(run_script(folder, "tensoropt m.onnxtxt -o typed.onnxtxt " + arguments).status == 0);
    return read_file(folder.path("typed.onnxtxt"));
  }
};

}  // namespace

TEST_CASE("A configuration file gives what its options would") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"target = 'No_Scalars'\nlift-io = true", "--target no-scalars --lift-io"},
      {"\xef\xbb\xbfOpset = 19\r\n[optimize]\r\nfold_limit = 0\r\n", "--opset 19 --fold-limit 0"},
      {"dim = { batch = 2, seq = 3 }", "--dim batch=2,seq=3"},
      {"dim = ['batch=2', 'seq=3']", "--dim batch=2,seq=3"},
      {"[input-shape]\ninput.1 = ['n', 4]", "--input-shape input.1:n,4"},
      {"bind = { lr = 1e-7, m = [[1, 2], [3, 4.5]] }", "--bind lr=1e-7 --bind m=1,2,3,4.5"},
      {"passes = []", "--passes none"},
      {"skip = 'no-ops, infer-shapes'", "--skip no-ops,infer-shapes"},
      {"opset = 19\n[optimize]\nopset = 20\n[check]\nopset = 21", "--opset 20"},
  };
  for (const auto& [config, options] : cases) {
    INFO(config);
    const Project project(config);
    CHECK(project.optimized() == project.typed(options));
    CHECK(project.optimized() != project.typed(""));
  }
}

TEST_CASE("The command line wins over a configuration file") {
  const Project project(
      "opset = 19\nskip = ['no-ops']\ndim = { batch = 2, seq = 3 }\nout-dir = 'small'\n"
      "target = 'no-scalars'\nlift-io = true\nbest-effort = true");
  CHECK(project.optimized("--opset 20 --skip casts --dim seq=7 --lift-io=false") ==
        project.typed("--opset 20 --skip casts --dim batch=2,seq=7 --target no-scalars --best-effort"));
  CHECK(names_in(project.folder.path("project")) == "t.toml");
}

TEST_CASE("A command's table wins over a rival option at the top") {
  const Project project("out-dir = 'small'\n[optimize]\noutput = 'one.onnx'");
  CHECK(project.run("m.onnxtxt").status == 0);
  CHECK(names_in(project.folder.path("project")) == "one.onnx t.toml");
}

TEST_CASE("An assumption may speak of a dim that is then fixed") {
  const Project project("assume = ['1 <= batch <= 8', 'seq >= batch']");
  CHECK(project.run("m.onnxtxt -o o.onnx --dim batch=2 --verify").status == 0);
  CHECK(contains(project.run("m.onnxtxt -o o.onnx --dim batch=9").err, "can never hold"));
}

TEST_CASE("A tolerance in a configuration file turns verifying on, unless that is refused") {
  const Project project("rtol = 1e-3");
  CHECK(contains(project.run("m.onnxtxt -o o.onnx").out, "Verified"));
  CHECK_FALSE(contains(project.run("m.onnxtxt -o o.onnx --verify=false").out, "Verified"));
}

TEST_CASE("Paths in a configuration file start from its folder") {
  const Project project("target = 'npu.toml'\nout-dir = 'small'\n[report]\noutput = 'r.csv'");
  project.folder.write("project/npu.toml", "name = 'beside'");
  project.folder.write("npu.toml", "name = 'here'");
  CHECK(project.run("m.onnxtxt").status == 0);
  CHECK(project.run("report").status == 0);
  CHECK(names_in(project.folder.path("project")) == "npu.toml r.csv small t.toml");
  CHECK(contains(project.run("check m.onnxtxt").out, "legal for beside"));
  CHECK(contains(project.run("check m.onnxtxt --target npu.toml").out, "legal for here"));
  CHECK(contains(run_script(project.folder, "tensoropt check m.onnxtxt --config <(cat project/t.toml)").out, "here"));
}

TEST_CASE("Each command takes its own part of a configuration file") {
  const Project project("dim.batch = 5\nverify = true\ntimeout = 0\n[shapes]\nformat = 'json'\n[probe]\nrun = 'x'");
  CHECK(contains(project.run("shapes m.onnxtxt").out, R"("type": "float[5,seq]")"));
  CHECK(project.run("verify m.onnxtxt m.onnxtxt").status == 0);
  CHECK(project.run("report --op Relu").status == 0);
  CHECK(project.run("report --op Relu --dim batch=1").status == 2);
  CHECK(contains(project.run("probe").err, "--run lacks {model}"));
}

TEST_CASE("A mistake in a configuration file is named with its line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"lift-oi = true", "unknown key 'lift-oi'; did you mean 'lift-io'?"},
      {"[chek]", "unknown table 'chek'; did you mean 'check'?"},
      {"check.taget = 'webnn'", "[check] has no key 'taget'; did you mean 'target'?"},
      {"check.verify = true", "[check] has no key 'verify'; move it under [optimize]"},
      {"output = 'o.onnx'", "'output' means something else to each command; move it under [optimize] or [report]"},
      {"config = 't.toml'", "unknown key 'config'"},
      {"verify = 'yes'", "'verify' must be true or false"},
      {"opset = '17'", "'opset' must be a whole number"},
      {"opset = -1", "--opset needs a whole number of 0 or more"},
      {"rtol = 'small'", "'rtol' must be a number"},
      {"target = ['webnn']", "'target' must be one piece of text"},
      {"skip = [1]", "'skip' must be text in quotes, or a list"},
      {"skip = ['no-ops', 'cast']", "there is no pass 'cast'; did you mean 'casts'?"},
      {"passes = 'no-op'", "there is no pass 'no-op'; did you mean 'no-ops'?"},
      {"dim.batch = 1.5", "'batch' in 'dim' must be a whole number"},
      {"bind.lr = 2020-01-01", "'lr' in 'bind' must be a number"},
      {"broadcast = 'explict'", "--broadcast cannot be 'explict'; did you mean 'explicit'?"},
      {"fold-limit = 'big'", "--fold-limit needs a size"},
      {"target = 'webn'", "there is no target 'webn' and no file 'project/webn'; did you mean 'webnn'?"},
      {"ops.Relu.scalar = false", "this belongs in a target's profile"},
      {"target = webnn", ""},
  };
  for (const auto& [line, message] : cases) {
    const Project project("# a comment\n" + line);
    const Ran ran = project.run("m.onnxtxt -o out.onnx");
    INFO(line << ": " << ran.err);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, "project/t.toml:2: " + message));
    CHECK(names_in(project.folder.path()) == "m.onnxtxt project");
  }
  CHECK(contains(Project("lift-io = true\nlift_io = false").run("check m.onnxtxt").err, "set twice"));
  CHECK(contains(Project("\n").run("check m.onnxtxt").err, "the file is empty"));
  CHECK(contains(run_tensoropt({"report", "--config", "absent.toml"}).err, "absent.toml"));
}
