#include <catch2/catch_test_macros.hpp>

#include "tests/helpers/files.h"

using namespace tensoropt::test;

TEST_CASE("The words that newcomers try lead somewhere") {
  CHECK(run_tensoropt({"help"}).out == run_tensoropt({"--help"}).out);
  CHECK(contains(run_tensoropt({"optimize", "model.onnx"}).err, "tensoropt MODEL -o OUT"));
  CHECK(contains(run_tensoropt({"completion", "zhs"}).err, "did you mean 'zsh'?"));
}

TEST_CASE("A reader that leaves early gets no message, and a full disk does") {
  const TempFolder folder;
  const Ran closed = run_script(folder, "exec 3> >(:); wait $!; tensoropt passes >&3");
  CHECK(closed.status == 2);
  CHECK(closed.err.empty());
  CHECK(contains(run_script(folder, "tensoropt passes > /dev/full").err, "No space left"));
}

TEST_CASE("A model's page starts with the outcome for each target") {
  const std::string page = run_tensoropt({"report", source_path("testdata/pooling.onnx"), "--target=opencv4",
                                          "--dim=batch=1", "--format=html"})
                               .out;
  CHECK(contains(page, R"(<b>opencv4</b>: 2 problems now, <span class="key yes">0 after optimizing)"));
}
