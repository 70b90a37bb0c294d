// Applies passes until they have nothing left to do.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

class Driver {
 public:
  // `after_step` is called with a name for each step that changed the model.
  Driver(Rewriter& rewriter, std::vector<const Pass*> passes, std::function<void(std::string_view)> after_step);

  // Each sweep, then all rules on one worklist, again and again. Returns whether anything changed.
  bool run_to_fixed_point();
  // Each sweep and the worklist once.
  bool run_once();

  // Why no rule applies to the node, from those that gave a reason.
  std::vector<std::string_view> reasons_to_stay(Node& node);

 private:
  struct Entry {
    const Pass* pass;
    const Rule* rule;
  };

  bool run_step(std::string_view name, const std::function<void()>& step);
  void drain_worklist();
  Outcome try_rule(const Entry& entry, Node& node);
  void timed(const Pass& pass, const std::function<void()>& work);

  Rewriter& rewriter_;
  std::vector<const Pass*> passes_;
  std::function<void(std::string_view)> after_step_;
  std::array<std::vector<Entry>, kOpCount> rules_by_op_;
};

}  // namespace tensoropt
