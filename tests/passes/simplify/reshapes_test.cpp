#include <catch2/catch_test_macros.hpp>

#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("A chain of reshapes is one") {
  // The zeros of the second target copy dims that the first moved.
  check_unchanged(
      "g (float[N,M,4] x) => (float[1,N,M,2,2] y) <int64[1] z = {0}, int64[5] s = {0,0,0,2,2}> { a = Unsqueeze(x, z) y "
      "= Reshape(a, s) }");
}

TEST_CASE("A Reshape's target has -1 only where it cannot meet a 0") {
  const char* const flatten = R"(g (float[N,M,2] x) => (float[N,?] y) <int64[1] two = {2}>
    { n = Shape<end=1>(x) m = Shape<start=1,end=2>(x) w = Mul(m, two) s = Concat<axis=0>(n, w) y = Reshape(x, s) })";
  check_unchanged(flatten);
  check_rule("make-reshape-target-constant", flatten, "Reshape", {.assumptions = {"N>=1"}});
}

TEST_CASE("A wrap goes where the target has scalars") {
  const char* const wrapped = R"(g (float x) => (float y) <int64[1] one = {1}, int64[0] none = {}, float[1] k = {3}>
    { a = Reshape(x, one) b = Relu(a) c = Exp(a) d = Add(b, c) e = Mul(d, k) y = Reshape(e, none) })";
  check_rule("unwrap-region", wrapped, "Relu Exp Add Mul");
  check_unchanged(wrapped, for_target("[ops.Exp]\nscalar = false"));
}
