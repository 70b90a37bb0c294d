// Products, convolutions, normalizations and activations, spelled out as exporters do. Each has its near misses.
#include <cmath>
#include <numeric>

#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

// A fusion may round differently, and so move an infinity: these layers get finite floats.
Operand tame(Builder& b, const Operand& x) { return x.elem == kFloat && !x.is_wild ? x : b.some(kFloat, x.shape); }

Operand finite(const Operand& x) {
  require(!x.is_wild);
  return x;
}

// The constant of a formula: now and then a little off, or of a higher rank.
Operand near(Builder& b, double value) {
  return b.constant(kFloat, b.chance(85) ? Ints() : Ints(b.between(1, 4), 1), {b.chance(94) ? value : value * 1.05});
}

Operand either_way(Builder& b, const std::string& op, const Operand& x, const Operand& y) {
  return b.rounded(b.opset() >= 7 && b.chance(40) ? b.binary(op, y, x) : b.binary(op, x, y));
}

Operand swap_last_axes(Builder& b, const Operand& x) {
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  return b.transpose(x, order);
}

Operand batch_norm(Builder& b, const Operand& x) {
  require(x.rank() >= 2 && b.opset() >= 7);
  const Sizes channels{x.shape[1]};
  const Operand variance = b.filled(kFloat, channels, b.pick({0.25, 1.0, 3.0}));
  return b.rounded(
      b.emit(b.pick({"BatchNormalization", "BatchNormalization<epsilon=0.1>"}),
             {x, b.weights(kFloat, channels), b.weights(kFloat, channels), b.weights(kFloat, channels), variance},
             kFloat, x.shape));
}

// Scales, shifts and normalizations, mostly along `axis`.
Operand affine_tail(Builder& b, Operand x, int64_t axis) {
  for (int64_t count = b.between(0, 2); count > 0 && axis >= 0; --count) {
    if (b.chance(20)) {
      x = batch_norm(b, x);
      continue;
    }
    Sizes shape(b.opset() >= 7 ? x.rank() - axis + b.between(0, axis) : 1, 1);
    shape[b.opset() >= 7 ? shape.size() - (x.rank() - axis) : 0] = x.shape[axis];
    if (b.chance(30)) shape = b.compatible(x.shape);
    const Operand other = are_fixed(shape) && b.chance(85) ? b.weights(kFloat, shape) : finite(b.some(kFloat, shape));
    x = b.chance(10) ? b.binary("Div", x, near(b, 2))
                     : either_way(b, b.pick({"Add", "Add", "Mul", "Mul", "Sub"}), x, other);
  }
  return x;
}

Operand matmul(Builder& b, const Operand& given) {
  Operand x = finite(tame(b, given));
  require(x.rank() > 0);
  if (x.rank() > 1 && b.chance(20)) x = swap_last_axes(b, x);
  Sizes batch(x.shape.begin(), x.shape.end() - std::min<int64_t>(x.rank(), 2));
  Sizes other = b.chance(60) ? Sizes() : b.compatible(batch);
  Sizes shape = broadcast(batch, other);
  // ONNX Runtime cannot stretch a batch dim of the left operand to 0.
  require(shape == batch || product(shape).least() > 0);
  if (x.rank() > 1) shape.push_back(x.shape.end()[-2]);
  other.push_back(x.shape.back());
  const bool has_columns = other.size() > 1 || b.chance(88);
  // And over an empty inner dim it is right only for two matrices.
  require(x.shape.back().least() > 0 || (has_columns && x.rank() == 2 && other.size() == 1));
  if (has_columns) shape.push_back(other.emplace_back(b.any_size()));
  const bool flips = has_columns && b.chance(25);
  if (flips) std::swap(other.end()[-1], other.end()[-2]);
  Operand weight = are_fixed(other) && b.chance(60) ? b.weights(kFloat, other) : finite(b.some(kFloat, other));
  if (flips) weight = swap_last_axes(b, weight);
  return affine_tail(b, b.rounded(b.emit("MatMul", {x, weight}, kFloat, shape)), std::ssize(shape) - 1);
}

