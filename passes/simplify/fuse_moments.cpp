// LayerNormalization as Flax and Keras write it: a mean and a variance, which may come from one pass over the data,
// along any one axis, with the scale divided by the deviation first.
#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

struct Mean {
  Value* of = nullptr;
  size_t axis = 0;
  bool operator==(const Mean&) const = default;
};

// A ReduceMean over one axis, or a ReduceSum times the reciprocal of its length, in whichever shape.
Mean as_mean(Value& value) {
  const auto [sum, factor] = split_off_factor(unreshaped(value).producer());
  const Node* reduce =
      sum != nullptr ? producer_if(unreshaped(*sum), Op::ReduceSum) : producer_if(unreshaped(value), Op::ReduceMean);
  if (reduce == nullptr || !reduce->input(0).has_shape()) return {};
  const auto mask = reduced_axes(*reduce, reduce->input(0).rank());
  if (!mask || std::ranges::count(*mask, true) != 1) return {};
  const auto axis = static_cast<size_t>(listed_axes(*mask)[0]);
  const Dim length = reduce->input(0).shape()[axis];
  if (!length.is_constant() || length.is(0)) return {};
  if (sum != nullptr && !(std::abs(factor * static_cast<double>(length.value()) - 1) <= 0x1p-23)) return {};
  return {&reduce->input(0), axis};
}

Value* base_of_square(Value& value) {
  const Node* node = value.producer();
  return node != nullptr && !node->inputs().empty() && is_power_of(value, node->input(0), 2) ? &node->input(0)
                                                                                             : nullptr;
}

// Whether the value has one element for each of x's rows along the axis, and broadcasts to them.
bool lines_up(const Value& value, const Mean& mean) {
  if (!value.has_shape() || value.rank() > mean.of->rank()) return false;
  for (size_t axis = 0; axis < mean.of->rank(); ++axis) {
    if (!proven_equal(aligned_dim(value.shape(), axis, mean.of->rank()),
                      axis == mean.axis ? 1 : mean.of->shape()[axis]))
      return false;
  }
  return true;
}

// x - mean(x)
Mean as_centred(const Value& value) {
  const Node* difference = producer_if(value, Op::Sub);
  const Mean mean = difference != nullptr ? as_mean(difference->input(1)) : Mean();
  return mean.of != nullptr && mean.of == &difference->input(0) && lines_up(difference->input(1), mean) ? mean : Mean();
}

// mean((x - mean(x))^2), or mean(x^2) - mean(x)^2, perhaps kept from falling below 0. Gives that mean of x.
Mean as_variance(Value& value) {
  if (const Mean squares = as_mean(value); squares.of != nullptr) {
    const Value* centred = base_of_square(*squares.of);
    const Mean mean = centred != nullptr && same_shape(*centred, *squares.of) ? as_centred(*centred) : Mean();
    return mean.axis == squares.axis ? mean : Mean();
  }
  Value* unclamped = &unreshaped(value);
  if (const Node* most = producer_if(*unclamped, Op::Max); most != nullptr && most->inputs().size() == 2) {
    const auto [operand, floor] = split_off_number(most);
    if (operand != nullptr && floor == 0) unclamped = &unreshaped(*operand);
  }
  const Node* difference = producer_if(*unclamped, Op::Sub);
  if (difference == nullptr || !same_shape(difference->input(0), difference->input(1))) return {};
  const Mean squares = as_mean(difference->input(0));
  Value* root = base_of_square(unreshaped(difference->input(1)));
  const Mean mean = root != nullptr ? as_mean(*root) : Mean();
  const bool fits = mean.of != nullptr && squares.of != nullptr && squares.axis == mean.axis &&
                    is_power_of(*squares.of, *mean.of, 2) && same_shape(*squares.of, *mean.of);
  return fits ? mean : Mean();
}

struct Normalization {
  Mean mean;
  float epsilon = 0;
  Value* scale = nullptr;
  Value* bias = nullptr;
};

// scale / sqrt(variance + epsilon)
std::optional<Normalization> as_inverse_deviation(const Value& value) {
  const Node* divide = producer_if(value, Op::Div);
  const Node* root = divide != nullptr ? producer_if(unreshaped(divide->input(1)), Op::Sqrt) : nullptr;
  if (root == nullptr || divide->role(0) != Role::kBothWays) return std::nullopt;
  const auto [variance, epsilon] = split_off_number(producer_if(unreshaped(root->input(0)), Op::Add));
  const Mean mean = variance != nullptr ? as_variance(*variance) : Mean();
  if (mean.of == nullptr || !lines_up(divide->input(1), mean)) return std::nullopt;
  return Normalization{mean, static_cast<float>(epsilon), &divide->input(0)};
}

