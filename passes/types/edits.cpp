#include "passes/types/edits.h"

#include <algorithm>

#include "ir/converted.h"

namespace tensoropt {

std::vector<Slot> slots_of(const Node& control) {
  std::vector<Slot> slots;
  auto* node = const_cast<Node*>(&control);
  const auto add = [&](const std::vector<std::pair<Node*, size_t>>& reads, Values writes) {
    Slot& slot = slots.emplace_back();
    for (const auto& [reader, index] : reads) {
      if (reader->optional_input(index) != nullptr) slot.reads.push_back({reader, static_cast<uint32_t>(index)});
    }
    std::erase(writes, nullptr);
    slot.writes = std::move(writes);
  };
  if (control.op == Op::If) {
    for (size_t i = 0; i < control.outputs().size(); ++i)
      add({{&control.subgraphs[0]->sink(), i}, {&control.subgraphs[1]->sink(), i}}, {control.outputs()[i]});
    return slots;
  }
  if (!has_trait(control.op, kControlFlow) || (control.op == Op::Scan && control.version() < 9)) return slots;
  Graph& body = *control.subgraphs[0];
  const size_t first_input = control.op == Op::Loop ? 2 : 0;
  const size_t first_output = control.op == Op::Loop ? 1 : 0;
  const size_t inputs = body.inputs().size() - std::min(first_input, body.inputs().size());
  size_t carried = control.op == Op::Loop ? inputs : 0;
  if (control.op == Op::Scan)
    carried = inputs - std::min(inputs, static_cast<size_t>(control.int_attr("num_scan_inputs")));
  for (size_t i = 0; i < carried; ++i)
    add({{node, first_input + i}, {&body.sink(), first_output + i}},
        {body.inputs()[first_input + i], control.optional_output(i)});
  for (size_t i = carried; i < inputs; ++i) add({{node, i}}, {body.inputs()[i]});
  for (size_t i = carried; first_output + i < body.outputs().size(); ++i)
    add({{&body.sink(), first_output + i}}, {control.optional_output(i)});
  return slots;
}

ElemType innermost_elem(const Type& type) {
  if (type.is_tensor()) return type.elem;
  return type.member && type.kind != TypeKind::kMap ? innermost_elem(*type.member) : ElemType::kUndefined;
}

void set_innermost_elem(Type& type, ElemType elem) {
  type.elements.reset();
  type.denominator = 1;
  if (!type.member) {
    type.elem = elem;
    return;
  }
  Type member = *type.member;
  set_innermost_elem(member, elem);
  type.member = std::make_shared<const Type>(std::move(member));
}

void declare_elem(ValueInfo& info, ElemType elem) {
  DeclaredType* type = info.type ? &*info.type : nullptr;
  while (type != nullptr && !type->member.empty()) type = type->member.data();
  if (type != nullptr) type->elem = elem;
}

void set_elem(Value& value, ElemType elem) {
  set_innermost_elem(value.type, elem);
  if (!value.declared) return;
  // A replaced value shares its declaration with its successor.
  value.declared = std::make_shared<ValueInfo>(*value.declared);
  declare_elem(*value.declared, elem);
}

Attributes with_result_type(const Node& node, ElemType from, ElemType to) {
  Attributes attributes = node.attributes;
  const auto set = [&](Attribute attribute) {
    std::erase_if(attributes, [&](const Attribute& each) { return each.name == attribute.name; });
    attributes.push_back(std::move(attribute));
  };
  if (node.op == Op::ConstantOfShape) {
    const Tensor* fill = node.tensor_attr("value");
    const Tensor zero = Tensor::from_ints(from, {1}, Ints{0});
    set(Attribute::of_tensor("value", std::make_shared<Tensor>(converted(fill != nullptr ? *fill : zero, to))));
  }
  for (const char* name : {"to", "dtype", "output_datatype"}) {
    if (node.schema != nullptr && node.schema->attribute(name) != nullptr)
      set(Attribute::of_int(name, static_cast<int64_t>(to)));
  }
  return attributes;
}

bool target_takes(const Node& node, const Values& operands, ElemType elem, const Legality& legality) {
  if (legality.allows_everything()) return true;
  std::vector<ElemType> own;
  for (const Value* value : operands) own.push_back(value->elem());
  const unsigned before = legality.violated(node);
  for (Value* value : operands) value->type.elem = elem;
  const bool is_refused = std::ranges::any_of(legality.violations(node), [&](const Violation& each) {
    if (each.kind == Violation::kRefused) return (before & Violation::kRefused) == 0;
    return each.kind == Violation::kElementType && std::ranges::count(operands, each.value) > 0;
  });
  for (size_t i = 0; i < operands.size(); ++i) operands[i]->type.elem = own[i];
  return !is_refused;
}

Value& in_type(Builder& builder, Value& value, ElemType to) {
  const bool is_constant = value.constant() != nullptr && is_number(value.elem()) && value.elem() != to;
  return is_constant ? builder.constant(converted(*value.constant(), to)) : builder.cast(value, to);
}

Node& place_after(const Value& value) {
  Graph& graph = value.graph();
  Node* first = graph.nodes().empty() ? nullptr : &graph.nodes().front();
  Node* next = value.producer() != nullptr ? graph.node_after(*value.producer()) : first;
  return next != nullptr ? *next : graph.sink();
}

Value& retype_behind_cast(Builder& builder, Value& value, ElemType to) {
  const std::vector<Use> uses = value.uses();
  const ElemType from = value.elem();
  set_elem(value, to);
  builder.insert_before(place_after(value));
  Value& back = builder.cast(value, from);
  for (const Use& use : uses) use.node->set_input(use.index, &back);
  if (!value.is_input) {
    std::swap(value.name, back.name);
    value.declared = nullptr;
  }
  return back;
}

bool jumps(const Node& node) {
  constexpr std::array kOps{Op::Floor,
                            Op::Ceil,
                            Op::Round,
                            Op::Mod,
                            Op::Sin,
                            Op::Cos,
                            Op::Tan,
                            Op::Sign,
                            Op::Hardmax,
                            Op::TopK,
                            Op::Unique,
                            Op::Shrink,
                            Op::ThresholdedRelu,
                            Op::BitCast,
                            Op::kReturn,
                            Op::kUnknown};
  const Value* result = node.optional_output(0);
  return std::ranges::count(kOps, node.op) > 0 || result == nullptr || !is_float(result->elem());
}

}  // namespace tensoropt
