#include "passes/legalize/named_broadcast.h"

#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

constexpr std::string_view kAdd = "g (float[4,N] a, float[N] b) => (float[4,N] y) { y = Add(a, b) }";

std::vector<Ints> sizes_of_calls(Model& model) {
  std::vector<Ints> sizes;
  for_each_node(model, [&](const Node& node) {
    if (node.op_type == "Broadcast") sizes.push_back(*node.ints_attr("broadcast_sizes"));
  });
  return sizes;
}

Rewritten named(std::string_view text) { return rewrite(text, {.named_broadcast = true}); }

// As docs/lowering.md gives it, with any last step.
std::string stored_model(std::string_view last_step) {
  return cat(R"(<ir_version: 8, opset_import: ["" : 13, "tensoropt" : 1]>
    g (float[4,2] a, float[2] b) => (float[4,2] y) { e = tensoropt.Broadcast<broadcast_sizes = [4]>(b) y = Add(a, e) }
    <domain: "tensoropt", opset_import: ["" : 13]>
    Broadcast <broadcast_sizes> (input) => (output) {
      sizes = Constant<value_ints: ints = @broadcast_sizes>()
      shape = Shape(input)
      target = Concat<axis = 0>(sizes, shape))",
             '\n', last_step, '}');
}

}  // namespace

TEST_CASE("Broadcast is written and read at each kind of opset") {
  for (const int opset : {8, 11, 12, 21}) {
    const Rewritten written = named(at_opset(opset, kAdd));
    CHECK(sizes_of_calls(*written.model) == std::vector<Ints>{{4}});
    optimize(*written.model, {});
    CHECK(operators_of(*written.model) == "Add");
    CHECK(written.model->opsets.size() == 1);
  }
}

TEST_CASE("What Broadcast cannot say stays Expand, and raises nothing") {
  for (const std::string_view graph : {"g (float[4,2] a, float[1,2] b) => (float[4,2] y) { y = Add(a, b) }",
                                       "g (float[N,2] a, float[2] b) => (float[N,2] y) { y = Add(a, b) }"}) {
    const Rewritten written = named(cat("<ir_version: 7, opset_import: [\"\" : 13]>", graph));
    CHECK(written.model->functions.empty());
    CHECK(written.model->ir_version == 7);
  }
}

TEST_CASE("Raising IR 3 for Broadcast makes no weight overridable") {
  const Rewritten written = named(R"(<ir_version: 3, opset_import: ["" : 8]>
    g (float[4,2] a, float[2] b, float[2] w) => (float[4,2] y) <float[2] w = {1,2}> { m = Mul(b, w) y = Add(a, m) })");
  CHECK(written.model->ir_version == 8);
  CHECK(written.model->graph.inputs().size() == 2);
}

TEST_CASE("Broadcast is written in subgraphs and functions") {
  const Rewritten written = named(R"(<ir_version: 8, opset_import: ["" : 18, "my" : 1]>
    g (bool c, float[4,2] a, float[2] b, float s) => (float[4,2] y) {
      y = If(c) <then_branch = t () => (float[4,2] p) { p = Mul(a, s) }, else_branch = e () => (float[4,2] q) { q = my.F(a, b) }> }
    <domain: "my", opset_import: ["" : 18]> F (u, v) => (w) { w = Sub(u, v) })");
  CHECK(sizes_of_calls(*written.model) == std::vector<Ints>{{4, 2}, {4}});
}

TEST_CASE("Only a function with the documented body is read back") {
  CHECK(rewrite(stored_model("output = Expand(input, target)")).operators == "Add");
  CHECK(rewrite(stored_model("n = Neg(input) output = Expand(n, target)")).operators.starts_with("Broadcast Add"));
}

TEST_CASE("check takes a model with Broadcast as explicit") {
  const TempFolder folder;
  const std::string plain = folder.write("plain.onnxtxt", at_opset(11, kAdd));
  const std::string written = folder.path("written.onnx");
  REQUIRE(run_tensoropt({plain, "-o", written, "--broadcast-op", "Broadcast"}).status == 0);
  CHECK(run_tensoropt({"check", plain, "--broadcast", "explicit"}).status == 1);
  CHECK(run_tensoropt({"check", written, "--broadcast", "explicit"}).status == 0);
}

TEST_CASE("Broadcast is not inlined on a second run that only legalizes") {
  const Rewritten written = rewrite("g () => (float[2] y) <float x = {0.5}, int64[1] s = {2}> { y = Expand(x, s) }",
                                    {.named_broadcast = true, .passes = {"spell-broadcasts"}});
  CHECK(sizes_of_calls(*written.model) == std::vector<Ints>{{2}});
}

TEST_CASE("Reading Broadcast back renames nothing in a subgraph") {
  CHECK_FALSE(sizes_of_calls(*named(R"(g (float[4] x, bool c) => (float[1,4] y) <int64[2] s = {1,4}> {
    wide = Expand(x, s)
    y = If(c) <then_branch = a () => (float[1,4] p) <float[1,4] const_1 = {1,2,3,4}> { p = Mul(wide, const_1) },
               else_branch = b () => (float[1,4] q) { q = Softmax(wide) }> })")
                                  .model)
                  .empty());
}

TEST_CASE("A target that a named broadcast shared is simplified on the first run") {
  const Rewritten written = rewrite(R"(g (float[K,B] a, float[1,K,1] b) => (float[1,K,B] y) <int64[1] one = {1}> {
    k = Shape<end = 1>(a) n = Shape<start = 1>(a) s = Concat<axis = 0>(one, k, n)
    p = Expand(a, s) q = Expand(b, s) y = Mul(p, q) })",
                                    {.named_broadcast = true, .passes = {"share-shapes"}});
  CHECK(sizes_of_calls(*written.model) == std::vector<Ints>{{1}});
}
