#include "backends/exact_reference.h"

#include "passes/pipeline.h"

namespace tensoropt {

void make_exact_in_runtime(Model& model) {
  bool has_product = false;
  for_each_node(model, [&](const Node& node) { has_product |= node.op == Op::MatMulInteger; });
  if (!has_product) return;
  Options options{.passes = {"lower-operators"}};
  options.target.operators["MatMulInteger"].absent = true;
  optimize(model, options);
}

}  // namespace tensoropt
