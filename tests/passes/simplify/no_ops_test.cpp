#include <catch2/catch_test_macros.hpp>

#include "support/text.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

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

TEST_CASE("A neutral operand is matched by its bits") {
  const char* const plus_zero = "g (float[N] x) => (float[N] y) <float k = {0}> { a = Add(x, k) y = Neg(a) }";
  check_unchanged(plus_zero);
  check_rule("drop-neutral-operand", plus_zero, "Neg", {.fast_math = true});
}
