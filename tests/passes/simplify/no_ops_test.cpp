#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

TEST_CASE("Identity goes, unless it bears an output's name") {
  check_rule("drop-identity", "g (float[N] x) => (float[N] y) { a = Neg(x) y = Identity(a) }", "Neg");
  check_unchanged("g (float[N] x) => (float[N] y) { y = Identity(x) }");
  check_unchanged("g (float[N] x) => (float[N] a, float[N] b) { a = Neg(x) b = Identity(a) }");
}

TEST_CASE("Dropout goes outside training") {
  check_rule("drop-inference-dropout", "g (float[N] x) => (float[N] y) { a = Dropout(x) y = Neg(a) }", "Neg");
  check_unchanged(
      "g (float[64] x) => (float[64] y) <float r = {0.5}, bool t = {1}> { a = Dropout(x, r, t) y = Neg(a) }");
  check_unchanged("g (float[N] x) => (float[N] y, bool[N] m) { a, m = Dropout(x) y = Neg(a) }");
}

TEST_CASE("Casts settle") {
  check_rule("drop-same-type-cast", "g (float x) => (float y) { a = Cast<to=1>(x) y = Neg(a) }", "Neg");
  check_rule("resolve-cast-like", "g (int32[2] x, float[3] t) => (float[2] y) { y = CastLike(x, t) }", "Cast");
  check_rule("merge-casts", "g (float x) => (float y) { a = Cast<to=11>(x) b = Cast<to=1>(a) y = Neg(b) }", "Neg");
  check_rule("merge-casts", "g (int32 x) => (float y) { a = Cast<to=7>(x) y = Cast<to=1>(a) }", "Cast");
  check_unchanged("g (float[4] x) => (float[4] y) { a = Cast<to=6>(x) y = Cast<to=1>(a) }");
  check_unchanged("g (int64[4] x) => (int64[4] y) { a = Cast<to=1>(x) y = Cast<to=7>(a) }");
}

TEST_CASE("A truncating Cast is never put next to a Cast to bool") {
  const auto between = [](std::string_view from, std::string_view step) {
    return cat("g (", from, "[64] x) => (bool[64] y) { a = Cast<to=6>(x) b = ", step, "(a) y = Cast<to=9>(b) }");
  };
  check_unchanged(between("float", "Cast<to=11>"));
  check_unchanged(between("float", "Identity"));
  check_rule("merge-casts", between("int8", "Cast<to=11>"), "Cast");
}

TEST_CASE("A size that is scaled past a float's digits keeps its way through float") {
  const auto scaled_by = [](std::string_view factor) {
    return cat("g (float[N] x) => (int64[1] y) <int64 k = {", factor,
               "}> { n = Shape(x) m = Mul(n, k) f = Cast<to=1>(m) y = Cast<to=7>(f) }");
  };
  check_rule("reuse-equal-elements", scaled_by("3"), "Shape Mul");
  check_unchanged(scaled_by("16777217"));
}

TEST_CASE("One operand, or one part, is the whole") {
  check_rule("drop-single-operand", "g (float[N] x) => (float[N] y) { a = Sum(x) b = Concat<axis=0>(a) y = Neg(b) }",
             "Neg");
  check_unchanged("g (float[N] x) => (float[N] y) { y = Sum(x, x) }");
  check_rule("drop-single-split", "g (float[4] x) => (float[4] y) { a = Split<num_outputs=1>(x) y = Neg(a) }", "Neg");
  check_unchanged("g (float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x) y = Neg(a) }");
  check_rule("drop-empty-concat-inputs",
             "g (float[N,0] e, float[N,2] x) => (float[N,2] y) { a = Concat<axis=1>(e, x) y = Neg(a) }", "Neg");
  check_unchanged("g (float[N,M] e, float[N,2] x) => (float[N,?] y) { y = Concat<axis=1>(e, x) }");
}

TEST_CASE("A Transpose that moves nothing goes") {
  check_rule("drop-identity-transpose", "g (float x) => (float y) { a = Transpose(x) y = Neg(a) }", "Neg");
  check_unchanged("g (float[3,3] x) => (float[3,3] y) { y = Transpose(x) }");
}

