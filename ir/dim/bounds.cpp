// What can be proven about a dim's value.
#include <algorithm>

#include "ir/dim/expr.h"

namespace tensoropt {
namespace {

constexpr int kMaxProofDepth = 8;

// Wide enough for a product of two bounds. Anything beyond int64 is no bound.
__extension__ using Wide = __int128;
constexpr Wide kInfinite = Wide{1} << 63;

Wide low_of(Range range) { return range.low == Range::kNoLow ? -kInfinite : range.low; }
Wide high_of(Range range) { return range.high == Range::kNoHigh ? kInfinite : range.high; }

Range narrow(Wide low, Wide high) {
  return {static_cast<int64_t>(std::clamp<Wide>(low, Range::kNoLow, Range::kNoHigh - 1)),
          static_cast<int64_t>(std::clamp<Wide>(high, Range::kNoLow + 1, Range::kNoHigh))};
}

Range point(int64_t value) { return narrow(value, value); }

Range add(Range a, Range b) {
  const bool no_low = a.low == Range::kNoLow || b.low == Range::kNoLow;
  const bool no_high = a.high == Range::kNoHigh || b.high == Range::kNoHigh;
  return narrow(no_low ? -kInfinite : Wide{a.low} + b.low, no_high ? kInfinite : Wide{a.high} + b.high);
}

Range multiply(Range a, Range b) {
  const auto [low, high] =
      std::minmax({low_of(a) * low_of(b), low_of(a) * high_of(b), high_of(a) * low_of(b), high_of(a) * high_of(b)});
  return narrow(low, high);
}

Range intersect(Range a, Range b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Range least(Range a, Range b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }
Range greatest(Range a, Range b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

using Rounding = int64_t (*)(int64_t, int64_t);
Range divide(Range range, int64_t divisor, Rounding round_low) {
  return {range.low == Range::kNoLow ? range.low : round_low(range.low, divisor),
          range.high == Range::kNoHigh ? range.high : floor_quotient(range.high, divisor)};
}

Range quotient_range(Dim numerator, Dim divisor) {
  const Range range = bounds(numerator);
  if (divisor.is_constant()) return divide(range, divisor.value(), floor_quotient);
  if (bounds(divisor).low < 0) return {};
  return hull(range, point(0));
}

Range atom_range(const Atom& atom) {
  const Range learned = atom.self.expr().learned;
  if (atom.kind == Atom::Kind::kSymbol) return learned;
  if (atom.kind == Atom::Kind::kFloorDiv)
    return intersect(learned, quotient_range(atom.arguments[0], atom.arguments[1]));
  const auto combine = atom.kind == Atom::Kind::kMin ? least : (atom.kind == Atom::Kind::kMax ? greatest : hull);
  Range range = bounds(atom.arguments[0]);
  for (const Dim argument : atom.arguments) range = combine(range, bounds(argument));
  return intersect(learned, range);
}

Range term_by_term(const Expr& expr) {
  Range sum = point(0);
  for (const Term& term : expr.terms) {
    Range product = point(term.coefficient);
    for (const Atom* atom : term.factors()) product = multiply(product, bounds(atom->self));
    sum = add(sum, product);
  }
  return sum;
}

// Terms are not independent: x - 2*(x//2) is 0 or 1. Opening up the newest atom shows that.
Range by_elimination(Dim dim) {
  const Term* newest = nullptr;
  for (const Term& term : dim.expr().terms) {
    if (term.degree != 1) continue;
    const Atom& atom = *term.atoms[0];
    const bool by_constant = atom.kind == Atom::Kind::kFloorDiv && atom.arguments[1].is_constant();
    if (by_constant || atom.kind == Atom::Kind::kMin || atom.kind == Atom::Kind::kMax) newest = &term;
  }
  if (newest == nullptr) return {};
  const Atom& atom = *newest->atoms[0];
  const int64_t weight = newest->coefficient;
  const Dim rest = dim - atom.self * weight;
  if (atom.kind == Atom::Kind::kFloorDiv) {
    const int64_t divisor = atom.arguments[1].value();
    const Range remainder = multiply(point(-weight), {0, divisor - 1});
    return divide(add(bounds(rest * divisor + atom.arguments[0] * weight), remainder), divisor, ceil_quotient);
  }
  const auto combine = (atom.kind == Atom::Kind::kMin) == (weight > 0) ? least : greatest;
  Range range = bounds(rest + atom.arguments[0] * weight);
  for (const Dim argument : atom.arguments) range = combine(range, bounds(rest + argument * weight));
  return range;
}

Range compute_bounds(Dim dim) {
  if (const Atom* atom = as_atom(dim)) return atom_range(*atom);
  const Affine form = affine_form(dim);
  if (form.primitive != dim) return add(multiply(bounds(form.primitive), point(form.scale)), point(form.offset));
  const Expr& expr = dim.expr();
  Range range = intersect(expr.learned, term_by_term(expr));
  if (expr.terms.size() > 1 && expr.pool->proof_depth < kMaxProofDepth) {
    ++expr.pool->proof_depth;
    range = intersect(range, by_elimination(dim));
    --expr.pool->proof_depth;
  }
  return range;
}

}  // namespace

Range bounds(Dim dim) {
  if (dim.is_constant()) return {dim.value(), dim.value()};
  if (dim.is_unknown()) return {};
  const Expr& expr = dim.expr();
  if (expr.range_epoch != expr.pool->epoch) {
    expr.range = compute_bounds(dim);
    expr.range_epoch = expr.pool->epoch;
  }
  return expr.range;
}

Relation compare(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Relation::kUnknown;
  if (a == b) return Relation::kEqual;
  if (a.is_constant() && b.is_constant()) return Relation::kDifferent;
  const Dim difference = resolve(a) - resolve(b);
  const Range range = bounds(difference);
  if (range.low > 0 || range.high < 0) return Relation::kDifferent;
  if (range.low == 0 && range.high == 0) return Relation::kEqual;
  if (difference.is_symbolic()) {
    const Affine form = affine_form(difference);
    if (form.offset % form.scale != 0) return Relation::kDifferent;
  }
  return Relation::kUnknown;
}

bool proven_at_least(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return false;
  if (b.is_constant()) return bounds(a).low >= b.value();
  if (a.is_constant()) return bounds(b).high <= a.value();
  return bounds(a - b).low >= 0;
}

bool zero_implies_zero(Dim a, Dim b) {
  if (proven_different(a, 0) || b.is(0)) return true;
  if (!a.is_symbolic() || b.is_unknown()) return false;
  const Affine form = affine_form(a);
  if (exact_div(b, form.offset == 0 ? form.primitive : a)) return true;
  if (proven_at_least(b, 0) && proven_at_least(a, b)) return true;
  const Terms& terms = a.expr().terms;
  return terms.size() == 1 && std::ranges::all_of(terms[0].factors(), [&](const Atom* atom) {
           return proven_different(atom->self, 0) || exact_div(b, atom->self).has_value();
         });
}

}  // namespace tensoropt
