#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

// Whether the clause, on the operator of the graph's last node, refuses the graph.
bool refuses(std::string_view clause, std::string_view graph, int opset = 18) {
  const auto model = model_from(at_opset(opset, graph));
  const Options options = for_target(cat("[[ops.", model->graph.nodes().back().op_type, ".refuse]]\n", clause));
  analyze(*model, options);
  return !check(*model, options).empty();
}

std::string conv(std::string_view attributes) {
  return cat("g (float[1,1,8] x, float[1,1,3] w) => (float[1,1,?] y) { y = Conv", attributes, "(x, w) }");
}

std::string padding(std::string_view attributes) {
  return cat("g (float[4] x) => (float[6] y) <int64[2] p = {1,1}> { y = Pad", attributes, "(x, p) }");
}

constexpr std::string_view kGated =
    "g (float[2,1] a, float[2,3] b) => (float[2,3] y) { h = HardSigmoid(a) y = Mul(h, b) }";

}  // namespace

TEST_CASE("A clause holds only if all of its conditions do") {
  const char* clause = "operands.X.rank = 3\nattributes.pads = 'uneven'";
  CHECK(refuses(clause, conv("<pads = [0,2]>")));
  CHECK_FALSE(refuses(clause, conv("<pads = [1,1]>")));
  CHECK_FALSE(refuses("operands.X.rank = 4\nattributes.pads = 'uneven'", conv("<pads = [0,2]>")));
}

TEST_CASE("A clause sees an attribute's default, and an input that took its place") {
  CHECK(refuses("attributes.mode = 'constant'", padding("")));
  CHECK_FALSE(refuses("attributes.mode = ['reflect', 'edge']", padding("")));
  CHECK(refuses("attributes.mode = { not = 'constant' }", padding("<mode = \"edge\">")));
  CHECK(refuses("attributes.pads = { min = 1 }", padding("")));
  const char* softmax = "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) }";
  CHECK(refuses("attributes.axis = 'inner'", softmax, 11));
  CHECK_FALSE(refuses("attributes.axis = 'inner'", softmax, 13));
}

TEST_CASE("A clause sees an operand's producer, broadcast, type, constness and emptiness") {
  CHECK(refuses("operands.A = { producer = 'HardSigmoid', broadcast = true }", kGated));
  CHECK_FALSE(refuses("operands.B = { producer = 'HardSigmoid' }", kGated));
  CHECK_FALSE(refuses("operands.B = { broadcast = true }", kGated));
  CHECK(refuses("operands.A.type = ['float', 'int8']", kGated));
  CHECK_FALSE(refuses("operands.A.type = 'int8'", kGated));
  CHECK(refuses("operands.pads.constant = true", padding("")));
  CHECK_FALSE(refuses("operands.data.constant = true", padding("")));
  CHECK(refuses("operands.X.empty = true", "g (float[2,0] x) => (float[2,0] y) { y = Relu(x) }"));
  CHECK_FALSE(refuses("operands.X.empty = true", "g (float[2,1] x) => (float[2,1] y) { y = Relu(x) }"));
}

TEST_CASE("A clause sees the number of inputs and the opset") {
  CHECK(refuses("inputs = { min = 3 }", "g (float[2] x) => (float[2] y) { y = Sum(x, x, x) }"));
  CHECK_FALSE(refuses("inputs = { min = 3 }", "g (float[2] x) => (float[2] y) { y = Sum(x, x) }"));
  CHECK(refuses("opset = { max = 14 }", kGated, 14));
  CHECK_FALSE(refuses("opset = { max = 14 }", kGated, 15));
}

TEST_CASE("A bad clause is named by file and line, with what was expected") {
  const std::vector<std::pair<const char*, const char*>> mistakes{{"effect = 'wron'", "wrong"},
                                                                  {"attribute.mode = 'edge'", "attributes"},
                                                                  {"attributes.mod = 'edge'", "mode"},
                                                                  {"attributes.mode = 'reflec'", "reflect"},
                                                                  {"operands.dat.rank = 3", "data"},
                                                                  {"operands.data.rnk = 3", "rank"},
                                                                  {"operands.data.rank = '3'", "number"},
                                                                  {"operands.data.type = 'flaot'", "float"},
                                                                  {"inputs = { min = 3, max = 2 }", "above"},
                                                                  {"operands.data.producer = 'Sigmod'", "Sigmoid"}};
  for (const auto& [line, expected] : mistakes) {
    const TempFolder folder;
    const Ran ran =
        run_tensoropt({"report", "--target", folder.write("bad.toml", cat("name = 'x'\n[[ops.Pad.refuse]]\n", line))});
    INFO(line << ": " << ran.err);
    CHECK(ran.status == 2);
    CHECK(((contains(ran.err, "bad.toml:3") || contains(ran.err, "line 3")) && contains(ran.err, "bad.toml") &&
           contains(ran.err, expected)));
  }
}

TEST_CASE("What a profile implies is done without a flag") {
  const char* calling = R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float[N] x) => (float[?] y) { y = my.F(x) } <domain: "my", opset_import: ["" : 18]> F (a) => (b) { b = Concat<axis = 0>(a, a) })";
  CHECK(rewrite(calling, for_target("max_rank = 5")).operators == "F Concat");
  CHECK(rewrite(calling, for_target("functions = false")).operators == "Concat");
  CHECK(rewrite(calling, for_target("max_ir_version = 8")).model->ir_version == 8);
  CHECK(rewrite(calling, for_target("min_opset = 20")).result.opset_after == 20);
  CHECK(rewrite(kGated, for_target("stored_shapes = false")).model->graph.value_infos.empty());
  const char* scanning = R"(g (float[2] s, float[2,2] x) => (float[2] t) { t = Scan(s, x) <num_scan_inputs = 1,
    body = b (float[2] p, float[2] q) => (float[2] u) { u = Mul(p, q) }> })";
  CHECK(rewrite(scanning, for_target("subgraphs = false")).fired("scan-unrolled"));
}
