#include "passes/target/mistyped.h"

#include <map>

#include "ir/binding.h"
#include "ir/clone.h"
#include "ir/shapes/inference.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool clash(ElemType a, ElemType b) { return a != b && a != ElemType::kUndefined && b != ElemType::kUndefined; }

ElemType elem_of(const Value* value) {
  return value != nullptr && value->type.is_tensor() ? value->elem() : ElemType::kUndefined;
}

std::string misdeclared(const Value& value, const ValueInfo* info) {
  if (info == nullptr || !info->type || info->type->kind != TypeKind::kTensor ||
      !clash(info->type->elem, elem_of(&value)))
    return "";
  return cat(quote(value.name), " is declared ", info->type->elem, " but is ", value.elem());
}

std::string subgraph_problem(const Node& node) {
  const auto compare = [](std::span<Value* const> a, std::span<Value* const> b, std::string_view what) {
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (clash(elem_of(a[i]), elem_of(b[i]))) return cat(what, a[i]->elem(), " and ", b[i]->elem());
    }
    return std::string();
  };
  if (node.op == Op::If)
    return compare(node.subgraphs[0]->outputs(), node.subgraphs[1]->outputs(), "its branches give ");
  if (node.op != Op::Loop || node.inputs().size() < 2 || node.subgraphs[0]->outputs().empty()) return "";
  return compare(std::span(node.inputs()).subspan(2), std::span(node.subgraphs[0]->outputs()).subspan(1),
                 "a value that it carries is both ");
}

class Checker {
 public:
  explicit Checker(Model& model) : model_(model) {}

  std::string problem_of(const Node& node) {
    // Old exporters put integers in Constant, which was for floats only, and every runtime takes that.
    std::string problem = node.op != Op::Constant ? type_violation(node) : "";
    if (problem.empty()) problem = node.callee != nullptr ? call_problem(node) : subgraph_problem(node);
    return problem;
  }

 private:
  // A body that is called with several types shows none of them, so a copy is inferred for each.
  std::string call_problem(const Node& call) {
    const Graph& body = call.callee->body;
    std::vector<ElemType> elems;
    for (const Value* input : call.inputs()) elems.push_back(elem_of(input));
    const bool shows_them = call.attributes.empty() && std::ranges::equal(elems, body.inputs(), {}, {}, elem_of);
    if (shows_them) return "";
    const auto [known, is_new] = problems_.try_emplace({call.callee, elems});
    if (!is_new) return known->second;
    Graph copy;
    Cloner cloner(call, call.callee->opsets);
    for (size_t i = 0; i < body.inputs().size(); ++i) {
      Value* argument = call.optional_input(i) != nullptr ? &copy.add_input("") : nullptr;
      if (argument != nullptr) argument->type = Type::tensor(elems[i]);
      cloner.map(*body.inputs()[i], argument);
    }
    for (Node* node : cloner.clone_body(body, copy, nullptr)) {
      infer_node(model_, *node);
      if (const std::string problem = problem_of(*node); !problem.empty())
        return known->second = cat("in its ", describe(*node), ", ", problem);
    }
    return "";
  }

  Model& model_;
  std::map<std::pair<const Function*, std::vector<ElemType>>, std::string> problems_;
};

}  // namespace

std::vector<Complaint> mistyped_nodes(Model& model) {
  std::vector<Complaint> complaints;
  const auto note = [&](const Node* node, const std::string& name, const std::string& problem) {
    if (problem.empty()) return;
    complaints.push_back(
        {node,
         {"mistyped", true, node != nullptr ? node->op_type : "", node != nullptr ? finding_name(*node) : name, problem,
          "no runtime loads this; add a Cast in the source model, or export it again"}});
  };
  Checker checker(model);
  for_each_node(model, [&](const Node& node) { note(&node, "", checker.problem_of(node)); });
  for_each_graph(model.graph, [&](Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      note(value.producer(), value.name,
           misdeclared(value, value.data && !value.is_input ? nullptr : value.declared.get()));
    });
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      note(graph.output(i).producer(), graph.output(i).name, misdeclared(graph.output(i), &graph.output_infos[i]));
  });
  return complaints;
}

}  // namespace tensoropt
