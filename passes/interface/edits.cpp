#include "passes/interface/edits.h"

#include <algorithm>

#include "passes/interface/constants.h"
#include "passes/interface/cut.h"
#include "passes/interface/declared_dims.h"
#include "passes/interface/input_shapes.h"
#include "passes/interface/outputs.h"
#include "passes/interface/prune.h"
#include "passes/interface/rename.h"

namespace tensoropt {
namespace {

using Settings = std::vector<std::string>;

template <typename Predicate>
Settings take_if(Settings& settings, Predicate is_taken) {
  Settings taken;
  std::ranges::copy_if(settings, std::back_inserter(taken), is_taken);
  std::erase_if(settings, is_taken);
  return taken;
}

Settings take_unknown_dims(const Model& model, Settings& dims) {
  const std::set<std::string> names = input_dim_names(model);
  return take_if(dims, [&](const std::string& text) { return names_another_dim(text, names); });
}

void fix_inputs(Model& model, InterfaceEdits edits) {
  if (!edits.allows_unknown_dims) {
    if (edits.fixes_shapes()) set_input_shapes(model, edits.input_shapes, edits.dims);
  } else if (edits.fixes_shapes()) {
    // A dim may get its name from --input-shape.
    Settings others = take_unknown_dims(model, edits.dims);
    set_input_shapes(model, edits.input_shapes, edits.dims);
    take_unknown_dims(model, others);
    set_input_shapes(model, {}, others);
  }
  for (const std::string& binding : edits.bindings) bind_input(model, binding);
}

// What is said of the old inputs comes before the cut, and so reaches the new ones; what is said of those comes after.
void fix_inputs_and_cut(Model& model, InterfaceEdits edits, std::vector<ChosenValue>& cut) {
  const auto is_about_cut = [&](char separator) {
    return [&cut, separator](const std::string& text) {
      return std::ranges::any_of(cut, [&](const ChosenValue& chosen) {
        return !chosen.value->is_input && text.starts_with(chosen.value->name + separator);
      });
    };
  };
  const InterfaceEdits later{.input_shapes = take_if(edits.input_shapes, is_about_cut(':')),
                             .dims = take_unknown_dims(model, edits.dims),
                             .allows_unknown_dims = edits.allows_unknown_dims};
  fix_inputs(model, edits);
  cut_at(model, cut);
  fix_inputs(model, later);
}

}  // namespace

void edit_interface(Model& model, const InterfaceEdits& edits) {
  // Freezing comes first, so that --expose can make an exception to it.
  if (edits.freeze_initializers) freeze_initializers(model);
  for (const std::string& name : edits.exposed) expose_constant(model, name);
  std::vector<ChosenValue> cut;
  if (edits.from.empty()) {
    fix_inputs(model, edits);
  } else {
    cut = choose_values(model, "--from", edits.from);
    fix_inputs_and_cut(model, edits, cut);
  }
  if (!edits.outputs.empty()) select_outputs(model, edits.outputs);
  if (!cut.empty()) finish_cut(model, cut);
  if (edits.drop_unused_inputs) drop_unused_inputs(model);
  if (!edits.renames.empty()) rename_values(model, edits.renames);
}

}  // namespace tensoropt
