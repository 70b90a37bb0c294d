#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "passes/interface/literal.h"
#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Catch::Matchers::ContainsSubstring;

namespace {

// "x[1,3] -> y[1,3]"
std::string interface_of(const Model& model) {
  std::string text;
  for (const Value* input : model.graph.inputs()) text += cat(input->name, *input->declared->type->shape, ' ');
  text += "->";
  for (size_t i = 0; i < model.graph.outputs().size(); ++i)
    text += cat(' ', model.graph.output(i).name, *model.graph.output_infos[i].type->shape);
  return text;
}

Rewritten edited(std::string_view text, const InterfaceEdits& edits) { return rewrite(text, {.edits = edits}); }

// For models that cannot run.
std::unique_ptr<Model> optimized(std::string_view text, const Options& options) {
  auto model = model_from(text);
  optimize(*model, options);
  return model;
}

std::string interface_after(std::string_view text, const InterfaceEdits& edits) {
  return interface_of(*optimized(text, {.edits = edits}));
}

Tensor literal(std::string_view text, ElemType elem, const Shape& shape = {}) {
  return parse_literal(text, declare(Type::tensor(elem, shape)));
}

constexpr std::string_view kTwoInputs = "g (float[N,M] a, float[N,1] b) => (float[N,M] y) { y = Add(a, b) }";
constexpr std::string_view kCustom = R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
  g (float[1,3] x, float[2] other) => (int64[2] y, float[2] z) <float[1,3] c>
  { c = my.Op(x) y = Shape(c) r = RandomUniformLike(other) z = Neg(r) })";

}  // namespace

TEST_CASE("--input-shape takes each spelling, and reaches the inputs that share a dim") {
  for (const std::string shape : {"a:2,3", "a:2x3", "a:[2, 3]"})
    CHECK(interface_after(kTwoInputs, {.input_shapes = {shape}}) == "a[2,3] b[2,1] -> y[2,3]");
  CHECK(interface_of(*edited(kTwoInputs, {.input_shapes = {"a:batchx3"}}).model) ==
        "a[batch,3] b[batch,1] -> y[batch,3]");
  CHECK(interface_after(kTwoInputs, {.input_shapes = {"a:?,max_len"}}) == "a[N,max_len] b[N,1] -> y[N,max_len]");
  CHECK(interface_after(R"(g (float[N] "x:0") => (float[N] y) { y = Neg("x:0") })", {.input_shapes = {"x:0:5"}}) ==
        "x:0[5] -> y[5]");
  CHECK(interface_after("g (float[] x) => (float[] y) { y = Neg(x) }", {.input_shapes = {"x:"}}) == "x[] -> y[]");
  CHECK(interface_after("g (float[N,3] x) => (float[N,3] y) { y = Neg(x) }", {.input_shapes = {"2,3"}}) ==
        "x[2,3] -> y[2,3]");
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.input_shapes = {"2,3"}}), ContainsSubstring("NAME:"));
}

TEST_CASE("--input-shape says what is wrong") {
  CHECK_THROWS_WITH(interface_after(kCustom, {.input_shapes = {"othr:2"}}), ContainsSubstring("did you mean 'other'"));
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.input_shapes = {"a:2"}}), ContainsSubstring("rank 2"));
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.input_shapes = {"a:2,1.5"}}), ContainsSubstring("not '1.5'"));
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.input_shapes = {"a:2,3", "b:4,1"}}),
                    ContainsSubstring("both 2 and 4"));
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.input_shapes = {"a:2,3"}, .dims = {"N=4"}}),
                    ContainsSubstring("both 2 and 4"));
}

TEST_CASE("A hint from before a change of size is not believed") {
  CHECK_THAT(operators_of(*optimized(kCustom, {.edits = {.input_shapes = {"x:8,3"}}})), ContainsSubstring("Shape"));
  CHECK_THAT(operators_of(*optimized(kCustom, {.edits = {.input_shapes = {"x:1,3"}}})), !ContainsSubstring("Shape"));
}

