#include "backends/diagnose/evidence.h"

#include <algorithm>
#include <set>

#include "backends/diagnose/mutants.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

constexpr size_t kMostTwins = 10;
constexpr size_t kMostMutants = 24;

// The node, with those of its producers that the failing specimen has too.
Nodes in_company(Node& twin, const Node& origin) {
  Nodes nodes;
  for (size_t i = 0; i < std::min(twin.inputs().size(), origin.inputs().size()); ++i) {
    const bool is_made =
        origin.inputs()[i] != nullptr && origin.input(i).producer() != nullptr && twin.inputs()[i] != nullptr;
    if (is_made && twin.input(i).producer() != nullptr && twin.input(i).constant() == nullptr)
      nodes.push_back(twin.input(i).producer());
  }
  nodes.push_back(&twin);
  return nodes;
}

// Those of another kind first, then those of other sizes.
std::vector<Example> twins_of(const Example& origin, Subject& subject) {
  constexpr size_t kMostOfOtherSizes = 3;
  const int64_t opset = opset_of(origin.specimen.model->opsets);
  const bool is_pair = origin.specimen.nodes().size() == 2;
  std::vector<Example> twins;
  std::set<std::string> seen;
  for (const bool by_size : {false, true}) {
    const size_t most = by_size ? std::min(kMostTwins, twins.size() + kMostOfOtherSizes) : kMostTwins;
    for (Node* node : subject.nodes()) {
      if (twins.size() == most) break;
      if (node->op_type != origin.node->op_type || node->domain != origin.node->domain) continue;
      const Nodes nodes = is_pair ? in_company(*node, *origin.node) : Nodes{node};
      std::string kind = kind_of(*node, opset);
      for (const Node* each : nodes) kind += each->op_type;
      if (seen.contains(by_size ? kind + signature_of(*node) : kind)) continue;
      seen.insert({kind, kind + signature_of(*node)});
      Example twin;
      twin.fails = static_cast<bool>(subject.run(nodes, "another " + node->op_type, &twin.specimen));
      twin.node = twin.specimen.maker_of(key_of(*node));
      // With other nodes in it, a failure may be theirs.
      const bool is_clear = twin.specimen.nodes().size() <= origin.specimen.nodes().size() || !twin.fails;
      if (is_clear && !twin.specimen.inputs.empty()) twins.push_back(std::move(twin));
    }
  }
  return twins;
}

std::string what_happens(const Symptom& symptom) {
  if (symptom.effect == "wrong") return symptom.message.starts_with("wrong shape") ? "a wrong shape" : "wrong values";
  return symptom.effect == "error" ? "an error" : "a " + symptom.effect;
}

}  // namespace

std::string signature_of(const Node& node) {
  std::vector<std::string> operands;
  for (const Value* input : node.inputs()) {
    const bool is_made = input != nullptr && input->producer() != nullptr && input->constant() == nullptr;
    operands.push_back(input == nullptr ? "none"
                                        : cat(input->constant() != nullptr ? "constant " : "", input->type,
                                              is_made ? " from " + input->producer()->op_type : ""));
  }
  return cat(node.op_type, '(', join(operands, ", "), ')');
}

std::vector<Lesson> lessons_from(const Example& origin, const Symptom& symptom, Subject& subject, Lab& lab) {
  const std::vector<Example> twins = twins_of(origin, subject);
  std::vector<Example> examples = twins;
  examples.push_back(origin);
  if (Node* own = subject.whole().maker_of(key_of(*origin.node)); origin.specimen.nodes().size() > 1) {
    Example alone;
    if (!subject.run({&own, 1}, "1 node", &alone.specimen) && !alone.specimen.inputs.empty())
      examples.push_back({alone.specimen, alone.specimen.maker_of(key_of(*own))});
  }
  std::vector<Example> mutants = mutants_of(origin, lab);
  mutants.resize(std::min(mutants.size(), kMostMutants));
  for (Example& mutant : mutants) {
    mutant.fails = static_cast<bool>(lab.run(mutant.specimen, "a variation of " + signature_of(*mutant.node)));
    const auto is_carried = [&](const auto& input) { return lab.carries(input.second.tensor, false); };
    const auto is_returned = [&](const RunValue& output) { return lab.carries(output.tensor, true); };
    if (!mutant.fails || (std::ranges::all_of(mutant.specimen.inputs, is_carried) &&
                          std::ranges::all_of(mutant.specimen.expected, is_returned)))
      examples.push_back(std::move(mutant));
  }
  std::vector<Lesson> lessons;
  const auto learn = [&](const Example& failing) {
    Conditions conditions = conditions_for(failing, examples);
    // Where no condition parts it from one that passed, it is not the operator as such that fails.
    if (conditions.empty() && !std::ranges::all_of(examples, &Example::fails))
      conditions = narrowest_conditions(*failing.node);
    lessons.push_back({qualified_op(*failing.node), std::move(conditions),
                       symptom.effect == "wrong" ? "wrong" : "error",
                       cat(signature_of(*failing.node), " gives ", what_happens(symptom))});
  };
  learn(origin);
  for (const Example& twin : twins) {
    const auto covers = [&](const Lesson& lesson) {
      return hold_of(lesson.conditions, *twin.node, opset_of(twin.specimen.model->opsets));
    };
    if (twin.fails && twin.specimen.nodes().size() == 1 && std::ranges::none_of(lessons, covers)) learn(twin);
  }
  return lessons;
}

}  // namespace tensoropt::diagnosis
