// If, Loop, Scan and calls of local functions.
#include <algorithm>
#include <utility>

#include "ir/clone.h"
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

Type result_of(const Graph& body, size_t index) {
  return index < body.outputs().size() ? leave_scope(body.output(index).type, body.depth) : Type();
}

void infer_if(ShapeContext& context) {
  Graph& then_branch = *context.node().graph_attr("then_branch");
  Graph& else_branch = *context.node().graph_attr("else_branch");
  context.engine().infer_subgraph(then_branch, {});
  context.engine().infer_subgraph(else_branch, {});
  if (then_branch.outputs().size() != context.output_count() ||
      else_branch.outputs().size() != context.output_count()) {
    context.fail("its branches do not give one value for each output");
  }
  const Dim condition = context.scalar_operand(0);
  for (size_t i = 0; i < context.output_count(); ++i) {
    context.output(i) = condition.is_constant() ? result_of(condition.is(0) ? else_branch : then_branch, i)
                                                : join_types(result_of(then_branch, i), result_of(else_branch, i));
  }
}

Type without_dims(const Type& type) {
  Type vague = type;
  vague.shape.reset();
  if (vague.member) vague.member = std::make_shared<const Type>(without_dims(*vague.member));
  return vague;
}

// Widens the carried values, which start at `first` among the inputs and at `first_output`, until one trip
// through the body gives nothing new. Each round forgets something, so this ends.
void infer_until_stable(const ShapeContext& context, Graph& body, std::vector<Type>& inputs, size_t first,
                        size_t first_output, size_t count) {
  // Every level of nesting multiplies the rounds.
  constexpr int kDeepestIterated = 4;
  constexpr int kMaxRounds = 8;
  for (int round = 0;; ++round) {
    const bool give_up = round >= kMaxRounds || context.node().graph().depth >= kDeepestIterated;
    for (size_t i = first; i < first + count; ++i) {
      inputs[i].elements.reset();
      inputs[i].denominator = 1;
      if (give_up) inputs[i] = without_dims(inputs[i]);
    }
    context.engine().infer_subgraph(body, inputs);
    bool widened = false;
    for (size_t i = 0; i < count; ++i) {
      Type joined = join_types(inputs[first + i], result_of(body, first_output + i));
      widened |= !(joined == inputs[first + i]);
      inputs[first + i] = std::move(joined);
    }
    if (!widened) return;
  }
}

Type stacked(Type slice, Dim count, int64_t axis) {
  slice.elements.reset();
  const auto index = slice.shape ? normalize_axis(axis, slice.shape->size() + 1) : std::nullopt;
  if (index) slice.shape->insert(slice.shape->begin() + static_cast<ptrdiff_t>(*index), count);
  if (!index) slice.shape.reset();
  return slice;
}

// After no trip at all, a runtime takes the slices' shape from the body's declaration, or from its own inference.
Type possibly_unrun(Type slice, const ValueInfo& info) {
  // With none it gives [0], which is right for scalars.
  if (slice.shape && slice.shape->empty() && (!info.type || !info.type->shape)) return slice;
  if (!slice.shape || !info.type || !info.type->shape || info.type->shape->size() != slice.shape->size())
    return without_dims(slice);
  for (size_t axis = 0; axis < slice.shape->size(); ++axis) {
    const DeclaredDim& declared = (*info.type->shape)[axis];
    if (!declared.is_fixed() || !(*slice.shape)[axis].is(*declared.size)) (*slice.shape)[axis] = Dim::unknown();
  }
  return slice;
}