TEST_CASE("A Slice of everything goes, unless it reverses") {
  check_rule("drop-whole-slice",
             "g (float[N] x) => (float[N] y) <int64[1] z = {0}> { n = Shape(x) a = Slice(x, z, n) y = Neg(a) }", "Neg");
  check_unchanged(
      R"(g (float[5] x) => (float[5] y) <int64[1] s = {-1}, int64[1] e = {-9}, int64[1] z = {0}> { y = Slice(x, s, e, z, s) })");
  check_unchanged("g (float[N] x) => (float[?] y) <int64[1] z = {0}, int64[1] e = {8}> { y = Slice(x, z, e) }");
}

TEST_CASE("A Pad by nothing goes, but not one that shifts") {
  check_rule("drop-empty-pad", "g (float[N] x) => (float[N] y) <int64[2] p = {0,0}> { a = Pad(x, p) y = Neg(a) }",
             "Neg");
  check_unchanged("g (float[4] x) => (float[4] y) <int64[2] p = {1,-1}> { y = Pad(x, p) }");
}

TEST_CASE("A reduction of one element goes") {
  check_rule("drop-trivial-reduction", "g (float x) => (float y) { a = ReduceSum(x) y = Neg(a) }", "Neg");
  check_rule("drop-trivial-reduction",
             "g (float[N,1] x) => (float[N] y) <int64[1] a = {1}> { y = ReduceSum<keepdims=0>(x, a) }", "Squeeze");
  check_unchanged("g (float[N,1] x) => (float[1,1] y) <int64[1] a = {0}> { y = ReduceSum(x, a) }");
  check_unchanged("g (float x) => (float y) { y = ReduceL2(x) }");
}

TEST_CASE("A Gather of everything in order goes") {
  check_rule("drop-identity-gather",
             "g (float[3,N] x) => (float[3,N] y) <int64[3] i = {0,1,2}> { a = Gather(x, i) y = Neg(a) }", "Neg");
  check_unchanged("g (float[3,N] x) => (float[3,N] y) <int64[3] i = {0,2,1}> { y = Gather(x, i) }");
}

TEST_CASE("A neutral operand is matched by its bits") {
  check_rule("drop-neutral-operand", "g (float[N] x) => (float[N] y) <float k = {1}> { a = Mul(k, x) y = Neg(a) }",
             "Neg");
  check_rule("drop-neutral-operand", "g (float[N] x) => (float[N] y) <float k = {0}> { a = Sub(x, k) y = Neg(a) }",
             "Neg");
  check_rule("drop-neutral-operand", "g (int64[N] x) => (int64[N] y) <int64 k = {0}> { a = Add(x, k) y = Neg(a) }",
             "Neg");
  check_rule("drop-neutral-operand", R"(g (float[N] x) => (float[N] y)
    { s = Shape(x) k = ConstantOfShape<value = float[1] {1}>(s) a = Mul(x, k) y = Neg(a) })",
             "Neg");
  const char* const plus_zero = "g (float[N] x) => (float[N] y) <float k = {0}> { a = Add(x, k) y = Neg(a) }";
  check_unchanged(plus_zero);
  check_rule("drop-neutral-operand", plus_zero, "Neg", {.fast_math = true});
  check_unchanged("g (float[N] x) => (float[N] y) <float k = {1e-8}> { a = Add(x, k) y = Neg(a) }",
                  {.fast_math = true});
  check_unchanged("g (float[N] x) => (float[N] y) <float k = {0}> { a = Sub(k, x) y = Abs(a) }");
  check_unchanged("g (float x) => (float[1] y) <float[1] k = {1}> { a = Mul(x, k) y = Neg(a) }");
}

TEST_CASE("A decided Where goes unless it widens") {
  check_rule("drop-decided-where",
             "g (float[N] a, float[N] b) => (float[N] y) <bool c = {0}> { w = Where(c, a, b) y = Neg(w) }", "Neg");
  check_unchanged("g (float[N] a, float b) => (float[N] y) <bool c = {0}> { y = Where(c, a, b) }");
}

TEST_CASE("Doing it twice") {
  check_rule("drop-double-negation", "g (float[N] x) => (float[N] y) { a = Neg(x) b = Neg(a) y = Exp(b) }", "Exp");
  check_rule("drop-repeated-rounding", "g (float[N] x) => (float[N] y) { a = Relu(x) y = Relu(a) }", "Relu");
  check_unchanged("g (float[N] x) => (float[N] y) { a = Neg(x) b = Relu(a) c = Neg(b) y = Relu(c) }");
}
