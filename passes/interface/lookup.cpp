#include "passes/interface/lookup.h"

#include <algorithm>

#include "passes/interface/patterns.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

InputSetting split_at_input(Model& model, std::string_view flag, std::string_view text, char separator,
                            std::string_view example) {
  Value* longest = nullptr;
  std::vector<std::string> names;
  for (Value* input : model.graph.inputs()) {
    if (input->constant() == nullptr) names.push_back(input->name);
    if (text.starts_with(input->name + separator) && (longest == nullptr || input->name.size() > longest->name.size()))
      longest = input;
  }
  if (longest != nullptr) return {longest, trim(text.substr(longest->name.size() + 1))};
  const size_t end = text.rfind(separator);
  if (end == std::string_view::npos || std::ranges::count(names, text) > 0)
    throw InputError(cat(flag, " needs the form ", example, ", not ", quote(text)));
  const std::string_view name = text.substr(0, end);
  throw InputError(cat(flag, ": no input is named ", quote(name), suggestion(name, names)));
}

Value& main_graph_value(Model& model, std::string_view flag, std::string_view name) {
  Value* found = nullptr;
  for_each_value(model.graph, [&](Value& value) {
    if (value.name == name) found = &value;
  });
  if (found != nullptr) return *found;
  std::vector<std::string> names;
  for_each_graph(model, [&](Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (&graph == &model.graph) names.push_back(value.name);
      if (value.name == name)
        throw InputError(cat(flag, ": ", quote(name), " is inside a subgraph or a function, not in the main graph"));
    });
  });
  for (const Node& node : model.graph.nodes()) {
    if (node.name != name || node.optional_output(0) == nullptr) continue;
    throw InputError(
        cat(flag, ": ", quote(name), " is a node; did you mean its output ", quote(node.output().name), '?'));
  }
  throw InputError(cat(flag, ": no value is named ", quote(name), suggestion_or_nearest(name, names)));
}

}  // namespace tensoropt