void infer_loop(ShapeContext& context) {
  Graph& body = *context.node().graph_attr("body");
  const size_t carried = std::max<size_t>(context.input_count(), 2) - 2;
  if (body.inputs().size() != carried + 2 || body.outputs().size() != context.output_count() + 1 ||
      context.output_count() < carried) {
    context.engine().infer_subgraph(body, {});
    context.fail("its body's inputs and outputs do not match its own");
  }
  std::vector<Type> inputs{Type::tensor(ElemType::kInt64), Type::tensor(ElemType::kBool)};
  // ONNX Runtime makes the counter and the condition [1] unless they are declared scalars.
  for (const size_t i : {0U, 1U}) {
    const auto& declared = body.inputs()[i]->declared;
    if (declared && declared->type && declared->type->shape)
      inputs[i].shape = Shape(declared->type->shape->empty() ? 0 : 1, 1);
  }
  for (size_t i = 0; i < carried; ++i) inputs.push_back(context.type(i + 2));
  infer_until_stable(context, body, inputs, 2, 1, carried);
  // After the first trip the condition has the shape that the body gave it.
  if (inputs[1].shape && !body.output(0).has_rank(inputs[1].shape->size())) {
    inputs[1].shape.reset();
    infer_until_stable(context, body, inputs, 2, 1, carried);
  }

  const bool starts = !context.has(1) || context.scalar_operand(1).is(1);
  const Value* again = &body.output(0);
  while (again->producer() != nullptr && again->producer()->op == Op::Identity) again = &again->producer()->input(0);
  const bool never_breaks = again == body.inputs()[1] || again->type.elements == Shape{1};
  const Dim limit = context.has(0) ? context.scalar_operand(0) : Dim::unknown();
  const bool runs = starts && (!context.has(0) || proven_at_least(limit, 1));
  const Dim trips = starts && never_breaks ? max(limit, 0) : Dim::unknown();
  for (size_t i = 0; i < context.output_count(); ++i) {
    const Type slice = result_of(body, i + 1);
    context.output(i) =
        i < carried ? inputs[i + 2] : stacked(runs ? slice : possibly_unrun(slice, body.output_infos[i + 1]), trips, 0);
  }
}

void infer_scan(ShapeContext& context) {
  const Node& node = context.node();
  Graph& body = *node.graph_attr("body");
  const int64_t scanned = node.int_attr("num_scan_inputs", 0);
  const size_t states = context.input_count() - static_cast<size_t>(scanned);
  if (node.version() < 9 || scanned < 1 || std::cmp_greater(scanned, context.input_count()) ||
      body.inputs().size() != context.input_count() || body.outputs().size() != context.output_count() ||
      context.output_count() < states) {
    return context.engine().infer_subgraph(body, {});
  }
  const auto axis_of = [&](std::string_view attribute, size_t index) {
    const Ints* axes = node.ints_attr(attribute);
    return axes != nullptr && index < axes->size() ? (*axes)[index] : 0;
  };
  std::vector<Type> inputs;
  Dim length = Dim::unknown();
  for (size_t i = 0; i < context.input_count(); ++i) {
    Type& input = inputs.emplace_back(Type::tensor(context.type(i).elem, context.type(i).shape));
    const auto axis = i >= states && input.shape
                          ? normalize_axis(axis_of("scan_input_axes", i - states), input.shape->size())
                          : std::nullopt;
    if (i >= states && !axis) input.shape.reset();
    if (!axis) continue;
    if (!length.is_constant()) length = (*input.shape)[*axis];
    input.shape->erase(input.shape->begin() + static_cast<ptrdiff_t>(*axis));
  }
  infer_until_stable(context, body, inputs, 0, 0, states);
  for (size_t i = 0; i < context.output_count(); ++i) {
    context.output(i) =
        i < states ? inputs[i] : stacked(result_of(body, i), length, axis_of("scan_output_axes", i - states));
  }
}

}  // namespace

// A body may be polymorphic, so each call infers a copy of its own, with its attributes filled in.
void infer_call(ShapeContext& context) {
  const Node& call = context.node();
  const Graph& body = call.callee->body;
  if (!context.engine().may_expand(body.nodes().size())) return;
  Graph copy;
  copy.depth = call.graph().depth + 1;
  Cloner cloner(call, call.callee->opsets);
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    Value* argument = context.has(i) ? &copy.add_input("") : nullptr;
    cloner.map(*body.inputs()[i], argument);
    if (argument == nullptr) continue;
    argument->type = context.type(i);
    if (call.input(i).constant() != nullptr) argument->data = call.input(i).data;
  }
  cloner.clone_body(body, copy, nullptr);
  context.engine().infer_graph(copy, context.is_strict());
  for (size_t i = 0; i < std::min(context.output_count(), body.outputs().size()); ++i) {
    const Value* result = cloner.mapped(body.outputs()[i]);
    if (result != nullptr) context.output(i) = leave_scope(map_dims(result->type, resolve), copy.depth);
  }
}

void add_control_flow_rules(ShapeRules& rules) {
  rules.add({Op::If}, infer_if);
  rules.add({Op::Loop}, infer_loop);
  rules.add({Op::Scan}, infer_scan);
}

}  // namespace tensoropt
