// The dim algebra against plain integer evaluation.
#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ir/dim/pool.h"
#include "ir/dim/syntax.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/helpers/random.h"

namespace tensoropt::test {
namespace {

constexpr size_t kPoints = 24;
using Point = std::array<int64_t, 3>;
// Nothing where a divisor is 0 or two sizes cannot broadcast.
using Number = std::optional<int64_t>;

enum Operation : uint8_t { kAdd, kSub, kMul, kFloor, kCeil, kTrunc, kMod, kMin, kMax, kBroadcast, kOperations };
constexpr std::array kNames{"add", "sub", "mul", "floor", "ceil", "trunc", "mod", "min", "max", "broadcast"};

Number plain(Operation operation, int64_t a, int64_t b) {
  if (b == 0 && operation >= kFloor && operation <= kMod) return std::nullopt;
  const auto quotient = [&] { return static_cast<long double>(a) / static_cast<long double>(b); };
  switch (operation) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kFloor: return static_cast<int64_t>(std::floor(quotient()));
    case kCeil: return static_cast<int64_t>(std::ceil(quotient()));
    case kTrunc: return a / b;
    case kMod: return (a % b + b) % b;
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    default: return a < 0 || b < 0 || (a != b && a != 1 && b != 1) ? Number() : (a == 1 ? b : a);
  }
}

Dim symbolic(Operation operation, Dim a, Dim b) {
  switch (operation) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kFloor: return floor_div(a, b);
    case kCeil: return ceil_div(a, b);
    case kTrunc: return trunc_div(a, b);
    case kMod: return floor_mod(a, b);
    case kMin: return min(a, b);
    case kMax: return max(a, b);
    default: return broadcast(a, b);
  }
}

struct Sample {
  Dim dim;
  std::string recipe;
  std::array<Number, kPoints> values;
};

struct World {
  explicit World(uint64_t seed = 0) : random(seed) {
    for (Point& point : points) {
      for (int64_t& size : point) size = random.pick<int64_t>({0, 1, 1, 2, 3, 4, 5, 8, 17});
    }
  }

  Sample sample(int depth) {
    Sample result;
    if (depth == 0 || random.chance(15)) {
      const size_t symbol = random.below(5);
      result.dim = symbol < 3 ? symbols[symbol] : random.between(-3, 6);
      result.recipe = to_string(result.dim);
      for (size_t i = 0; i < kPoints; ++i) result.values[i] = symbol < 3 ? points[i][symbol] : result.dim.value();
      return result;
    }
    const auto operation = static_cast<Operation>(random.below(kOperations));
    const Sample a = sample(depth - 1);
    const Sample b = sample(random.chance(50) ? 0 : depth - 1);
    result.dim = symbolic(operation, a.dim, b.dim);
    result.recipe = cat(kNames[operation], '(', a.recipe, ", ", b.recipe, ')');
    for (size_t i = 0; i < kPoints; ++i) {
      if (a.values[i] && b.values[i]) result.values[i] = plain(operation, *a.values[i], *b.values[i]);
    }
    return result;
  }

  Dim at(Dim dim, size_t point) const {
    return substitute(dim, [&](Dim symbol) { return points[point][std::ranges::find(symbols, symbol) - &symbols[0]]; });
  }

  Dim parse(std::string_view text) {
    return parse_dim(text, [&](std::string_view name) { return pool.named(name); });
  }

  // What the algebra says of the two that is false at the point; empty if nothing is.
  std::string false_claim(const Sample& a, const Sample& b, size_t point) const {
    if (!a.values[point] || !b.values[point] || a.dim.is_unknown()) return "";
    const int64_t x = *a.values[point];
    const int64_t y = *b.values[point];
    const auto quotient = exact_div(a.dim, b.dim);
    const std::array<std::pair<const char*, bool>, 9> claims{{
        {"value", at(a.dim, point).is(x)},
        {"resolved value", at(resolve(a.dim), point).is(x)},
        {"bounds", bounds(a.dim).low <= x && x <= bounds(a.dim).high},
        {"resolved bounds", bounds(resolve(a.dim)).low <= x && x <= bounds(resolve(a.dim)).high},
        {"equal", !proven_equal(a.dim, b.dim) || x == y},
        {"different", !proven_different(a.dim, b.dim) || x != y},
        {"at least", !proven_at_least(a.dim, b.dim) || x >= y},
        {"zero implies zero", !zero_implies_zero(a.dim, b.dim) || x != 0 || y == 0},
        {"exact division", !quotient || (at(*quotient, point) * y).is(x)},
    }};
    for (const auto& [name, holds] : claims) {
      if (holds) continue;
      return cat(name, ": ", a.recipe, " = ", a.dim, " against ", b.recipe, " = ", b.dim, " at ",
                 join(points[point], ","));
    }
    return "";
  }

