// Converts all nodes or none: the new forms are drafted beside the old, and take their place only at the end.
#include "passes/opset/convert.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "passes/opset/convert_node.h"
#include "passes/opset/ir_version.h"
#include "passes/rewrite/direct_edits.h"
#include "passes/rewrite/driver.h"
#include "passes/simplify/inline_functions.h"
#include "passes/simplify/passes.h"
#include "support/errors.h"

namespace tensoropt {
namespace {

Finding blocking(std::string op, std::string node, std::string reason, std::string remedy) {
  return {"opset", true, std::move(op), std::move(node), std::move(reason), std::move(remedy)};
}

void take_over(Node& old, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    Value* output = old.outputs()[i];
    if (output == nullptr || results[i] == nullptr) continue;
    results[i]->name = output->name;
    results[i]->declared = output->declared;
    results[i]->is_pinned = output->is_pinned;
    replace_all_uses(*output, *results[i]);
  }
  if (Node* heir = results[0] != nullptr ? results[0]->producer() : nullptr) {
    heir->name = old.name;
    heir->extras = old.extras;
    heir->is_kept = old.is_kept;
  }
  old.graph().erase_node(old);
}

class Conversion {
 public:
  Conversion(Model& model, int64_t opset, const Options& options, Statistics* statistics)
      : model_(model), opset_(opset), builder_(model, options, no_limits_), statistics_(statistics) {}

  std::vector<Finding> run() {
    for (Graph* root : model_.roots()) draft_graph(*root);
    for (const auto& function : model_.functions) {
      for (const auto& graph : function->defaults.subgraphs)
        for_each_node(*graph, [&](const Node& node) { note(node, "it is in the default of a function's attribute"); });
    }
    if (findings_.empty()) {
      commit();
    } else {
      discard();
    }
    return std::move(findings_);
  }

  bool failed_only_in_functions() const { return !failed_in_main_graph_; }

 private:
  void draft_graph(Graph& graph) {
    for (Node* node : nodes_of(graph)) {
      Node* holder = node;
      try {
        draft_.caveats.clear();
        holder = convert_node(builder_, *node, opset_, lowerings_used_);
        for (const Caveat& caveat : draft_.caveats) caveats_.emplace_back(node->op_type, caveat);
      } catch (const Refusal& refusal) {
        note(*node, refusal.what());
      }
      if (holder == nullptr) continue;
      for (const auto& subgraph : holder->subgraphs) draft_graph(*subgraph);
    }
  }

  void note(const Node& node, std::string_view why) {
    failed_in_main_graph_ |= &node.graph().root() == &model_.graph;
    std::string remedy = "choose another opset, or cut the model before it with --outputs";
    if (why.ends_with("may be empty")) remedy = "promise that it is not, with --assume or --dim, or " + remedy;
    if (why.ends_with("must be a constant")) remedy = "fix what it depends on with --dim or --bind, or " + remedy;
    findings_.push_back(blocking(node.op_type, finding_name(node), cat("it has no form in opset ", opset_, ": ", why),
                                 std::move(remedy)));
  }

  void commit() {
    // A parameter that became an attribute leaves its constant behind, and an expansion its optional results.
    Values leftovers = draft_.constants;
    for (const auto& [old, results] : draft_.replacements) {
      std::ranges::copy(old->inputs(), std::back_inserter(leftovers));
      take_over(*old, results);
    }
    set_opset(model_.opsets, "", opset_);
    for (const auto& function : model_.functions) {
      if (opset_of(function->opsets) != 0) set_opset(function->opsets, "", opset_);
    }
    raise_ir_version(model_, ir_version_of_opset("", opset_));
    for_each_node(model_, [&](Node& node) {
      bind_operator(node, model_.opsets_in(node.graph()));
      // At some opsets ONNX's checker does not find this default.
      if (node.op == Op::MeanVarianceNormalization && node.attribute("axes") == nullptr)
        node.set_attribute(Attribute::of_ints("axes", {0, 2, 3}));
    });
    for (const Node* node : draft_.nodes) {
      const Value* output = node->optional_output(0);
      if (!node->is_erased() && output != nullptr && output->name.empty()) leftovers.push_back(&node->output());
    }
    erase_unused(std::move(leftovers));
    if (statistics_ == nullptr) return;
    for (const auto& [op, caveat] : caveats_) statistics_->note_approximation(op, caveat.text, caveat.bound);
    for (const std::string_view name : lowerings_used_) ++statistics_->by_rule[std::string(name)];
  }

  void discard() {
    for (Graph* root : model_.roots()) discard_in(*root);
    erase_unused(draft_.constants);
  }

  // Backwards, so that each node goes before those that it reads.
  void discard_in(Graph& graph) {
    const std::vector<Node*> nodes = nodes_of(graph);
    for (Node* node : std::views::reverse(nodes)) {
      if (std::ranges::any_of(node->outputs(), [&](const Value* output) {
            return output != nullptr && output->id() > newest_old_value_;
          })) {
        graph.erase_node(*node);
        continue;
      }
      for (const auto& subgraph : node->subgraphs) discard_in(*subgraph);
    }
  }

  Model& model_;
  int64_t opset_;
  uint64_t newest_old_value_ = Value::newest_id();
  const Legality no_limits_{Profile()};
  Builder builder_;
  Draft& draft_ = builder_.draft();
  Statistics* statistics_;
  // With their operators.
  std::vector<std::pair<std::string, Caveat>> caveats_;
  std::vector<std::string_view> lowerings_used_;
  std::vector<Finding> findings_;
  bool failed_in_main_graph_ = false;
};

// Either all functions, or those whose ranks or attributes depend on the caller. Returns whether there were any.
bool inline_functions(Model& model, bool all) {
  Options options;
  options.inline_functions = all;
  const Legality legality{Profile()};
  Statistics statistics;
  Rewriter rewriter(model, options, legality, statistics);
  Driver driver(rewriter, {&inline_functions_pass(), &dead_code_pass()}, [](std::string_view) {});
  bool changed = false;
  for (; driver.run_to_fixed_point(); changed = true) infer_shapes(model);
  return changed;
}

}  // namespace

std::vector<Finding> convert_opset(Model& model, int64_t opset, const Options& options, Statistics* statistics) {
  for (Graph* root : model.roots()) {
    if (model.opset_in(*root) <= newest_opset("")) continue;
    return {blocking("", "",
                     cat("opset ", model.opset_in(*root), " is newer than this release, and cannot be converted"),
                     "export the model at an older opset")};
  }
  if (model.has_training_graphs)
    return {blocking("", "", "the model's training graphs cannot be converted",
                     "export it without them, or keep its opset")};
  Conversion conversion(model, opset, options, statistics);
  std::vector<Finding> found = conversion.run();
  if (!conversion.failed_only_in_functions()) return found;
  // What a body leaves to its callers is known once it stands in their place.
  for (const bool all : {false, true}) {
    if (found.empty() || !inline_functions(model, all)) continue;
    model.warn(cat("functions whose form in opset ", opset, " depends on their callers were inlined"));
    found = Conversion(model, opset, options, statistics).run();
  }
  return found;
}

}  // namespace tensoropt
