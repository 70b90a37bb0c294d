// The longer patterns that exporters write for attention, linear layers, assignments and gradients.
#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

Operand tokens(Builder& b, const Size& width) {
  Operand x = b.some(kFloat, {b.any_size(), b.any_size(), width});
  require(!x.is_wild && b.opset() >= 7);
  return x;
}

Operand linear(Builder& b, const Operand& x, const Size& width, bool has_bias) {
  Sizes shape = x.shape;
  shape.back() = width;
  const Operand product = b.rounded(b.emit("MatMul", {x, b.weights(kFloat, {x.shape.back(), width})}, kFloat, shape));
  return has_bias ? b.binary("Add", product, b.weights(kFloat, b.chance(90) ? Sizes{width} : Sizes{1})) : product;
}

// Keeps all of them alive, each with its own weight in the result.
Operand mixed(Builder& b, const Operands& parts) {
  Operand result = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) result = b.binary("Sub", b.binary("Add", result, result), parts[i]);
  return result;
}

Operand flattened_linear(Builder& b, const Operand&) {
  const Operand x = tokens(b, 3);
  const Operand rows = b.reshape(x, {x.shape[0] * x.shape[1], 3});
  const Sizes shape{rows.shape[0], 2};
  const Operands operands{rows, b.weights(kFloat, {3, 2}), b.weights(kFloat, b.pick<Sizes>({{2}, {2}, {}, {1, 2}}))};
  const Operand product = b.rounded(b.emit(b.chance(85) ? "Gemm" : "Gemm<beta=2.0>", operands, kFloat, shape));
  return b.reshape(product, b.chance(85) ? Sizes{x.shape[0], x.shape[1], 2} : Sizes{x.shape[1], x.shape[0], 2});
}

Operand projections(Builder& b, const Operand&) {
  const Operand x = tokens(b, 3);
  const bool has_bias = b.chance(60);
  const size_t stages = b.below(3);
  Operands parts;
  for (int64_t count = b.between(2, 3); count > 0; --count) {
    Operand part = linear(b, x, 4, b.chance(90) == has_bias);
    if (stages > 0) part = b.reshape(part, {x.shape[0], x.shape[1], 2, 2});
    if (stages > 1) part = b.transpose(part, b.chance(85) ? Ints{0, 2, 1, 3} : Ints{0, 3, 1, 2});
    parts.push_back(part);
  }
  return mixed(b, parts);
}

Operand unstacked_heads(Builder& b, const Operand&) {
  const int64_t count = b.between(2, 3);
  const Operand x = tokens(b, count * 4);
  const Operand stack = b.transpose(b.reshape(x, {x.shape[0], x.shape[1], count, 2, 2}),
                                    b.pick<Ints>({{2, 0, 3, 1, 4}, {2, 0, 3, 1, 4}, {2, 4, 0, 1, 3}, {3, 0, 2, 1, 4}}));
  Operands rows;
  for (int64_t i = 0; i < stack.shape[0].in[0]; ++i) rows.push_back(b.gather(stack, 0, b.index(b.chance(95) ? i : 0)));
  return mixed(b, rows);
}

Operand sibling_slices(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  require(x.shape[axis].is_fixed() && x.shape[axis].least() > 1);
  Operands parts;
  for (int64_t at = 0; at < x.shape[axis].in[0]; at += parts.back().shape[axis].in[0]) {
    parts.push_back(b.chance(30) ? b.gather(x, axis, b.ints({at})) : b.slice(x, axis, at, at + b.between(1, 2)));
  }
  if (b.chance(15)) parts.back() = parts[0];
  std::ranges::reverse(parts);
  return b.concat(parts, axis);
}

Operand repeated_heads(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  const int64_t added = b.chance(80) ? axis + 1 : axis;
  const Operand opened = b.unsqueeze(x, {added});
  Sizes wide = opened.shape;
  wide[added] = b.chance(80) ? 2 : b.any_size();
  Sizes shape = x.shape;
  shape[axis] = shape[axis] * wide[added];
  return b.reshape(b.expand(opened, wide), shape);
}

