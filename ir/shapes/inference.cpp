#include "ir/shapes/inference.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/dim/syntax.h"
#include "ir/shapes/engine.h"
#include "ir/shapes/input_bounds.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// A fact found late in the graph can sharpen earlier nodes, so the walk repeats while it finds any.
constexpr int kMaxWalks = 4;
constexpr size_t kMaxProbes = 12;

// A default keeps its own sizes when the other inputs that have this dim get others.
bool may_stray(const Value& input, const std::string& dim_name) {
  if (!input.data && !input.sparse_data) return false;
  return std::ranges::any_of(input.graph().inputs(), [&](const Value* other) {
    if (other == &input || !other->declared || !other->declared->type || !other->declared->type->shape) return false;
    return std::ranges::count(*other->declared->type->shape, dim_name, &DeclaredDim::name) > 0;
  });
}

void type_inputs(Model& model) {
  for (Value* input : model.graph.inputs()) {
    if (input->constant() != nullptr) continue;
    if (!input->declared || !input->declared->type) {
      input->type = input->data ? Type::tensor(input->data->elem) : Type();
      continue;
    }
    size_t unnamed = 0;
    input->type = declared_facts(*input->declared->type, [&](const DeclaredDim& dim) {
      return dim.is_named() && !may_stray(*input, *dim.name) ? model.dims->named(*dim.name)
                                                             : model.dims->fresh(input->id(), unnamed++, 0, true);
    });
  }
}

void assume(Model& model, const std::string& text) {
  const auto lookup = [&](std::string_view name) {
    if (const auto symbol = model.dims->find(name)) return *symbol;
    std::vector<std::string> names;
    for (const Value* input : model.graph.inputs()) {
      for (const Dim dim : input->type.shape.value_or(Shape())) {
        if (dim.is_symbolic() && is_nameable(dim) && std::ranges::count(names, to_string(dim)) == 0)
          names.push_back(to_string(dim));
      }
    }
    for (const Value* input : model.graph.inputs()) {
      if (input->name == name)
        throw InputError(
            cat("--assume: bound the values of ", quote(name), " by numbers, as in '0<=", printable(name), "<100'"));
    }
    throw InputError(cat("--assume: no input has a dim named ", quote(name), suggestion(name, names)));
  };
  for (const DimCondition& condition : parse_dim_conditions(text, lookup)) {
    // An equality that cannot be solved for a dim, such as N % 8 == 0, is still two bounds.
    const Dim difference = condition.difference;
    DimPool& pool = *model.dims;
    const bool possible =
        (!condition.is_equality || (pool.learn_equal(difference, 0) && pool.learn_at_least(-difference, 0))) &&
        pool.learn_at_least(difference, 0);
    if (!possible) throw InputError(cat("--assume ", quote(text), " can never hold"));
  }
}

// Those that no output needs.
NodeSet dead_nodes(const Graph& graph) {
  NodeSet dead;
  const auto is_live = [&](const Use& use) {
    const Node* user = use.node;
    while (&user->graph() != &graph) user = user->graph().parent();
    return !dead.contains(user);
  };
  const auto is_needed = [&](const Value* output) {
    return output != nullptr &&
           (output->is_pinned || (dead.empty() ? output->is_used() : std::ranges::any_of(output->uses(), is_live)));
  };
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (std::ranges::none_of(node.outputs(), is_needed)) dead.insert(&node);
  }
  return dead;
}

// Proof by contradiction: if some node could not run with the dim at 0, then the dim is at least 1.
bool fails_at_zero(Model& model, const NodeSet& dead, Dim symbol) {
  const DimPool::Scope scope(*model.dims);
  try {
    if (!model.dims->learn_equal(symbol, 0)) return true;
    Engine(model).infer_graph(model.graph, true, dead);
    return false;
  } catch (const ShapeError&) {
    return true;
  }
}

