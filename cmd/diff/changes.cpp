#include "cmd/diff/changes.h"

#include <algorithm>
#include <set>

#include "cmd/diff/contents.h"
#include "cmd/diff/fingerprints.h"
#include "cmd/diff/matching.h"
#include "cmd/output/tally.h"
#include "ir/onnx/metadata.h"
#include "passes/rewrite/statistics.h"
#include "passes/target/finding.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Entries = std::map<std::string, std::string>;

Entries opset_entries(const Opsets& opsets) {
  Entries entries;
  for (const OpsetImport& opset : opsets) entries[opset.domain.empty() ? "ai.onnx" : opset.domain] = cat(opset.version);
  return entries;
}

Entries operator_entries(Model& model) {
  Entries entries;
  for (const auto& [op, count] : count_nodes(model)) entries[op] = cat(count);
  return entries;
}

// All of each function but its body.
Entries function_entries(const Model& model) {
  Entries entries;
  for (const auto& function : model.functions) {
    std::set<std::string> parts(function->required_attributes.begin(), function->required_attributes.end());
    for (const Attribute& fallback : function->defaults.attributes)
      parts.insert(cat(fallback.name, '=', attribute_text(fallback)));
    for (const auto& [domain, version] : opset_entries(function->opsets))
      parts.insert(cat("opset ", domain, ' ', version));
    entries[function_name(*function)] = join(parts, ", ");
  }
  return entries;
}

std::string operand_name(const Value* value) { return value != nullptr ? value->name : ""; }

std::string names_of(const Values& values) {
  std::vector<std::string> names;
  for (const Value* value : values) names.push_back(operand_name(value));
  return join(names, ", ");
}

std::string formula_of(const Node& node) {
  return cat(names_of(node.outputs()), " = ", qualified_op(node), '(', names_of(node.inputs()), ')');
}

// "" for the main graph.
std::string scope_of(const Graph& graph) {
  if (graph.function != nullptr) return function_name(*graph.function);
  const Node* owner = graph.parent();
  if (owner == nullptr) return "";
  const auto holder = std::ranges::find_if(owner->attributes, [&](const Attribute& attribute) {
    return attribute.holds_graphs() && owner->graph_attr(attribute.name) == &graph;
  });
  return cat(finding_name(*owner), holder != owner->attributes.end() ? '.' + holder->name : "");
}

std::string scoped(const std::string& name, const Graph& graph) {
  const std::string scope = scope_of(graph);
  return scope.empty() ? name : cat(name, " in ", scope);
}

// An input or an output.
struct Port {
  const Value* value;
  const ValueInfo* info;

  std::string type() const {
    return cat(declared_text(info), value->is_overridable && info == value->declared.get() ? ", with a default" : "");
  }
};

class Differ {
 public:
  Differ(Model& before, Model& after) : before_(before), after_(after), matching_(match_models(before, after)) {}

  std::vector<Change> run() {
    compare_entries(Area::kOpsets, "IR version", {{"", cat(before_.ir_version)}}, {{"", cat(after_.ir_version)}});
    compare_entries(Area::kOpsets, "opset", opset_entries(before_.opsets), opset_entries(after_.opsets));
    compare_entries(Area::kMetadata, "model", metadata_of(before_), metadata_of(after_));
    compare_entries(Area::kOperators, "operator", operator_entries(before_), operator_entries(after_));
    compare_entries(Area::kNodes, "function", function_entries(before_), function_entries(after_));
    for (const GraphPair& graphs : matching_.graphs) {
      compare_inputs(graphs);
      compare_outputs(graphs);
      compare_nodes(graphs);
      compare_weights(graphs);
    }
    if (!annotated_.empty())
      changes_.push_back({Area::kMetadata, Edit::kChanged, "node", first_few(annotated_), "doc string or properties"});
    std::ranges::stable_sort(changes_, {}, &Change::area);
    return std::move(changes_);
  }

