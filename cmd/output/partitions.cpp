#include "cmd/output/partitions.h"

#include "cmd/output/json.h"
#include "cmd/output/tally.h"
#include "support/text.h"

namespace tensoropt {

std::string partitions_text(const Partitions& partitions) {
  if (partitions.count == 0) return "none of the nodes";
  std::vector<std::string> ops;
  std::vector<std::string> nodes;
  for (const auto& [op, node] : partitions.splits) {
    ops.push_back(op);
    nodes.push_back(node);
  }
  return cat(counted(static_cast<size_t>(partitions.count), "piece"),
             nodes.empty() ? "" : cat(", split by ", tally(ops, 5), ": ", first_few(nodes)));
}

void add_partitions_json(Json& json, const Partitions& partitions) {
  json["partitions"] = partitions.count;
  Json& splits = json["splits"] = Json::array();
  for (const auto& [op, node] : partitions.splits) splits.push_back({{"op", op}, {"node", node}});
}

}  // namespace tensoropt
