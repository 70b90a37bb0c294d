#pragma once

#include <memory>
#include <string_view>

#include "ir/dim/dim.h"

namespace tensoropt {

struct PoolState;

// Owns the symbols of one model and the facts known about them. Every symbol is at least 0.
class DimPool {
 public:
  DimPool();
  DimPool(const DimPool&) = delete;
  DimPool& operator=(const DimPool&) = delete;
  ~DimPool();

  // An input dim: one name, one symbol.
  Dim named(std::string_view name);
  std::optional<Dim> find(std::string_view name) const;
  // The symbol for one axis of one value, born in a graph at `depth`. Asking again gives the same symbol.
  Dim fresh(uint64_t value_id, size_t axis, int depth, bool of_input = false);

  // Each returns false if the fact contradicts what is known. A fact that cannot be used is dropped.
  bool learn_equal(Dim a, Dim b);
  bool learn_at_least(Dim dim, int64_t low);
  size_t fact_count() const;

  // Forgets, when it ends, what was learned during its life.
  class Scope {
   public:
    explicit Scope(DimPool& pool) : pool_(pool), kept_(pool.fact_count()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { pool_.forget_after(kept_); }

   private:
    DimPool& pool_;
    size_t kept_;
  };

 private:
  bool learn_range(Dim dim, Range range);
  bool solve(Dim zero);
  void forget_after(size_t kept);

  std::unique_ptr<PoolState> state_;
};

// Whether the symbol stands for a dim of a graph input.
bool is_input_symbol(Dim symbol);
// Whether its text is the name of an input dim that may differ from it, as a mask's "past + 1" may.
bool is_spelled_like_another(Dim symbolic);

}  // namespace tensoropt
