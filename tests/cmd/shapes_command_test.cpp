// Shapes as the user meets them: `tensoropt shapes`, shape errors, --assume, and what is written into the model.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

namespace tensoropt::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Ran shapes(std::string_view graph, std::vector<std::string> flags = {}) {
  const TempFolder folder;
  flags.insert(flags.begin(), {"shapes", folder.write("model.onnxtxt", at_opset(18, graph))});
  return run_tensoropt(flags);
}

std::string type_of(std::string_view name, std::string_view graph, std::vector<std::string> flags = {}) {
  flags.insert(flags.end(), {"--format", "json"});
  const Ran ran = shapes(graph, flags);
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  const auto json = nlohmann::json::parse(ran.out);
  for (const auto& value : json.at("values")) {
    if (value.at("name") == name) return value.at("type");
  }
  return "absent";
}

std::string with_shapes_written(std::string_view graph) {
  const TempFolder folder;
  const Ran ran = run_tensoropt({folder.write("model.onnxtxt", at_opset(18, graph)), "-o", folder.path("out.onnxtxt"),
                                 "--passes", "infer-shapes"});
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  return read_file(folder.path("out.onnxtxt"));
}

constexpr std::string_view kLosesShape =
    "g (float[batch,3] x) => (int64[?,?] y) { s = Shape(x) c = Concat<axis=0>(x, x) n = NonZero(c) y = Neg(n) }";

constexpr std::string_view kSlices =
    "g (float[seq] x) => (float[?] y) <int64[1] zero = {0}, int64[1] cap = {512}> { y = Slice(x, zero, cap) }";

}  // namespace

TEST_CASE("the table gives each type, the tracked elements and the first loss") {
  const Ran ran = shapes(kLosesShape);
  CHECK(ran.status == 0);
  CHECK_THAT(ran.out, ContainsSubstring("float[2*batch,3]") && ContainsSubstring("= [batch,3]"));
  CHECK_THAT(ran.out, ContainsSubstring("3 of 5 shapes are known in full"));
  CHECK_THAT(ran.out, ContainsSubstring("The first is lost at NonZero") && ContainsSubstring("depends on the data"));
}

TEST_CASE("the JSON marks a loss where it happens, and not downstream") {
  const auto json = nlohmann::json::parse(shapes(kLosesShape, {"--format", "json"}).out);
  CHECK(json.at("first_lost").at("name") == "n");
  const auto& values = json.at("values");
  CHECK(values.at(1).at("elements") == nlohmann::json::array({"batch", 3}));
  CHECK(values.at(2).at("shape") == nlohmann::json::array({"2*batch", 3}));
  CHECK(values.at(4).at("resolved") == false);
  CHECK_FALSE(values.at(4).contains("lost"));
}

TEST_CASE("a shape error names the node and both shapes") {
  const Ran ran = shapes("g (float[2,3] a, float[4] b) => (float[?,?] y) { [adder] y = Add(a, b) }");
  CHECK(ran.status == 2);
  CHECK_THAT(ran.err, ContainsSubstring("adder") && ContainsSubstring("[2,3]") && ContainsSubstring("[4]"));
}

TEST_CASE("a branch that can never run is no error") {
  CHECK(type_of("z", R"(g (bool c, float[3] a, float[4] b) => (float[?] y, float[?] z) {
    y = If<then_branch = t () => (float[?] p) { p = Add(a, b) }, else_branch = e () => (float[?] q) { q = Neg(a) }>(c)
    z = Neg(b) })") == "float[4]");
}

TEST_CASE("a fact holds in the graph that proves it, and no further out") {
  const std::string inputs = "g (bool c, float[2,k] a, float[3,2] b) => (float[?,?] y, float[?,?] z)";
  CHECK(type_of("z", inputs + "{ y = MatMul(a, b) z = Neg(a) }") == "float[2,3]");
  const std::string in_branch = inputs + R"({
    y = If<then_branch = t () => (float[?,?] p) { m = MatMul(a, b) p = Neg(a) },
           else_branch = e () => (float[?,?] q) { q = Abs(a) }>(c)
    z = Neg(a) })";
  CHECK(type_of("p", in_branch) == "float[2,3]");
  CHECK(type_of("q", in_branch) == "float[2,k]");
  CHECK(type_of("z", in_branch) == "float[2,k]");
}

TEST_CASE("--assume adds facts, and refuses wrong ones") {
  CHECK(type_of("y", kSlices) == "float[min(seq, 512)]");
  CHECK(type_of("y", kSlices, {"--assume", "1 <= seq <= 512"}) == "float[seq]");
  CHECK(type_of("y", kSlices, {"--assume", "seq>600"}) == "float[512]");
  CHECK(type_of("y", kSlices, {"--assume", "seq==7"}) == "float[7]");
  for (const auto& [assumption, message] : {std::pair("sek>=1", "did you mean 'seq'"), std::pair("seq<0", "never hold"),
                                            std::pair("seq", "expected a comparison")}) {
    const Ran ran = shapes(kSlices, {"--assume", assumption});
    CHECK(ran.status == 2);
    CHECK_THAT(ran.err, ContainsSubstring(message));
  }
}

TEST_CASE("an output keeps the user's dim names and gains the missing ones") {
  const std::string written = with_shapes_written(
      "g (float[n,3] x) => (float[rows,?] y, float[?,3] z) { y = Concat<axis=0>(x, x) z = Neg(y) }");
  CHECK_THAT(written, ContainsSubstring("float[rows,3] y") && ContainsSubstring("2*n"));
}

TEST_CASE("stale declarations are corrected, and trusted only after an unknown operator") {
  const std::string written =
      with_shapes_written("g (float[n,3] x) => (float[1,4] y) <float[7] t> { t = Neg(x) y = Abs(t) }");
  CHECK_THAT(written, ContainsSubstring("float[n,3] y") && ContainsSubstring("float[n,3] t"));
  CHECK(type_of("y", "g (float[n] x) => (float[?,?] y) <float[n,5] t> { t = Mystery(x) y = Abs(t) }") == "float[n,5]");
}

}  // namespace tensoropt::test
