#include "ir/shapes/engine.h"

#include <algorithm>

#include "ir/binding.h"
#include "ir/limits.h"
#include "ir/onnx/schema_inference.h"
#include "ir/shapes/inference.h"
#include "ir/shapes/rules.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

void apply_schema_inference(ShapeContext& context) {
  std::vector<Type> inferred = infer_by_schema(context.node(), context.types());
  for (size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i].kind != TypeKind::kUnknown) context.output(i) = std::move(inferred[i]);
  }
}

void apply_rules(ShapeContext& context) {
  if (const ShapeRule rule = shape_rules().find(context.node())) {
    rule(context);
  } else if (context.node().schema != nullptr) {
    apply_schema_inference(context);
  }
  for (size_t i = 0; i < context.output_count(); ++i) {
    auto& shape = context.output(i).shape;
    if (!shape || shape->size() > limits::kRank) {
      shape.reset();
      continue;
    }
    for (const Dim dim : *shape) {
      if (dim.is_constant() && dim.value() < 0) context.fail(cat("its result would have a dim of ", dim));
    }
  }
  if (context.node().op == Op::kUnknown) return;
  track_moved_elements(context);
  track_computed_elements(context);
}

const ValueInfo* stated_info(const Value& value) {
  if (value.declared && value.declared->type) return value.declared.get();
  for (const Use& use : value.uses()) {
    if (use.node == &value.graph().sink()) return &value.graph().output_infos[use.index];
  }
  return nullptr;
}

}  // namespace

bool is_opaque(const Node& node) { return node.schema == nullptr && shape_rules().find(node) == nullptr; }

Type constant_type(const Tensor& tensor) {
  Type type = Type::tensor(tensor.elem, Shape(tensor.dims.begin(), tensor.dims.end()));
  const bool tracked =
      tensor.elem == ElemType::kInt64 || tensor.elem == ElemType::kInt32 || tensor.elem == ElemType::kBool;
  if (tracked && tensor.count() <= Type::kMaxElements) {
    Ints values = tensor.ints();
    // Any byte but 0 is true.
    if (tensor.elem == ElemType::kBool) std::ranges::replace_if(values, [](int64_t byte) { return byte != 0; }, 1);
    type.elements.emplace(values.begin(), values.end());
  }
  return type;
}

Type leave_scope(Type type, int depth) {
  type = map_dims(std::move(type), [&](Dim dim) { return scope_depth(dim) >= depth ? Dim::unknown() : dim; });
  if (type.denominator.is_unknown()) type.elements.reset();
  return type;
}

Type Engine::hinted_type(const Value& value) {
  const ValueInfo* info = stated_info(value);
  // A function's value_info cannot be true of every call.
  if (info == nullptr || !info->type || &value.graph().root() != &model_.graph) return {};
  used_hints_ = true;
  return declared_facts(*info->type, [&](const DeclaredDim& dim) {
    return dim.is_named() ? pool().find(*dim.name).value_or(Dim::unknown()) : Dim::unknown();
  });
}

bool Engine::set_type(Value& value, Type type) {
  for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
    Dim& dim = (*type.shape)[axis];
    dim = resolve(dim.is_unknown() ? pool().fresh(value.id(), axis, value.graph().depth) : dim);
    // It is a size, so the model runs only where it is not negative.
    if (dim.is_symbolic() && bounds(dim).low < 0) pool().learn_at_least(dim, 0);
  }
  if (type.elements && !type.elements->empty() && std::ranges::all_of(*type.elements, &Dim::is_unknown))
    type.elements.reset();
  if (!type.elements) type.denominator = 1;
  if (type == value.type) return false;
  value.type = std::move(type);
  return true;
}

bool Engine::infer_node(Node& node, bool strict) {
  ShapeContext context(*this, node, strict);
  const bool opaque = node.op == Op::kUnknown && is_opaque(node);
  node.cannot_run = false;
  try {
    if (!has_trait(node.op, kControlFlow) || node.op == Op::SequenceMap) {
      for (const auto& subgraph : node.subgraphs) infer_subgraph(*subgraph, {});
    }
    if (!opaque) apply_rules(context);
  } catch (const ShapeError&) {
    if (strict) throw;
    node.cannot_run = true;
    for (size_t i = 0; i < context.output_count(); ++i) {
      context.output(i).shape.reset();
      context.output(i).elements.reset();
    }
  }
  bool changed = false;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value* output = node.outputs()[i];
    if (output != nullptr) changed |= set_type(*output, opaque ? hinted_type(*output) : std::move(context.output(i)));
  }
  // Old exporters put integers in Constant, which was for floats only, and every runtime takes that.
  if (node.op == Op::Constant) return changed;
  if (!type_violation(node).empty()) node.cannot_run = true;
  return changed;
}

void Engine::infer_graph(Graph& graph, bool strict, const NodeSet& dead) {
  for (Value* initializer : graph.initializers()) {
    if (initializer->is_input && initializer->is_overridable) continue;
    if (const SparseTensor* sparse = initializer->sparse_data.get()) {
      initializer->type = Type::tensor(sparse->values->elem, Shape(sparse->dims.begin(), sparse->dims.end()));
    } else if (initializer->type.kind == TypeKind::kUnknown) {
      initializer->type = constant_type(*initializer->data);
      if (initializer->is_overridable) initializer->type.elements.reset();
    }
  }
  for (Node& node : graph.nodes()) {
    std::optional<DimPool::Scope> forgetful;
    if (dead.contains(&node)) forgetful.emplace(pool());
    infer_node(node, strict && !forgetful);
  }
}

void Engine::infer_subgraph(Graph& graph, std::vector<Type> inputs) {
  const DimPool::Scope scope(pool());
  graph.depth = graph.parent() != nullptr ? graph.parent()->graph().depth + 1 : 1;
  inputs.resize(graph.inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& input = *graph.inputs()[i];
    const bool untyped =
        inputs[i].kind == TypeKind::kUnknown || (inputs[i].is_tensor() && inputs[i].elem == ElemType::kUndefined);
    if (untyped && input.declared && input.declared->type && input.declared->type->kind == TypeKind::kTensor) {
      inputs[i] = Type::tensor(input.declared->type->elem, inputs[i].shape);
    }
    set_type(input, std::move(inputs[i]));
  }
  infer_graph(graph, false);
  graph.sink().cannot_run = std::ranges::any_of(
      graph.nodes(), [](const Node& node) { return node.cannot_run && type_violation(node).empty(); });
}

void Engine::doubt(Dim dim) {
  for_each_symbol(dim, [&](Dim symbol) {
    if (is_input_symbol(symbol) && std::ranges::find(doubted_, symbol) == doubted_.end()) doubted_.push_back(symbol);
  });
}

bool Engine::may_expand(size_t nodes) {
  constexpr size_t kBudget = 1'000'000;
  expanded_nodes_ += nodes + 1;
  return expanded_nodes_ <= kBudget;
}

}  // namespace tensoropt