Operand gemm(Builder& b, const Operand& given) {
  // Often square, since only then does a wrong flag leave the shapes right.
  Operand x = finite(given.rank() == 2 ? tame(b, given) : b.some(kFloat, {b.chance(50) ? 3 : b.any_size(), 3}));
  const bool is_swapped = b.chance(45);
  if (is_swapped) x = swap_last_axes(b, x);
  const int flip_a = b.chance(40) ? 1 : 0;
  const int flip_b = b.chance(50) ? 1 : 0;
  const Sizes shape{x.shape[flip_a], b.any_size()};
  const Sizes other = flip_b != 0 ? Sizes{shape[1], x.shape[1 - flip_a]} : Sizes{x.shape[1 - flip_a], shape[1]};
  Operands operands{x, b.chance(20) ? swap_last_axes(b, b.some(kFloat, {other[1], other[0]})) : b.some(kFloat, other)};
  if (b.opset() < 11 || b.chance(65))
    operands.push_back(b.some(kFloat, b.opset() >= 7 ? b.narrower(shape) : Sizes{shape[1]}));
  // ONNX Runtime forgets beta where the product has no terms.
  const char* beta = flip_a == 0 && given.rank() != 2 && !is_swapped ? ", beta=2.0" : "";
  const std::string op = cat("Gemm<transA=", flip_a, ", transB=", flip_b, b.pick({"", "", ", alpha=0.5", beta}),
                             b.opset() < 7 ? ", broadcast=1>" : ">");
  return affine_tail(b, finite(b.rounded(b.emit(op, operands, kFloat, shape))), 1);
}

Operand convolution(Builder& b, const Operand& given) {
  const bool fits = (given.rank() == 3 || given.rank() == 4) && given.shape[1].is_fixed() && given.shape[1] != 0;
  Operand x = finite(fits ? tame(b, given) : b.some(kFloat, {b.any_size(), b.pick({2, 4}), 3, b.any_size() + 2}));
  const int64_t spatial = x.rank() - 2;
  if (b.chance(30)) {
    Ints pads(2 * x.rank());
    Sizes shape = x.shape;
    for (size_t i = 0; i < pads.size(); ++i) {
      pads[i] = b.chance(i % shape.size() >= 2 ? 60 : 3) ? 1 : 0;
      shape[i % shape.size()] = shape[i % shape.size()] + pads[i];
    }
    x = b.opset() < 11 ? b.emit(cat("Pad<pads=", list(pads), '>'), {x}, kFloat, shape)
                       : b.emit(b.chance(90) ? "Pad" : "Pad<mode=\"edge\">",
                                {x, b.ints(pads), b.number(kFloat, b.chance(15) ? 1 : 0)}, kFloat, shape);
  } else if (b.chance(15)) {
    x = affine_tail(b, x, 1);
    require(x.rank() == spatial + 2);
  }
  const std::string op = b.pick({"Conv", "Conv", "Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"});
  const bool pools = op.ends_with("Pool");
  const int64_t group = x.shape[1] / 2 * 2 == x.shape[1] && b.chance(30) ? 2 : 1;
  Sizes shape{x.shape[0], pools ? x.shape[1] : group * b.between(1, 3)};
  Sizes kernel = op == "Conv" ? Sizes{shape[1], x.shape[1] / group} : Sizes{x.shape[1], shape[1] / group};
  Ints strides;
  Ints pads(2 * spatial);
  const bool same = op == "Conv" && b.chance(15);
  for (int64_t axis = 0; axis < spatial; ++axis) {
    const int64_t reach = kernel.emplace_back(b.between(1, 3)).in[0];
    const int64_t stride = strides.emplace_back(b.pick({1, 1, 2}));
    for (const int64_t side : {axis, axis + spatial}) pads[side] = b.between(0, reach / 2);
    const Size& size = x.shape[axis + 2];
    const int64_t padding = same ? reach - 1 : pads[axis] + pads[axis + spatial];
    require(size.least() > 0 && size.least() + padding >= reach);
    shape.push_back(op == "ConvTranspose" ? (size - 1) * stride + reach - padding
                                          : (size + padding - reach) / stride + 1);
    require(shape.back().least() > 0);
  }
  std::string attributes = cat("<strides=", list(strides), same ? ", auto_pad=\"SAME_UPPER\"" : ", pads=" + list(pads));
  Operands operands{x};
  if (pools) {
    attributes += ", kernel_shape=" + list(in_scenario({kernel.begin() + 2, kernel.end()}));
    // From opset 19, ONNX Runtime miscounts pads that differ from one another.
    const bool pads_evenly = std::ranges::count(pads, pads[0]) == std::ssize(pads);
    if (op == "AveragePool" && b.opset() >= 7 && pads_evenly && b.chance(50)) attributes += ", count_include_pad=1";
  } else {
    attributes += cat(", group=", group);
    operands.push_back(b.weights(kFloat, kernel));
    if (b.chance(50)) operands.push_back(b.weights(kFloat, {shape[1]}));
  }
  return affine_tail(b, b.rounded(b.emit(op + attributes + '>', operands, kFloat, shape)), 1);
}

