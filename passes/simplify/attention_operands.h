// Builds the operands of a fused attention.
#pragma once

#include "passes/simplify/attention_match.h"

namespace tensoropt {

// [batch, length, heads * width]; null if no constant reshape gives it.
Value* packed_heads(const Heads& heads, Rewriter& rewriter);
// [batch, heads, length, width]
Value& parted_heads(const Heads& heads, Rewriter& rewriter);

struct ScoreBias {
  double scale = 1;
  // Of rank 4, and added to the scaled scores; null if there is no mask.
  Value* mask = nullptr;
};
// Nothing if a mask cannot be laid out by batch and heads.
std::optional<ScoreBias> score_bias(const AttentionMatch& found, Rewriter& rewriter);
// With a row for each query and a column for each key, as the kernels want it. `queries` is the node's own operand.
Value* full_mask(Value* mask, Value& queries, size_t length_axis, const AttentionMatch& found, Rewriter& rewriter);
// Whether the mask is 0 up to each query's own key, and hides all after it.
bool is_causal_mask(Value& mask, const AttentionMatch& found);

// Queries, keys and values as the columns of one layer.
struct JointProjection {
  Value* input;
  Value* weight;
  Value* bias;
};
std::optional<JointProjection> joint_projection(const AttentionMatch& found, Rewriter& rewriter);

}  // namespace tensoropt
