#include "passes/opset/adapt.h"

#include <algorithm>

#include "ir/binding.h"
#include "ir/clone.h"
#include "ir/shapes/inference.h"
#include "passes/opset/step.h"
#include "passes/opset/validity.h"
#include "support/text.h"

namespace tensoropt {
namespace {

Adapt find_adapter(Op op, int version, bool up) {
  static const Adapters kAdapters = [] {
    Adapters all;
    for (const auto add : {add_axis_adapters, add_broadcast_adapters, add_control_flow_adapters, add_recent_adapters,
                           add_image_adapters, add_layer_adapters, add_parameter_adapters, add_value_adapters})
      add(all);
    return all;
  }();
  for (const Adapter& adapter : kAdapters) {
    if (adapter.version == version && std::ranges::count(adapter.ops, op) > 0) return up ? adapter.up : adapter.down;
  }
  return nullptr;
}

struct Hop {
  Adapt adapt;
  const Schema* to;  // null before the operator's first version
};

std::vector<Hop> hops_between(const Schema& from, const Schema* to) {
  const Op op = find_op(from.name);
  const Schema* first = schema_history("", from.name).data();
  std::vector<Hop> hops;
  const Schema* at = &from;
  for (; to != nullptr && at < to; ++at) hops.push_back({find_adapter(op, at[1].since, true), at + 1});
  for (; at > (to != nullptr ? to : first); --at) hops.push_back({find_adapter(op, at->since, false), at - 1});
  if (to == nullptr) hops.push_back({find_adapter(op, first->since, false), nullptr});
  return hops;
}

// Trailing operands that are omitted, or outputs that nothing uses, need not exist in the other version.
Node& working_copy(Model& model, Draft& draft, Node& node, const Schema* to) {
  Node& copy = Cloner().clone_node(node, node.graph(), &node);
  draft.nodes.push_back(&copy);
  while (!copy.inputs().empty() && copy.inputs().back() == nullptr) keep_first_inputs(copy, copy.inputs().size() - 1);
  // The outputs of a BatchNormalization tell whether it trains.
  const bool may_shrink =
      node.op == Op::Dropout ||
      (node.op != Op::BatchNormalization && (to == nullptr || to->output(node.outputs().size() - 1) == nullptr));
  for (size_t i = node.outputs().size(); i-- > 1;) {
    if (node.outputs()[i] != nullptr && (!may_shrink || node.output(i).is_used())) break;
    copy.remove_output(i);
  }
  for (size_t i = 0; i < copy.outputs().size(); ++i) {
    if (copy.outputs()[i] != nullptr) copy.output(i).type = node.output(i).type;
  }
  if (!copy.subgraphs.empty()) infer_node(model, copy);
  return copy;
}

// An adapter knows only the attributes of the version that it leaves, and might drop another.
void refuse_foreign_attributes(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (node.schema->attribute(attribute.name) == nullptr)
      throw Refusal(cat("it has no attribute ", quote(attribute.name)));
  }
}

void walk(Step& step, const std::vector<Hop>& hops) {
  Node& node = step.node;
  for (const Hop& hop : hops) {
    if (hop.adapt != nullptr) {
      if (has_references(node)) throw Refusal("its attributes are set by the caller of its function");
      refuse_foreign_attributes(node);
      hop.adapt(step);
    }
    if (step.is_replaced()) return;
    drop_idle_attributes(node, *hop.to);
    node.schema = hop.to;
  }
}

}  // namespace

Spelled adapt_node(Node& node, Builder& builder, int64_t opset) {
  const Schema* from =
      node.schema != nullptr ? node.schema : find_schema("", node.op_type, builder.model().opset_in(node.graph()));
  const Schema* to = find_schema("", node.op_type, opset);
  if (from == to) return {};
  const std::vector<Hop> hops = hops_between(*from, to);
  if (to == nullptr && hops.back().adapt == nullptr)
    throw Refusal(cat("the operator first appears in opset ", schema_history("", node.op_type)[0].since));
  if (std::ranges::count(hops, nullptr, &Hop::adapt) == std::ssize(hops) && signature_problem(node, opset).empty()) {
    check_valid(node, *from, opset);
    return {};
  }
  refuse_maybe_omitted_inputs(node);
  Step step(builder.model(), builder.draft(), working_copy(builder.model(), builder.draft(), node, to), opset);
  step.node.schema = from;
  walk(step, hops);
  if (!step.is_replaced()) {
    check_valid(step.node, *from, opset);
    bind_operator(step.node, {{"", opset}});
  }
  Values results = step.results();
  results.resize(node.outputs().size());
  return results;
}

}  // namespace tensoropt
