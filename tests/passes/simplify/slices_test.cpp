#include <catch2/catch_test_macros.hpp>

#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("A bound that follows the dim is a negative index") {
  const char* const but_last = R"(g (float[N] x) => (float[?] y) <int64[1] z = {0}, int64[1] two = {2}>
    { n = Shape(x) e = Sub(n, two) y = Slice(x, z, e) })";
  check_rule("make-slice-bounds-constant", but_last, "Slice", {.assumptions = {"N>=2"}});
  // At N = 1 the computed end is -1, which counts from the end once more.
  check_unchanged(but_last);
}

TEST_CASE("Slices merge") {
  const std::string constants =
      "<int64[1] z = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] e = {8}, int64[1] b = {-1}>";
  check_rule(
      "merge-slices",
      "g (float[N,M] x) => (float[?,?] y) " + constants + " { a = Slice(x, one, e, z) y = Slice(a, two, e, one) }",
      "Slice");
  check_rule(
      "merge-slices",
      "g (float[2,9] x) => (float[2,?] y) " + constants + " { a = Slice(x, one, e, one, two) y = Slice(a, one, b, b) }",
      "Slice");
  check_unchanged("g (float[N] x) => (float[?] y) " + constants + " { a = Slice(x, one, e) y = Slice(a, one, b) }");
}

TEST_CASE("A Slice that takes back an input of Concat is that input") {
  const std::string graph = " { c = Concat<axis=0>(a, b) p = Slice(c, s, e) y = Neg(p) }";
  check_rule("slice-of-concat",
             "g (float[2] a, float[2] b) => (float[2] y) <int64[1] s = {2}, int64[1] e = {4}>" + graph, "Neg");
  check_unchanged("g (float[2] a, float[2] b) => (float[2] y) <int64[1] s = {1}, int64[1] e = {3}>" + graph);
}

TEST_CASE("Siblings that cover an axis are a Split") {
  const std::string constants =
      "<int64[1] z = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, int64[1] e = {4}>";
  check_rule("siblings-to-split",
             "g (float[N,4] x) => (float[N,2] y) " + constants +
                 " { b = Slice(x, two, e, one) a = Slice(x, z, two, one) y = Sub(a, b) }",
             "Split Sub");
  check_rule(
      "siblings-to-split",
      "g (float[2,N] x) => (float[1,N] y) " + constants + " { a = Gather(x, z) b = Gather(x, one) y = Sub(a, b) }",
      "Split Sub");
  check_unchanged("g (float[N,4] x) => (float[N,2] y) " + constants +
                  " { a = Slice(x, z, two, one) b = Slice(x, one, three, one) y = Sub(a, b) }");
}

TEST_CASE("Siblings may get their shapes at different times") {
  const char* const late_shapes = R"(g (float s, float[N,2] x) => (float[?,?,?] y)
    <int64[1] z = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] last = {-1}, float[3] t = {2,1,2}>
    { r = Round(t) c = Cast<to=7>(r) e = Expand(s, c) v = Add(x, e) a = Slice(v, z, one, last) b = Slice(v, one, two, last) y = Concat<axis=2>(b, a) })";
  CHECK(rewrite(late_shapes).fired("siblings-to-split"));
}

TEST_CASE("Stacked heads are split without unstacking") {
  const auto picking = [](const std::string& second) {
    return R"(g (float[B,T,12] x) => (float[B,2,T,3] y) <int64[5] s = {0,0,2,2,3}, int64 i = {0}, int64 j = {1}>
      { r = Reshape(x, s) t = Transpose<perm=[2,0,3,1,4]>(r) q = Gather(t, i) )" +
           second + " y = Sub(q, k) }";
  };
  check_rule("unstack-to-split", picking("k = Gather(t, j)"), "Reshape Transpose Split Sub");
  check_unchanged(picking("k = Exp(q)"));
}

TEST_CASE("Exporters' idioms") {
  const auto recurrent = [](const std::string& state) {
    return "g (float[3,1,1] x, float[1,2,1] w, float[1,2,2] r) => (float[3,1,1,2] y) <float[1,1,2] h = {" + state +
           "}> { y = RNN<hidden_size=2>(x, w, r, , , h) }";
  };
  check_rule("drop-zero-initial-state", recurrent("0,0"), "RNN");
  CHECK(rewrite(recurrent("0,1")).result.statistics.rewrites == 0);
  CHECK(rewrite(recurrent("0,0"), for_target("max_rank = 5")).result.statistics.rewrites == 0);

  const auto assigning = [](const std::string& rows) {
    return "g (float[2,3] x, float[2,3] u) => (float[2,3] y) <int64[2,1] i = {" + rows +
           "}> { s = ScatterND(x, i, u) y = Neg(s) }";
  };
  check_rule("drop-full-scatter", assigning("0,1"), "Neg");
  check_unchanged(assigning("1,0"));

  const auto repeating = [](const std::string& axis, const std::string& target) {
    return "g (float[2,3,4] x) => (float[?,?,4] y) <int64[1] a = {" + axis +
           "}, int64[4] e = {1,2,1,1}, int64[3] s = {" + target +
           "}> { u = Unsqueeze(x, a) w = Expand(u, e) y = Reshape(w, s) }";
  };
  check_rule("repeat-by-gather", repeating("1", "4,3,4"), "Gather");
  check_unchanged(repeating("1", "2,6,4"));
}
