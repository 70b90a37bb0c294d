// Arithmetic, and rounding to whole numbers.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

Value& minus_one(Builder& b, const Value& like) {
  return b.constant(Tensor::from_ints(needed_elem(like), {}, Ints{-1}));
}

Spelled neg_by_mul(const Node& node, Builder& b) { return b.mul(node.input(0), minus_one(b, node.input(0))); }

// 0 - 0 would be +0.
Spelled neg_by_sub(const Node& node, Builder& b) { return b.sub(-0.0, node.input(0)); }

// Unsigned integers have no Neg, but wrap alike in a product.
Value& negated(Builder& b, Value& x) {
  return holds_floats(x) || is_signed_integer(x.elem()) ? b.neg(x) : b.mul(x, minus_one(b, x));
}

Spelled sub_by_add(const Node& node, Builder& b) {
  Value& x = widened(b, node.input(0));
  Value& y = negated(b, widened(b, node.input(1)));
  return b.cast(node.input(0).constant() != nullptr ? b.add(y, x) : b.add(x, y), node.input(0).elem());
}

Spelled add_by_sub(const Node& node, Builder& b) {
  return b.cast(b.sub(widened(b, node.input(0)), negated(b, widened(b, node.input(1)))), node.input(0).elem());
}

Spelled small_integers_by_int32(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (!is_integer(elem) || bit_width(elem) >= 32) return {};
  Values operands;
  for (Value* input : node.inputs()) operands.push_back(&widened(b, *input));
  return b.cast(b.emit(node.op, operands, node.attributes), elem);
}

Spelled swap_operands(const Node& node, Builder& b) {
  // The result would have the same rank, and be swapped back for ever.
  if (b.legality().violated(node) == Violation::kRank) return {};
  return node.inputs().size() == 2 ? b.emit(node.op, {&node.input(1), &node.input(0)}) : Spelled();
}

Spelled div_by_reciprocal(const Node& node, Builder& b) {
  if (!holds_floats(node.input(0))) return {};
  return b.mul(b.emit(Op::Reciprocal, {&node.input(1)}), node.input(0));
}

// Half a unit more keeps the rounded product from falling below a whole quotient.
Spelled integer_div_by_reciprocal(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (is_float(elem)) return {};
  if (bit_width(elem) == 64) b.approximate("it assumes integers below 2^51");
  const ElemType real = bit_width(elem) <= 16 ? ElemType::kFloat : ElemType::kDouble;
  Value& x = b.cast(node.input(0), real);
  return b.cast(b.mul(b.add(x, b.clip(x, -0.5, 0.5)), b.emit(Op::Reciprocal, {&b.cast(node.input(1), real)})), elem);
}

Spelled reciprocal_by_div(const Node& node, Builder& b) { return b.div(1, node.input(0)); }
Spelled reciprocal_by_pow(const Node& node, Builder& b) { return b.binary(Op::Pow, node.input(0), -1); }

// The root of minus infinity is NaN, and its power is infinite.
Value& without_minus_infinity(Builder& b, Value& x, double stand_in) {
  return b.where(b.equal(x, -kInfinity), stand_in, x);
}

Spelled sqrt_by_pow(const Node& node, Builder& b) {
  return b.binary(Op::Pow, without_minus_infinity(b, node.input(0), -1), 0.5);
}

bool is_unsigned(const Value& x) { return is_integer(needed_elem(x)) && !is_signed_integer(x.elem()); }

Spelled abs_by_relu(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return holds_floats(x) ? b.add(b.relu(x), b.relu(b.neg(x))) : Spelled();
}

Spelled abs_by_max(const Node& node, Builder& b) {
  if (is_unsigned(node.input(0))) return node.input(0);
  Value& x = widened(b, node.input(0));
  return b.cast(b.max(x, b.neg(x)), node.input(0).elem());
}

// A NaN and a zero fall through.
Spelled sign_by_where(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return select(b, b.greater(x, 0), 1, is_unsigned(x) ? x : select(b, b.less(x, 0), -1, x));
}