// As a vector, if it is a constant that varies along the axis alone.
Value* along_the_axis(Value& parameter, const Mean& mean, Rewriter& rewriter) {
  constexpr int64_t kMostCopies = 1 << 14;
  const Tensor* tensor = parameter.constant();
  const int64_t length = mean.of->shape()[mean.axis].value();
  if (tensor == nullptr || parameter.rank() > mean.of->rank()) return nullptr;
  if (tensor->count() == 1 && length <= kMostCopies)
    return &rewriter.floats(std::vector<double>(static_cast<size_t>(length), tensor->doubles()[0]));
  const bool fits = tensor->count() == length && aligned_dim(parameter.shape(), mean.axis, mean.of->rank()).is(length);
  return fits ? rewriter.reshaped_constant(parameter, {length}) : nullptr;
}

Outcome replace_by_normalization(Node& last, const Normalization& found, Rewriter& rewriter) {
  Value& x = *found.mean.of;
  if (x.elem() != ElemType::kFloat || !same_shape(x, last.output()) || found.scale->constant() == nullptr)
    return declined();
  if (!rewriter.may_round(last.output())) return declined(kRoundingIsAmplified);
  if (!rewriter.can_fuse(Op::LayerNormalization)) return declined("the opset or the target lacks the operator");
  rewriter.insert_before(last);
  Value* scale = along_the_axis(*found.scale, found.mean, rewriter);
  Value* bias = found.bias != nullptr ? along_the_axis(*found.bias, found.mean, rewriter) : nullptr;
  if (scale == nullptr || (bias == nullptr && found.bias != nullptr)) return declined();
  Ints swap = axis_range(0, x.rank());
  std::swap(swap[found.mean.axis], swap.back());
  Value& rows = rewriter.emit(Op::LayerNormalization, {&rewriter.transpose(x, swap), scale, bias},
                              {Attribute::of_int("axis", -1), Attribute::of_float("epsilon", found.epsilon)});
  return rewriter.replace(last, rewriter.transpose(rows, swap));
}

// The Add of a bias that alone reads the product, if that can go into the same node.
Node* bias_after(const Node& product, Normalization& found) {
  Node* add = only_user_if(product.output(), Op::Add);
  Value* bias = add != nullptr ? other_operand(*add, product.output()) : nullptr;
  const Dim length = found.mean.of->shape()[found.mean.axis];
  if (bias == nullptr || bias->constant() == nullptr || !length.is(bias->constant()->count()) ||
      bias->rank() > found.mean.of->rank() ||
      aligned_dim(bias->shape(), found.mean.axis, found.mean.of->rank()) != length)
    return nullptr;
  found.bias = bias;
  return add;
}

// x * inverse + (bias - mean * inverse)
Node* shift_after(const Node& product, const Value& inverse, Normalization& found) {
  Node* add = only_user_if(product.output(), Op::Add);
  const Node* shift = add != nullptr ? private_producer(*other_operand(*add, product.output()), Op::Sub) : nullptr;
  const Node* offset = shift != nullptr ? private_producer(shift->input(1), Op::Mul) : nullptr;
  Value* mean = offset != nullptr ? other_operand(*offset, inverse) : nullptr;
  if (mean == nullptr || as_mean(*mean) != found.mean || !lines_up(*mean, found.mean)) return nullptr;
  found.bias = &shift->input(0);
  return add;
}

Outcome fuse_moments(Node& product, Rewriter& rewriter) {
  for (const size_t side : {0U, 1U}) {
    auto found = as_inverse_deviation(product.input(side));
    if (!found) continue;
    const Value& data = product.input(1 - side);
    if (as_centred(data) == found->mean) {
      Node* add = bias_after(product, *found);
      return replace_by_normalization(add != nullptr ? *add : product, *found, rewriter);
    }
    if (Node* add = &data == found->mean.of ? shift_after(product, product.input(side), *found) : nullptr)
      return replace_by_normalization(*add, *found, rewriter);
  }
  return declined();
}

}  // namespace

const Pass& fuse_moments_pass() {
  static const Pass kPass{"fuse-moments",
                          "Fuse LayerNormalization as Flax and Keras write it, along any one axis",
                          {{"fuse-moments", {Op::Mul}, fuse_moments}}};
  return kPass;
}

}  // namespace tensoropt
