// Attention, rotation, embeddings and the layers round them.
#include <cfloat>
#include <cmath>

#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

const Ints kParting{0, 2, 1, 3};

Operand plain_input(Builder& b, const Sizes& shape) {
  Operand x = b.input(kFloat, shape);
  require(!x.is_wild && b.opset() >= 11);
  return x;
}

// Seldom empty: many of these fusions need a proof that it is not.
Size full_size(Builder& b) { return b.pick<Size>({1, 3, b.any_size() + 1, b.any_size()}); }

Operand projected(Builder& b, const Operand& x, int64_t width) {
  const Operand product =
      b.rounded(b.emit("MatMul", {x, b.weights(kFloat, {x.shape[2], width})}, kFloat, {x.shape[0], x.shape[1], width}));
  return b.chance(80) ? b.binary("Add", product, b.weights(kFloat, {width})) : product;
}

Operand heads_of(Builder& b, const Operand& x, int64_t heads, int64_t width) {
  return b.transpose(b.reshape(projected(b, x, heads * width), {x.shape[0], x.shape[1], heads, width}), kParting);
}

Operand rotated(Builder& b, const Operand& x) {
  const int64_t half = x.shape[3].in[0] / 2;
  const Operand angles = plain_input(b, {b.chance(50) ? x.shape[0] : 1, 1, x.shape[2], half});
  const Operand first = b.slice(x, 3, 0, half);
  const Operand second = b.slice(x, 3, half, kEnd);
  const auto times = [&](const Operand& part, const Operand& table) { return b.rounded(b.binary("Mul", part, table)); };
  if (b.chance(30)) {
    const Operand cos = b.unary("Cos", angles);
    const Operand sin = b.unary("Sin", angles);
    return b.concat({b.binary("Sub", times(first, cos), times(second, sin)),
                     b.binary("Add", times(second, cos), times(first, b.chance(90) ? sin : cos))},
                    3);
  }
  const Operand twice = b.concat({angles, b.chance(90) ? angles : b.unary("Neg", angles)}, 3);
  const Operand turned =
      b.chance(90) ? b.concat({b.unary("Neg", second), first}, 3) : b.concat({b.unary("Neg", first), second}, 3);
  return b.binary("Add", times(x, b.unary("Cos", twice)), times(turned, b.unary("Sin", twice)));
}

Operand masked(Builder& b, const Operand& scores) {
  Sizes shape = scores.shape;
  for (size_t axis = 0; axis < 3; ++axis) shape[axis] = b.chance(50) ? 1 : shape[axis];
  if (b.chance(30)) return b.binary("Add", scores, plain_input(b, shape));
  const Operand hidden = b.input(kBool, shape);
  const Operand lowest =
      b.number(kFloat, b.is_for_fast_math ? -FLT_MAX : b.pick<double>({-FLT_MAX, -FLT_MAX, -1e9, -INFINITY}));
  if (b.chance(50)) return b.emit("Where", {hidden, lowest, scores}, kFloat, scores.shape);
  return b.binary("Add", scores, b.emit("Where", {hidden, lowest, b.number(kFloat, 0)}, kFloat, shape));
}

Operand attention(Builder& b, const Operand&) {
  const Operand x = plain_input(b, {full_size(b), full_size(b), 3});
  const Operand memory = b.chance(75) ? x : plain_input(b, {x.shape[0], full_size(b), 3});
  const int64_t heads = b.pick({1, 2, 4});
  const int64_t groups = b.chance(60) ? heads : b.pick<int64_t>({1, (heads + 1) / 2});
  const int64_t width = b.pick({2, 8});
  Operand queries = heads_of(b, x, heads, width);
  Operands others{heads_of(b, memory, groups, width), heads_of(b, memory, groups, width)};
  if (b.chance(25)) queries = rotated(b, queries);
  const bool has_cache = b.depth == 0 && b.chance(30);
  const Size past = b.any_size();
  Ints repeats;
  for (int64_t head = 0; head < heads; ++head) repeats.push_back(b.chance(97) ? head / (heads / groups) : 0);
  Operands caches;
  for (Operand& each : others) {
    if (has_cache) each = caches.emplace_back(b.concat({plain_input(b, {x.shape[0], groups, past, width}), each}, 2));
    if (groups != heads) each = b.gather(each, 1, b.ints(repeats));
  }
  const Sizes shape{x.shape[0], heads, x.shape[1], others[0].shape[2]};
  Operand scores = b.emit("MatMul", {queries, b.transpose(others[0], {0, 1, 3, 2})}, kFloat, shape);
  scores =
      b.chance(50) ? b.binary("Div", scores, b.number(kFloat, 30)) : b.binary("Mul", scores, b.number(kFloat, 0.03));
  for (int64_t count = b.between(0, 2); count > 0; --count) scores = masked(b, scores);
  Operand shares = b.unary(b.opset() < 13 || b.chance(95) ? "Softmax<axis=3>" : "Softmax<axis=2>", scores);
  if (b.chance(15))
    shares = b.emit("Where", {b.emit("IsNaN", {shares}, kBool, shape), b.number(kFloat, 0), shares}, kFloat, shape);
  const Operand mixed = b.emit("MatMul", {shares, others[1]}, kFloat, queries.shape);
  const Operand result =
      b.chance(20) ? mixed : b.reshape(b.transpose(mixed, kParting), {x.shape[0], x.shape[1], heads * width});
  for (Operand& cache : caches) {
    cache.hides_dims = true;
    b.program.outputs.push_back(cache);
  }
  return result;
}

