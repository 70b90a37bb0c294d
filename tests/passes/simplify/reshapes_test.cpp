#include <catch2/catch_test_macros.hpp>

#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("A reshape to the same shape goes") {
  check_rule("drop-noop-reshape", "g (float x) => (float y) <int64[0] s = {}> { a = Reshape(x, s) y = Neg(a) }", "Neg");
  check_rule("drop-noop-reshape",
             "g (float[N] x) => (float[N] y) <int64[1] z = {0}> { a = Unsqueeze(x, z) b = Squeeze(a, z) y = Neg(b) }",
             "Neg");
  check_unchanged("g (float x) => (float[1] y) <int64[1] s = {1}> { a = Reshape(x, s) y = Neg(a) }");
}

TEST_CASE("A chain of reshapes is one") {
  check_rule("merge-reshapes",
             "g (float[N,2,3] x) => (float[N,6,1] y) <int64[1] z = {2}> { a = Flatten(x) y = Unsqueeze(a, z) }",
             "Reshape");
  check_rule("merge-reshapes", "g (float[N,1,3] x) => (float[N,3] y) { a = Transpose<perm=[0,2,1]>(x) y = Flatten(a) }",
             "Reshape");
  check_unchanged("g (float[N,2,3] x) => (float[N,6] y) { a = Transpose<perm=[0,2,1]>(x) y = Flatten(a) }");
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

TEST_CASE("Gather and reductions take over a reshape") {
  check_rule(
      "absorb-reshape-into-gather",
      "g (float[4,N] x) => (float[1,N] y) <int64 i = {2}, int64[1] z = {0}> { a = Gather(x, i) y = Unsqueeze(a, z) }",
      "Gather");
  check_unchanged(
      "g (float[4,N] x) => (float[N,1] y) <int64 i = {2}, int64[1] z = {1}> { a = Gather(x, i) y = Unsqueeze(a, z) }");
  check_rule("absorb-reshape-into-reduction",
             "g (float[N,3] x) => (float[N] y) <int64[1] z = {1}> { a = ReduceSum(x, z) y = Squeeze(a, z) }",
             "ReduceSum");
  check_unchanged(
      "g (float[N,3] x) => (float[1,N] y) <int64[1] z = {1}, int64[1] f = {0}> { a = ReduceSum<keepdims=0>(x, z) y = "
      "Unsqueeze(a, f) }");
}

TEST_CASE("A reduction that takes over a reshape still runs on an empty batch") {
  check_rule("absorb-reshape-into-reduction",
             R"(g (float[N,2,3] x, float[2,4] w) => (float[N,4] y) <int64[1] a = {-1}, int64[2] s = {-1,2}>
    { m = ReduceMean(x, a) r = Reshape(m, s) y = Gemm(r, w) })",
             "ReduceMean Gemm");
}

TEST_CASE("A wrap goes where the target has scalars") {
  const char* const wrapped = R"(g (float x) => (float y) <int64[1] one = {1}, int64[0] none = {}, float[1] k = {3}>
    { a = Reshape(x, one) b = Relu(a) c = Exp(a) d = Add(b, c) e = Mul(d, k) y = Reshape(e, none) })";
  check_rule("unwrap-region", wrapped, "Relu Exp Add Mul");
  check_unchanged(wrapped, for_target("[ops.Exp]\nscalar = false"));
  check_unchanged(
      "g (float[1] a, float[1] b) => (float y) <int64[0] none = {}> { c = Add(a, b) y = Reshape(c, none) }");
}

TEST_CASE("Transposes compose") {
  check_rule("merge-transposes",
             "g (float[2,2,2] x) => (float[2,2,2] y) { a = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[0,2,1]>(a) }",
             "Transpose");
  check_rule("cancel-transposes-through-elementwise", R"(g (float[3,3] x) => (float[3,3] y) <float[3] k = {1,2,3}>
    { a = Transpose(x) b = Add(a, k) c = Relu(b) y = Transpose(c) })",
             "Add Relu");
  check_unchanged("g (float[3,3] x, float[3] k) => (float[3,3] y) { a = Transpose(x) b = Add(a, k) y = Transpose(b) }");
  check_unchanged("g (float[3,3] x) => (float[3,3] y) { a = Transpose(x) b = Softmax(a) y = Transpose(b) }");
  check_rule("transpose-without-merging",
             R"(g (float[2,3,4,5] x) => (float[2,3,5,4] y) <int64[3] m = {6,4,5}, int64[4] s = {2,3,5,4}>
    { a = Reshape(x, m) b = Transpose<perm=[0,2,1]>(a) y = Reshape(b, s) })",
             "Transpose");
  check_unchanged(R"(g (float[2,3,4,5] x) => (float[2,3,5,4] y) <int64[3] m = {4,6,5}, int64[4] s = {2,3,5,4}>
    { a = Reshape(x, m) b = Transpose<perm=[0,2,1]>(a) y = Reshape(b, s) })");
}
