// Elementwise operators, casts, reductions and arithmetic on sizes.
#include <cmath>

#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

Operand unary(Builder& b, const Operand& x) {
  if (x.elem == kBool) return b.unary("Not", x);
  if (x.elem != kFloat) return b.unary(b.pick({"Neg", "Abs", "Identity"}), x);
  const bool is_exact = x.exactness != Exactness::kRounded;
  switch (b.below(7)) {
    case 0: return b.loosen(b.unary("Relu", x), Exactness::kButSignOfZero);
    case 1: require(is_exact); return b.unary(b.opset() >= 11 ? b.pick({"Floor", "Ceil", "Round"}) : "Floor", x);
    case 2: return b.rounded(b.unary(b.pick({"Tanh", "Sigmoid", "Softsign"}), x));
    case 3: require(is_exact); return b.loosen(b.unary(b.pick({"Sqrt", "Log"}), x), Exactness::kRounded, true);
    case 4: return b.unary(b.opset() >= 7 ? "Dropout" : "Dropout<is_test=1>", x);
    default: return b.unary(b.pick({"Neg", "Neg", "Abs", "Identity"}), x);
  }
}

// A reshape that broadcasting makes needless, or not quite.
Operand partner(Builder& b, const Operand& x, ElemType elem) {
  const Operand other = b.some(elem, b.compatible(x.shape));
  return other.rank() <= x.rank() && b.chance(15) ? b.unsqueeze(other, {0}) : other;
}

Operand combined(Builder& b, const Operand& x, const Operand& y) {
  if (x.elem == kBool) return b.binary(b.pick({"And", "Or", "Xor"}), x, y);
  if (!is_float(x.elem) || b.chance(80)) return b.binary(b.pick({"Add", "Sub", "Mul"}), x, y);
  require(y.exactness == Exactness::kBits && x.exactness != Exactness::kRounded);
  return b.loosen(b.binary("Div", x, y), Exactness::kBits, true);
}

Operand binary(Builder& b, const Operand& x) {
  const Operand other = partner(b, x, x.elem);
  return b.opset() >= 7 && b.chance(40) ? combined(b, other, x) : combined(b, x, other);
}

Operand special_operand(Builder& b, const Operand& x) {
  double value = b.pick({0.0, 0.0, 1.0, 1.0, -1.0, 2.0});
  if (is_float(x.elem) && b.chance(35)) value = b.pick({-0.0, -0.0, 0.5, 0x1p-40, 1 + 0x1p-20});
  if (is_float(x.elem) && !b.is_for_fast_math && b.chance(5)) value = b.pick<double>({INFINITY, -INFINITY, NAN});
  require(!b.is_for_fast_math || value * 2 == std::floor(value * 2));
  const Operand other = b.filled(x.elem, b.chance(40) ? Sizes() : b.compatible(x.shape), value);
  if (x.elem != kBool && value != 0 && std::isfinite(value) && value != 0x1p-40 && b.chance(25))
    return b.binary("Div", x, other);
  return b.opset() >= 7 && b.chance(40) ? combined(b, other, x) : combined(b, x, other);
}

Operand power(Builder& b, const Operand& x) {
  require(x.elem == kFloat);
  return b.rounded(b.binary("Pow", x, b.filled(kFloat, b.compatible(x.shape), b.pick({1.0, 2.0, 2.0, 3.0, 0.0}))));
}

Operand variadic(Builder& b, const Operand& x) {
  require(x.elem == kFloat || (is_integer(x.elem) && b.opset() >= 12));
  Operands operands{x};
  Sizes shape = x.shape;
  for (int64_t more = b.between(0, 2); more > 0; --more) {
    operands.push_back(b.some(x.elem, b.opset() >= 8 ? b.compatible(shape) : shape));
    shape = broadcast(shape, operands.back().shape);
  }
  b.shuffle(operands);
  if (x.elem == kFloat && b.chance(40)) return b.rounded(b.emit(b.pick({"Sum", "Mean"}), operands, x.elem, shape));
  return b.loosen(b.emit(b.pick({"Min", "Max"}), operands, x.elem, shape), Exactness::kButSignOfZero);
}

