// A layer is linear in its weight and bias, so a scale or a shift for each channel after it can go into them.
#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/folding.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/weights.h"

namespace tensoropt {
namespace {

Outcome replace_if_made(Node& node, Value* result, Rewriter& rewriter) {
  return result != nullptr ? rewriter.replace(node, *result) : declined();
}

// Runtimes make this fusion themselves, so a model can hardly depend on the bits of the unfused pair.
Outcome fuse_batch_normalization(Node& norm, Rewriter& rewriter) {
  const bool has_statistics =
      std::ranges::any_of(std::span(norm.outputs()).subspan(1), [](const Value* output) { return output != nullptr; });
  if (norm.version() < 7 || has_statistics || norm.int_attr("training_mode") != 0 || norm.int_attr("spatial", 1) != 1)
    return declined();
  const auto layer = Layer::behind(norm.input(0));
  if (!layer || layer->channel_axis() != 1) return declined();
  const ElemType elem = norm.input(0).elem();
  for (const Value* parameter : std::span(norm.inputs()).subspan(1)) {
    if (parameter->constant() == nullptr || parameter->constant()->dims != Ints{layer->channels()}) return declined();
  }
  // In double, so that a half float's epsilon is not lost.
  const auto wide = [&](size_t input) {
    return &rewriter.cast(norm.input(input), elem == ElemType::kFloat ? elem : ElemType::kDouble);
  };
  Value* variance = wide(4);
  Value& spread = rewriter.emit(
      Op::Sqrt, {&rewriter.emit(Op::Add, {variance, &rewriter.scalar(variance->elem(), norm.float_attr("epsilon"))})});
  Value& scale = rewriter.cast(rewriter.emit(Op::Div, {wide(1), &spread}), elem);
  return replace_if_made(norm,
                         layer->emit_scaled(&rewriter.cast(norm.input(3), elem), Op::Mul, &scale,
                                            &rewriter.cast(norm.input(2), elem), rewriter),
                         rewriter);
}

// Far from 1, a factor could push weights into overflow or flush them to zero, and half floats have no room at all.
bool is_tame(const Value& factor) {
  constexpr double kLargest = 1 << 30;
  const Tensor* tensor = factor.constant();
  if (tensor == nullptr || (tensor->elem != ElemType::kFloat && tensor->elem != ElemType::kDouble) ||
      tensor->count() > (1 << 20))
    return false;
  return std::ranges::all_of(
      tensor->doubles(), [](double value) { return std::abs(value) >= 1 / kLargest && std::abs(value) <= kLargest; });
}

// A huge shift wipes out the low bits, and adding and subtracting one is a way to round.
bool is_modest_shift(const Value& shift) {
  const double largest = is_half(shift.elem()) ? 1 << 6 : 1 << 16;
  return shift.constant()->count() <= (1 << 20) &&
         std::ranges::all_of(shift.constant()->doubles(), [&](double value) { return std::abs(value) <= largest; });
}

// Scaling by a power of two changes no bit of a product.
bool may_fuse_factor(const Node& node, const Value& factor, Rewriter& rewriter) {
  int exponent = 0;
  const bool is_exact = (node.op == Op::Mul || node.op == Op::Div) &&
                        std::abs(std::frexp(single_value(factor).value_or(0), &exponent)) == 0.5;
  return is_exact || rewriter.may_round(node.output());
}

Outcome fuse_channel_arithmetic(Node& node, Rewriter& rewriter) {
  const size_t side = node.input(1).constant() == nullptr && has_trait(node.op, kCommutative) ? 1 : 0;
  Value& constant = node.input(1 - side);
  const auto layer = constant.constant() != nullptr && node.role(0) == Role::kBothWays ? Layer::behind(node.input(side))
                                                                                       : std::nullopt;
  const bool scales = node.op == Op::Mul || node.op == Op::Div;
  if (!layer || (scales ? !is_tame(constant) : !layer->can_take_shift() || !is_modest_shift(constant)))
    return declined();
  if (!may_fuse_factor(node, constant, rewriter)) return declined(kRoundingIsAmplified);
  Value* operand = layer->per_channel(constant, rewriter);
  if (operand == nullptr) return declined("the constant does not vary along the channels alone");
  return replace_if_made(node,
                         layer->emit_scaled(node.op == Op::Sub ? operand : nullptr, node.op, scales ? operand : nullptr,
                                            node.op == Op::Add ? operand : nullptr, rewriter),
                         rewriter);
}

// Whether scaling that operand by a number scales the node's result by it.
bool is_linear_in(const Node& node, size_t input) {
  return node.op == Op::MatMul || (input == 0 && (node.op == Op::Transpose || has_trait(node.op, kReshaping)));
}

// `value` times the factor, with the factor in the weights of a layer behind it.
Value* scaled_upstream(Value& value, Op op, Value& factor, Rewriter& rewriter, int depth) {
  constexpr int kFarthest = 6;
  if (const auto layer = Layer::behind(value)) return layer->emit_scaled(nullptr, op, &factor, nullptr, rewriter);
  const Node* node = private_producer(value);
  for (size_t i = 0; node != nullptr && depth < kFarthest && i < node->inputs().size() && is_linear_in(*node, i); ++i) {
    Values inputs = node->inputs();
    inputs[i] = scaled_upstream(*inputs[i], op, factor, rewriter, depth + 1);
    if (inputs[i] == nullptr) continue;
    Node& copy = rewriter.insert_like(*node, inputs);
    copy.name = node->name;
    return &copy.output();
  }
  return nullptr;
}

Outcome fuse_scalar_scale(Node& node, Rewriter& rewriter) {
  const size_t side = node.op == Op::Mul && single_value(node.input(0)) ? 1 : 0;
  Value& x = node.input(side);
  Value& factor = node.input(1 - side);
  if (node.role(0) != Role::kBothWays || !single_value(factor) || !has_one_use(x) || !is_tame(factor) ||
      !same_shape(x, node.output()))
    return declined();
  if (!may_fuse_factor(node, factor, rewriter)) return declined(kRoundingIsAmplified);
  return replace_if_made(
      node, scaled_upstream(x, node.op, rewriter.constant(factor.constant()->reshaped({1})), rewriter, 0), rewriter);
}

bool pads_its_input(const Node& conv) {
  const Ints* pads = conv.ints_attr("pads");
  return conv.string_attr("auto_pad", "NOTSET").starts_with("SAME") ||
         (pads != nullptr && std::ranges::count(*pads, 0) != std::ssize(*pads));
}

// Not any product: the 0.5 of a spelled-out Gelu must stay, or nothing would recognize the rest.
bool is_activated(const Value& value) {
  const auto is_gate = [](const Value* factor) {
    return producer_if(*factor, Op::HardSigmoid) != nullptr || producer_if(*factor, Op::Sigmoid) != nullptr;
  };
  const Node* node = value.producer();
  return node != nullptr && (is_among(node->op, {Op::HardSwish, Op::Relu, Op::Gelu}) ||
                             (node->op == Op::Mul && std::ranges::any_of(node->inputs(), is_gate)));
}

// Conv(a * x + b, w) -> Conv(x + b / a, a * w), and without padding the shift goes into the bias too.
// Only after an activation: raw data could be far from 0, and lose its digits if it were not shifted first.
Outcome fuse_input_affine(Node& conv, Rewriter& rewriter) {
  constexpr double kLargestShift = 16;
  constexpr int64_t kMostWeights = 1 << 22;
  const auto [scaled, shift] = split_off_number(private_producer(conv.input(0), Op::Add));
  const Node* multiply = private_producer(scaled != nullptr ? *scaled : conv.input(0), Op::Mul);
  const auto [x, factor] = split_off_number(multiply);
  Value& weight = conv.input(1);
  Value* bias = conv.optional_input(2);
  if (x == nullptr || !is_activated(*x) || x->elem() != ElemType::kFloat || !same_shape(*x, conv.input(0)) ||
      weight.constant() == nullptr || weight.rank() < 3 || weight.constant()->count() == 0 ||
      weight.constant()->count() > kMostWeights || (bias != nullptr && bias->constant() == nullptr) ||
      !is_tame(*other_operand(*multiply, *x)) || !(std::abs(shift / factor) <= kLargestShift))
    return declined();
  if (!rewriter.may_round(conv.output())) return declined(kRoundingIsAmplified);
  if (!may_replace_weight(weight, rewriter)) return declined();
  // Computed here, since a session of the runtime for each layer would take longer than all the rest.
  const Ints& dims = weight.constant()->dims;
  std::vector<double> weights = weight.constant()->doubles();
  std::vector<double> biases =
      bias != nullptr ? bias->constant()->doubles() : std::vector<double>(static_cast<size_t>(dims[0]));
  if (std::ssize(biases) != dims[0]) return declined();
  const bool folds_shift = shift != 0 && !pads_its_input(conv);
  const size_t per_channel = weights.size() / biases.size();
  double peak = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (folds_shift) biases[i / per_channel] += shift * weights[i];
    weights[i] *= factor;
    peak = std::isnan(weights[i]) ? HUGE_VAL : std::max(peak, std::abs(weights[i]));
  }
  const auto fits = [](double each) { return std::isfinite(static_cast<float>(each)); };
  if (!std::isnormal(static_cast<float>(peak)) || !std::ranges::all_of(biases, fits)) return declined();
  Value& scaled_weight =
      rewriter.constant(rewriter.evaluator().keep(Tensor::from_doubles(ElemType::kFloat, dims, weights)));
  return rewriter.replace_inputs(conv, {shift != 0 && !folds_shift ? &rewriter.add(*x, shift / factor) : x,
                                        &scaled_weight, folds_shift ? &rewriter.floats(biases) : bias});
}

Outcome fuse_pad_into_conv(Node& conv, Rewriter& rewriter) {
  const Node* pad = private_producer(conv.input(0), Op::Pad);
  const auto amounts = pad != nullptr ? zero_padding(*pad) : std::nullopt;
  const std::string_view padding = conv.string_attr("auto_pad", "NOTSET");
  if (!amounts || (padding != "NOTSET" && padding != "VALID")) return declined();
  const Shape& shape = pad->input(0).shape();
  const size_t rank = shape.size();
  Ints pads = conv.ints_attr("pads") != nullptr && padding == "NOTSET" ? *conv.ints_attr("pads") : Ints(2 * (rank - 2));
  if (rank < 3 || pads.size() != 2 * (rank - 2)) return declined();
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axis < 2 && ((*amounts)[axis] != 0 || (*amounts)[rank + axis] != 0))
      return declined("it pads the batch or the channels");
    if (axis < 2) continue;
    if (!proven_at_least(resolve(shape[axis]), 1))
      return declined("a Conv refuses the empty image that the Pad would take");
    pads[axis - 2] += (*amounts)[axis];
    pads[rank - 2 + axis - 2] += (*amounts)[rank + axis];
  }
  Attributes attributes = conv.attributes;
  std::erase_if(attributes,
                [](const Attribute& attribute) { return attribute.name == "pads" || attribute.name == "auto_pad"; });
  attributes.push_back(Attribute::of_ints("pads", pads));
  return rewriter.replace(
      conv, rewriter.emit(Op::Conv, {&pad->input(0), &conv.input(1), conv.optional_input(2)}, std::move(attributes)));
}

}  // namespace

const Pass& fuse_weights_pass() {
  static const Pass kPass{
      "fuse-weights",
      "Fuse BatchNormalization, Mul, Add, a scalar scale and Pad into Conv, ConvTranspose, Gemm and MatMul",
      {{"fuse-batch-normalization", {Op::BatchNormalization}, fuse_batch_normalization},
       {"fuse-channel-arithmetic", {Op::Mul, Op::Div, Op::Add, Op::Sub}, fuse_channel_arithmetic},
       {"fuse-scalar-scale", {Op::Mul, Op::Div}, fuse_scalar_scale},
       {"fuse-input-affine", {Op::Conv}, fuse_input_affine},
       {"fuse-pad-into-conv", {Op::Conv}, fuse_pad_into_conv}}};
  return kPass;
}

}  // namespace tensoropt