Spelled sign_by_casts(const Node& node, Builder& b) {
  Value& x = node.input(0);
  assume_no_nan(b, x);
  return b.sub(b.cast(b.greater(x, 0), x.elem()), b.cast(b.less(x, 0), x.elem()));
}

template <typename Combine>
Value& chained(const Node& node, Combine combine) {
  Value* result = &node.input(0);
  for (Value* next : std::span(node.inputs()).subspan(1)) result = &combine(*result, *next);
  return *result;
}

Spelled chain_of_pairs(const Node& node, Builder& b) {
  if (node.inputs().size() == 2) return {};
  return chained(node, [&](Value& x, Value& y) -> Value& { return b.binary(node.op, x, y); });
}

Spelled sum_by_adds(const Node& node, Builder& b) {
  Value& sum = chained(node, [&](Value& x, Value& y) -> Value& { return b.add(x, y); });
  return node.op == Op::Mean && node.inputs().size() > 1 ? b.div(sum, static_cast<double>(node.inputs().size())) : sum;
}

// -1 - x turns the order of any integers round, where -x would overflow.
Spelled min_max_by_other(const Node& node, Builder& b) {
  const auto mirrored = [&](Value& x) -> Value& { return holds_floats(x) ? b.neg(x) : b.sub(minus_one(b, x), x); };
  Values inputs;
  for (Value* input : node.inputs()) inputs.push_back(&mirrored(widened(b, *input)));
  return b.cast(mirrored(b.emit(node.op == Op::Max ? Op::Min : Op::Max, inputs)), node.input(0).elem());
}

Spelled min_max_by_where(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  const auto wide = [&](Value& x) -> Value& {
    return elem == ElemType::kUint32 ? b.cast(x, ElemType::kInt64) : widened(b, x);
  };
  return b.cast(chained(node,
                        [&](Value& left, Value& right) -> Value& {
                          // Whichever is NaN must win.
                          const bool is_plain = !is_float(elem) || std::isfinite(single_number(right).value_or(NAN));
                          Value& best = wide(left);
                          Value& next = wide(right);
                          Value& wins = b.binary(node.op == Op::Max ? Op::Greater : Op::Less, next, best);
                          return select(b, is_plain ? wins : b.either(wins, b.emit(Op::IsNaN, {&next})), next, best);
                        }),
                elem);
}

// ONNX defines Clip as Min(max, Max(x, min)).
Spelled clip_to_max_min(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  Value* result = &widened(b, node.input(0));
  for (const size_t index : {1U, 2U}) {
    Value* bound = node.optional_input(index);
    if (bound != nullptr && std::isnan(single_number(*bound).value_or(0)))
      throw Refusal("a bound is NaN, on which runtimes differ");
    if (bound == nullptr && is_float(elem) && !b.options().fast_math)
      bound = &b.scalar(elem, largest_finite(elem) * (index == 1 ? -1 : 1));
    if (bound != nullptr) result = &b.binary(index == 1 ? Op::Max : Op::Min, *result, widened(b, *bound));
  }
  return b.cast(*result, elem);
}

Spelled clip_by_relu(const Node& node, Builder& b) {
  constexpr double kHighest = 1 << 10;
  const auto high = node.optional_input(2) != nullptr ? single_number(node.input(2)) : std::nullopt;
  if (node.optional_input(1) == nullptr || single_number(node.input(1)) != 0.0 || !high ||
      !(*high >= 0 && *high <= kHighest))
    return {};
  return b.sub(*high, b.relu(b.sub(*high, b.relu(node.input(0)))));
}

// The exponent of a Pow whose result has the shape of its base.
std::optional<double> fixed_exponent(const Node& node) {
  const Value& exponent = node.input(1);
  return exponent.is_scalar() || (exponent.has_shape() && exponent.rank() <= rank_of(node.input(0)))
             ? single_number(exponent)
             : std::nullopt;
}

