// Symbolic integers: the sizes of dims, and the values that shape arithmetic computes from them.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>

namespace tensoropt {

struct Expr;
extern const Expr kUnknownExpr;

// A constant, an interned polynomial that lives as long as its DimPool, or unknown.
// Arithmetic that would overflow or outgrow the size bound gives unknown, and unknown is contagious.
class Dim {
 public:
  constexpr Dim(int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  static Dim of(const Expr& expr) {
    Dim dim;
    dim.expr_ = &expr;
    return dim;
  }
  static Dim unknown() { return of(kUnknownExpr); }

  bool is_constant() const { return expr_ == nullptr; }
  bool is_unknown() const { return expr_ == &kUnknownExpr; }
  bool is_symbolic() const { return !is_constant() && !is_unknown(); }
  bool is(int64_t value) const { return is_constant() && value_ == value; }
  int64_t value() const { return value_; }
  const Expr& expr() const { return *expr_; }
  uint64_t hash() const;

  // The same term, for containers. Two unknowns are the same term, so proofs use proven_equal.
  bool operator==(const Dim&) const = default;

 private:
  int64_t value_ = 0;
  const Expr* expr_ = nullptr;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);

// The divisions assume a divisor other than 0, since the model would not run otherwise.
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim trunc_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
// The polynomial q with a = q * b, if there is one.
std::optional<Dim> exact_div(Dim a, Dim b);

Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
// The size that broadcasting gives, where a and b are compatible. Not max: 1 against 0 gives 0.
Dim broadcast(Dim a, Dim b);

// Inclusive; the extremes of int64 stand for no bound.
struct Range {
  static constexpr int64_t kNoLow = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoHigh = std::numeric_limits<int64_t>::max();
  int64_t low = kNoLow;
  int64_t high = kNoHigh;
  bool operator==(const Range&) const = default;
};
Range bounds(Dim dim);

enum class Relation : uint8_t { kEqual, kDifferent, kUnknown };
Relation compare(Dim a, Dim b);
inline bool proven_equal(Dim a, Dim b) { return compare(a, b) == Relation::kEqual; }
inline bool proven_different(Dim a, Dim b) { return compare(a, b) == Relation::kDifferent; }
bool proven_at_least(Dim a, Dim b);
// Whether `b` is 0 whenever `a` is.
bool zero_implies_zero(Dim a, Dim b);

// The dim in its simplest form under the facts learned so far.
Dim resolve(Dim dim);

// The deepest graph in which one of its symbols is born. Outside that graph the dim means nothing.
int scope_depth(Dim dim);
// Whether it is an expression over the names of input dims alone.
bool is_nameable(Dim dim);
// Calls `visit` on each symbol in it.
void for_each_symbol(Dim dim, const std::function<void(Dim)>& visit);
// Replaces each symbol by what `value_of` gives for it.
Dim substitute(Dim dim, const std::function<Dim(Dim)>& value_of);

// "(height + 1)//2"; a symbol with no name is "?3".
std::string to_string(Dim dim);

}  // namespace tensoropt
