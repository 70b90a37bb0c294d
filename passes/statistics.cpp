#include "passes/statistics.h"

#include "ir/model.h"
#include "ir/text.h"

namespace tensoropt {

std::map<std::string, int64_t> count_nodes(Model& model) {
  std::map<std::string, int64_t> counts;
  for_each_node(model, [&](const Node& node) {
    ++counts[canonical_domain(node.domain).empty() ? node.op_type : cat(node.domain, '.', node.op_type)];
  });
  return counts;
}

}  // namespace tensoropt