Spelled pow_by_muls(const Node& node, Builder& b) {
  constexpr double kHighest = 64;
  const auto exponent = fixed_exponent(node);
  if (!exponent || *exponent != std::floor(*exponent) || std::abs(*exponent) > kHighest ||
      (*exponent < 0 && !holds_floats(node.input(0))))
    return {};
  if (*exponent == 0) return expand(b, b.scalar(needed_elem(node.input(0)), 1), extents(node.input(0)));
  // The reciprocal first, or the power could overflow where its reciprocal does not.
  Value* square = *exponent < 0 ? &b.div(1, node.input(0)) : &node.input(0);
  Value* result = nullptr;
  for (auto left = static_cast<int>(std::abs(*exponent)); left > 0; left /= 2, square = &b.mul(*square, *square)) {
    if (left % 2 == 1) result = result != nullptr ? &b.mul(*result, *square) : square;
  }
  return *result;
}

Spelled square_by_mul(const Node& node, Builder& b) {
  return fixed_exponent(node) == 2.0 ? pow_by_muls(node, b) : Spelled();
}

Spelled pow_by_sqrt(const Node& node, Builder& b) {
  const double exponent = fixed_exponent(node).value_or(0);
  if (std::abs(exponent) != 0.5 || !holds_floats(node.input(0))) return {};
  return exponent > 0 ? b.sqrt(without_minus_infinity(b, node.input(0), kInfinity))
                      : b.div(1, b.sqrt(b.add(without_minus_infinity(b, node.input(0), kInfinity), 0)));
}

Spelled pow_by_exp(const Node& node, Builder& b) {
  if (!holds_floats(node.input(0))) return {};
  const double base = single_number(node.input(0)).value_or(0);
  if (!(base > 0) || base == 1 || !std::isfinite(base)) b.approximate("it assumes a finite base above 0");
  return b.exp(b.mul(b.cast(node.input(1), node.input(0).elem()), b.log(node.input(0))));
}

Spelled pow_by_exp_and_sign(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (!is_float(elem)) b.approximate("it assumes an integer result below 2^40");
  const ElemType real = is_half(elem) ? ElemType::kFloat : (is_float(elem) ? elem : ElemType::kDouble);
  Value& x = b.cast(node.input(0), real);
  Value& y = b.cast(node.input(1), real);
  Value& size = b.abs(x);
  Value& is_one = b.either(b.equal(y, 0), b.equal(size, 1));
  Value& power = b.exp(b.where(is_one, 0, b.mul(y, b.log(size))));
  // A negative base needs a whole exponent, whose parity gives the sign.
  Value& half = b.mul(y, 0.5);
  Value& sign = b.where(b.equal(b.floor(half), half), 1, b.where(b.equal(b.floor(y), y), b.scalar(real, -1), NAN));
  // The Cast truncates, so a result just below a whole number is raised.
  return b.cast(b.mul(is_float(elem) ? power : b.add(power, 0.25), b.where(b.less(x, 0), sign, 1)), elem);
}

Spelled floor_ceil_by_other(const Node& node, Builder& b) {
  return b.neg(b.emit(node.op == Op::Floor ? Op::Ceil : Op::Floor, {&b.neg(node.input(0))}));
}

// Large floats are whole already, and would not fit the integer.
Spelled floor_by_cast(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const bool is_double = needed_elem(x) == ElemType::kDouble;
  Value& whole = b.cast(b.cast(x, is_double ? ElemType::kInt64 : ElemType::kInt32), x.elem());
  Value& is_small = b.less(b.abs(x), is_double ? 0x1p52 : (is_half(x.elem()) ? 0x1p10 : 0x1p23));
  return b.where(is_small, b.sub(whole, b.cast(b.greater(whole, x), x.elem())), x);
}

// Ties go to the even number.
Spelled round_by_floor(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& low = b.floor(x);
  Value& rest = b.sub(x, low);
  Value& is_odd = b.greater(low, b.mul(b.floor(b.mul(low, 0.5)), 2));
  return b.add(low, b.cast(b.either(b.greater(rest, 0.5), b.both(b.equal(rest, 0.5), is_odd)), needed_elem(x)));
}