Operand standard_attention(Builder& b, const Operand&) {
  require(b.opset() >= 23);
  const Operand x = plain_input(b, {full_size(b), full_size(b), 3});
  const Operands heads{heads_of(b, x, 2, 2), heads_of(b, x, 2, 2), heads_of(b, x, 2, 2)};
  return b.transpose(b.emit("Attention<scale=0.03>", heads, kFloat, heads[0].shape),
                     b.chance(90) ? kParting : Ints{0, 2, 3, 1});
}

Operand rotation(Builder& b, const Operand&) {
  const Operand x = plain_input(b, {full_size(b), 2, 2 + b.any_size(), 4});
  return rotated(b, b.chance(50) ? x : b.transpose(x, kParting));
}

Operand normalized(Builder& b, const Operand& x) {
  require(b.opset() >= 17);
  return b.rounded(b.emit("LayerNormalization<epsilon=0.1>",
                          {x, b.weights(kFloat, {x.shape[2]}), b.weights(kFloat, {x.shape[2]})}, kFloat, x.shape));
}

Operand residual(Builder& b, const Operand&) {
  const Operand x = plain_input(b, {full_size(b), full_size(b), 4});
  const Operand layer = projected(b, x, 4);
  if (b.opset() >= 20 && b.chance(50)) return b.unary(b.chance(50) ? "Gelu" : "Gelu<approximate=\"tanh\">", layer);
  if (b.depth > 0 || b.chance(70)) return normalized(b, b.binary("Add", layer, x));
  return b.rounded(b.emit("com.microsoft.SkipLayerNormalization<epsilon=0.1>",
                          {layer, x, b.weights(kFloat, {4}), b.weights(kFloat, {4})}, kFloat, x.shape));
}

// Indices run from -5 to 5.
Operand embedding(Builder& b, const Operand&) {
  const Sizes shape{full_size(b), full_size(b)};
  const auto lookup = [&](const Sizes& of) { return b.gather(b.weights(kFloat, {6, 4}), 0, b.input(kInt64, of)); };
  Operand sum = lookup(shape);
  for (int64_t count = b.between(1, 2); count > 0; --count)
    sum = b.binary("Add", sum, lookup({b.chance(50) ? shape[0] : 1, shape[1]}));
  return normalized(b, sum);
}

Operand hot_rows(Builder& b, const Operand&) {
  require(b.opset() >= 11);
  const Operand indices = b.input(kInt64, {b.any_size(), b.any_size()});
  const Sizes shape{indices.shape[0], indices.shape[1], 3};
  const Operand rows =
      b.chance(50) ? b.emit("OneHot", {indices, b.index(3), b.constant(kFloat, {2}, {b.chance(90) ? 0.0 : 0.5, 1})},
                            kFloat, shape)
                   : b.cast(b.binary("Equal", b.unsqueeze(indices, {2}), b.ints({0, 1, b.chance(90) ? 2 : 3})), kFloat);
  return projected(b, rows, 2);
}

// As Flax and Keras write a normalization.
Operand moments(Builder& b, const Operand&) {
  const Operand x = plain_input(b, {b.any_size() + 1, 2, 4});
  const int64_t axis = b.between(1, 2);
  const auto mean_of = [&](const Operand& value) {
    if (b.chance(50)) return b.rounded(b.reduce("ReduceMean", value, {axis}, true));
    return b.rounded(b.binary("Mul", b.reduce("ReduceSum", value, {axis}, true),
                              b.number(kFloat, axis == 1 || b.chance(5) ? 0.5 : 0.25)));
  };
  const Operand mean = mean_of(x);
  const Operand centred = b.binary("Sub", x, mean);
  const Operand variance = b.chance(50)
                               ? mean_of(b.binary("Mul", centred, centred))
                               : b.binary("Max", b.number(kFloat, 0),
                                          b.binary("Sub", mean_of(b.binary("Mul", x, x)), b.binary("Mul", mean, mean)));
  const Sizes along = (axis == 1) == b.chance(90) ? Sizes{2, 1} : Sizes{4};
  const Operand inverse =
      b.binary("Div", b.weights(kFloat, along), b.unary("Sqrt", b.binary("Add", variance, b.number(kFloat, 0.1))));
  const Operand bias = b.weights(kFloat, along);
  if (b.chance(50)) return b.binary("Add", b.binary("Mul", centred, inverse), bias);
  return b.binary("Add", b.binary("Mul", x, inverse), b.binary("Sub", bias, b.binary("Mul", mean, inverse)));
}

// Too large to build on, so only its sum is handed on.
Operand large_matrix(Builder& b, const Operand&) {
  require(b.chance(25) && b.depth == 0);
  const Operands operands{plain_input(b, {}), b.ints({512, 512})};
  const auto widened = [&](Operand value) {
    value.shape = b.program.steps.back().results[0].shape = {512, 512};
    return value;
  };
  const Operand filled = widened(b.emit("Expand", operands, kFloat, {}));
  const Operand ramp = widened(b.emit("CumSum", {filled, b.index(0)}, kFloat, {}));
  return b.rounded(b.emit("ReduceSum<keepdims=0>", {ramp}, kFloat, {}));
}

}  // namespace

std::vector<Idiom> transformer_idioms() {
  return {attention, attention, attention, attention, standard_attention, rotation, residual,
          residual,  embedding, hot_rows,  moments,   large_matrix};
}

}  // namespace tensoropt::fuzz
