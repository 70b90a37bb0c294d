#include "cmd/optimize/partitions.h"

#include "ir/onnx/read.h"
#include "ir/shapes/inference.h"
#include "passes/pipeline.h"
#include "passes/prepare_for_audit.h"
#include "support/errors.h"

namespace tensoropt {

bool may_be_split(const Options& options) { return !Legality(effective_profile(options)).allows_everything(); }

Partitions partitions_before(Model& unedited, const std::string& path, const Options& options) {
  if (!may_be_split(options)) return partitions_after(unedited, options);
  const auto model = read_model(path);
  try {
    prepare_for_audit(*model, options);
  } catch (const ShapeError&) {
    // Optimizing may yet remove the node, and says so if it cannot.
    infer_shapes(*model, {options.assumptions});
  } catch (const InputError&) {
    // Optimizing meets the same error, and reports it.
    return {};
  }
  return partitions_after(*model, options);
}

Partitions partitions_after(Model& optimized, const Options& options) {
  Legality legality(effective_profile(options));
  legality.set_opset(opset_of(optimized.opsets));
  return find_partitions(optimized, legality);
}

}  // namespace tensoropt
