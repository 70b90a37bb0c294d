// LayerNormalization and RMSNormalization, as exporters spell them out. Only in float: both operators compute in it.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// The first axis, if `value` is a mean over it and all after it that keeps its dims.
std::optional<size_t> trailing_mean_axis(const Node* mean) {
  if (mean == nullptr || mean->int_attr("keepdims") == 0 || !mean->input(0).has_shape()) return std::nullopt;
  const auto mask = reduced_axes(*mean, mean->input(0).rank());
  if (!mask || mask->empty() || !mask->back() || !std::ranges::is_sorted(*mask)) return std::nullopt;
  return std::ranges::count(*mask, false);
}

// x / sqrt(mean(x^2) + epsilon)
struct RootMeanSquare {
  size_t axis;
  float epsilon;
};

std::optional<RootMeanSquare> match_root_mean_square(const Node& divide) {
  const Value& x = divide.input(0);
  const Node* root = private_producer(divide.input(1), Op::Sqrt);
  if (root == nullptr || x.elem() != ElemType::kFloat || !same_shape(x, divide.output())) return std::nullopt;
  const auto [variance, epsilon] = split_off_number(private_producer(root->input(0), Op::Add));
  const Node* mean = variance != nullptr ? private_producer(*variance, Op::ReduceMean) : nullptr;
  const auto axis = trailing_mean_axis(mean);
  if (!axis || !has_one_use(mean->input(0)) || !is_power_of(mean->input(0), x, 2) || !same_shape(mean->input(0), x))
    return std::nullopt;
  const auto dims = constant_values(std::span(x.shape()).subspan(*axis));
  if (!dims || checked_count(*dims).value_or(0) == 0) return std::nullopt;
  return RootMeanSquare{*axis, static_cast<float>(epsilon)};
}

// The other operand of the Mul or Add that alone reads `*last`, if it has the normalized shape. `*last` moves on then.
Value* take_parameter(Node*& last, Op op, std::span<const Dim> shape, Rewriter& rewriter) {
  Node* user = only_user_if(last->output(), op);
  Value* parameter = user != nullptr ? other_operand(*user, last->output()) : nullptr;
  if (parameter == nullptr || !parameter->has_shape() || parameter->rank() < shape.size() ||
      !same_shape(user->output(), last->output()))
    return nullptr;
  if (!proven_equal(std::span(parameter->shape()).last(shape.size()), shape) ||
      !proven_equal(element_count(parameter->shape()), element_count(shape)))
    return nullptr;
  if (parameter->rank() > shape.size()) parameter = rewriter.reshaped_constant(*parameter, *constant_values(shape));
  if (parameter != nullptr) last = user;
  return parameter;
}

// Whether a layer with weights lies a few steps behind the value. Its mean is then of the order of its spread.
bool is_activation(const Value& value) {
  constexpr size_t kMostValues = 32;
  std::vector<const Value*> behind{&value};
  for (size_t i = 0; i < std::min(behind.size(), kMostValues); ++i) {
    const Node* node = behind[i]->producer();
    if (node == nullptr) continue;
    if (node->op == Op::MatMul || node->op == Op::Gemm || node->op == Op::Conv || has_trait(node->op, kQuantization) ||
        (node->op == Op::Gather && node->input(0).constant() != nullptr))
      return true;
    for (const Value* input : node->inputs()) {
      if (input != nullptr && input->producer() != nullptr && !is_integer(input->elem())) behind.push_back(input);
    }
  }
  return false;
}

Outcome fuse_normalization(Node& divide, Rewriter& rewriter) {
  const auto found = match_root_mean_square(divide);
  if (!found) return declined();
  if (!rewriter.may_round(divide.output())) return declined(kRoundingIsAmplified);
  Value* x = &divide.input(0);
  const Node* center = producer_if(*x, Op::Sub);
  const Node* mean = center != nullptr ? producer_if(center->input(1), Op::ReduceMean) : nullptr;
  const bool is_centered = trailing_mean_axis(mean) == found->axis && &mean->input(0) == &center->input(0) &&
                           same_shape(center->input(0), *x);
  const Op op =
      is_centered && rewriter.can_emit(Op::LayerNormalization) ? Op::LayerNormalization : Op::RMSNormalization;
  if (!rewriter.can_emit(op) || rewriter.legality().shuns(name_of(op))) {
    rewriter.can_fuse(is_centered ? Op::LayerNormalization : op);
    return declined("the opset or the target lacks the operator");
  }

  const auto shape = std::span(divide.input(0).shape()).subspan(found->axis);
  Node* last = &divide;
  Value* scale = take_parameter(last, Op::Mul, shape, rewriter);
  Value* bias = op == Op::LayerNormalization ? take_parameter(last, Op::Add, shape, rewriter) : nullptr;
  // ONNX Runtime's kernel cancels badly where the mean dwarfs the spread, so raw data is still centred first.
  if (op == Op::LayerNormalization &&
      (scale != nullptr || rewriter.options().fast_math || is_activation(center->input(0))))
    x = &center->input(0);
  rewriter.insert_before(*last);
  if (scale == nullptr) {
    constexpr int64_t kMostOnes = 1 << 14;
    const int64_t count = element_count(shape).value();
    if (count > kMostOnes) return declined("a scale of ones would grow the file");
    scale = &rewriter.constant(Tensor::from_doubles(ElemType::kFloat, *constant_values(shape),
                                                    std::vector<double>(static_cast<size_t>(count), 1)));
  }
  return rewriter.replace(*last, rewriter.emit(op, {x, scale, bias},
                                               {Attribute::of_int("axis", -std::ssize(shape)),
                                                Attribute::of_float("epsilon", found->epsilon)}));
}

// x * (1 / sqrt(v)) -> x / sqrt(v). The reciprocal of a square root cannot overflow, so only rounding moves.
Outcome fuse_reciprocal_root(Node& multiply, Rewriter& rewriter) {
  for (const size_t side : {1U, 0U}) {
    const Value& inverse = multiply.input(side);
    const Node* node = private_producer(inverse, Op::Reciprocal);
    if (const Node* divide = private_producer(inverse, Op::Div))
      node = single_value(divide->input(0)) == 1.0 && same_shape(divide->input(1), inverse) ? divide : nullptr;
    if (node == nullptr || multiply.role(0) != Role::kBothWays ||
        producer_if(*node->inputs().back(), Op::Sqrt) == nullptr)
      continue;
    if (!rewriter.may_round(multiply.output())) return declined(kRoundingIsAmplified);
    return rewriter.replace(multiply, rewriter.emit(Op::Div, {&multiply.input(1 - side), node->inputs().back()}));
  }
  return declined();
}

}  // namespace

const Pass& fuse_normalization_pass() {
  static const Pass kPass{"fuse-normalization",
                          "Fuse LayerNormalization and RMSNormalization, where the opset and the target have them",
                          {{"fuse-reciprocal-root", {Op::Mul}, fuse_reciprocal_root},
                           {"fuse-normalization", {Op::Div}, fuse_normalization}}};
  return kPass;
}

}  // namespace tensoropt
