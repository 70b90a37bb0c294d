// Interning, and the ring operations.
#include <algorithm>
#include <numeric>

#include "ir/dim/expr.h"
#include "support/hash.h"

namespace tensoropt {

const Expr kUnknownExpr;

namespace {

// Coefficients stay far from the ends of int64, so negating or adding two cannot overflow unnoticed.
constexpr int64_t kMaxCoefficient = int64_t{1} << 61;

bool comes_first(const Term& a, const Term& b) {
  if (a.degree != b.degree) return a.degree > b.degree;
  for (size_t i = 0; i < a.degree; ++i) {
    if (a.atoms[i] != b.atoms[i]) return a.atoms[i]->id < b.atoms[i]->id;
  }
  return false;
}

// Sorts and adds up like terms; false on overflow.
bool normalize(Terms& terms) {
  std::ranges::sort(terms, comes_first);
  size_t kept = 0;
  for (const Term& term : terms) {
    if (kept == 0 || terms[kept - 1].atoms != term.atoms) {
      terms[kept++] = term;
    } else if (__builtin_add_overflow(terms[kept - 1].coefficient, term.coefficient, &terms[kept - 1].coefficient)) {
      return false;
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  return true;
}

}  // namespace

uint64_t Dim::hash() const { return is_constant() ? static_cast<uint64_t>(value_) : hash_combine(17, expr_->id); }

PoolState* pool_of(Dim a, Dim b) {
  if (a.is_symbolic()) return a.expr().pool;
  return b.is_symbolic() ? b.expr().pool : nullptr;
}

Terms terms_of(Dim dim) {
  if (!dim.is_constant()) return dim.expr().terms;
  return dim.is(0) ? Terms{} : Terms{Term{.coefficient = dim.value()}};
}

Dim intern(PoolState* pool, Terms terms) {
  if (!normalize(terms)) return Dim::unknown();
  if (terms.empty()) return 0;
  if (terms[0].degree == 0) return terms[0].coefficient;

  Expr expr;
  expr.nameable = true;
  uint64_t hash = 0;
  for (const Term& term : terms) {
    if (term.coefficient > kMaxCoefficient || term.coefficient < -kMaxCoefficient) return Dim::unknown();
    hash = hash_combine(hash, static_cast<uint64_t>(term.coefficient));
    for (const Atom* atom : term.factors()) {
      hash = hash_combine(hash, atom->id);
      expr.size += atom->size;
      expr.depth = std::max(expr.depth, atom->depth);
      expr.nameable &= atom->nameable;
    }
  }
  if (expr.size > PoolState::kMaxSize) return Dim::unknown();
  for (auto [found, end] = pool->expr_index.equal_range(hash); found != end; ++found) {
    if (found->second->terms == terms) return Dim::of(*found->second);
  }
  expr.pool = pool;
  expr.id = static_cast<uint32_t>(pool->exprs.size()) + 1;
  expr.terms = std::move(terms);
  const Expr& stored = pool->exprs.emplace_back(std::move(expr));
  pool->expr_index.emplace(hash, &stored);
  return Dim::of(stored);
}

Dim term_dim(PoolState* pool, const Term& term) { return intern(pool, {term}); }

Dim PoolState::add_atom(Atom atom) {
  atom.id = static_cast<uint32_t>(atoms.size());
  Atom& stored = atoms.emplace_back(std::move(atom));
  stored.self = term_dim(this, Term{.coefficient = 1, .degree = 1, .atoms = {&stored}});
  return stored.self;
}

Dim make_atom(Atom::Kind kind, std::vector<Dim> arguments) {
  Atom atom;
  atom.kind = kind;
  atom.nameable = true;
  PoolState* pool = nullptr;
  auto hash = static_cast<uint64_t>(kind);
  for (const Dim argument : arguments) {
    if (argument.is_unknown()) return argument;
    hash = hash_combine(hash, argument.hash());
    if (argument.is_constant()) continue;
    pool = argument.expr().pool;
    atom.size += argument.expr().size;
    atom.depth = std::max(atom.depth, argument.expr().depth);
    atom.nameable &= argument.expr().nameable;
  }
  if (pool == nullptr || atom.size > PoolState::kMaxSize) return Dim::unknown();
  for (auto [found, end] = pool->atom_index.equal_range(hash); found != end; ++found) {
    const Atom& known = *found->second;
    if (known.kind == kind && known.arguments == arguments) return known.self;
  }
  atom.arguments = std::move(arguments);
  const Dim dim = pool->add_atom(std::move(atom));
  pool->atom_index.emplace(hash, &pool->atoms.back());
  return dim;
}

const Atom* as_atom(Dim dim) {
  if (!dim.is_symbolic()) return nullptr;
  const Terms& terms = dim.expr().terms;
  return terms.size() == 1 && terms[0].degree == 1 && terms[0].coefficient == 1 ? terms[0].atoms[0] : nullptr;
}

Affine affine_form(Dim symbolic) {
  Terms terms = symbolic.expr().terms;
  int64_t offset = 0;
  if (terms.back().degree == 0) {
    offset = terms.back().coefficient;
    terms.pop_back();
  }
  int64_t scale = 0;
  for (const Term& term : terms) scale = std::gcd(scale, term.coefficient);
  if (terms[0].coefficient < 0) scale = -scale;
  if (scale == 1 && offset == 0) return {1, symbolic, 0};
  for (Term& term : terms) term.coefficient /= scale;
  return {scale, intern(symbolic.expr().pool, std::move(terms)), offset};
}

Dim operator+(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_constant() && b.is_constant()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.value(), b.value(), &sum) ? Dim::unknown() : sum;
  }
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  Terms terms = terms_of(a);
  for (const Term& term : terms_of(b)) terms.push_back(term);
  return intern(pool_of(a, b), std::move(terms));
}

Dim operator*(Dim a, Dim b) {
  if (a.is(0) || b.is(0)) return 0;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.value(), b.value(), &product) ? Dim::unknown() : product;
  }
  if (a.is(1)) return b;
  if (b.is(1)) return a;
  const Terms right_terms = terms_of(b);
  Terms terms;
  for (const Term& left : terms_of(a)) {
    for (const Term& right : right_terms) {
      Term term{.degree = left.degree + right.degree};
      if (term.degree > Term::kMaxDegree) return Dim::unknown();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return Dim::unknown();
      std::ranges::merge(left.factors(), right.factors(), term.atoms.begin(), {}, &Atom::id, &Atom::id);
      terms.push_back(term);
    }
  }
  return intern(pool_of(a, b), std::move(terms));
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) { return a == b && !a.is_unknown() ? 0 : a + -b; }

