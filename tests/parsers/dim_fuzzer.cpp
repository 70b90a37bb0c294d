// A dim expression, or conditions as --assume takes them. What is printed must read back with the same values.
#include "ir/dim/pool.h"
#include "ir/dim/syntax.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {
namespace {

void check_printed(Dim dim, const DimLookup& lookup) {
  if (dim.is_unknown()) return;
  const Dim again = read_back([&] { return parse_dim(to_string(dim), lookup); });
  for (const uint64_t sizes : {2U, 7U}) {
    const auto size_of = [&](Dim symbol) {
      return Dim(static_cast<int64_t>(1 + std::hash<std::string>()(to_string(symbol)) % sizes));
    };
    const Dim before = substitute(dim, size_of);
    const Dim after = substitute(again, size_of);
    expect(!before.is_constant() || !after.is_constant() || before == after, "a printed dim has another value");
  }
}

}  // namespace

void fuzz_one(std::string_view bytes) {
  DimPool pool;
  const DimLookup lookup = [&](std::string_view name) { return pool.named(name); };
  if (bytes.find_first_of("<=>") == std::string_view::npos) return check_printed(parse_dim(bytes, lookup), lookup);
  for (const DimCondition& condition : parse_dim_conditions(bytes, lookup)) {
    if (condition.is_equality ? !pool.learn_equal(condition.difference, 0)
                              : !pool.learn_at_least(condition.difference, 0))
      return;
    check_printed(resolve(condition.difference), lookup);
  }
}

}  // namespace tensoropt::fuzz
