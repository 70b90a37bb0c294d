#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ir/converted.h"
#include "ir/onnx/read.h"
#include "ir/runtime/npz_writer.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

struct Halved {
  Ran ran;
  nlohmann::json summary;
  std::unique_ptr<Model> model;
  // The operators that stayed in float.
  std::string kept;
};

// With --verify, on made-up inputs or on this x.
Halved halve(std::string_view graph, std::vector<std::string> flags = {}, const std::vector<double>& x = {}) {
  const TempFolder folder;
  if (!x.empty())
    flags.push_back(
        "--inputs=" +
        folder.write("x.npz",
                     encode_npz({{"x", {.tensor = Tensor::from_doubles(ElemType::kFloat, {std::ssize(x)}, x)}}})));
  flags.insert(flags.end(),
               {graph[0] == '<' ? folder.write("m.onnxtxt", graph) : write_graph(folder, "m.onnxtxt", graph), "-o",
                folder.path("o.onnx"), "--float16", "--verify", "--format=json"});
  Halved halved{run_tensoropt(flags)};
  halved.summary = nlohmann::json::parse(halved.ran.out);
  if (halved.ran.status == 0) halved.model = read_model(folder.path("o.onnx"));
  std::vector<std::string> kept;
  for (const auto& each : halved.summary.value("kept_float", nlohmann::json::array())) kept.push_back(each["op"]);
  halved.kept = join(kept, " ");
  return halved;
}

void check_kept(std::string_view graph, std::string_view kept, const std::vector<double>& x = {}) {
  const Halved halved = halve(graph, {}, x);
  INFO(graph << '\n' << halved.ran.err);
  CHECK(halved.ran.status == 0);
  CHECK(halved.kept == kept);
}

constexpr std::string_view kLayer =
    "g (float[2] x) => (float[2] y) <float[2,2] w = {300,1,2,3}> { [product] p = MatMul(x, w) y = Relu(p) }";

}  // namespace

TEST_CASE("Weights and activations become half, and the interface stays") {
  const Halved halved = halve(kLayer);
  REQUIRE(halved.ran.status == 0);
  CHECK(operators_of(*halved.model) == "Cast MatMul Relu Cast");
  CHECK(halved.model->graph.initializers().at(0)->data->elem == ElemType::kFloat16);
  CHECK(halved.model->graph.output_infos[0].type->elem == ElemType::kFloat);
  CHECK(halved.kept.empty());
}

TEST_CASE("--retype-io halves the interface, and lists it") {
  const Halved halved = halve(kLayer, {"--retype-io"});
  REQUIRE(halved.ran.status == 0);
  CHECK(operators_of(*halved.model) == "MatMul Relu");
  CHECK(halved.summary["retyped"].size() == 2);
}

TEST_CASE("What would overflow, vanish or lose its digits stays in float, as far as it must") {
  check_kept(R"(g (float[2] x) => (float[2] y) <float tiny = {1e-12}> { a = Relu(x) s = Mul(a, a) m = ReduceMean(s)
    e = Add(m, tiny) r = Sqrt(e) n = Div(a, r) y = Tanh(n) })",
             "Mul ReduceMean Add Sqrt Div", {300, 400});
  check_kept(
      R"(g (float[2] x, bool[2] hide) => (float[2] y) <float low = {-3.4e38}> { a = Tanh(x) m = Where(hide, low, a)
    p = Softmax(m) y = Mul(p, a) })",
      "Where Softmax");
  check_kept("g (float[2] x) => (float[2] y) <float rate = {1000.3}> { a = Mul(x, rate) s = Sin(a) y = Relu(s) }",
             "Mul Sin");
  check_kept("g (float[n] x) => (float[n] y) { size = Size(x) n = Cast<to = 1>(size) d = Div(x, n) y = Relu(d) }",
             "Cast Div");
  check_kept("g (float[100] x) => (float[100] y) { a = Abs(x) s = ReduceSum(a) y = Div(x, s) }", "ReduceSum Div");
  check_kept("g (float[10] x) => (float[10] y) { a = Abs(x) s = ReduceSum(a) y = Div(x, s) }", "");
}

