// The representation behind Dim. Only ir/dim/ includes this.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/dim/pool.h"

namespace tensoropt {

// What a polynomial cannot see into. Modulo is a - b*(a//b), which keeps the form canonical.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };
  Kind kind = Kind::kSymbol;
  uint32_t id = 0;
  std::vector<Dim> arguments;
  std::string name;
  Dim self;  // the polynomial 1 * atom
  int size = 1;
  int depth = 0;
  bool nameable = false;
  bool from_input = false;
  mutable std::optional<Dim> replacement;  // a learned equality
};

// A coefficient times a product of atoms, sorted by id.
struct Term {
  static constexpr size_t kMaxDegree = 8;
  int64_t coefficient = 0;
  uint32_t degree = 0;
  std::array<const Atom*, kMaxDegree> atoms{};

  std::span<const Atom* const> factors() const { return {atoms.data(), degree}; }
  bool operator==(const Term&) const = default;
};

// Sorted by degree, then by atom ids; the constant comes last.
using Terms = std::vector<Term>;

struct Expr {
  PoolState* pool = nullptr;
  Terms terms;
  uint32_t id = 0;
  int size = 0;
  int depth = 0;
  bool nameable = false;

  mutable Range learned;
  // Caches, valid while the pool's epoch is the one noted.
  mutable Range range;
  mutable uint64_t range_epoch = 0;
  mutable Dim resolved;
  mutable uint64_t resolved_epoch = 0;
};

struct PoolState {
  static constexpr int kMaxSize = 160;  // atoms in an expression, nested ones included

  struct Undo {
    const Expr* bounded;
    Range range;
    const Atom* replaced;
  };

  std::deque<Expr> exprs;
  std::deque<Atom> atoms;
  std::unordered_multimap<uint64_t, const Expr*> expr_index;
  std::unordered_multimap<uint64_t, const Atom*> atom_index;
  std::map<std::string, Dim, std::less<>> named;
  std::unordered_map<uint64_t, Dim> keyed;
  std::vector<Undo> facts;
  uint64_t epoch = 1;
  int unnamed_count = 0;
  int proof_depth = 0;

  Dim add_atom(Atom atom);
};

PoolState* pool_of(Dim a, Dim b = 0);
Terms terms_of(Dim dim);
Dim intern(PoolState* pool, Terms terms);
Dim term_dim(PoolState* pool, const Term& term);
Dim make_atom(Atom::Kind kind, std::vector<Dim> arguments);
// The atom, if the dim is exactly one.
const Atom* as_atom(Dim dim);
// Applies the operation of `kind` anew, simplifying.
Dim rebuild(Atom::Kind kind, const std::vector<Dim>& arguments);
// The polynomial with each of its own atoms mapped.
Dim map_atoms(Dim dim, const std::function<Dim(const Atom&)>& map);

// dim = scale * primitive + offset, where the primitive has no constant, no common divisor and a positive lead.
struct Affine {
  int64_t scale;
  Dim primitive;
  int64_t offset;
};
Affine affine_form(Dim symbolic);

int64_t floor_quotient(int64_t a, int64_t b);
inline int64_t ceil_quotient(int64_t a, int64_t b) { return floor_quotient(a, b) + (a % b != 0 ? 1 : 0); }

}  // namespace tensoropt
