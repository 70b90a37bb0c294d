// What no repair of its ranks or operands can save is written in other operators.
#include "passes/legalize/passes.h"
#include "passes/lower/table.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

Outcome lower_operator(Node& node, Rewriter& rewriter) { return rewriter.legalize(node, lowerings()); }

}  // namespace

const Pass& lower_operators_pass() {
  static const Pass kPass{"lower-operators",
                          "Spell what the target refuses with operators that it takes",
                          {{"", {}, lower_operator}},
                          Pass::Stage::kLegalize,
                          {},
                          lowerings()};
  return kPass;
}

}  // namespace tensoropt
