// Operators that move, repeat or select elements.
#include <numeric>

#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

Ints any_order(Builder& b, int64_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  b.shuffle(order);
  return order;
}

Sizes with(Sizes shape, int64_t axis, const Size& size) {
  shape[axis] = size;
  return shape;
}

Operand reshape(Builder& b, const Operand& x) {
  Sizes shape = x.shape;
  for (int64_t edits = b.between(0, 2); edits > 0; --edits) {
    const auto at = shape.begin() + b.between(0, std::ssize(shape));
    if (at == shape.end() || b.chance(25)) {
      shape.insert(at, 1);
    } else if (*at == 1 && b.chance(60)) {
      shape.erase(at);
    } else if (*at / 2 * 2 == *at && b.chance(50)) {
      *at = *at / 2;
      shape.insert(at, 2);
    } else if (at + 1 != shape.end() && b.chance(75)) {
      at[1] = at[0] * at[1];
      shape.erase(at);
    } else if (at + 1 != shape.end()) {
      std::swap(at[0], at[1]);
    }
  }
  const Operand result = b.reshape(x, shape);
  return b.chance(20) ? b.reshape(b.chance(50) ? b.unary("Identity", result) : result, x.shape) : result;
}

Operand flatten(Builder& b, const Operand& x) {
  require(x.rank() > 0 && (b.opset() >= 9 || x.elem == kFloat));
  const auto split = x.shape.begin() + b.between(0, x.rank());
  return b.emit(cat("Flatten<axis=", split - x.shape.begin(), '>'), {x}, x.elem,
                {product({x.shape.begin(), split}), product({split, x.shape.end()})});
}

Operand unsqueeze(Builder& b, const Operand& x) {
  const int64_t count = b.pick({1, 1, 2});
  Ints axes = any_order(b, x.rank() + count);
  axes.resize(count);
  return b.unsqueeze(x, axes);
}

Operand squeeze(Builder& b, const Operand& x) {
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1 && b.chance(75)) axes.push_back(axis);
  }
  require(!axes.empty());
  Sizes rest = x.shape;
  std::erase(rest, Size(1));
  const bool rank_is_steady = std::ranges::all_of(rest, [](const Size& size) { return size.least() > 1; });
  return rank_is_steady && b.chance(25) ? b.emit("Squeeze", {x}, x.elem, rest) : b.squeeze(x, axes);
}

Operand transpose(Builder& b, const Operand& x) {
  const Ints order = any_order(b, x.rank());
  Operand result = b.transpose(x, order);
  if (b.chance(50)) return result;
  if (x.elem != kBool && b.chance(40)) {
    result =
        b.binary("Add", result,
                 b.chance(50) ? b.transpose(b.some(x.elem, x.shape), order) : b.some(x.elem, b.narrower(result.shape)));
  } else if (b.chance(50)) {
    result = grow(b, result, 1);
  }
  if (result.rank() != x.rank()) return result;
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return b.transpose(result, b.chance(75) ? inverse : order);
}

Operand expand(Builder& b, const Operand& x) {
  Sizes target = b.compatible(x.shape);
  if (b.chance(50)) target = broadcast(target, x.shape);
  if (b.opset() < 11 || target.empty() || b.chance(85)) return b.expand(x, target);
  // PyTorch's expand, where -1 keeps a dim.
  Sizes written = target;
  std::ranges::replace(written, Size(1), Size(-1));
  const Operand shape = b.shape_value(written);
  const Operand ones = b.emit("ConstantOfShape<value = int64[1] {1}>", {b.shape_of(shape)}, kInt64, shape.shape);
  const Operand keeps = b.binary("Equal", shape, b.binary("Mul", ones, b.index(-1)));
  return b.emit("Expand", {x, b.emit("Where", {keeps, ones, shape}, kInt64, shape.shape)}, x.elem,
                broadcast(x.shape, target));
}

Operand spelled_out_broadcast(Builder& b, const Operand& x) {
  const Operand other = b.some(x.elem, b.compatible(x.shape));
  const auto widen = [&](const Operand& value, const Operand& model) {
    return b.emit("Expand", {value, b.shape_of(model)}, x.elem, broadcast(value.shape, model.shape));
  };
  require(b.opset() >= 8);
  const Operand wide = widen(x, other);
  return b.binary(x.elem == kBool ? "And" : "Mul", wide, b.chance(60) ? widen(other, b.chance(50) ? x : wide) : other);
}

Operand tile(Builder& b, const Operand& x) {
  require(x.rank() > 0);
  Sizes repeats;
  Sizes shape;
  for (const Size& size : x.shape) {
    repeats.push_back(b.chance(size == 1 ? 70 : 20) ? b.any_size() : 1);
    shape.push_back(size * repeats.back());
  }
  return b.emit("Tile", {x, b.shape_value(repeats)}, x.elem, shape);
}

