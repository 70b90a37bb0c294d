#include "ir/shapes/store.h"

#include "ir/dim/syntax.h"
#include "ir/shapes/inference.h"

namespace tensoropt {
namespace {

void overwrite(DeclaredDim& stated, const DeclaredDim& derived) {
  stated.size = derived.size;
  stated.name = derived.name;
}

class Reconciler {
 public:
  Reconciler(const Model& model, const StoreOptions& options) : model_(model), options_(options) {}

  // Corrects what is stale in an input's or output's declaration and, if `complete`, fills in what it leaves open.
  void reconcile(std::optional<DeclaredType>& stated, const Type& type, bool complete) const {
    DeclaredType derived = declare(type);
    if (options_.inner_shapes) keep_readable(derived);
    if (!stated || stated->kind == TypeKind::kUnknown) {
      if (complete && is_complete(derived)) stated = derived;
      return;
    }
    if (stated->kind != TypeKind::kTensor || !type.is_tensor()) return;
    if (stated->elem == ElemType::kUndefined && complete) stated->elem = type.elem;
    if (!type.shape) return;
    if (!stated->shape || stated->shape->size() != type.shape->size()) {
      if (stated->shape || complete) stated->shape = derived.shape;
      return;
    }
    // We add nothing to a declaration that holds a claim which we cannot check.
    for (size_t axis = 0; axis < type.shape->size(); ++axis) {
      complete &= correct((*stated->shape)[axis], (*type.shape)[axis], (*derived.shape)[axis]);
    }
    for (size_t axis = 0; complete && axis < type.shape->size(); ++axis) {
      DeclaredDim& dim = (*stated->shape)[axis];
      if (!dim.says_something() && (*derived.shape)[axis].says_something()) overwrite(dim, (*derived.shape)[axis]);
    }
  }

  // The value's entry in value_info, or null.
  std::shared_ptr<ValueInfo> value_info(Value& value) const {
    const Node* producer = value.producer();
    const bool is_hint = producer != nullptr && is_opaque(*producer);
    const bool has_notes = value.declared && !value.declared->extras.empty();
    const bool needs_none = value.data || value.is_output() || value.graph().root().function != nullptr;
    if (value.is_input || ((needs_none || !options_.inner_shapes) && !is_hint && !has_notes)) return nullptr;
    // True shapes would show a runtime, as it loads the model, that this subgraph can never finish.
    if (value.graph().sink().cannot_run) return value.declared;
    if (is_hint || !options_.write_inferred || needs_none) {
      if (value.declared && value.declared->type && !is_hint && value.type.is_tensor() &&
          value.elem() != ElemType::kUndefined)
        value.declared->type->elem = value.elem();
      if (value.declared && !is_hint) reconcile(value.declared->type, value.type, false);
      return value.declared;
    }
    DeclaredType derived = declare(value.type);
    const bool knows_less = !derived.shape && value.declared && value.declared->type;
    if (!is_complete(derived) || knows_less || value.type.kind != TypeKind::kTensor) return value.declared;
    if (!value.declared) value.declared = std::make_shared<ValueInfo>();
    if (const auto& old = value.declared->type) keep_denotations(*old, derived);
    value.declared->type = std::move(derived);
    return value.declared;
  }

  void keep_readable(DeclaredType& type) const {
    if (!options_.inner_shapes) type.shape.reset();
    for (size_t axis = 0; !options_.dim_expressions && type.shape && axis < type.shape->size(); ++axis) {
      DeclaredDim& dim = (*type.shape)[axis];
      if (dim.is_named() && !model_.dims->find(*dim.name) && !is_identifier(*dim.name)) dim.name.reset();
    }
  }

 private:
  // Returns whether the dim now claims nothing unproven.
  bool correct(DeclaredDim& stated, Dim actual, const DeclaredDim& derived) const {
    if (stated.is_fixed()) {
      if (proven_equal(actual, *stated.size)) return true;
      if (!derived.says_something() && !proven_different(actual, *stated.size)) return false;
      overwrite(stated, derived);
      return true;
    }
    if (!stated.is_named()) return true;
    if (options_.prefer_numbers && derived.is_fixed()) {
      overwrite(stated, derived);
      return true;
    }
    const auto input_dim = model_.dims->find(*stated.name);
    return !input_dim || proven_equal(*input_dim, actual);
  }

  static void keep_denotations(const DeclaredType& old, DeclaredType& derived) {
    derived.extras = old.extras;
    if (old.kind == derived.kind) derived.kind_extras = old.kind_extras;
    derived.shape_extras = old.shape_extras;
    if (!old.shape || !derived.shape || old.shape->size() != derived.shape->size()) return;
    for (size_t axis = 0; axis < old.shape->size(); ++axis) (*derived.shape)[axis].extras = (*old.shape)[axis].extras;
  }

  const Model& model_;
  StoreOptions options_;
};

}  // namespace

void store_shapes(Model& model, const StoreOptions& options) {
  const Reconciler reconciler(model, options);
  for_each_graph(model, [&](Graph& graph) {
    graph.value_infos.clear();
    for_each_value(graph, [&](Value& value) {
      if (value.is_input && graph.parent() != nullptr && value.declared)
        reconciler.reconcile(value.declared->type, value.type, false);
      const auto info = reconciler.value_info(value);
      if (!info) return;
      if (info->type) reconciler.keep_readable(*info->type);
      info->name = value.name;
      graph.value_infos.push_back(info);
    });
    // A subgraph's declarations shape the result of a loop that never runs, so they gain nothing.
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      reconciler.reconcile(graph.output_infos[i].type, graph.output(i).type,
                           &graph == &model.graph && options.write_inferred);
    }
  });
}

}  // namespace tensoropt
