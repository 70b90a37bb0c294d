#include "passes/interface/declared_dims.h"

#include <algorithm>
#include <unordered_set>

#include "ir/dim/syntax.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using DimVisitor = std::function<void(DeclaredDim&)>;

void for_each_dim(DeclaredType& type, const DimVisitor& visit) {
  if (type.shape) std::ranges::for_each(*type.shape, visit);
  for (DeclaredType& member : type.member) for_each_dim(member, visit);
}

void for_each_dim(ValueInfo* info, const DimVisitor& visit) {
  if (info != nullptr && info->type) for_each_dim(*info->type, visit);
}

// Nothing for a name that is no expression, since names are free text.
std::optional<Dim> as_expression(std::string_view name, const DimLookup& lookup) try {
  return parse_dim(name, lookup);
} catch (const InputError&) {
  return std::nullopt;
}

// The names within an expression. "batch-size" has none, unless both are dims.
std::set<std::string> parts_of(const std::string& name, const std::set<std::string>& whole_names) {
  const std::vector<std::string> words = split(name, '-');
  const auto is_dim = [&](const std::string& word) { return whole_names.contains(word); };
  if (std::ranges::all_of(words, is_identifier) && !std::ranges::all_of(words, is_dim)) return {};
  DimPool pool;
  std::set<std::string> parts;
  if (!as_expression(name, [&](std::string_view part) { return pool.named(*parts.emplace(part).first); })) return {};
  return parts;
}

std::optional<DeclaredDim> substituted(const std::string& name, const DimValues& values,
                                       const std::set<std::string>& whole_names) {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  if (is_identifier(name) ||
      std::ranges::none_of(parts_of(name, whole_names), [&](const std::string& part) { return values.contains(part); }))
    return std::nullopt;
  DimPool pool;
  const auto result = as_expression(name, [&](std::string_view part) {
    const auto found = values.find(part);
    if (found == values.end()) return pool.named(part);
    return found->second.size ? Dim(*found->second.size) : pool.named(*found->second.name);
  });
  if (!result) return std::nullopt;
  return declare(*result);
}

std::set<std::string> whole_dim_names(const Model& model) {
  std::set<std::string> names;
  for (const Value* input : model.graph.inputs()) {
    for_each_dim(input->declared.get(), [&](const DeclaredDim& dim) {
      if (dim.is_named()) names.insert(*dim.name);
    });
  }
  return names;
}

void forget_size(DeclaredDim& dim) { dim.size.reset(); }

void forget_hint(Value& value) {
  if (value.data || !value.declared || !value.declared->type) return;
  for_each_dim(value.declared.get(), forget_size);
  if (!value.is_input) value.declared->type->shape.reset();
}

void forget_subgraph(Graph& graph) {
  for_each_value(graph, forget_hint);
  for (ValueInfo& info : graph.output_infos) for_each_dim(&info, forget_size);
}

}  // namespace

void add_dim_value(DimValues& values, std::string_view flag, const std::string& name, const DeclaredDim& value) {
  const DeclaredDim& known = values.try_emplace(name, value).first->second;
  if (known.size == value.size && known.name == value.name) return;
  throw InputError(cat(flag, ": the dim ", quote(name), " cannot be both ", known, " and ", value));
}

std::set<std::string> input_dim_names(const Model& model) {
  const std::set<std::string> whole_names = whole_dim_names(model);
  std::set<std::string> names = whole_names;
  for (const std::string& name : whole_names) names.merge(parts_of(name, whole_names));
  return names;
}

void substitute_dims(Model& model, const DimValues& values) {
  if (values.empty()) return;
  const std::set<std::string> whole_names = whole_dim_names(model);
  const auto substitute_in = [&](ValueInfo* info, bool is_model_input) {
    for_each_dim(info, [&](DeclaredDim& dim) {
      const auto value = dim.is_named() ? substituted(*dim.name, values, whole_names) : std::nullopt;
      if (!value) return;
      if (is_model_input && value->size.value_or(0) < 0)
        throw InputError(cat("the dim ", quote(*dim.name), " of input ", quote(info->name), " would be ", *value));
      dim.size = value->is_fixed() ? value->size : std::nullopt;
      dim.name = value->name;
    });
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    for_each_value(
        graph, [&](Value& value) { substitute_in(value.declared.get(), value.is_input && &graph == &model.graph); });
    for (ValueInfo& info : graph.output_infos) substitute_in(&info, false);
  });
}

void forget_sizes_after(Model& model, const Values& inputs) {
  if (inputs.empty()) return;
  std::unordered_set<const Value*> changed(inputs.begin(), inputs.end());
  for (Node& node : model.graph.nodes()) {
    bool is_affected = false;
    for_each_dependency(node, [&](const Value& operand) { is_affected |= changed.contains(&operand); });
    if (!is_affected) continue;
    for (const auto& subgraph : node.subgraphs) for_each_graph(*subgraph, forget_subgraph);
    for (Value* output : node.outputs()) {
      if (output == nullptr) continue;
      changed.insert(output);
      forget_hint(*output);
    }
  }
  for (const auto& function : model.functions) for_each_graph(function->body, forget_subgraph);
  for (size_t i = 0; i < model.graph.outputs().size(); ++i) {
    if (changed.contains(&model.graph.output(i))) for_each_dim(&model.graph.output_infos[i], forget_size);
  }
}

}  // namespace tensoropt