TEST_CASE("--dim reaches into expressions") {
  constexpr std::string_view kCache =
      R"(g (float[past] k, float[seq] x, float["past + seq"] mask) => (float["past + seq"] y)
    { all = Concat<axis=0>(k, x) y = Add(all, mask) })";
  CHECK(interface_after(kCache, {.dims = {"seq=1"}}) == "k[past] x[1] mask[past + 1] -> y[past + 1]");
  CHECK(interface_of(*edited(kCache, {.dims = {"seq=1", "past=3"}}).model) == "k[3] x[1] mask[4] -> y[4]");
  CHECK_THROWS_WITH(interface_after(kCache, {.dims = {"pst=1"}}), ContainsSubstring("did you mean 'past'"));
  CHECK_THROWS_WITH(interface_after(kCache, {.dims = {"seq=-1"}}), ContainsSubstring("0 or more"));
  CHECK(interface_after(R"(g (float[seq] x, float["past + seq"] m) => (float["past + seq"] y) { y = Relu(m) })",
                        {.dims = {"seq=1"}}) == "x[1] m[past + 1] -> y[past + 1]");
}

TEST_CASE("A name with a hyphen is no subtraction") {
  constexpr std::string_view kHyphen = R"(g (float["batch-size"] x) => (float["batch-size"] y) { y = Relu(x) })";
  CHECK(interface_after(kHyphen, {.dims = {"batch-size=2"}}) == "x[2] -> y[2]");
  CHECK_THROWS_WITH(interface_after(kHyphen, {.dims = {"batch=1"}}), ContainsSubstring("are batch-size"));
}

TEST_CASE("--bind makes a constant that folds onward") {
  const Rewritten bound =
      edited("g (float[N] x, float lr) => (float[N] y) { n = Neg(lr) y = Mul(x, n) }", {.bindings = {"lr=0.5"}});
  CHECK(bound.operators == "Mul");
  CHECK(interface_of(*bound.model) == "x[N] -> y[N]");
  CHECK(bound.model->graph.initializers().at(0)->data->doubles() == std::vector{-0.5});
  CHECK(interface_after(kTwoInputs, {.bindings = {"b=1,2,3"}}) == "a[3,M] -> y[3,M]");
}

TEST_CASE("A typed value takes the declared shape") {
  CHECK(literal("[[1, 2], [3, 4]]", ElemType::kInt32, {2, 2}).ints() == Ints{1, 2, 3, 4});
  CHECK(literal("7", ElemType::kInt8, {3}).ints() == Ints{7, 7, 7});
  CHECK(literal("True,0", ElemType::kBool, {2}).ints() == Ints{1, 0});
  CHECK(literal("9007199254740993", ElemType::kInt64).ints() == Ints{9007199254740993});
  CHECK(literal("a,b", ElemType::kString).strings() == std::vector<std::string>{"a,b"});
  CHECK(literal(R"(["a, b", 'c]', it's])", ElemType::kString, {3}).strings() ==
        std::vector<std::string>{"a, b", "c]", "it's"});
  CHECK_THROWS_WITH(literal("1,2", ElemType::kFloat, {3}), ContainsSubstring("does not fit [3]"));
  CHECK_THROWS_WITH(literal("[[1,2],[3]]", ElemType::kFloat, {2, 2}), ContainsSubstring("differ in length"));
  CHECK_THROWS_WITH(literal("", ElemType::kFloat), ContainsSubstring("not a number"));
}

TEST_CASE("A value that the type cannot hold is an error") {
  CHECK_THROWS_WITH(literal("1e-8", ElemType::kFloat16), ContainsSubstring("would become 0"));
  CHECK_THROWS_WITH(literal("70000", ElemType::kFloat16), ContainsSubstring("infinite"));
  CHECK_THROWS_WITH(literal("1e-400", ElemType::kDouble), ContainsSubstring("out of range"));
  CHECK_THROWS_WITH(literal("1.5", ElemType::kInt8), ContainsSubstring("whole number"));
  CHECK_THROWS_WITH(literal("300", ElemType::kInt8), ContainsSubstring("out of range"));
  CHECK_THROWS_WITH(literal("-1", ElemType::kUint64), ContainsSubstring("out of range"));
  CHECK_THROWS_WITH(literal("2", ElemType::kBool), ContainsSubstring("true or false"));
}