 private:
  void compare_entries(Area area, const std::string& kind, const Entries& before, const Entries& after) {
    for (const auto& [name, value] : before) {
      if (!after.contains(name)) {
        changes_.push_back({area, Edit::kRemoved, kind, name, "", value});
      } else if (after.at(name) != value) {
        changes_.push_back({area, Edit::kChanged, kind, name, "", value, after.at(name)});
      }
    }
    for (const auto& [name, value] : after) {
      if (!before.contains(name)) changes_.push_back({area, Edit::kAdded, kind, name, "", "", value});
    }
  }

  // `places` leads from each of `before` to its twin. Of an inner graph, names and types are only hints.
  void compare_ports(const GraphPair& graphs, const std::string& kind, const std::vector<Port>& before,
                     const std::vector<Port>& after, const std::vector<std::optional<size_t>>& places) {
    const bool is_main = graphs.before == &before_.graph;
    const auto add = [&](Edit edit, const Port& port, std::string detail, std::string was, std::string is) {
      changes_.push_back({is_main ? Area::kInterface : Area::kNodes, edit, kind,
                          scoped(port.value->name, *graphs.before), std::move(detail), std::move(was), std::move(is)});
    };
    std::vector<size_t> taken;
    for (size_t i = 0; i < before.size(); ++i) {
      const Port& was = before[i];
      if (!places[i]) {
        add(Edit::kRemoved, was, "", was.type(), "");
        continue;
      }
      const Port& is = after[taken.emplace_back(*places[i])];
      if (kind == "output" && is_rewired(was.value, is.value))
        add(Edit::kChanged, was, "source", source_of(*was.value), source_of(*is.value));
      if (!is_main) continue;
      if (was.value->name != is.value->name) add(Edit::kRenamed, was, "", was.value->name, is.value->name);
      if (was.type() != is.type()) add(Edit::kChanged, was, "type", was.type(), is.type());
      if (metadata_of(*was.info) != metadata_of(*is.info))
        changes_.push_back({Area::kMetadata, Edit::kChanged, kind, was.value->name, "doc string or properties"});
    }
    if (!std::ranges::is_sorted(taken))
      changes_.push_back({Area::kInterface, Edit::kChanged, kind, "", "order", order_of(before), order_of(after)});
    std::ranges::sort(taken);
    for (size_t i = 0; i < after.size(); ++i) {
      if (!std::ranges::binary_search(taken, i)) add(Edit::kAdded, after[i], "", "", after[i].type());
    }
  }

  static std::string order_of(const std::vector<Port>& ports) {
    std::vector<std::string> names;
    for (const Port& port : ports) names.push_back(port.value->name);
    return join(names, ", ");
  }

  static std::string source_of(const Value& value) {
    return value.producer() != nullptr ? formula_of(*value.producer()) : value.name;
  }

  void compare_inputs(const GraphPair& graphs) {
    std::vector<Port> before;
    std::vector<Port> after;
    std::unordered_map<const Value*, size_t> new_places;
    std::vector<std::optional<size_t>> places;
    for (const Value* input : real_inputs(*graphs.after)) {
      new_places[input] = after.size();
      after.push_back({input, input->declared.get()});
    }
    for (const Value* input : real_inputs(*graphs.before)) {
      before.push_back({input, input->declared.get()});
      const auto place = new_places.find(matching_.values.of(input));
      places.push_back(place != new_places.end() ? std::optional(place->second) : std::nullopt);
    }
    compare_ports(graphs, "input", before, after, places);
  }

  void compare_outputs(const GraphPair& graphs) {
    const auto ports_of = [](const Graph& graph) {
      std::vector<Port> ports;
      for (size_t i = 0; i < graph.outputs().size(); ++i) ports.push_back({&graph.output(i), &graph.output_infos[i]});
      return ports;
    };
    compare_ports(graphs, "output", ports_of(*graphs.before), ports_of(*graphs.after), graphs.outputs);
  }

  // Not where a node that was added or removed explains it, nor between constants of one value.
  bool is_rewired(const Value* a, const Value* b) const {
    if (a == nullptr || b == nullptr) return a != b;
    if (matching_.values.of(a) == b) return false;
    if (a->constant() != nullptr && b->constant() != nullptr) return !a->constant()->same_value(*b->constant());
    const auto is_unmatched = [&](const Node* node) {
      return node != nullptr && !only_holds_a_weight(*node) && matching_.nodes.of(node) == nullptr;
    };
    return !is_unmatched(a->producer()) && !is_unmatched(b->producer());
  }