// Dividing by a deviation magnifies any rounding before it, so the operand must be exact.
Operand exact_rows(Builder& b, const Operand& given) {
  const bool fits = given.rank() > 0 && given.exactness != Exactness::kRounded && product(given.shape).least() > 0;
  Operand x = finite(fits ? tame(b, given) : b.input(kFloat, {b.any_size() + 1, b.pick({2, 4})}));
  require(x.exactness != Exactness::kRounded && b.opset() >= 7);
  return x;
}

Operand normalization(Builder& b, const Operand& given) {
  const Operand x = exact_rows(b, given);
  Ints axes{b.chance(85) ? x.rank() - 1 : b.any_axis(x)};
  if (axes[0] > 0 && b.chance(20)) axes.insert(axes.begin(), axes[0] - 1);
  const Operand centred = b.chance(40) ? x : b.binary("Sub", x, b.rounded(b.reduce("ReduceMean", x, axes, true)));
  const Operand square = b.chance(70) ? b.binary("Pow", centred, near(b, 2)) : b.binary("Mul", centred, centred);
  const Operand mean = b.rounded(b.reduce("ReduceMean", square, b.chance(93) ? axes : Ints(), true));
  const Operand deviation = b.unary("Sqrt", either_way(b, "Add", mean, near(b, b.pick({0.01, 0.1}))));
  Operand result;
  if (b.chance(60)) {
    result = b.binary("Div", centred, deviation);
  } else {
    const Operand inverse = b.chance(50) ? b.unary("Reciprocal", deviation) : b.binary("Div", near(b, 1), deviation);
    result = either_way(b, "Mul", centred, inverse);
  }
  for (const char* op : {"Mul", "Add"}) {
    const Sizes shape = b.chance(85) ? Sizes(x.shape.begin() + axes[0], x.shape.end()) : b.compatible(x.shape);
    if (b.chance(75)) result = either_way(b, op, result, finite(b.some(kFloat, shape)));
  }
  return result;
}

Operand whole_layer(Builder& b, const Operand& given) {
  const Operand x = exact_rows(b, given);
  if (b.chance(30)) return affine_tail(b, batch_norm(b, x), 1);
  if (b.opset() >= 17 && b.chance(60)) {
    Operands operands{x, finite(b.some(kFloat, {x.shape.back()}))};
    if (b.chance(60)) operands.push_back(finite(b.some(kFloat, {x.shape.back()})));
    return affine_tail(b, b.rounded(b.emit("LayerNormalization<epsilon=0.01>", operands, kFloat, x.shape)),
                       x.rank() - 1);
  }
  return b.rounded(b.unary(cat("Softmax<axis=", b.spelled_axis(b.any_axis(x), x.rank()), '>'), x));
}

