#include "passes/released/expansions.h"

#include "passes/lower/table.h"

namespace tensoropt {

void replace_by_standard_expansion(Step& step) {
  const Spelled results = lowering_named("standard-definition").front().spell(step.node, step);
  if (results.empty()) throw Refusal("the standard does not define it in other operators");
  step.replace(results);
}

void add_expansions(Adapters& /*adapters*/) {}

}  // namespace tensoropt
