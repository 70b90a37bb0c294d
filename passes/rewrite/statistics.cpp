#include "passes/rewrite/statistics.h"

#include "ir/model.h"
#include "support/text.h"

namespace tensoropt {

std::map<std::string, int64_t> count_nodes(Model& model) {
  std::map<std::string, int64_t> counts;
  for_each_node(model, [&](const Node& node) { ++counts[qualified_op(node)]; });
  return counts;
}

}  // namespace tensoropt