TEST_CASE("A scatter stays in float only if it reduces") {
  const auto scatter = [](std::string_view reduction) {
    return cat(
        "g (float[2] x) => (float[2] y) <int64[2] at = {1, 0}> { a = Sigmoid(x) s = ScatterElements<reduction = \"",
        reduction, "\">(a, at, a) y = Tanh(s) }");
  };
  check_kept(scatter("add"), "ScatterElements");
  check_kept(scatter("none"), "");
}

TEST_CASE("A reduction of no elements stays in float") {
  check_kept("g (float[2,0] x) => (float[2,1] y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }", "ReduceSum");
}

TEST_CASE("A run on the user's inputs shows what no rule foresees") {
  check_kept(kLayer, "", {1, 2});
  check_kept(kLayer, "MatMul Relu", {500, 2});
  check_kept(kLayer, "MatMul Relu", {1e-8, 1e-8});
}

TEST_CASE("No value goes through half between two float nodes") {
  const Halved halved = halve("g (float[2,3] x) => (float[3,2] y) { a = Tanh(x) t = Transpose(a) y = Softmax(t) }",
                              {"--keep-float=tanh,Soft*"});
  REQUIRE(halved.ran.status == 0);
  CHECK(operators_of(*halved.model) == "Tanh Transpose Softmax");
  CHECK(contains(halve(kLayer, {"--keep-float=prodcut"}).ran.err, "did you mean 'product'"));
}

TEST_CASE("Subgraphs, functions, sequences, fills and Casts are converted") {
  const Halved halved = halve(R"(<ir_version: 8, opset_import: ["" : 18, "local" : 1]>
    g (float[n] x, bool[n] flags) => (float[?] y) <int64 trips = {2}, bool go = {1}> {
      size = Shape(x)
      start = ConstantOfShape<value = float[1] {0.5}>(size)
      step = Cast<to = 1>(flags)
      none = SequenceEmpty()
      last, all = Loop(trips, go, start, none) <body = b (int64 i, bool on, float[n] sum, seq(float[n]) so_far) => (bool again, float[n] next, seq(float[n]) more) {
        again = Identity(on)
        next = local.Step(sum, step, x)
        more = SequenceInsert(so_far, next)
      }>
      joined = ConcatFromSequence<axis = 0>(all)
      y = Tanh(joined)
    }
    <domain: "local", opset_import: ["" : 18]> Step (a, b, c) => (d) { d = Sum(a, b, c) })",
                              {"--skip=control-flow"});
  INFO(halved.ran.err);
  REQUIRE(halved.ran.status == 0);
  CHECK(halved.kept.empty());
  CHECK(halved.summary["after"]["operators"]["Cast"] == 3);
}

TEST_CASE("Verifying rounds each half result, and names the first node that lost the result") {
  constexpr std::string_view kCancelling =
      "g (float[2] x) => (float[2] y) <float big = {2000}> { [up] a = Add(x, big) r = Abs(a) [down] y = Sub(r, big) }";
  const Halved halved = halve(kCancelling, {}, {0.3, 0.7});
  CHECK(halved.ran.status == 1);
  CHECK(contains(halved.ran.err, "the first node to lose the result is Sub node 'down'"));
  CHECK(halve(kCancelling, {"--keep-float=up,Abs,down"}, {0.3, 0.7}).ran.status == 0);
}

TEST_CASE("Streamed weights round as single numbers do, read from any offset") {
  std::vector<double> numbers{0.0,       -0.0,    65504,   65519.9,   65520,       1e9,
                              -HUGE_VAL, 0x1p-24, 0x1p-25, 0x1.8p-24, 1 + 0x1p-11, 1 + 0x3p-11};
  for (uint32_t bits = 0x32000000; bits < 0x48000000; bits += 4093)
    numbers.push_back(std::bit_cast<float>(bits) * (bits % 2 == 0 ? 1.0 : -1.0));
  const Tensor floats = Tensor::from_doubles(ElemType::kFloat, {std::ssize(numbers)}, numbers);
  const Tensor wanted = Tensor::from_doubles(ElemType::kFloat16, floats.dims, floats.doubles());
  const Tensor got = converted(floats, ElemType::kFloat16);
  CHECK(got.same_value(wanted));
  CHECK(got.stored.slice(7, 140'001).same_bytes(wanted.stored.slice(7, 140'001)));
  CHECK(largest_magnitude(floats) == 1e9);
}
