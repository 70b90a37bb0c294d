// If, Scan, and optional values.
#include <algorithm>

#include "ir/clone.h"
#include "passes/opset/step.h"

namespace tensoropt {
namespace {

void require_one_shape(Step& step) {
  Graph& a = *step.node.graph_attr("then_branch");
  Graph& b = *step.node.graph_attr("else_branch");
  if (a.sink().cannot_run || b.sink().cannot_run)
    throw Refusal("a branch can never finish, and so has no shape to match");
  const auto may_match = [](const Value* x, const Value* y) {
    return !x->has_shape() || !y->has_shape() ||
           std::ranges::equal(x->shape(), y->shape(), [](Dim p, Dim q) { return !proven_different(p, q); });
  };
  if (!std::ranges::equal(a.outputs(), b.outputs(), may_match)) throw Refusal("its branches give different shapes");
}

ValueInfo of_same_elements(const Value& value) { return {"", declare(Type::tensor(needed_elem(value)))}; }

// Scan 8 works on a batch, which takes a second Scan around the first.
void scan_each_of_batch(Step& step) {
  Node& node = step.node;
  if (node.optional_input(0) != nullptr) throw Refusal("it has sequence lengths");
  const Values operands(node.inputs().begin() + 1, node.inputs().end());
  // ONNX Runtime's later Scans fail on an empty axis.
  const Value& scanned = *operands.back();
  if (needed_shape(scanned).size() < 2 || !proven_at_least(resolve(scanned.shape()[0]), 1) ||
      !proven_at_least(resolve(scanned.shape()[1]), 1))
    throw Refusal("its batch or its sequence may be empty");
  std::vector<ValueInfo> input_infos;
  std::vector<ValueInfo> output_infos;
  for (const Value* operand : operands) input_infos.push_back(of_same_elements(*operand));
  for (const Value* result : node.graph_attr("body")->outputs()) output_infos.push_back(of_same_elements(*result));
  if (output_infos.size() != node.outputs().size()) throw Refusal("its body has too many or too few outputs");

  Node& outer = node.graph().insert_node(&node);
  outer.op_type = node.op_type;
  outer.set_inputs(operands);
  outer.attributes = {*node.attribute("body"), Attribute::of_int("num_scan_inputs", std::ssize(operands))};
  Graph& body = outer.add_subgraph();
  body.name = "batch";
  Node& inner = Cloner().clone_node(node, body, nullptr);
  Values slices;
  for (const ValueInfo& info : input_infos) {
    slices.push_back(&body.add_input(""));
    slices.back()->declared = std::make_shared<ValueInfo>(info);
  }
  inner.set_inputs(slices);
  inner.schema = find_schema("", node.op_type, 9);
  for (Attribute& attribute : inner.attributes) {
    if (attribute.name == "directions") attribute.name = "scan_input_directions";
  }
  for (size_t i = 0; i < output_infos.size(); ++i) {
    inner.output(i).name.clear();
    inner.output(i).declared.reset();
    body.add_output(inner.output(i), output_infos[i]);
    outer.add_output();
  }
  step.adopt(outer, 9);
  step.replace(outer.outputs());
}

void scan_batch_of_one(Step& step) {
  Node& node = step.node;
  for (const std::string_view name : {"scan_input_axes", "scan_output_axes", "scan_output_directions"}) {
    const Ints* values = node.ints_attr(name);
    if (values != nullptr && std::ranges::count(*values, 0) != std::ssize(*values))
      throw Refusal(cat("it has no attribute ", quote(name)));
    node.remove_attribute(name);
  }
  Values operands{nullptr};
  for (Value* operand : node.inputs()) operands.push_back(&step.unsqueeze(*operand, {0}));
  Node& batched = Cloner().clone_node(node, node.graph(), &node);
  batched.set_inputs(operands);
  for (Attribute& attribute : batched.attributes) {
    if (attribute.name == "scan_input_directions") attribute.name = "directions";
  }
  for (Value* output : batched.outputs()) {
    output->name.clear();
    output->declared.reset();
  }
  batched.name.clear();
  step.adopt(batched, 8);
  Values results;
  for (Value* output : batched.outputs()) results.push_back(&step.squeeze(*output, {0}));
  step.replace(std::move(results));
}

void count_scan_axes_from_front(Step& step) {
  Node& node = step.node;
  for (Attribute& attribute : node.attributes) {
    if (!attribute.name.ends_with("_axes")) continue;
    const Values& operands = attribute.name == "scan_input_axes" ? node.inputs() : node.outputs();
    Ints axes = attribute.list<Ints>();
    if (axes.size() > operands.size()) throw Refusal("it has more axes than operands");
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value& scanned = *operands[operands.size() - axes.size() + i];
      if (axes[i] < 0) axes[i] = static_cast<int64_t>(needed_axis(axes[i], needed_shape(scanned).size()));
    }
    attribute.values = std::move(axes);
  }
}

void require_optional(Step& step) {
  const Value* input = step.node.optional_input(0);
  if (input == nullptr || input->type.kind != TypeKind::kOptional) throw Refusal("its input must be an optional");
}

}  // namespace

void add_control_flow_adapters(Adapters& adapters) {
  adapters.insert(adapters.end(), {
                                      {{Op::If}, 11, nullptr, require_one_shape},
                                      {{Op::OptionalGetElement, Op::OptionalHasElement}, 18, nullptr, require_optional},
                                      {{Op::Scan}, 9, scan_each_of_batch, scan_batch_of_one},
                                      {{Op::Scan}, 11, nullptr, count_scan_axes_from_front},
                                  });
}

}  // namespace tensoropt