Operand clip(Builder& b, const Operand& x) {
  require(x.elem == kFloat);
  const double low = b.pick({-1.0, 0.0, 0.0, 1.0});
  const double high = b.pick({-0.5, 1.0, 2.0, 6.0});
  const Operand source = b.chance(30) ? b.loosen(b.unary("Relu", x), Exactness::kButSignOfZero) : x;
  if (b.opset() < 11) {
    require(low <= high);
    return b.loosen(b.unary(cat("Clip<min=", low, ", max=", high, '>'), source), Exactness::kButSignOfZero);
  }
  const auto bound = [&](double value) {
    const Operand number = b.chance(75) ? b.number(kFloat, value) : b.input(kFloat, {});
    require(!number.is_wild);
    return number;
  };
  Operands operands{source, b.chance(80) ? bound(low) : Operand()};
  if (operands[1].name.empty() || b.chance(70)) operands.push_back(bound(high));
  return b.loosen(b.emit("Clip", operands, kFloat, x.shape), Exactness::kButSignOfZero);
}

Operand leaky(Builder& b, const Operand& x) {
  require(x.elem == kFloat && b.opset() >= 7);
  const Operand result = b.emit("PRelu", {x, b.some(kFloat, b.narrower(x.shape))}, kFloat, x.shape);
  // One of ONNX Runtime's kernels for it makes NaN of an infinity.
  require(!result.is_wild);
  return b.loosen(result, Exactness::kButSignOfZero);
}

Operand comparison(Builder& b, const Operand& x) {
  require(x.elem != kBool && (x.elem == kFloat || b.opset() >= 9));
  const std::vector<std::string> ops{"Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"};
  const Operand test = b.binary(ops[b.below(b.opset() >= 12 ? 5 : 2)], x, b.chance(10) ? x : partner(b, x, x.elem));
  return b.chance(30) ? b.unary("Not", test) : test;
}

Operand where(Builder& b, const Operand& x) {
  require(b.opset() >= 9);
  Operand condition = x;
  if (x.elem != kBool)
    condition = b.chance(25) ? b.filled(kBool, b.compatible(x.shape), b.chance(50)) : partner(b, x, kBool);
  if (b.chance(20)) condition = b.unary("Not", condition);
  const Sizes shape = broadcast(condition.shape, x.shape);
  Operands choices{x.elem == kBool ? b.some(kFloat, b.compatible(shape)) : x};
  choices.push_back(b.chance(15) ? choices[0] : b.some(choices[0].elem, b.narrower(shape)));
  b.shuffle(choices);
  const Sizes result = broadcast(shape, broadcast(choices[0].shape, choices[1].shape));
  // ONNX Runtime's Where turns -0.0 into 0.0.
  return b.loosen(b.emit("Where", {condition, choices[0], choices[1]}, choices[0].elem, result),
                  Exactness::kButSignOfZero);
}

Operand casts(Builder& b, const Operand& x) {
  const std::vector<ElemType> usual{kFloat, kFloat, kInt64, ElemType::kInt32, ElemType::kDouble, kBool, x.elem};
  Operand value = x;
  // In a loop it would grow past what a Cast from float has a result for.
  const double past_float_digits = b.depth == 0 ? 16777217 : 3;
  if (is_integer(x.elem) && b.chance(30))
    value = b.binary("Mul", x, b.number(x.elem, b.pick({100.0, past_float_digits})));
  if (b.chance(50))
    value =
        b.cast(value, b.chance(50) ? b.pick(usual) : b.pick({ElemType::kUint8, ElemType::kInt8, ElemType::kFloat16}));
  if (b.opset() < 15 || b.chance(75)) return b.cast(value, b.chance(40) ? x.elem : b.pick(usual));
  return b.emit("CastLike", {value, b.some(kFloat, b.any_shape())}, kFloat, x.shape);
}

Operand reduction(Builder& b, const Operand& x) {
  require(x.elem == kFloat || x.elem == ElemType::kInt32 || (x.elem == kInt64 && b.opset() >= 12));
  const Operand source = b.chance(20) ? b.expand(x, b.compatible(x.shape)) : x;
  Ints axes;
  for (int64_t axis = 0; axis < source.rank(); ++axis) {
    if (b.chance(source.shape[axis] == 1 ? 70 : 35)) axes.push_back(axis);
  }
  std::string op = b.pick({"ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1"});
  // What these give for no elements, or beside a NaN, differs between runtimes.
  if (x.is_wild || product(source.shape).least() == 0) op = "ReduceSum";
  const bool keeps_dims = b.chance(50);
  Operand result = b.loosen(b.reduce(op, source, axes, keeps_dims),
                            op == "ReduceMax" || op == "ReduceMin" ? Exactness::kButSignOfZero : Exactness::kRounded);
  if (axes.empty() || b.chance(65)) return result;
  return keeps_dims ? b.squeeze(result, axes) : b.unsqueeze(result, axes);
}

