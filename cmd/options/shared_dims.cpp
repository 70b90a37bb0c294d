#include "cmd/options/shared_dims.h"

#include <algorithm>

#include "ir/onnx/read.h"
#include "passes/interface/declared_dims.h"
#include "passes/interface/edits.h"
#include "passes/interface/input_shapes.h"
#include "support/errors.h"
#include "support/staging.h"

namespace tensoropt {
namespace {

// Those in the file, and those that the edits bring.
std::set<std::string> dim_names_of(const std::string& path, InterfaceEdits edits) {
  std::set<std::string> names;
  try {
    const auto model = read_model(path);
    names = input_dim_names(*model);
    edits.dims.clear();
    edit_interface(*model, edits);
    names.merge(input_dim_names(*model));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // The model's own turn reports it.
  }
  return names;
}

}  // namespace

void share_dims_among(const std::vector<std::string>& paths, InterfaceEdits& edits) {
  if (paths.size() < 2) return;
  std::vector<std::string> unseen = edits.dims;
  for (size_t i = 0; i < paths.size() && !unseen.empty(); ++i) {
    // A pipe can be read only once, and may have any dim.
    if (is_stream(paths[i])) {
      unseen.clear();
      break;
    }
    const std::set<std::string> names = dim_names_of(paths[i], edits);
    std::erase_if(unseen, [&](const std::string& text) { return !names_another_dim(text, names); });
  }
  edits.allows_unknown_dims = unseen.empty();
  // Each model complains of the first that it lacks.
  std::ranges::stable_partition(edits.dims,
                                [&](const std::string& text) { return std::ranges::count(unseen, text) > 0; });
}

}  // namespace tensoropt
