#include <catch2/catch_test_macros.hpp>

#include "tests/helpers/rewriting.h"

using namespace tensoropt::test;

TEST_CASE("An Expand goes if the input has the shape already") {
  check_rule("drop-noop-expand",
             "g (float[N,4] a, float[N,4] b) => (float[N,4] y) { s = Shape(b) e = Expand(a, s) y = Neg(e) }", "Neg");
  check_unchanged("g (float[N,4] a, float[M,4] b) => (float[?,4] y) { s = Shape(b) e = Expand(a, s) y = Softmax(e) }");
  check_unchanged("g (float[4] a) => (float[1,4] y) <int64[2] s = {1,4}> { e = Expand(a, s) y = Softmax(e) }");
}

TEST_CASE("A Tile by ones goes") {
  check_rule("drop-noop-tile", "g (float[N,M] x) => (float[N,M] y) <int64[2] r = {1,1}> { t = Tile(x, r) y = Neg(t) }",
             "Neg");
  check_unchanged("g (float[N,M] x) => (float[N,?] y) <int64[2] r = {1,2}> { t = Tile(x, r) y = Neg(t) }");
}

TEST_CASE("Two Expands are one if one gets there") {
  check_rule("merge-expands", R"(g (float[1,1] x) => (float[2,3] y) <int64[2] a = {2,1}, int64[2] b = {1,3}>
    { e = Expand(x, a) y = Expand(e, b) })",
             "Expand");
  check_unchanged(R"(g (float[1,1] x, float[N,1] p, float[1,M] q) => (float[N,M] y)
    { a = Shape(p) b = Shape(q) e = Expand(x, a) y = Expand(e, b) })");
}

TEST_CASE("An Expand's target is constant if only fixed dims stretch") {
  check_rule("make-expand-target-constant",
             "g (float[N,1] x, float[N,4] p) => (float[N,4] y) { s = Shape(p) y = Expand(x, s) }", "Expand");
  check_unchanged("g (float[1,4] x, float[N,4] p) => (float[N,4] y) { s = Shape(p) y = Expand(x, s) }");
}
