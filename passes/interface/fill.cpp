#include "passes/interface/fill.h"

#include <algorithm>

#include "ir/dim/expr.h"
#include "ir/dim/syntax.h"
#include "ir/shapes/inference.h"
#include "passes/rewrite/builder.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Computes declared dims from the shapes of the inputs.
class SizeReader {
 public:
  SizeReader(const Model& model, const Value& left_out) {
    for (Value* input : model.graph.inputs()) {
      if (input == &left_out || input->data || !input->declared || !input->declared->type) continue;
      const auto& shape = input->declared->type->shape;
      for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
        if ((*shape)[axis].is_named()) sources_.try_emplace(*(*shape)[axis].name, input, axis);
      }
    }
  }

  // A sum of products of the inputs' dims, as "past + seq" is; nothing if the dim is not that.
  std::optional<Terms> formula_for(const DeclaredDim& dim) try {
    if (dim.is_fixed()) return terms_of(*dim.size);
    if (!dim.is_named()) return std::nullopt;
    const auto lookup = [&](std::string_view name) { return pool_.named(name); };
    const Dim parsed = sources_.contains(*dim.name) ? lookup(*dim.name) : parse_dim(*dim.name, lookup);
    if (parsed.is_unknown()) return std::nullopt;
    Terms terms = terms_of(parsed);
    const auto is_given = [&](const Atom* atom) {
      return atom->kind == Atom::Kind::kSymbol && sources_.contains(atom->name);
    };
    const auto is_computable = [&](const Term& term) { return std::ranges::all_of(term.factors(), is_given); };
    return std::ranges::all_of(terms, is_computable) ? std::optional(std::move(terms)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }

  Value& emit(const Terms& formula, Builder& b) const {
    Value* sum = nullptr;
    for (const Term& term : formula) {
      Value* product = term.coefficient == 1 && term.degree > 0 ? nullptr : &b.ints({term.coefficient});
      for (const Atom* atom : term.factors()) {
        const auto [input, axis] = sources_.at(atom->name);
        Value& size = b.sizes(*input, axis, axis + 1);
        product = product == nullptr ? &size : &b.mul(*product, size);
      }
      sum = sum == nullptr ? product : &b.add(*sum, *product);
    }
    return sum == nullptr ? b.ints({0}) : *sum;
  }

 private:
  std::map<std::string, std::pair<Value*, size_t>> sources_;
  DimPool pool_;
};

}  // namespace

const DeclaredDim* dim_only_in(const Model& model, const Value& input) {
  SizeReader reader(model, input);
  for (const DeclaredDim& dim : *input.declared->type->shape) {
    if (!reader.formula_for(dim)) return &dim;
  }
  return nullptr;
}

void fill_input(Model& model, Value& input, Tensor scalar) {
  Graph& graph = model.graph;
  infer_shapes(model, {.inputs_only = true});
  SizeReader reader(model, input);
  Builder b(model, graph.nodes().empty() ? graph.sink() : graph.nodes().front());
  Values sizes;
  for (const DeclaredDim& dim : *input.declared->type->shape)
    sizes.push_back(&reader.emit(*reader.formula_for(dim), b));
  Value& filled = b.emit(Op::Expand, {&b.constant(std::move(scalar)), &b.concat(sizes)});
  filled.name = input.name;
  filled.is_pinned = input.is_pinned;
  replace_all_uses(input, filled);
  const auto is_it = [&](const Value& value) { return &value == &input; };
  graph.remove_inputs_if(is_it);
  graph.remove_initializers_if(is_it);
}

}  // namespace tensoropt
