#pragma once

#include "ir/model.h"

namespace tensoropt {

struct StoreOptions {
  // Write what was inferred. If not, only correct or drop the declarations that contradict it.
  bool write_inferred = true;
  // The user fixed input dims, so a named output dim gives way to the number that it now is.
  bool prefer_numbers = false;
  // For a backend that cannot read the shapes of inner values, or dims such as "2*N".
  bool inner_shapes = true;
  bool dim_expressions = true;
};

// Brings value_info and the outputs' declarations in line with inference. Values must have their final names.
void store_shapes(Model& model, const StoreOptions& options = {});

}  // namespace tensoropt
