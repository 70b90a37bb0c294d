#include <map>

#include "passes/interface/edits.h"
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
    if (!nodes.contains(name)) {
      std::vector<std::string> known;
      for (const auto& entry : nodes) known.push_back(entry.first);
      throw InputError(cat("--keep: no node or node output is named ", quote(name), suggestion(name, known)));
    }
    for (Node* node : nodes[name]) node->is_kept = true;
  }
}

}  // namespace tensoropt