TEST_CASE("--expose makes one constant an input, also at IR 3") {
  const Rewritten exposed = edited(R"(<ir_version: 3, opset_import: ["" : 8]>
    g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1,2}>
    { lr = Constant<value = float {0.5}>() s = Mul(w, lr) y = Add(x, s) })",
                                   {.exposed = {"lr"}});
  CHECK(exposed.operators == "Mul Add");
  CHECK(interface_of(*exposed.model) == "x[2] lr[] -> y[2]");
  CHECK(exposed.model->ir_version == 4);
  CHECK_THROWS_WITH(interface_after(kTwoInputs, {.exposed = {"y"}}), ContainsSubstring("not a dense initializer"));
}

TEST_CASE("--expose of a shape frees the sizes that follow from it") {
  CHECK(interface_after("g (float[6] x) => (float[2,3] y) <int64[2] s = {2,3}> { y = Reshape(x, s) }",
                        {.exposed = {"s"}}) == "x[6] s[2] -> y[?,?]");
  CHECK(interface_after(R"(g (float[2,2] x) => (float[4,4] y) <float[2] s = {1,1}>
    { twice = Add(s, s) y = Resize(x, "", twice) })",
                        {.exposed = {"s"}}) == "x[2,2] s[2] -> y[?,?]");
  CHECK(interface_after("g (float[3] x) => (float[2] y) <bool[3] c = {1,0,1}> { y = Compress(x, c) }",
                        {.exposed = {"c"}}) == "x[3] c[3] -> y[?]");
  const auto weighted = optimized("g (float[2] x) => (float[2] y) <float w = {2}> { y = Mul(x, w) }",
                                  {.edits = {.exposed = {"w"}}, .passes = {"none"}});
  CHECK(interface_of(*weighted) == "x[2] w[] -> y[2]");
}

TEST_CASE("--freeze-initializers lets defaults fold") {
  constexpr std::string_view kDefault =
      "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1,2}> { n = Neg(w) y = Mul(x, n) }";
  CHECK(edited(kDefault, {.freeze_initializers = true}).operators == "Mul");
  CHECK(interface_after(kDefault, {.freeze_initializers = true}) == "x[2] -> y[2]");
  CHECK(interface_after(kDefault, {}) == "x[2] w[2] -> y[2]");
}

TEST_CASE("--outputs keeps only what they need") {
  const Rewritten cut =
      edited("g (float[N] a, float[3] b) => (float[3] y) { n = Neg(a) y = Add(n, b) }", {.outputs = {"n"}});
  CHECK(interface_of(*cut.model) == "a[N] -> n[N]");
  CHECK(operators_of(*optimized(kCustom, {.edits = {.outputs = {"c"}}})) == "Op");
  CHECK(interface_after(kCustom, {.outputs = {"c"}}) == "x[1,3] -> c[1,3]");
  CHECK(operators_of(*optimized(kCustom, {.edits = {.outputs = {"r"}}})) == "RandomUniformLike");
  CHECK_THROWS_WITH(interface_after(kCustom, {.outputs = {"nothing"}}), ContainsSubstring("no value is named"));
}

TEST_CASE("--keep protects a node by its name or its output's") {
  constexpr std::string_view kCopy = "g (float[2] x) => (float[2] y) { [first] copy = Identity(x) y = Neg(copy) }";
  CHECK(rewrite(kCopy).operators == "Neg");
  check_unchanged(kCopy, {.kept = {"first"}});
  check_unchanged(kCopy, {.kept = {"copy"}});
  CHECK_THROWS_WITH(optimized(kCopy, {.kept = {"frist"}}), ContainsSubstring("'first'"));
}
