#include <map>

#include "passes/interface/edits.h"
#include "passes/interface/patterns.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

void keep_nodes(Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return;
  // Sibling subgraphs and functions may share a name; it then means them all.
  std::map<std::string, std::vector<Node*>> nodes;
  for_each_node(model, [&](Node& node) {
    nodes[node.name].push_back(&node);
    for (const Value* output : node.outputs()) {
      if (output != nullptr) nodes[output->name].push_back(&node);
    }
  });
  nodes.erase("");
  for (const std::string& name : names) {
    std::vector<Node*> chosen;
    if (nodes.contains(name)) {
      chosen = nodes[name];
    } else if (is_pattern(name)) {
      for (const auto& [known, alike] : nodes) {
        if (matches_pattern(name, known)) chosen.insert(chosen.end(), alike.begin(), alike.end());
      }
    }
    for (Node* node : chosen) node->is_kept = true;
    if (!chosen.empty()) continue;
    std::vector<std::string> known;
    for (const auto& entry : nodes) known.push_back(entry.first);
    throw InputError(cat("--keep: no node or node output ", is_pattern(name) ? "matches " : "is named ", quote(name),
                         suggestion_or_nearest(name, known)));
  }
}

}  // namespace tensoropt
