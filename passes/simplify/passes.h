// The passes that shrink a model, one a file.
#pragma once

#include "passes/rewrite/pass.h"

namespace tensoropt {

const Pass& dead_code_pass();
const Pass& lift_constants_pass();
const Pass& share_shapes_pass();
const Pass& common_subexpressions_pass();
const Pass& no_ops_pass();
const Pass& no_op_broadcasts_pass();
const Pass& fold_constants_pass();
const Pass& reshapes_pass();
const Pass& implicit_broadcasts_pass();
const Pass& casts_pass();
const Pass& transposes_pass();
const Pass& slices_pass();
const Pass& splits_pass();
const Pass& resampling_pass();
const Pass& unwrap_scalars_pass();
const Pass& sink_broadcasts_pass();
const Pass& sums_pass();
const Pass& control_flow_pass();
const Pass& sequences_pass();
const Pass& fuse_activations_pass();
const Pass& fuse_normalization_pass();
const Pass& fuse_gemm_pass();
const Pass& fuse_weights_pass();
const Pass& idioms_pass();
const Pass& merge_projections_pass();
const Pass& layouts_pass();
const Pass& one_hot_pass();
const Pass& fuse_moments_pass();
const Pass& fuse_rotary_pass();
const Pass& fuse_attention_pass();
const Pass& fuse_contrib_pass();
const Pass& slow_kernels_pass();

}  // namespace tensoropt