  Random random;
  DimPool pool;
  std::array<Dim, 3> symbols{pool.named("a"), pool.named("b"), pool.named("c")};
  std::array<Point, kPoints> points{};
};

}  // namespace

TEST_CASE("values, bounds and comparisons agree with plain integers") {
  int known = 0;
  constexpr int kSeeds = 20'000;
  for (int seed = 0; seed < kSeeds; ++seed) {
    World world(seed);
    const Sample a = world.sample(1 + seed % 4);
    const Sample b = world.sample(seed % 3);
    known += a.dim.is_unknown() ? 0 : 1;
    std::string problem;
    for (size_t point = 0; point < kPoints && problem.empty(); ++point) problem = world.false_claim(a, b, point);
    INFO(problem);
    REQUIRE(problem.empty());
  }
  CHECK(known > kSeeds * 3 / 4);
}

TEST_CASE("a printed dim reads back with the same values") {
  for (int seed = 0; seed < 5'000; ++seed) {
    World world(seed);
    const Sample sample = world.sample(1 + seed % 4);
    if (sample.dim.is_unknown()) continue;
    const Dim read = world.parse(to_string(sample.dim));
    INFO(to_string(sample.dim) << " became " << to_string(read));
    for (size_t i = 0; i < kPoints; ++i) REQUIRE((!sample.values[i] || world.at(read, i).is(*sample.values[i])));
  }
}

TEST_CASE("true facts are never refused, prove nothing false, and end with their scope") {
  for (int seed = 0; seed < 20'000; ++seed) {
    World world(seed);
    const Sample early = world.sample(2);
    std::string facts;
    {
      const DimPool::Scope scope(world.pool);
      for (int i = 0; i <= seed % 4; ++i) {
        const Sample a = world.sample(2);
        const Sample b = world.sample(1);
        if (!a.values[0] || !b.values[0]) continue;
        const int64_t gap = *a.values[0] - *b.values[0];
        const int64_t low = *a.values[0] - world.random.between(0, 1);
        const bool is_equality = world.random.chance(50);
        facts += is_equality ? cat(a.dim, " == ", b.dim + gap, "; ") : cat(a.dim, " >= ", low, "; ");
        INFO(facts << "at " << join(world.points[0], ","));
        REQUIRE((is_equality ? world.pool.learn_equal(a.dim, b.dim + gap) : world.pool.learn_at_least(a.dim, low)));
        const Sample late = world.sample(2);
        const std::string claim =
            world.false_claim(a, b, 0) + world.false_claim(late, early, 0) + world.false_claim(early, a, 0);
        INFO(claim);
        REQUIRE(claim.empty());
      }
    }
    INFO("after forgetting " << facts);
    REQUIRE(world.pool.fact_count() == 0);
    const Sample other = world.sample(1);
    std::string problem;
    for (size_t point = 0; point < kPoints; ++point) problem += world.false_claim(early, other, point);
    INFO(problem);
    REQUIRE(problem.empty());
  }
}

TEST_CASE("equal dims have one form") {
  for (const auto& [written, canonical] : std::vector<std::pair<std::string, std::string>>{
           {"b + a - b + a", "2*a"},
           {"(a + 1)*(a - 1)", "a*a - 1"},
           {"(2*a)//2", "a"},
           {"(a*b*64)//(b*a)", "64"},
           {"(a - 1)//2 + 1", "(a + 1)//2"},
           {"((a + 1)//2 + 1)//2", "(a + 3)//4"},
           {"(4*a + 2)//8", "a//2"},
           {"(6*a + 1) % 3", "1"},
           {"2*(a//2) + a % 2", "a"},
           {"min(b, min(a, b))", "min(a, b)"},
           {"max(a, 0)", "a"},
           {"min(a, a + b)", "a"},
           {"min(a//2, a)", "a//2"},
           {"broadcast(b, broadcast(a, 1))", "broadcast(a, b)"},
           {"broadcast(a, 0)", "0"},
           {"broadcast(2*a, b)", "2*a"},
       }) {
    CHECK(to_string(World().parse(written)) == canonical);
  }
}

