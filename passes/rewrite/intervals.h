// Proves a range for each value: forwards from constants, sizes and promises, and backwards from its use as an index.
// Each holds on every input that the model accepts, if no tensor has more than kMostElements elements.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/model.h"
#include "passes/rewrite/interval.h"

namespace tensoropt {

struct Draft;

class Intervals {
 public:
  // A little under 2^31, which leaves room for a size plus a pad.
  static constexpr double kMostElements = 2e9;

  // Nothing is learned from the nodes of `draft`, which may yet be taken back.
  Intervals(Model& model, const Draft& draft) : model_(model), draft_(draft) {}

  Interval of(const Value& value);
  // What the node's first result would be if its type never wrapped.
  Interval unwrapped(const Node& node);
  void learn(const Value& value, const Interval& interval);
  // Learns from the uses as they are now. Asking does so too.
  void survey();
  // All but what was learned, which stays true.
  void forget();

  // The results of Casts that rounded only to give a retyped node's result its old type.
  std::unordered_set<uint64_t> needless_roundings;

 private:
  void learn_from_uses(const Node& node);
  void learn_size(Dim size, double most);
  Interval size(Dim dim) const;
  Interval derive(const Value& value);
  Interval of_source(const Value& value);
  Interval of_control_flow(const Node& node, size_t output);
  Interval carried_by(const Node& loop, size_t slot);
  IntervalContext context();

  Model& model_;
  const Draft& draft_;
  bool is_surveyed_ = false;
  std::unordered_map<uint64_t, Interval> known_;
  std::unordered_map<uint64_t, Interval> learned_;
  std::unordered_map<const Expr*, double> largest_sizes_;
};

}  // namespace tensoropt