// Through more axes than some targets take.
Operand pixel_shuffle(Builder& b, const Operand&) {
  const Operand x = b.some(kFloat, {2, 4, 2, 3});
  return b.reshape(b.transpose(b.reshape(x, {2, 2, 2, 2, 3}), {0, 3, 1, 4, 2}), {2, 4, 6});
}

Operand channel_shuffle(Builder& b, const Operand& x) {
  require(x.rank() == 3);
  const Sizes& dims = x.shape;
  const Operand turned = b.transpose(b.reshape(x, {dims[0] * dims[1], dims[2]}), {1, 0});
  return b.reshape(turned, b.chance(75) ? Sizes{dims[2], dims[0], dims[1]} : Sizes{dims[2], dims[1], dims[0]});
}

Operand whole_assignment(Builder& b, const Operand& x) {
  require(b.opset() >= 11 && x.rank() > 0 && product(x.shape).least() > 0);
  const Size& rows = x.shape[0];
  const Operands bounds = b.chance(75) ? Operands{b.index(0), b.size_value(rows), b.index(1)}
                                       : Operands{b.index(-1), b.size_value(Size(-1) - rows), b.index(-1)};
  const Operand indices = b.unsqueeze(b.emit("Range", bounds, kInt64, {rows}), {1});
  const bool adds = b.opset() >= 16 && x.elem == kFloat && b.chance(20);
  return b.emit(adds ? "ScatterND<reduction=\"add\">" : "ScatterND", {b.some(x.elem, x.shape), indices, x}, x.elem,
                x.shape);
}

Operand recurrent(Builder& b, const Operand&) {
  const Operand x = tokens(b, 3);
  require(product(x.shape).least() > 0);
  const Operand state = b.filled(kFloat, {1, x.shape[1], 2}, b.pick({0.0, 0.0, 0.5}));
  return b.rounded(b.emit("RNN<hidden_size=2>",
                          {x, b.weights(kFloat, {1, 2, 3}), b.weights(kFloat, {1, 2, 2}), {}, {}, state}, kFloat,
                          {x.shape[0], 1, x.shape[1], 2}));
}

// The sums that --fast-math rearranges.
Operand weighted_sum(Builder& b, const Operand& x) {
  require(x.elem == kFloat && !x.is_wild && x.rank() > 0);
  Operand term = b.unary("Neg", x);
  if (b.chance(35)) {
    Sizes wide = x.shape;
    wide.insert(wide.begin(), b.any_size());
    term = b.expand(x, wide);
  } else if (b.chance(80)) {
    term = b.binary("Mul", x, b.some(kFloat, b.chance(50) ? x.shape : Sizes(b.below(3), 1)));
  }
  const bool averages = product(term.shape).least() > 0 && b.chance(40);
  require(!term.is_wild);
  return b.rounded(
      b.reduce(averages ? "ReduceMean" : "ReduceSum", term, b.chance(50) ? Ints() : Ints{0}, b.chance(50)));
}

// What a legalizer for another backend leaves behind.
Operand wrapped_scalars(Builder& b, const Operand& x) {
  const auto wrapped = [&] {
    const Operand scalar = b.some(x.elem, {});
    return b.chance(50) ? b.unsqueeze(scalar, {0}) : b.reshape(scalar, Sizes(b.between(1, 2), 1));
  };
  require(x.elem != kBool);
  Operand value = b.visible.emplace_back(b.binary("Sub", wrapped(), wrapped()));
  if (b.chance(50)) value = grow(b, value, 1);
  require(product(value.shape) == 1);
  return b.reshape(value, {});
}

}  // namespace

std::vector<Idiom> exporter_idioms() {
  return {flattened_linear, projections,     unstacked_heads,  sibling_slices, sibling_slices,
          repeated_heads,   channel_shuffle, whole_assignment, recurrent,      weighted_sum,
          weighted_sum,     wrapped_scalars, pixel_shuffle};
}

}  // namespace tensoropt::fuzz
