// A dim expression, or conditions as --assume takes them. What is printed must read back with the same values.
#include <algorithm>

#include "ir/dim/pool.h"
#include "ir/dim/syntax.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {
namespace {

Dim value_at(Dim dim, uint64_t sizes) {
  return substitute(dim, [&](Dim symbol) {
    return Dim(static_cast<int64_t>(1 + std::hash<std::string>()(to_string(symbol)) % sizes));
  });
}

// Reading simplifies by the conditions that `pool` has learned, so there it is right only for sizes that meet them.
void check_printed(Dim dim, DimPool& pool, const std::vector<DimCondition>& learned) {
  if (dim.is_unknown()) return;
  DimPool unlearned;
  for (DimPool* reader : {&unlearned, &pool}) {
    const Dim again = read_back(
        [&] { return parse_dim(to_string(dim), [&](std::string_view name) { return reader->named(name); }); });
    for (const uint64_t sizes : {2U, 7U}) {
      const auto is_met = [&](const DimCondition& condition) {
        const Dim difference = value_at(condition.difference, sizes);
        return condition.is_equality ? difference.is(0) : difference.is_constant() && difference.value() >= 0;
      };
      if (reader == &pool && !std::ranges::all_of(learned, is_met)) continue;
      const Dim before = value_at(dim, sizes);
      const Dim after = value_at(again, sizes);
      expect(!before.is_constant() || !after.is_constant() || before == after, "a printed dim has another value");
    }
  }
}

}  // namespace

void fuzz_one(std::string_view bytes) {
  DimPool pool;
  const DimLookup lookup = [&](std::string_view name) { return pool.named(name); };
  if (bytes.find_first_of("<=>") == std::string_view::npos) return check_printed(parse_dim(bytes, lookup), pool, {});
  std::vector<DimCondition> learned;
  for (const DimCondition& condition : parse_dim_conditions(bytes, lookup)) {
    if (condition.is_equality ? !pool.learn_equal(condition.difference, 0)
                              : !pool.learn_at_least(condition.difference, 0))
      return;
    learned.push_back(condition);
    check_printed(resolve(condition.difference), pool, learned);
  }
}

}  // namespace tensoropt::fuzz