Dim rebuild(Atom::Kind kind, const std::vector<Dim>& arguments) {
  Dim result = arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) {
    switch (kind) {
      case Atom::Kind::kFloorDiv: result = floor_div(result, arguments[i]); break;
      case Atom::Kind::kMin: result = min(result, arguments[i]); break;
      case Atom::Kind::kMax: result = max(result, arguments[i]); break;
      default: result = broadcast(result, arguments[i]);
    }
  }
  return result;
}

Dim map_atoms(Dim dim, const std::function<Dim(const Atom&)>& map) {
  if (!dim.is_symbolic()) return dim;
  Dim sum = 0;
  for (const Term& term : dim.expr().terms) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.factors()) product = product * map(*atom);
    sum = sum + product;
  }
  return sum;
}

Dim substitute(Dim dim, const std::function<Dim(Dim)>& value_of) {
  return map_atoms(dim, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kSymbol) return value_of(atom.self);
    std::vector<Dim> arguments = atom.arguments;
    for (Dim& argument : arguments) argument = substitute(argument, value_of);
    return rebuild(atom.kind, arguments);
  });
}

void for_each_symbol(Dim dim, const std::function<void(Dim)>& visit) {
  if (!dim.is_symbolic()) return;
  for (const Term& term : dim.expr().terms) {
    for (const Atom* atom : term.factors()) {
      if (atom->kind == Atom::Kind::kSymbol) visit(atom->self);
      for (const Dim argument : atom->arguments) for_each_symbol(argument, visit);
    }
  }
}

int scope_depth(Dim dim) { return dim.is_constant() ? 0 : dim.expr().depth; }

bool is_nameable(Dim dim) { return dim.is_constant() || dim.expr().nameable; }

}  // namespace tensoropt
