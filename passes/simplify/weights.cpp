#include "passes/simplify/weights.h"

#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/folding.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"

namespace tensoropt {
namespace {

bool is_convolution(const Node& node) { return node.op == Op::Conv || node.op == Op::ConvTranspose; }

// Whether the scaled weight neither overflowed nor sank below the normal numbers, unless a factor was zero.
bool stays_in_range(const Tensor& scaled, const Tensor& weight, Value& scale, Rewriter& rewriter) {
  const double least_normal = scaled.elem == ElemType::kFloat16 ? 0x1p-14 : 0x1p-126;
  const double largest = peak_magnitude(scaled);
  if (largest >= least_normal) return std::isfinite(largest);
  const Value* factors = fold_now(scale, rewriter);
  return peak_magnitude(weight) == 0 || (factors != nullptr && peak_magnitude(*factors->constant()) == 0);
}

}  // namespace

double peak_magnitude(const Tensor& tensor) {
  constexpr int64_t kChunk = 1 << 16;
  const Blob bytes = tensor.bytes();
  double largest = 0;
  for (int64_t done = 0; done < tensor.count(); done += kChunk) {
    const int64_t count = std::min(kChunk, tensor.count() - done);
    const Tensor part = Tensor::from_bytes(
        tensor.elem, {count}, bytes.slice(packed_size(tensor.elem, done), packed_size(tensor.elem, count)));
    for (const double value : part.doubles())
      largest = std::isnan(value) ? HUGE_VAL : std::max(largest, std::abs(value));
  }
  return largest;
}

std::optional<Layer> Layer::behind(const Value& value) {
  Layer layer;
  const Value* product = &value;
  if (const Node* add = private_producer(value, Op::Add); add != nullptr && add->role(0) == Role::kBothWays) {
    const size_t side = add->input(1).constant() != nullptr ? 0 : 1;
    product = &add->input(side);
    layer.bias_ = &add->input(1 - side);
    if (producer_if(*product, Op::MatMul) == nullptr) return std::nullopt;
  }
  for (const Op op : {Op::Conv, Op::ConvTranspose, Op::Gemm, Op::MatMul}) {
    if (layer.node_ == nullptr) layer.node_ = private_producer(*product, op);
  }
  const Node* node = layer.node_;
  if (node == nullptr || !is_float(value.elem()) || !product->has_shape() || node->input(1).constant() == nullptr)
    return std::nullopt;
  if (node->op != Op::MatMul) layer.bias_ = node->optional_input(2);
  const Ints& weight = node->input(1).constant()->dims;
  if (is_convolution(*node) ? weight.size() != product->rank() || weight.size() < 3 : weight.size() != 2)
    return std::nullopt;
  if (node->op == Op::Gemm && (node->version() < 7 || node->float_attr("beta") != 1)) return std::nullopt;
  const Dim channels = product->shape()[layer.channel_axis()];
  if (!channels.is_constant() || channels.is(0)) return std::nullopt;
  layer.channels_ = channels.value();
  if (layer.bias_ == nullptr) return layer;
  const Tensor* bias = layer.bias_->constant();
  const bool is_row =
      bias != nullptr && bias->dims.size() <= product->rank() &&
      (bias->count() == 1 || (bias->count() == layer.channels_ && bias->dims.back() == layer.channels_));
  return is_row ? std::optional(layer) : std::nullopt;
}

size_t Layer::channel_axis() const { return is_convolution(*node_) ? 1 : node_->output().rank() - 1; }

Value* Layer::per_channel(Value& constant, Rewriter& rewriter) const {
  const Tensor* tensor = constant.constant();
  const size_t rank = node_->output().rank();
  if (tensor == nullptr || tensor->dims.size() > rank) return nullptr;
  const bool along_channels =
      tensor->count() == channels_ && aligned_dim(constant.shape(), channel_axis(), rank).is(channels_);
  return tensor->count() == 1 || along_channels ? &rewriter.constant(tensor->reshaped({tensor->count()})) : nullptr;
}

Value& Layer::scaled_weight(Op op, Value& scale, Rewriter& rewriter) const {
  Value& weight = node_->input(1);
  const Ints& dims = weight.constant()->dims;
  if (node_->op == Op::ConvTranspose) {
    // The weight is [in, out/groups, ...], with the groups one after another along `in`.
    const int64_t groups = channels_ / dims[1];
    Value& grouped = rewriter.reshape(weight, {groups, dims[0] / groups, dims[1], -1});
    Value& factors = scale.shape()[0].is(1) ? scale : rewriter.reshape(scale, {groups, 1, dims[1], 1});
    return rewriter.reshape(rewriter.emit(op, {&grouped, &factors}), dims);
  }
  Ints target(dims.size(), 1);
  (node_->op == Op::Conv || node_->int_attr("transB") != 0 ? target.front() : target.back()) = -1;
  return rewriter.emit(op, {&weight, &rewriter.reshape(scale, target)});
}

Value* Layer::emit_scaled(Value* center, Op op, Value* scale, Value* shift, Rewriter& rewriter) const {
  Value* weight = &node_->input(1);
  if (scale != nullptr && (weight->constant()->count() == 0 || !may_replace_weight(*weight, rewriter))) return nullptr;
  Value* bias = bias_;
  if (bias == nullptr && (center != nullptr || shift != nullptr)) {
    bias = &rewriter.constant(
        Tensor::from_doubles(weight->elem(), {channels_}, std::vector<double>(static_cast<size_t>(channels_))));
  }
  for (const auto& [step, operand] : {std::pair(Op::Sub, center), std::pair(op, scale), std::pair(Op::Add, shift)}) {
    if (bias != nullptr && operand != nullptr) bias = &rewriter.emit(step, {bias, operand});
  }
  if (bias != nullptr) {
    bias = fold_now(*bias, rewriter);
    if (bias == nullptr || !std::isfinite(peak_magnitude(*bias->constant()))) return nullptr;
  }
  if (scale != nullptr) {
    weight = fold_now(scaled_weight(op, *scale, rewriter), rewriter);
    if (weight == nullptr || !stays_in_range(*weight->constant(), *node_->input(1).constant(), *scale, rewriter))
      return nullptr;
  }
  Node& layer = rewriter.insert_like(*node_, {&node_->input(0), weight, node_->op != Op::MatMul ? bias : nullptr});
  layer.name = node_->name;
  layer.extras = node_->extras;
  return node_->op == Op::MatMul && bias != nullptr ? &rewriter.emit(Op::Add, {&layer.output(), bias})
                                                    : &layer.output();
}

}  // namespace tensoropt
