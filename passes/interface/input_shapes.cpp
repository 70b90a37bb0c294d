#include "passes/interface/input_shapes.h"

#include <algorithm>

#include "ir/dim/syntax.h"
#include "ir/limits.h"
#include "passes/interface/declared_dims.h"
#include "passes/interface/lookup.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using DeclaredShape = std::vector<DeclaredDim>;

bool is_whole_number(std::string_view text) {
  int64_t value = 0;
  return parse_integer(trim(text), value);
}

std::vector<std::string> split_dims(std::string_view text, bool is_vector) {
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = trim(text.substr(1, text.size() - 2));
  if (text.empty()) return {};
  if (text.ends_with(',')) text.remove_suffix(1);
  // An x separates dims in "Nx3x224", but not in "max_length".
  const std::vector<std::string> parts = split(text, 'x');
  const bool by_x =
      is_vector ? std::ranges::all_of(parts, is_whole_number) : std::ranges::any_of(parts, is_whole_number);
  return text.find(',') == std::string_view::npos && by_x ? parts : split(text, ',');
}

DeclaredDim read_dim(std::string_view text, const std::set<std::string>& known_names) {
  DeclaredDim dim;
  int64_t size = 0;
  if (text == "?" || text == "-1") return dim;
  if (parse_integer(text, size) && size >= 0) {
    dim.size = size;
  } else if (is_identifier(text) || known_names.contains(std::string(text))) {
    dim.name = text;
  } else {
    throw InputError(cat("--input-shape: a dim is a size, a name or '?', not ", quote(text)));
  }
  return dim;
}

DeclaredShape read_shape(const Value& input, std::string_view text, const std::set<std::string>& known_names) {
  if (!input.declared || !input.declared->type || input.declared->type->kind != TypeKind::kTensor)
    throw InputError(cat("--input-shape: ", quote(input.name), " is not declared as a tensor"));
  const std::optional<DeclaredShape>& old = input.declared->type->shape;
  DeclaredShape shape;
  for (const std::string& part : split_dims(text, old && old->size() == 1))
    shape.push_back(read_dim(trim(part), known_names));
  if (shape.size() > limits::kRank) throw InputError(cat("--input-shape: the rank can be ", limits::kRank, " at most"));
  if (old && old->size() != shape.size()) {
    throw InputError(cat("--input-shape: ", quote(input.name), " is ", *old, ", of rank ", old->size(), ", but ", shape,
                         " has rank ", shape.size()));
  }
  return shape;
}

// Returns whether a size that the model had fixed changes.
bool note_changes(const Value& input, const DeclaredShape& shape, DimValues& values) {
  const std::optional<DeclaredShape>& old = input.declared->type->shape;
  bool resized = false;
  for (size_t axis = 0; old && axis < shape.size(); ++axis) {
    const DeclaredDim& was = (*old)[axis];
    resized |= was.is_fixed() && was.size != shape[axis].size;
    if (was.is_named() && shape[axis].says_something() && was.name != shape[axis].name)
      add_dim_value(values, "--input-shape", *was.name, shape[axis]);
  }
  return resized;
}

// A "?" frees a size that the model had fixed, and so does not undo what reached this input through a name.
void declare_shape(Value& input, const DeclaredShape& shape, const std::optional<DeclaredShape>& original) {
  std::optional<DeclaredShape>& declared = input.declared->type->shape;
  if (!declared) declared = shape;
  for (size_t axis = 0; original && axis < shape.size(); ++axis) {
    const DeclaredDim& was = (*original)[axis];
    if (was.is_named() && (!shape[axis].says_something() || was.name == shape[axis].name)) continue;
    (*declared)[axis].size = shape[axis].size;
    (*declared)[axis].name = shape[axis].name;
  }
}

// The name may be left out where the model has one input.
std::string with_name(const Model& model, const std::string& text) {
  Values required = model.graph.inputs();
  std::erase_if(required, [](const Value* input) { return input->data != nullptr; });
  const bool is_bare = text.find(':') == std::string::npos && text.find_first_of("0123456789") != std::string::npos;
  return is_bare && required.size() == 1 && text != required[0]->name ? cat(required[0]->name, ':', text) : text;
}

// Returns what became of the named dims.
DimValues apply_shapes(Model& model, const std::vector<std::string>& texts) {
  struct Change {
    Value* input;
    DeclaredShape shape;
    std::optional<DeclaredShape> original;
  };
  const std::set<std::string> known_names = input_dim_names(model);
  std::vector<Change> changes;
  DimValues values;
  Values resized;
  for (const std::string& typed : texts) {
    const std::string text = with_name(model, typed);
    const auto [input, dims] = split_at_input(model, "--input-shape", text, ':', "NAME:1,3,224,224");
    if (std::ranges::count(changes, input, &Change::input) > 0)
      throw InputError(cat("--input-shape: ", quote(input->name), " is given twice"));
    DeclaredShape shape = read_shape(*input, dims, known_names);
    if (note_changes(*input, shape, values)) resized.push_back(input);
    changes.push_back({input, std::move(shape), input->declared->type->shape});
  }
  forget_sizes_after(model, resized);
  substitute_dims(model, values);
  for (const Change& change : changes) declare_shape(*change.input, change.shape, change.original);
  return values;
}

// Nothing unless it is a name and a size.
std::optional<std::pair<std::string, int64_t>> read_dim_setting(std::string_view text) {
  const size_t equals = text.rfind('=');
  int64_t size = 0;
  if (equals == std::string_view::npos || !parse_integer(trim(text.substr(equals + 1)), size) || size < 0)
    return std::nullopt;
  return std::pair{std::string(trim(text.substr(0, equals))), size};
}

void apply_dims(Model& model, const std::vector<std::string>& texts, const DimValues& from_shapes) {
  const std::set<std::string> names = input_dim_names(model);
  DimValues values;
  for (const auto& [name, value] : from_shapes) {
    if (value.is_fixed()) values.emplace(name, value);
  }
  for (const std::string_view text : texts) {
    const auto setting = read_dim_setting(text);
    if (!setting) throw InputError(cat("--dim needs a name and a size of 0 or more, as in batch=1, not ", quote(text)));
    const auto& [name, size] = *setting;
    if (!names.contains(name) && !values.contains(name)) {
      const char* remedy = "; leave it out if the dim is fixed already, and set unnamed dims with --input-shape";
      throw InputError(cat("--dim: no input has a dim named ", quote(name),
                           names.empty() ? remedy : suggestion(name, {names.begin(), names.end()})));
    }
    add_dim_value(values, "--dim", name, {.size = size});
  }
  if (!texts.empty()) substitute_dims(model, values);
}

void check_default_fits(const Value& input) {
  if (!input.data || !input.declared || !input.declared->type || !input.declared->type->shape) return;
  const DeclaredShape& shape = *input.declared->type->shape;
  if (std::ranges::equal(shape, input.data->dims, &DeclaredDim::admits)) return;
  throw InputError(cat("input ", quote(input.name), " cannot be ", shape, ": its default value is [",
                       join(input.data->dims, ","), ']'));
}

}  // namespace

void set_input_shapes(Model& model, const std::vector<std::string>& shapes, const std::vector<std::string>& dims) {
  apply_dims(model, dims, apply_shapes(model, shapes));
  for (const Value* input : model.graph.inputs()) check_default_fits(*input);
}

bool names_another_dim(std::string_view text, const std::set<std::string>& names) {
  const auto setting = read_dim_setting(text);
  return setting && !names.contains(setting->first);
}

}  // namespace tensoropt