  void compare_pair(const Node& a, const Node& b) {
    const auto add = [&](std::string detail, std::string was, std::string is) {
      changes_.push_back({Area::kNodes, Edit::kChanged, qualified_op(a), scoped(finding_name(a), a.graph()),
                          std::move(detail), std::move(was), std::move(is)});
    };
    if (qualified_op(a) != qualified_op(b)) add("operator", qualified_op(a), qualified_op(b));
    if (a.overload != b.overload) add("overload", a.overload, b.overload);
    for (const Attribute& was : a.attributes) {
      const Attribute* is = b.attribute(was.name);
      if (is == nullptr || !same_attribute(was, *is))
        add("attribute " + was.name, attribute_text(was), is != nullptr ? attribute_text(*is) : "");
    }
    for (const Attribute& is : b.attributes) {
      if (a.attribute(is.name) == nullptr) add("attribute " + is.name, "", attribute_text(is));
    }
    for (size_t i = 0; i < std::max(a.inputs().size(), b.inputs().size()); ++i) {
      if (is_rewired(a.optional_input(i), b.optional_input(i)))
        add(cat("input ", i), operand_name(a.optional_input(i)), operand_name(b.optional_input(i)));
    }
    for (size_t i = 0; i < std::max(a.outputs().size(), b.outputs().size()); ++i) {
      if ((a.optional_output(i) == nullptr) != (b.optional_output(i) == nullptr))
        add(cat("output ", i), operand_name(a.optional_output(i)), operand_name(b.optional_output(i)));
    }
    if (a.extras != b.extras && metadata_of(a) != metadata_of(b)) annotated_.push_back(finding_name(a));
  }

  void compare_nodes(const GraphPair& graphs) {
    for (const Node& node : graphs.before->nodes()) {
      if (const Node* twin = matching_.nodes.of(&node)) {
        compare_pair(node, *twin);
      } else if (!only_holds_a_weight(node)) {
        changes_.push_back({Area::kNodes, Edit::kRemoved, qualified_op(node), scoped(finding_name(node), node.graph()),
                            "", formula_of(node)});
      }
    }
    for (const Node& node : graphs.after->nodes()) {
      if (matching_.nodes.of(&node) != nullptr || only_holds_a_weight(node)) continue;
      changes_.push_back({Area::kNodes, Edit::kAdded, qualified_op(node), scoped(finding_name(node), node.graph()), "",
                          "", formula_of(node)});
    }
  }

  void compare_weights(const GraphPair& graphs) {
    const auto weight_twin = [&](const Value& value) {
      const Value* twin = matching_.values.of(&value);
      return twin != nullptr && is_weight(*twin) ? twin : nullptr;
    };
    const auto add = [&](Edit edit, const Value& weight, std::string detail, std::string was, std::string is) {
      changes_.push_back({Area::kWeights, edit, weight.producer() != nullptr ? "Constant" : "initializer",
                          scoped(weight.name, weight.graph()), std::move(detail), std::move(was), std::move(is)});
    };
    for_each_value(*graphs.before, [&](const Value& value) {
      if (!is_weight(value)) return;
      const Value* twin = weight_twin(value);
      if (twin == nullptr) return add(Edit::kRemoved, value, "", weight_text(value), "");
      const std::string difference = weight_difference(value, *twin);
      if (difference.empty()) return;
      add(Edit::kChanged, value, cat(difference, twin->name != value.name ? "; now named " + twin->name : ""),
          weight_text(value), weight_text(*twin));
    });
    for_each_value(*graphs.after, [&](const Value& value) {
      if (is_weight(value) && weight_twin(value) == nullptr) add(Edit::kAdded, value, "", "", weight_text(value));
    });
  }

  Model& before_;
  Model& after_;
  Matching matching_;
  std::vector<Change> changes_;
  // The nodes whose notes changed. Exporters write a stack trace into each, so they share one change.
  std::vector<std::string> annotated_;
};

}  // namespace

std::vector<Change> find_changes(Model& before, Model& after) { return Differ(before, after).run(); }

}  // namespace tensoropt
