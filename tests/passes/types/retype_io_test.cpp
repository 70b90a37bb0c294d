#include <catch2/catch_test_macros.hpp>

#include "ir/onnx/read.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

constexpr std::string_view kProfile = R"(types = ["float", "int32"]
io_types = ["float", "int32"])";

}  // namespace

TEST_CASE("--retype-io gives the interface the target's types, and verifies on converted inputs") {
  const TempFolder folder;
  const std::string model =
      write_graph(folder, "m.onnxtxt", R"(g (int64[3] ids, bool[3] keep) => (float[3] y, int64[3] next)
    <float[5] table = {1,2,3,4,5}, int64 one = {1}> { row = Gather(table, ids) share = Cast<to = 1>(keep) y = Mul(row, share) next = Add(ids, one) })");
  const std::vector<std::string> command{
      model, "-o", folder.path("o.onnx"), "--target", folder.write("t.toml", kProfile), "--strict", "--verify"};
  const Ran kept = run_tensoropt(command);
  CHECK(kept.status == 1);
  CHECK(contains(kept.err, "--retype-io"));
  std::vector<std::string> retyping = command;
  retyping.emplace_back("--retype-io");
  const Ran ran = run_tensoropt(retyping);
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  CHECK(contains(ran.out, "next"));
  const auto result = read_model(folder.path("o.onnx"));
  CHECK(operators_of(*result) == "Gather Cast Mul Add");
  CHECK(result->graph.inputs()[0]->declared->type->elem == ElemType::kInt32);
  CHECK(result->graph.output_infos[1].type->elem == ElemType::kInt32);
}

TEST_CASE("An output that may not fit keeps its type") {
  Options options = for_target(kProfile);
  options.retype_io = true;
  const auto model = model_from("g (int64[2] x) => (int64[2] y) { y = Mul(x, x) }");
  const Result result = optimize(*model, options);
  CHECK(result.retyped.size() == 1);
  CHECK(model->graph.output_infos[0].type->elem == ElemType::kInt64);
  CHECK_FALSE(result.findings.empty());
}

TEST_CASE("A promise about an input's values that is no bound, or can never hold, is refused") {
  const TempFolder folder;
  const std::string model = write_graph(folder, "m.onnxtxt", "g (int64[2] x) => (int64[2] y) { y = Abs(x) }");
  const auto error_for = [&](const char* promise) {
    return run_tensoropt({model, "-o", folder.path("o.onnx"), "--assume", promise}).err;
  };
  CHECK(contains(error_for("3 < x < 4"), "can never hold"));
  CHECK(contains(error_for("2*x < 4"), "bound the values of 'x' by numbers"));
  CHECK(error_for(" 10 >= x > -1 ").empty());
}