// 0.5 * x * (1 + curve), in any grouping.
Operand gelu(Builder& b, const Operand& given) {
  require(b.opset() >= 9);
  const Operand x = finite(tame(b, given));
  Operand curve;
  if (b.chance(60)) {
    curve = b.unary("Erf",
                    b.chance(60) ? b.binary("Div", x, near(b, M_SQRT2)) : either_way(b, "Mul", x, near(b, M_SQRT1_2)));
  } else {
    const Operand cube = b.chance(60) ? b.binary("Pow", x, near(b, 3)) : either_way(b, "Mul", x, b.binary("Mul", x, x));
    const Operand inner = either_way(b, "Add", x, either_way(b, "Mul", cube, near(b, 0.044715)));
    curve = b.unary("Tanh", either_way(b, "Mul", inner, near(b, std::sqrt(2 / M_PI))));
  }
  Operands factors{b.chance(94) ? x : finite(b.some(kFloat, x.shape)), near(b, 0.5),
                   either_way(b, "Add", curve, near(b, 1))};
  b.shuffle(factors);
  return either_way(b, "Mul", b.binary("Mul", factors[0], factors[1]), factors[2]);
}

Operand gate(Builder& b, const Operand& given) {
  require(b.opset() >= 11);
  const Operand x = finite(tame(b, given));
  if (b.chance(50)) {
    const char* op =
        b.pick({"HardSigmoid<alpha=0.16666667>", "HardSigmoid<alpha=0.16666667>", "HardSigmoid", "Sigmoid"});
    return either_way(b, "Mul", x, b.unary(op, x));
  }
  const Operand shifted = either_way(b, "Add", x, near(b, 3));
  const Operand clipped =
      b.emit("Clip", {shifted, b.number(kFloat, 0), b.number(kFloat, b.chance(90) ? 6 : 5)}, kFloat, shifted.shape);
  const auto sixth = [&](const Operand& value) {
    return b.chance(60) ? b.binary("Div", value, near(b, 6)) : either_way(b, "Mul", value, near(b, 1.0 / 6));
  };
  if (b.chance(25)) return sixth(clipped);
  return b.chance(50) ? sixth(either_way(b, "Mul", x, clipped)) : either_way(b, "Mul", x, sixth(clipped));
}

// A scale and a shift between an activation and a convolution.
Operand rescaled_image(Builder& b, const Operand&) {
  require(b.opset() >= 7);
  Operand x = b.unary(b.chance(85) ? "Relu" : "Neg", finite(b.input(kFloat, {b.any_size(), 2, 3, b.any_size() + 2})));
  x = either_way(b, "Mul", x, near(b, b.pick({0.3, -2.0})));
  if (b.chance(70)) x = either_way(b, "Add", x, near(b, b.pick({0.7, 0.7, 100.0})));
  const bool pads = b.chance(50);
  Operands operands{x, b.weights(kFloat, {2, 2, 2, 2})};
  if (b.chance(50)) operands.push_back(b.weights(kFloat, {2}));
  return b.rounded(b.emit(pads ? "Conv<pads=[1,1,0,0]>" : "Conv", operands, kFloat,
                          {x.shape[0], 2, pads ? 3 : 2, x.shape[3] - (pads ? 0 : 1)}));
}

Operand quantized(Builder& b, const Operand& x) {
  require(b.opset() >= 10 && x.elem == kFloat && !x.is_wild && x.exactness != Exactness::kRounded);
  const Operand scale = b.number(kFloat, 0.5);
  const Operand zero = b.number(ElemType::kUint8, 4);
  return b.emit("DequantizeLinear",
                {b.emit("QuantizeLinear", {x, scale, zero}, ElemType::kUint8, x.shape), scale, zero}, kFloat, x.shape);
}

}  // namespace

std::vector<Idiom> layer_idioms() {
  return {matmul,      matmul, gemm, convolution, convolution,   normalization,
          whole_layer, gelu,   gate, quantized,   rescaled_image};
}

}  // namespace tensoropt::fuzz