Spelled round_by_shift(const Node& node, Builder& b) {
  if (needed_elem(node.input(0)) != ElemType::kFloat) return {};
  b.approximate("it assumes magnitudes up to 2^22, and a backend that keeps the order of a sum");
  return b.sub(b.add(node.input(0), 0x1.8p23), 0x1.8p23);
}

// A remainder with the dividend's sign, moved to the divisor's.
Value& with_divisor_sign(Builder& b, Value& rest, Value& divisor) {
  Value& differs = b.both(b.binary(Op::Xor, b.less(rest, 0), b.less(divisor, 0)), b.is_not(b.equal(rest, 0)));
  return select(b, differs, b.add(rest, divisor), rest);
}

Spelled mod_by_div(const Node& node, Builder& b) {
  Value& x = widened(b, node.input(0));
  Value& y = widened(b, node.input(1));
  Value* rest = nullptr;
  if (holds_floats(x)) {
    b.approximate("it assumes a quotient small enough to be exact");
    Value& times = b.floor(b.div(b.abs(x), b.abs(y)));
    rest = &b.where(b.equal(times, 0), x, b.sub(x, b.mul(b.mul(times, b.abs(y)), b.emit(Op::Sign, {&x}))));
  } else {
    rest = &b.sub(x, b.mul(y, b.div(x, y)));
  }
  return b.cast(node.int_attr("fmod") != 0 || is_unsigned(node.input(0)) ? *rest : with_divisor_sign(b, *rest, y),
                node.input(0).elem());
}

Spelled mod_by_fmod(const Node& node, Builder& b) {
  if (node.int_attr("fmod") != 0 || !holds_floats(node.input(0))) return {};
  return with_divisor_sign(b, b.emit(Op::Mod, node.inputs(), {Attribute::of_int("fmod", 1)}), node.input(1));
}

Spelled shift_by_mul(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  const int64_t width = bit_width(elem);
  if (width == 64) throw Refusal("no wider type holds its powers of two");
  Ints powers;
  for (int64_t amount = 0; amount <= width; ++amount) powers.push_back(int64_t{1} << amount);
  // A negative amount counts as too long a one.
  Value& amount = b.cast(node.input(1), ElemType::kInt64);
  Value& power =
      b.gather(b.ints(powers), b.where(b.either(b.less(amount, 0), b.greater(amount, width)), width, amount), 0);
  Value& x = b.cast(node.input(0), ElemType::kInt64);
  return b.cast(
      node.string_attr("direction") == "LEFT" ? b.mul(x, power) : b.div(b.sub(x, b.binary(Op::Mod, x, power)), power),
      elem);
}

}  // namespace