Operand slice(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  const Size& size = x.shape[axis];
  if (b.opset() >= 10 && b.chance(20)) {
    return b.slice(x, axis, b.pick<Size>({-1, -1, 1, -2, kEnd, size - 1}), b.pick<Size>({-kEnd, -kEnd, 0, -3}),
                   b.pick({-1, -1, -2}));
  }
  return b.slice(x, axis, b.pick<Size>({0, 0, 0, 1, 1, 2, -1, -2, size / 2}),
                 b.pick<Size>({kEnd, kEnd, size, 1, 2, 3, -1, b.any_size()}), b.opset() >= 10 && b.chance(15) ? 2 : 1);
}

Operand concat(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  Operands parts{x};
  for (int64_t more = b.between(0, 3); more > 0; --more)
    parts.push_back(b.some(x.elem, with(x.shape, axis, b.chance(15) ? 0 : b.any_size())));
  b.shuffle(parts);
  Operand whole = b.concat(parts, axis);
  const Size& first = parts[0].shape[axis];
  switch (b.below(6)) {
    case 0: return b.slice(whole, axis, 0, first + b.pick({0, 0, 1}));
    case 1: return b.slice(whole, axis, first + b.pick({0, 0, 1}), kEnd);
    case 2: return b.concat({b.some(x.elem, x.shape), whole}, axis);
    default: return whole;
  }
}

Operand split(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  const Size& size = x.shape[axis];
  Sizes sizes{size};
  if (b.chance(85)) sizes = {size / 2, size - size / 2};
  Operands parts;
  if (b.chance(30)) {
    parts = {b.slice(x, axis, 0, sizes[0]), b.slice(x, axis, sizes[0], b.chance(50) ? size : kEnd)};
  } else {
    for (const Size& each : sizes) parts.push_back(b.declare(x.elem, with(x.shape, axis, each)));
    const std::string start = cat("Split<axis=", b.spelled_axis(axis, x.rank()));
    if (sizes[0] == sizes.back() && b.chance(50)) {
      parts = b.emit_many(b.opset() >= 18 ? cat(start, ", num_outputs=", sizes.size(), '>') : start + '>', {x}, parts);
    } else if (b.opset() >= 13) {
      parts = b.emit_many(start + '>', {x, b.shape_value(sizes)}, parts);
    } else {
      require(are_fixed(sizes));
      parts = b.emit_many(cat(start, ", split=", list(in_scenario(sizes)), '>'), {x}, parts);
    }
  }
  if (b.chance(30)) b.shuffle(parts);
  b.visible.push_back(parts[0]);
  return b.chance(50) ? b.concat(parts, axis) : parts.back();
}

Operand gather(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  const Size& size = x.shape[axis];
  if (b.opset() >= 11 && b.chance(20)) {
    const Size start = b.pick({0, 0, 1});
    const Size count = combine(size - start, 0, [](int64_t a, int64_t c) { return std::max(a, c); });
    return b.gather(x, axis, b.emit("Range", {b.size_value(start), b.size_value(size), b.index(1)}, kInt64, {count}));
  }
  require(size.most() > 0);
  const int64_t safe = std::max<int64_t>(size.least(), 1);
  if (b.chance(50)) {
    const Operand picked = b.gather(x, axis, b.index(b.between(-safe, safe - 1)));
    return b.chance(40) ? b.unsqueeze(picked, {b.chance(70) ? axis : 0}) : picked;
  }
  Ints indices(b.chance(40) ? safe : b.between(1, 3));
  std::iota(indices.begin(), indices.end(), 0);
  const bool in_order = b.chance(50);
  for (int64_t& index : indices) index = in_order ? index % safe : b.between(-safe, safe - 1);
  return b.gather(x, axis, b.ints(indices));
}

Operand pad(Builder& b, const Operand& x) {
  require(x.rank() > 0 && (x.elem == kFloat || (x.elem != kBool && b.opset() >= 11)));
  Ints pads(2 * x.rank());
  Sizes shape = x.shape;
  for (size_t i = 0; i < pads.size(); ++i) {
    Size& size = shape[i % shape.size()];
    if (b.chance(25)) pads[i] = size.least() > 1 && b.chance(25) ? -1 : b.between(1, 2);
    size = size + pads[i];
  }
  if (b.opset() < 11) return b.emit(cat("Pad<pads=", list(pads), '>'), {x}, x.elem, shape);
  Operands operands{x, b.ints(pads)};
  if (b.chance(40)) operands.push_back(b.number(x.elem, b.pick({0.0, 1.0})));
  const bool by_edge = product(x.shape).least() > 0 && b.chance(20);
  return b.emit(by_edge ? "Pad<mode=\"edge\">" : "Pad", operands, x.elem, shape);
}

}  // namespace

std::vector<Idiom> layout_idioms() {
  return {
      reshape, reshape, flatten, unsqueeze, unsqueeze, squeeze, squeeze, transpose, transpose, expand,
      expand,  expand,  tile,    slice,     slice,     concat,  split,   gather,    pad,       spelled_out_broadcast};
}

}  // namespace tensoropt::fuzz
