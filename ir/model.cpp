#include "ir/model.h"

#include <algorithm>
#include <unordered_map>

#include "ir/limits.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

class CallOrder {
 public:
  // Returns the length of the longest chain of calls that starts here.
  int visit(Function& function, int depth) {
    const auto [entry, first] = heights_.try_emplace(&function, 0);
    if (!first && entry->second == 0) {
      throw InputError(
          cat("function ", quote(function.name), " calls itself, which ONNX forbids; export it as a Loop"));
    }
    int height = first ? 1 : entry->second;
    if (depth + height > limits::kNesting) {
      throw InputError(cat("functions call each other more than ", limits::kNesting, " deep; inline some of them"));
    }
    if (!first) return height;
    for_each_node(function, [&](Node& node) {
      if (node.callee != nullptr) height = std::max(height, 1 + visit(*node.callee, depth + 1));
    });
    callees_first.push_back(&function);
    return heights_[&function] = height;
  }

  std::vector<Function*> callees_first;

 private:
  std::unordered_map<const Function*, int> heights_;
};

}  // namespace

int64_t opset_of(const Opsets& opsets, std::string_view domain) {
  int64_t version = 0;
  for (const OpsetImport& import : opsets) {
    if (canonical_domain(import.domain) == canonical_domain(domain)) version = import.version;
  }
  return version;
}

void set_opset(Opsets& opsets, std::string_view domain, int64_t version) {
  bool found = false;
  for (OpsetImport& import : opsets) {
    if (canonical_domain(import.domain) != canonical_domain(domain)) continue;
    import.version = version;
    found = true;
  }
  if (!found) opsets.push_back({std::string(domain), version, {}});
}

const Opsets& Model::opsets_in(Graph& scope) const {
  const Function* function = scope.root().function;
  return function != nullptr ? function->opsets : opsets;
}

std::vector<Graph*> Model::roots() {
  std::vector<Graph*> graphs{&graph};
  for (const auto& function : functions) graphs.push_back(&function->body);
  return graphs;
}

void Model::warn(std::string message) {
  constexpr size_t kMostWarnings = 20;
  if (warnings.size() > kMostWarnings || std::ranges::find(warnings, message) != warnings.end()) return;
  warnings.push_back(warnings.size() < kMostWarnings ? std::move(message) : "further warnings are left out");
}

void for_each_node(Function& function, const std::function<void(Node&)>& visit) {
  for_each_node(function.body, visit);
  for (const auto& graph : function.defaults.subgraphs) for_each_node(*graph, visit);
}

void for_each_node(Model& model, const std::function<void(Node&)>& visit) {
  for (Graph* root : model.roots()) for_each_node(*root, visit);
}

void for_each_graph(Model& model, const std::function<void(Graph&)>& visit) {
  for (Graph* root : model.roots()) for_each_graph(*root, visit);
}

std::vector<Function*> callers_first(Model& model) {
  CallOrder order;
  for (const auto& function : model.functions) order.visit(*function, 0);
  std::ranges::reverse(order.callees_first);
  return order.callees_first;
}

}  // namespace tensoropt