void add_arithmetic_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"neg-by-mul", {"Neg"}, neg_by_mul, kExact, "`x * -1`"},
          {"neg-by-sub", {"Neg"}, neg_by_sub, kExact, "`-0 - x`"},
          {"swap-operands",
           {"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Xor"},
           swap_operands,
           kExact,
           "Itself, with the operands swapped"},
          {"small-integers-by-int32",
           {"Add", "Div", "Max", "Min", "Mul", "Sub"},
           small_integers_by_int32,
           kExact,
           "The same in int32, between Casts",
           "Integers of 8 or 16 bits"},
          {"sub-by-add", {"Sub"}, sub_by_add, kExact, "`a + Neg(b)`"},
          {"add-by-sub", {"Add"}, add_by_sub, kExact, "`a - Neg(b)`"},
          {"div-by-reciprocal", {"Div"}, div_by_reciprocal, kRounds, "`Reciprocal(b) * a`", "Floats"},
          {"integer-div-by-reciprocal",
           {"Div"},
           integer_div_by_reciprocal,
           kExact,
           "The same in a float type that holds every value",
           "Integers; those of 64 bits need `--approximate`"},
          {"reciprocal-by-div", {"Reciprocal"}, reciprocal_by_div, kExact, "`1 / x`"},
          {"reciprocal-by-pow", {"Reciprocal"}, reciprocal_by_pow, kRounds, "`Pow(x, -1)`"},
          {"sqrt-by-pow", {"Sqrt"}, sqrt_by_pow, kRoundsAndZero, "`Pow(x, 0.5)`, and Where for minus infinity"},
          {"abs-by-relu", {"Abs"}, abs_by_relu, kLosesZeroSign, "`Relu(x) + Relu(-x)`", "Floats"},
          {"abs-by-max", {"Abs"}, abs_by_max, kLosesZeroSign, "`Max(x, -x)`"},
          {"sign-by-where", {"Sign"}, sign_by_where, kLosesZeroSign, "Two Wheres"},
          {"sign-by-casts",
           {"Sign"},
           sign_by_casts,
           kLosesZeroSign,
           "`Cast(x > 0) - Cast(x < 0)`",
           "Floats need `--approximate` unless known to hold no NaN"},
          {"chain-of-pairs", {"Max", "Min"}, chain_of_pairs, kExact, "Itself, two operands at a time"},
          {"sum-by-adds", {"Mean", "Sum"}, sum_by_adds, kRounds, "Adds, and Div"},
          {"min-max-by-other", {"Max", "Min"}, min_max_by_other, kLosesZeroSign, "`-Max(-a, -b)`, and the reverse"},
          {"min-max-by-where", {"Max", "Min"}, min_max_by_where, kLosesZeroSign, "A comparison and Where"},
          {"clip-to-max-min", {"Clip"}, clip_to_max_min, kLosesZeroSign, "`Min(Max(x, low), high)`"},
          {"clip-by-relu",
           {"Clip"},
           clip_by_relu,
           kRoundsAndZero,
           "`high - Relu(high - Relu(x))`",
           "Constant bounds, from 0 to at most 1024"},
          {"square-by-mul", {"Pow"}, square_by_mul, kExact, "`x * x`", "The exponent 2"},
          {"pow-by-muls", {"Pow"}, pow_by_muls, kRounds, "Muls", "A constant whole exponent, to 64"},
          {"pow-by-sqrt",
           {"Pow"},
           pow_by_sqrt,
           kRoundsAndZero,
           "Sqrt, and Where for minus infinity",
           "The exponent 0.5 or -0.5"},
          {"pow-by-exp",
           {"Pow"},
           pow_by_exp,
           kRounds,
           "`Exp(y * Log(x))`",
           "Needs `--approximate` unless the base is a constant above 0"},
          {"pow-by-exp-and-sign",
           {"Pow"},
           pow_by_exp_and_sign,
           kRoundsAndZero,
           "The same, with Wheres for the other bases",
           "Integers need `--approximate`. A base of -0 counts as 0"},
          {"floor-ceil-by-other", {"Ceil", "Floor"}, floor_ceil_by_other, kExact, "`-Floor(-x)`, and the reverse"},
          {"floor-by-cast", {"Floor"}, floor_by_cast, kLosesZeroSign, "A Cast to an integer and back"},
          {"round-by-floor", {"Round"}, round_by_floor, kLosesZeroSign, "Floor and comparisons"},
          {"round-by-shift",
           {"Round"},
           round_by_shift,
           kApproximate,
           "`(x + 1.5*2^23) - 1.5*2^23`",
           "Float, up to 2^22"},
          {"mod-by-div", {"Mod"}, mod_by_div, kLosesZeroSign, "`a - b * Div(a, b)`", "Floats need `--approximate`"},
          {"mod-by-fmod", {"Mod"}, mod_by_fmod, kRoundsAndZero, "Mod with `fmod = 1`, and Where", "Floats"},
          {"shift-by-mul", {"BitShift"}, shift_by_mul, kExact, "Mul or Div by a power of two", "Up to 32 bits"},
      });
}

}  // namespace tensoropt
