// Symbols, and the facts learned about them.
#include <algorithm>

#include "ir/dim/expr.h"

namespace tensoropt {
namespace {

bool contains(Dim dim, const Atom& wanted) {
  if (!dim.is_symbolic()) return false;
  return std::ranges::any_of(dim.expr().terms, [&](const Term& term) {
    return std::ranges::any_of(term.factors(), [&](const Atom* atom) {
      return atom == &wanted ||
             std::ranges::any_of(atom->arguments, [&](Dim inner) { return contains(inner, wanted); });
    });
  });
}

// Which atom an equation is solved for: the one that users would least like to see, then the newest.
auto elimination_rank(const Atom& atom) { return std::tuple(atom.depth, !atom.nameable, atom.size, atom.id); }

// Divides an expression known to be 0 by the factors that are not.
Dim without_nonzero_factors(Dim zero) {
  const Term lead = zero.expr().terms[0];
  for (const Atom* atom : lead.factors()) {
    if (proven_different(atom->self, 0)) zero = exact_div(zero, atom->self).value_or(zero);
  }
  if (!zero.is_symbolic()) return zero;
  return exact_div(zero, affine_form(zero).scale).value_or(zero);
}

Dim new_symbol(PoolState& pool, Atom atom) {
  const Dim symbol = pool.add_atom(std::move(atom));
  symbol.expr().learned.low = 0;
  return symbol;
}

Dim resolve_atom(const Atom& atom) {
  if (atom.replacement) return resolve(*atom.replacement);
  if (atom.kind == Atom::Kind::kSymbol) return atom.self;
  std::vector<Dim> arguments = atom.arguments;
  for (Dim& argument : arguments) argument = resolve(argument);
  const Dim rebuilt = rebuild(atom.kind, arguments);
  // Equalities in a circle can give a new expression each time round. Stopping leaves a true but longer one.
  constexpr int kMostRebuilds = 6;
  static thread_local int rebuilds = 0;
  if (rebuilt == atom.self || rebuilds == kMostRebuilds) return rebuilt;
  ++rebuilds;
  const Dim resolved = resolve(rebuilt);
  --rebuilds;
  return resolved;
}

}  // namespace

DimPool::DimPool() : state_(std::make_unique<PoolState>()) {}
DimPool::~DimPool() = default;

Dim DimPool::named(std::string_view name) {
  if (const auto known = find(name)) return *known;
  Atom atom;
  atom.name = name;
  atom.nameable = atom.from_input = true;
  return state_->named[std::string(name)] = new_symbol(*state_, std::move(atom));
}

std::optional<Dim> DimPool::find(std::string_view name) const {
  const auto found = state_->named.find(name);
  return found == state_->named.end() ? std::nullopt : std::optional(found->second);
}

Dim DimPool::fresh(uint64_t value_id, size_t axis, int depth, bool of_input) {
  const auto [entry, added] = state_->keyed.try_emplace(value_id << 8 | axis);
  if (added) {
    Atom atom;
    atom.name = "?" + std::to_string(++state_->unnamed_count);
    atom.depth = depth;
    atom.from_input = of_input;
    entry->second = new_symbol(*state_, std::move(atom));
  }
  return entry->second;
}

size_t DimPool::fact_count() const { return state_->facts.size(); }

void DimPool::forget_after(size_t kept) {
  for (; state_->facts.size() > kept; state_->facts.pop_back()) {
    const PoolState::Undo& undo = state_->facts.back();
    if (undo.bounded != nullptr) undo.bounded->learned = undo.range;
    if (undo.replaced != nullptr) undo.replaced->replacement.reset();
    ++state_->epoch;
  }
}

bool DimPool::learn_at_least(Dim dim, int64_t low) {
  dim = resolve(dim);
  if (!dim.is_symbolic()) return dim.is_unknown() || dim.value() >= low;
  if (bounds(dim).low >= low) return true;
  const Affine form = affine_form(dim);
  const Dim needed = Dim(low) - form.offset;
  if (!needed.is_constant() || needed.is(Range::kNoLow)) return true;
  if (form.scale > 0) return learn_range(form.primitive, {.low = ceil_quotient(needed.value(), form.scale)});
  return learn_range(form.primitive, {.high = floor_quotient(needed.value(), form.scale)});
}

bool DimPool::learn_range(Dim dim, Range range) {
  const Range known = bounds(dim);
  range = {std::max(range.low, known.low), std::min(range.high, known.high)};
  if (range.low > range.high) return false;
  if (range == known) return true;
  state_->facts.push_back({&dim.expr(), dim.expr().learned, nullptr});
  dim.expr().learned = range;
  ++state_->epoch;
  if (range.low == range.high) return solve(dim - range.low);
  if (range.low == known.low) return true;

  // A lower bound on the whole says something about its parts.
  bool consistent = true;
  const Terms& terms = dim.expr().terms;
  if (const Atom* atom = as_atom(dim)) {
    const bool by_constant = atom->kind == Atom::Kind::kFloorDiv && atom->arguments[1].is_constant();
    if (by_constant) return learn_at_least(atom->arguments[0] - atom->arguments[1] * range.low, 0);
    for (const Dim argument : atom->arguments) {
      if (atom->kind == Atom::Kind::kMin) consistent &= learn_at_least(argument, range.low);
      if (atom->kind == Atom::Kind::kBroadcast && range.low >= 1) consistent &= learn_at_least(argument, 1);
    }
    if (atom->kind == Atom::Kind::kMax && atom->arguments.size() == 2 && bounds(atom->arguments[1]).high < range.low) {
      consistent &= learn_at_least(atom->arguments[0], range.low);
    }
  } else if (range.low >= 1) {
    for (const Atom* factor : terms[0].factors()) {
      if (proven_at_least(factor->self, 0) && exact_div(dim, factor->self))
        consistent &= learn_at_least(factor->self, 1);
    }
  }
  return consistent;
}

bool DimPool::learn_equal(Dim a, Dim b) {
  const Relation relation = compare(a, b);
  if (relation != Relation::kUnknown) return relation == Relation::kEqual;
  a = resolve(a);
  b = resolve(b);
  if (!solve(a - b)) return false;
  // min(x, cap) = x also says that x is at most the cap.
  for (const auto& [capped, size] : {std::pair(a, b), std::pair(b, a)}) {
    const Atom* atom = as_atom(capped);
    if (atom == nullptr || atom->kind != Atom::Kind::kMin) continue;
    for (const Dim cap : atom->arguments) {
      if (!learn_at_least(cap - size, 0)) return false;
    }
  }
  return true;
}

bool DimPool::solve(Dim zero) {
  if (zero.is_symbolic()) zero = without_nonzero_factors(zero);
  if (!zero.is_symbolic()) return zero.is_unknown() || zero.is(0);
  const Atom* best = nullptr;
  Dim solution;
  for (const Term& term : zero.expr().terms) {
    if (term.degree != 1 || (term.coefficient != 1 && term.coefficient != -1)) continue;
    const Atom& atom = *term.atoms[0];
    const Dim rest = atom.self - zero * term.coefficient;
    if (atom.replacement || rest.is_unknown() || contains(rest, atom)) continue;
    // An input's dim is never restated in terms that mean less, or nothing, to its user.
    if (scope_depth(rest) > atom.depth || (atom.nameable && !is_nameable(rest))) continue;
    if (best == nullptr || elimination_rank(atom) > elimination_rank(*best)) {
      best = &atom;
      solution = rest;
    }
  }
  if (best == nullptr) return true;
  const Range range = bounds(best->self);
  state_->facts.push_back({nullptr, {}, best});
  best->replacement = solution;
  ++state_->epoch;
  return (range.low == Range::kNoLow || learn_at_least(solution, range.low)) &&
         (range.high == Range::kNoHigh || learn_at_least(range.high - solution, 0));
}

Dim resolve(Dim dim) {
  if (!dim.is_symbolic() || dim.expr().pool->facts.empty()) return dim;
  const Expr& expr = dim.expr();
  if (expr.resolved_epoch != expr.pool->epoch) {
    // Noted first, so that equalities that lead in a circle end here.
    expr.resolved = dim;
    expr.resolved_epoch = expr.pool->epoch;
    const Dim resolved = map_atoms(dim, resolve_atom);
    if (!resolved.is_unknown()) expr.resolved = resolved;
  }
  return expr.resolved;
}

bool is_input_symbol(Dim symbol) {
  const Atom* atom = as_atom(symbol);
  return atom != nullptr && atom->from_input;
}

bool is_spelled_like_another(Dim symbolic) {
  const auto& named = symbolic.expr().pool->named;
  const auto found = named.find(to_string(symbolic));
  return found != named.end() && !proven_equal(found->second, symbolic);
}

}  // namespace tensoropt
