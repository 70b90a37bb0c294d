#include "passes/interface/cut.h"

#include <unordered_map>

#include "ir/shapes/inference.h"
#include "passes/interface/prune.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// A size with no name gets one, so that the inputs that share it still do, and --dim can reach it.
class DimNamer {
 public:
  explicit DimNamer(const DimPool& pool) : pool_(pool) {}

  DeclaredType declare_named(const Type& type) {
    DeclaredType declared = declare(type);
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const Dim dim = resolve((*type.shape)[axis]);
      if (dim.is_symbolic() && !(*declared.shape)[axis].says_something()) (*declared.shape)[axis].name = name_of(dim);
    }
    return declared;
  }

 private:
  const std::string& name_of(Dim dim) {
    std::string& name = names_[&dim.expr()];
    while (name.empty() || pool_.find(name)) name = cat("cut_", ++count_);
    return name;
  }

  const DimPool& pool_;
  std::unordered_map<const Expr*, std::string> names_;
  int count_ = 0;
};

// The file's own word counts where inference has nothing.
ValueInfo declaration_of(const Value& value, DimNamer& namer) {
  ValueInfo info = value.declared ? *value.declared : ValueInfo{value.name};
  const DeclaredType derived = namer.declare_named(value.type);
  const bool is_stated = info.type && is_complete(*info.type);
  if (is_complete(derived) && (derived.shape || !is_stated)) info.type = derived;
  return info;
}

void require_declaration(const Value& input) {
  const std::optional<DeclaredType>& type = input.declared->type;
  if (!type || !is_complete(*type)) {
    throw InputError(cat("--from: the type of ", quote(input.name),
                         " is not known, and an input must declare it; 'tensoropt shapes' shows where it is lost"));
  }
  if (type->kind != TypeKind::kTensor || type->shape) return;
  throw InputError(cat("--from: the rank of ", quote(input.name), " is not known, and an input must declare it; add ",
                       "--input-shape ", printable(input.name), ":DIMS"));
}

}  // namespace

void cut_at(Model& model, std::vector<ChosenValue>& values) {
  infer_shapes(model);
  DimNamer namer(*model.dims);
  for (ChosenValue& chosen : values) {
    Value& inner = *chosen.value;
    if (inner.is_input && inner.constant() == nullptr) continue;
    Value& input = model.graph.add_input(inner.name);
    input.declared = std::make_shared<ValueInfo>(declaration_of(inner, namer));
    input.is_pinned = std::exchange(inner.is_pinned, false);
    replace_all_uses(inner, input);
    // Its node stays if another of its results is needed.
    inner.name.clear();
    inner.declared.reset();
    chosen.value = &input;
  }
}

void finish_cut(Model& model, const std::vector<ChosenValue>& inputs) {
  prune_to_outputs(model);
  Graph& graph = model.graph;
  const Values others = graph.inputs();
  graph.remove_inputs_if([](const Value&) { return true; });
  for (const auto& [input, is_by_pattern] : inputs) {
    if (!input->is_used() && (is_by_pattern || input->data)) continue;
    // Whoever chains the halves will feed it.
    if (!input->is_used()) model.warn(cat("--from: no output needs ", quote(input->name)));
    require_declaration(*input);
    graph.list_as_input(*input);
  }
  for (Value* input : others) {
    if (!input->is_input) graph.list_as_input(*input);
  }
}

}  // namespace tensoropt
