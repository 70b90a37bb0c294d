#include <algorithm>
#include <numeric>

#include "ir/dim/expr.h"

namespace tensoropt {
namespace {

std::optional<Term> divide_term(const Term& a, const Term& b) {
  if (a.coefficient == Range::kNoLow || a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(a.factors(), b.factors(), {}, &Atom::id, &Atom::id)) return std::nullopt;
  Term quotient{.coefficient = a.coefficient / b.coefficient, .degree = a.degree - b.degree};
  std::ranges::set_difference(a.factors(), b.factors(), quotient.atoms.begin(), {}, &Atom::id, &Atom::id);
  return quotient;
}

// (x//a + rest)//c is (x + a*rest)//(a*c).
std::optional<Dim> merge_nested_division(Dim numerator, int64_t divisor) {
  for (const Term& term : numerator.expr().terms) {
    if (term.degree != 1 || term.coefficient != 1) continue;
    const Atom& inner = *term.atoms[0];
    if (inner.kind != Atom::Kind::kFloorDiv || !inner.arguments[1].is_constant()) continue;
    return floor_div(inner.arguments[0] + inner.arguments[1] * (numerator - inner.self), inner.arguments[1] * divisor);
  }
  return std::nullopt;
}

// The numerator's coefficients are smaller than the divisor, and its constant is in [0, divisor).
Dim divide_remainder(Dim numerator, int64_t divisor) {
  if (!numerator.is_symbolic()) return numerator.is_unknown() ? numerator : 0;
  const Affine form = affine_form(numerator);
  if (form.scale < 0) return -floor_div(divisor - 1 - numerator, divisor);
  if (const int64_t common = std::gcd(form.scale, divisor); common > 1) {
    return floor_div(form.primitive * (form.scale / common) + form.offset / common, divisor / common);
  }
  const Range range = bounds(numerator);
  if (range.low != Range::kNoLow && range.high != Range::kNoHigh &&
      floor_quotient(range.low, divisor) == floor_quotient(range.high, divisor)) {
    return floor_quotient(range.low, divisor);
  }
  if (const auto merged = merge_nested_division(numerator, divisor)) return *merged;
  return make_atom(Atom::Kind::kFloorDiv, {numerator, divisor});
}

Dim divide_by_constant(Dim a, int64_t divisor) {
  Terms whole = a.expr().terms;
  Terms rest = whole;
  for (size_t i = 0; i < whole.size(); ++i) {
    const int64_t coefficient = whole[i].coefficient;
    whole[i].coefficient = whole[i].degree == 0 ? floor_quotient(coefficient, divisor) : coefficient / divisor;
    rest[i].coefficient -= whole[i].coefficient * divisor;
  }
  PoolState* pool = a.expr().pool;
  return intern(pool, std::move(whole)) + divide_remainder(intern(pool, std::move(rest)), divisor);
}

// A factor of the divisor that the numerator has too.
std::optional<Dim> common_factor(Dim a, Dim b) {
  std::vector<Dim> candidates;
  for (const Atom* atom : b.expr().terms[0].factors()) candidates.push_back(atom->self);
  int64_t content = 0;
  for (const Term& term : b.expr().terms) content = std::gcd(content, term.coefficient);
  if (content > 1) candidates.push_back(*exact_div(b, content));
  for (const Term& term : terms_of(a)) content = std::gcd(content, term.coefficient % content);
  if (content > 1) candidates.emplace_back(content);
  for (const Dim candidate : candidates) {
    if (exact_div(b, candidate) && exact_div(a, candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

std::optional<Dim> exact_div(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b.is(0)) return std::nullopt;
  if (b.is(1)) return a;
  if (a == b) return 1;
  PoolState* pool = pool_of(a, b);
  const Term lead = terms_of(b)[0];
  Dim quotient = 0;
  for (int step = 0; step < PoolState::kMaxSize && !a.is_unknown() && !quotient.is_unknown(); ++step) {
    if (a.is(0)) return quotient;
    const auto term = divide_term(terms_of(a)[0], lead);
    if (!term) break;
    const Dim part = term_dim(pool, *term);
    quotient = quotient + part;
    a = a - part * b;
  }
  return std::nullopt;
}

Dim floor_div(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b.is(0)) return Dim::unknown();
  if (b.is(1)) return a;
  if (b.is(-1)) return -a;
  if (b.is_constant()) {
    if (a.is_constant()) return floor_quotient(a.value(), b.value());
    return b.value() < 0 ? floor_div(-a, -b) : divide_by_constant(a, b.value());
  }
  if (const auto exact = exact_div(a, b)) return *exact;
  if (const auto factor = common_factor(a, b)) return floor_div(*exact_div(a, *factor), *exact_div(b, *factor));
  return make_atom(Atom::Kind::kFloorDiv, {a, b});
}

Dim ceil_div(Dim a, Dim b) { return -floor_div(-a, b); }

Dim trunc_div(Dim a, Dim b) {
  if (const auto exact = exact_div(a, b)) return *exact;
  const auto sign = [](Dim dim) {
    const Range range = bounds(dim);
    if (range.low >= 0) return 1;
    return range.high <= 0 ? -1 : 0;
  };
  const int signs = sign(a) * sign(b);
  if (signs == 0) return Dim::unknown();
  return signs > 0 ? floor_div(a, b) : ceil_div(a, b);
}

Dim floor_mod(Dim a, Dim b) { return b.is(0) ? Dim::unknown() : a - b * floor_div(a, b); }

}  // namespace tensoropt
