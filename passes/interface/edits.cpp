#include "passes/interface/edits.h"

#include "passes/interface/constants.h"
#include "passes/interface/input_shapes.h"
#include "passes/interface/outputs.h"

namespace tensoropt {

void edit_interface(Model& model, const InterfaceEdits& edits) {
  // Freezing comes first, so that --expose can make an exception to it.
  if (edits.freeze_initializers) freeze_initializers(model);
  for (const std::string& name : edits.exposed) expose_constant(model, name);
  if (edits.fixes_shapes()) set_input_shapes(model, edits.input_shapes, edits.dims);
  for (const std::string& binding : edits.bindings) bind_input(model, binding);
  if (!edits.outputs.empty()) select_outputs(model, edits.outputs);
}

}  // namespace tensoropt
