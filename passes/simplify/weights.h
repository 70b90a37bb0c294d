// The weight and bias of a Conv, ConvTranspose, Gemm or MatMul, seen as one scale and one shift for each output
// channel.
#pragma once

#include <optional>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// Infinite if an element is not finite.
double peak_magnitude(const Tensor& tensor);

class Layer {
 public:
  // The layer that makes `value` for one user, if its weights are float constants. A MatMul includes the Add of its
  // bias.
  static std::optional<Layer> behind(const Value& value);

  // The constant as [channels], or as one element, if it varies along the layer's channels alone and widens nothing.
  Value* per_channel(Value& constant, Rewriter& rewriter) const;
  int64_t channels() const { return channels_; }
  size_t channel_axis() const;
  bool can_take_shift() const { return node_->op != Op::MatMul || bias_ != nullptr; }

  // Emits the layer that gives (y - center) <op> scale + shift, where `op` is Mul or Div and any operand may be null.
  // Null if the new weights cannot be computed, would grow the file too much, or would overflow or vanish.
  Value* emit_scaled(Value* center, Op op, Value* scale, Value* shift, Rewriter& rewriter) const;

 private:
  Value& scaled_weight(Op op, Value& scale, Rewriter& rewriter) const;

  const Node* node_ = nullptr;
  Value* bias_ = nullptr;
  int64_t channels_ = 0;
};

}  // namespace tensoropt