// Returns the input dims that might be 0 where that made a rule give up.
std::vector<Dim> walk_main_graph(Model& model, const NodeSet& dead, bool& must_run, bool& sound) {
  Engine engine(model);
  try {
    engine.infer_graph(model.graph, sound, dead);
  } catch (const ShapeError& error) {
    // After a custom operator the shapes rest on the file's word, which may be stale.
    if (must_run && !engine.used_hints()) throw;
    if (must_run) model.warn(error.what());
    must_run = sound = false;
    Engine(model).infer_graph(model.graph, false, dead);
    return {};
  }
  return engine.doubted_inputs();
}

void infer_main_graph(Model& model, bool must_run) {
  const NodeSet dead = dead_nodes(model.graph);
  std::vector<Dim> probed;
  bool sound = true;
  for (int walk = 1;; ++walk) {
    const size_t known = model.dims->fact_count();
    const std::vector<Dim> doubted = walk_main_graph(model, dead, must_run, sound);
    if (walk == kMaxWalks || !sound) return;
    bool types_are_current = true;
    for (const Dim symbol : doubted) {
      if (proven_at_least(resolve(symbol), 1) || probed.size() == kMaxProbes || std::ranges::count(probed, symbol) > 0)
        continue;
      probed.push_back(symbol);
      types_are_current = false;
      if (fails_at_zero(model, dead, symbol)) model.dims->learn_at_least(symbol, 1);
    }
    if (types_are_current && model.dims->fact_count() == known) return;
  }
}

// What holds for every call. Dims that differ between calls stay equal to each other if they are in each call.
std::vector<Type> parameter_types(Model& model, Function& function, const std::vector<Node*>& calls) {
  std::vector<Type> types(function.body.inputs().size());
  std::map<std::vector<std::pair<uint64_t, bool>>, Dim> varying;
  for (size_t i = 0; i < types.size() && !calls.empty(); ++i) {
    if (std::ranges::any_of(calls, [&](const Node* call) { return call->optional_input(i) == nullptr; })) continue;
    types[i] = calls[0]->input(i).type;
    for (const Node* call : calls) types[i] = join_types(types[i], call->input(i).type);
    types[i] = leave_scope(std::move(types[i]), 1);
    for (size_t axis = 0; types[i].shape && axis < types[i].shape->size(); ++axis) {
      if (!(*types[i].shape)[axis].is_unknown()) continue;
      std::vector<std::pair<uint64_t, bool>> key;
      for (const Node* call : calls) {
        const Dim dim = resolve(call->input(i).shape()[axis]);
        key.emplace_back(dim.hash(), dim.is_constant());
      }
      (*types[i].shape)[axis] =
          varying.try_emplace(key, model.dims->fresh(function.body.inputs()[i]->id(), axis, 1)).first->second;
    }
  }
  return types;
}

void infer_function_bodies(Model& model) {
  if (model.functions.empty()) return;
  std::map<const Function*, std::vector<Node*>> calls;
  const auto note_call = [&](Node& node) {
    if (node.callee != nullptr) calls[node.callee].push_back(&node);
  };
  for_each_node(model.graph, note_call);
  for (const auto& function : model.functions) for_each_node(*function, note_call);
  Engine engine(model);
  for (Function* function : callers_first(model)) {
    engine.infer_subgraph(function->body, parameter_types(model, *function, calls[function]));
  }
}

}  // namespace

void infer_shapes(Model& model, const InferenceOptions& options) {
  for_each_graph(model, [](Graph& graph) {
    for_each_value(graph, [](Value& value) {
      if (value.constant() == nullptr) value.type = {};
    });
  });
  model.dims = std::make_unique<DimPool>();
  type_inputs(model);
  model.input_bounds.clear();
  for (const std::string& assumption : options.assumptions) {
    if (!assume_of_values(model, assumption)) assume(model, assumption);
  }
  if (options.inputs_only) return;
  infer_main_graph(model, options.strict);
  infer_function_bodies(model);
}

bool infer_node(Model& model, Node& node) {
  // What one node shows is learned with the whole graph: this one may yet be taken back.
  const DimPool::Scope scope(*model.dims);
  return Engine(model).infer_node(node, false);
}

}  // namespace tensoropt
