#include "passes/registry.h"

#include <algorithm>

#include "passes/legalize/passes.h"
#include "passes/simplify/passes.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

const std::vector<const Pass*>& all_passes() {
  static const Pass kInfer{kInferShapes, "Write every value's proven type and shape into the model"};
  static const std::vector<const Pass*> kPasses = [] {
    std::vector<const Pass*> passes{
        &kInfer,
        &dead_code_pass(),
        &lift_constants_pass(),
        &share_shapes_pass(),
        &common_subexpressions_pass(),
        &no_ops_pass(),
        &no_op_broadcasts_pass(),
        &fold_constants_pass(),
        &reshapes_pass(),
        &implicit_broadcasts_pass(),
        &casts_pass(),
        &transposes_pass(),
        &layouts_pass(),
        &slices_pass(),
        &splits_pass(),
        &resampling_pass(),
        &unwrap_scalars_pass(),
        &sink_broadcasts_pass(),
        &sums_pass(),
        &control_flow_pass(),
        &sequences_pass(),
        &idioms_pass(),
        &one_hot_pass(),
        &fuse_activations_pass(),
        &fuse_normalization_pass(),
        &fuse_moments_pass(),
        &fuse_gemm_pass(),
        &fuse_weights_pass(),
        &fuse_rotary_pass(),
        &fuse_attention_pass(),
        &fuse_contrib_pass(),
        &merge_projections_pass(),
        &slow_kernels_pass(),
    };
    std::ranges::copy(legalize_passes(), std::back_inserter(passes));
    return passes;
  }();
  return kPasses;
}

std::vector<std::string_view> rule_names(const Pass& pass) {
  std::vector<std::string_view> names = pass.sweep.rules;
  for (const Rule& rule : pass.rules) {
    if (!rule.name.empty()) names.push_back(rule.name);
  }
  // A rule with no name goes by that of the spelling that it finds.
  for (const Spelling& spelling : pass.spellings) {
    if (std::ranges::count(names, spelling.name) == 0) names.push_back(spelling.name);
  }
  return names;
}

std::vector<const Pass*> selected_passes(const Options& options) {
  std::vector<const Pass*> known = all_passes();
  known.insert(known.end(), options.extra_passes.begin(), options.extra_passes.end());
  const auto find = [&](const std::string& written) {
    std::string name = lowercase(trim(written));
    std::ranges::replace(name, '_', '-');
    const auto found = std::ranges::find(known, name, &Pass::name);
    if (found != known.end()) return *found;
    std::vector<std::string> names;
    for (const Pass* pass : known) names.emplace_back(pass->name);
    throw InputError(
        cat("there is no pass ", quote(written), suggestion(name, names), " ('tensoropt passes' lists them)"));
  };
  std::vector<const Pass*> selected = options.passes.empty() ? known : std::vector<const Pass*>();
  for (const std::string& name : options.passes) {
    if (name != "none" && std::ranges::count(selected, find(name)) == 0) selected.push_back(find(name));
  }
  for (const std::string& name : options.skipped) std::erase(selected, find(name));
  return selected;
}

}  // namespace tensoropt