TEST_CASE("a comparison has three answers") {
  World world;
  const auto relation = [&](const char* a, const char* b) { return compare(world.parse(a), world.parse(b)); };
  CHECK(relation("a*(b + 1)", "a + b*a") == Relation::kEqual);
  CHECK(relation("a + 1", "0") == Relation::kDifferent);
  CHECK(relation("2*a", "2*b + 1") == Relation::kDifferent);
  CHECK(relation("a", "b") == Relation::kUnknown);
  CHECK(relation("broadcast(a, b)", "max(a, b)") == Relation::kUnknown);
  CHECK(compare(Dim::unknown(), Dim::unknown()) == Relation::kUnknown);
  CHECK(bounds(world.parse("a % 4")) == Range{0, 3});
}

TEST_CASE("facts are used, and contradictions are noticed") {
  World world;
  const auto [a, b, c] = world.symbols;
  REQUIRE(world.pool.learn_equal(b, a * 2));
  REQUIRE(world.pool.learn_at_least(a * c, 1));
  CHECK(proven_equal(floor_div(b, 2), a));
  CHECK(proven_at_least(c, 1));
  CHECK_FALSE(world.pool.learn_equal(b, 3));
  CHECK_FALSE(world.pool.learn_at_least(-a, 0));
}

TEST_CASE("near the ends of int64 a result is right or unknown") {
  __extension__ using Wide = __int128;
  const std::vector<int64_t> edges{INT64_MIN, INT64_MIN + 1, -(1LL << 61), -3,       -1, 1,
                                   2,         1LL << 31,     1LL << 61,    INT64_MAX};
  World world;
  const Dim a = world.symbols[0];
  for (const int64_t x : edges) {
    for (const int64_t y : edges) {
      for (const int64_t size : {0, 1, 3}) {
        INFO(x << " and " << y << " at " << size);
        const auto check = [&](Dim dim, Wide wanted) {
          const Dim got = substitute(dim, [&](Dim) { return size; });
          CHECK((got.is_unknown() || Wide{got.value()} == wanted));
          if (wanted >= INT64_MIN && wanted <= INT64_MAX)
            CHECK((bounds(dim).low <= wanted && wanted <= bounds(dim).high));
        };
        const auto floor = [&](Wide top) { return top / y - (top % y != 0 && (top < 0) != (y < 0) ? 1 : 0); };
        check(a * x + y, Wide{size} * x + y);
        check((a + x) * y, (Wide{size} + x) * y);
        check(Dim(x) - y, Wide{x} - y);
        check(floor_div(x, y), floor(x));
        check(floor_div(a + x, y), floor(Wide{size} + x));
        check(floor_div(a * x, y), floor(Wide{size} * x));
        check(floor_mod(a + x, y), Wide{size} + x - y * floor(Wide{size} + x));
        check(trunc_div(x, y), Wide{x} / y);
        check(min(a + y, x), std::min<Wide>(Wide{size} + y, x));
        check(max(a + y, x), std::max<Wide>(Wide{size} + y, x));
      }
    }
  }
}

TEST_CASE("a dim that outgrows the size bound becomes unknown") {
  World world;
  Dim power = world.symbols[0];
  Dim sum = 0;
  for (int i = 0; i < 200; ++i) {
    power = power * world.symbols[0];
    sum = sum + world.pool.named(cat('s', i));
  }
  CHECK(power.is_unknown());
  CHECK(sum.is_unknown());
}

TEST_CASE("malformed dims are refused") {
  for (const char* text : {"", "a +", "(a", "a b", "2a", "a / 2", "min(a,)", "99999999999999999999"}) {
    INFO(text);
    CHECK_THROWS_AS(World().parse(text), InputError);
  }
  CHECK_THROWS_AS(World().parse(std::string(100'000, '(')), InputError);
}

}  // namespace tensoropt::test