Operand dot_product(Builder& b, const Operand& x) {
  require(x.elem == kFloat && x.rank() > 0);
  const Operand products = b.binary("Mul", x, b.some(kFloat, b.chance(80) ? x.shape : b.narrower(x.shape)));
  return b.rounded(b.reduce("ReduceSum", products, b.chance(80) ? Ints() : Ints{b.any_axis(x)}, b.chance(50)));
}

// What autodiff writes for a broadcast operand: the gradient summed back to that operand's shape.
Operand gradient_sum(Builder& b, const Operand& x) {
  require(x.elem == kFloat);
  const Sizes shape = b.narrower(x.shape);
  const int64_t added = x.rank() - std::ssize(shape);
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  const Operand operand = b.some(kFloat, shape);
  Operand sum = x;
  if (!axes.empty()) {
    sum = b.rounded(b.reduce("ReduceSum", x, axes, b.chance(50)));
  } else if (b.opset() >= 13) {
    sum = b.rounded(b.emit("ReduceSum<noop_with_empty_axes=1>", {x, b.ints({})}, kFloat, x.shape));
  }
  return b.emit("Reshape", {sum, b.shape_of(operand)}, kFloat, shape);
}

Operand size_arithmetic(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  Size size = x.shape[axis];
  Operand value = b.gather(b.shape_of(x), 0, b.index(axis));
  for (int64_t steps = b.between(1, 3); steps > 0; --steps) {
    const Size other = b.chance(50) ? x.shape[b.any_axis(x)] : b.between(1, 3);
    const size_t choice = b.below(b.opset() >= 12 ? 8 : 4);
    if (choice == 7) {
      const Operand half = b.binary("Div", b.cast(value, kFloat), b.number(kFloat, 2));
      value = b.cast(b.unary("Ceil", half), kInt64);
      size = combine(size, 2, [](int64_t a, int64_t) { return a / 2 + (a % 2 > 0 ? 1 : 0); });
      continue;
    }
    // Dividing an integer by 0 ends the runtime's process.
    require((choice != 3 && choice != 4) || other.least() > 0);
    const std::array<const char*, 7> ops{"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"};
    value = b.binary(ops[choice], value, b.size_value(other));
    size = combine(size, other, [&](int64_t a, int64_t c) {
      const int64_t divisor = std::max<int64_t>(c, 1);
      return Ints{
          a + c, a - c, a * c, a / divisor, (a % divisor + divisor) % divisor, std::min(a, c), std::max(a, c)}[choice];
    });
  }
  if (size.least() < 0 || b.opset() < 11 || b.chance(30)) return value;
  if (b.chance(50)) return b.emit("Range", {b.index(0), value, b.index(1)}, kInt64, {size});
  return b.emit("ConstantOfShape", {b.unsqueeze(value, {0})}, kFloat, {size});
}

Operand size_query(Builder& b, const Operand& x) {
  if (b.chance(60)) return b.shape_of(x);
  return b.chance(50) || x.rank() == 0 ? b.emit("Size", {x}, kInt64, {})
                                       : b.reduce("ReduceProd", b.shape_of(x), {}, b.chance(50));
}

// A copy of an earlier node, for the pass that merges them.
Operand repeat(Builder& b, const Operand& x) {
  const auto made = std::ranges::find(b.program.steps, x.name, [](const Step& step) { return step.results[0].name; });
  require(made != b.program.steps.end() && made->results.size() == 1);
  Step copy = *made;
  copy.results[0].name = b.declare(x.elem, x.shape).name;
  b.program.steps.push_back(copy);
  return b.binary(x.elem == kBool ? "Or" : "Add", x, copy.results[0]);
}

}  // namespace

std::vector<Idiom> arithmetic_idioms() {
  return {unary,     unary,     binary,       binary,     binary,     special_operand, special_operand, special_operand,
          power,     variadic,  clip,         leaky,      comparison, where,           casts,           casts,
          reduction, reduction, gradient_sum, size_query, repeat,     size_arithmetic, dot_product};
}

}  // namespace tensoropt::fuzz
