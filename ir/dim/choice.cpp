// min, max and broadcast: the operations whose result is one of their arguments.
#include <algorithm>

#include "ir/dim/expr.h"

namespace tensoropt {
namespace {

// Whether `winner` decides the result, so that `loser` can be left out.
using Dominates = bool (*)(Dim winner, Dim loser);

Dim choose(Atom::Kind kind, Dim a, Dim b, Dominates dominates) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a == b || dominates(a, b)) return a;
  if (dominates(b, a)) return b;
  std::vector<Dim> kept;
  const auto consider = [&](Dim next) {
    if (std::ranges::any_of(kept, [&](Dim known) { return known == next || dominates(known, next); })) return;
    std::erase_if(kept, [&](Dim known) { return dominates(next, known); });
    kept.push_back(next);
  };
  for (const Dim side : {a, b}) {
    const Atom* atom = as_atom(side);
    if (atom != nullptr && atom->kind == kind) {
      std::ranges::for_each(atom->arguments, consider);
    } else {
      consider(side);
    }
  }
  if (kept.size() == 1) return kept[0];
  std::ranges::sort(kept, {}, [](Dim dim) { return dim.is_constant() ? UINT32_MAX : dim.expr().id; });
  return make_atom(kind, std::move(kept));
}

// Broadcasting gives `a` unless `a` is 1, so `a` wins if `b` is 1 whenever `a` is.
bool decides_broadcast(Dim a, Dim b) {
  if (b.is(1) || proven_different(a, 1)) return true;
  const Atom* capped = as_atom(b);
  if (capped == nullptr || capped->kind != Atom::Kind::kMin) return false;
  const auto& arguments = capped->arguments;
  return std::ranges::find(arguments, a) != arguments.end() &&
         std::ranges::all_of(arguments, [&](Dim cap) { return cap == a || proven_at_least(cap, 1); });
}

}  // namespace

Dim min(Dim a, Dim b) {
  return choose(Atom::Kind::kMin, a, b, [](Dim winner, Dim loser) { return proven_at_least(loser, winner); });
}

Dim max(Dim a, Dim b) { return choose(Atom::Kind::kMax, a, b, proven_at_least); }

Dim broadcast(Dim a, Dim b) {
  if (b.is_constant() && !b.is(1)) return b;
  if (a.is_constant() && !a.is(1)) return a;
  return choose(Atom::Kind::kBroadcast, a, b, decides_broadcast);
}

}  // namespace tensoropt
