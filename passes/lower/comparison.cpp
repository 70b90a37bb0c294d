// Comparisons and logic.
#include "passes/lower/formulas.h"
#include "passes/rewrite/intervals.h"

namespace tensoropt {
namespace {

Spelled comparison_swapped(const Node& node, Builder& b) {
  const Op mirror =
      node.op == Op::Greater
          ? Op::Less
          : (node.op == Op::Less ? Op::Greater
                                 : (node.op == Op::GreaterOrEqual ? Op::LessOrEqual : Op::GreaterOrEqual));
  return b.binary(mirror, node.input(1), node.input(0));
}

// Not(Less) would be true of NaN.
Spelled comparison_or_equal(const Node& node, Builder& b) {
  Value& x = widened(b, node.input(0));
  Value& y = widened(b, node.input(1));
  if (!holds_floats(x)) return b.is_not(node.op == Op::GreaterOrEqual ? b.less(x, y) : b.greater(x, y));
  return b.either(node.op == Op::GreaterOrEqual ? b.greater(x, y) : b.less(x, y), b.equal(x, y));
}

Spelled strict_by_loose(const Node& node, Builder& b) {
  Value& x = node.input(node.op == Op::Greater ? 0 : 1);
  Value& y = node.input(node.op == Op::Greater ? 1 : 0);
  Value& is_above = b.is_not(b.binary(Op::LessOrEqual, x, y));
  return holds_floats(x) ? b.both(is_above, b.binary(Op::GreaterOrEqual, x, y)) : is_above;
}

// In a type in which the difference cannot overflow.
Spelled strict_by_difference(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (!is_integer(elem)) return {};
  if (bit_width(elem) == 64) b.approximate("it assumes integers below 2^31");
  const auto wide = [&](size_t input) -> Value& {
    return b.cast(node.input(input), bit_width(elem) < 32 ? ElemType::kInt32 : ElemType::kDouble);
  };
  Value& lead = node.op == Op::Greater ? b.sub(wide(0), wide(1)) : b.sub(wide(1), wide(0));
  // Its sign survives in float, for which every backend has a Clip.
  return b.cast(b.clip(b.cast(lead, ElemType::kFloat), 0, 1), ElemType::kBool);
}

// For a backend that has arithmetic alone.
Spelled comparison_by_steps(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (!is_number(elem) || elem == ElemType::kDouble) return {};
  const Interval left = b.intervals().of(node.input(0));
  const Interval right = b.intervals().of(node.input(1));
  const auto is_inner = [](const Interval& range) { return (range + Interval::whole(-1, 1)).fits(ElemType::kFloat); };
  const bool is_whole = left.is_whole && right.is_whole && std::isfinite(left.magnitude() + right.magnitude());
  if (!is_whole) b.approximate("it assumes finite operands that are equal or 1e-37 apart");
  if (is_whole && !is_inner(left) && !is_inner(right)) b.approximate("it assumes integers below 2^24");
  const bool is_mirrored = node.op == Op::Less || node.op == Op::GreaterOrEqual;
  Value& lead = b.sub(b.cast(node.input(is_mirrored ? 1 : 0), ElemType::kFloat),
                      b.cast(node.input(is_mirrored ? 0 : 1), ElemType::kFloat));
  Value& excess = node.op == Op::Equal ? b.abs(lead) : b.relu(lead);
  Value& step = b.min(is_whole ? excess : b.mul(excess, 0x1p126), 1);
  Value& truth = node.op == Op::Greater || node.op == Op::Less ? step : b.sub(1, step);
  b.intervals().learn(truth, Interval::whole(0, 1));
  return b.cast(truth, ElemType::kBool);
}

Spelled equal_by_bounds(const Node& node, Builder& b) {
  if (!is_number(needed_elem(node.input(0)))) return {};
  Value& x = widened(b, node.input(0));
  Value& y = widened(b, node.input(1));
  if (!holds_floats(x)) return b.is_not(b.either(b.less(x, y), b.greater(x, y)));
  return b.both(b.binary(Op::GreaterOrEqual, x, y), b.binary(Op::LessOrEqual, x, y));
}

// Before opset 11 there is no Equal for floats. What is neither below nor above is equal, or NaN.
Spelled equal_by_strict(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& y = node.input(1);
  if (!holds_floats(x)) return {};
  Value& is_unordered = b.either(b.emit(Op::IsNaN, {&x}), b.emit(Op::IsNaN, {&y}));
  return b.is_not(b.either(b.either(b.less(x, y), b.greater(x, y)), is_unordered));
}

// A difference that wraps is still 0 only for equal integers.
Spelled equal_by_difference(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  if (elem == ElemType::kBool) return b.is_not(b.binary(Op::Xor, node.input(0), node.input(1)));
  if (!is_integer(elem)) return {};
  return b.is_not(b.cast(b.sub(widened(b, node.input(0)), widened(b, node.input(1))), ElemType::kBool));
}

template <ElemType kElem>
Spelled logic_by_numbers(const Node& node, Builder& b) {
  Value& x = b.cast(node.input(0), kElem);
  if (node.op == Op::Not) return b.cast(b.sub(1, x), ElemType::kBool);
  // Any number but 0 is true, so a sum serves for Or.
  return b.cast(
      b.binary(node.op == Op::And ? Op::Mul : (node.op == Op::Or ? Op::Add : Op::Sub), x, b.cast(node.input(1), kElem)),
      ElemType::kBool);
}

Spelled logic_by_de_morgan(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& y = node.input(1);
  if (node.op == Op::Xor) return b.both(b.either(x, y), b.is_not(b.both(x, y)));
  return b.is_not(b.binary(node.op == Op::And ? Op::Or : Op::And, b.is_not(x), b.is_not(y)));
}

Spelled logic_by_where(const Node& node, Builder& b) {
  const auto number = [&](Value& truth) -> Value& { return b.where(truth, b.scalar(ElemType::kFloat, 1), 0); };
  Value& x = node.input(0);
  if (node.op == Op::Not) return b.less(number(x), 0.5);
  Value& y = number(node.input(1));
  return b.greater(
      node.op == Op::And ? b.where(x, y, 0) : (node.op == Op::Or ? b.where(x, 1, y) : b.where(x, b.sub(1, y), y)), 0.5);
}

Spelled truth_by_equal(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (node.output().elem() != ElemType::kBool || x.elem() == ElemType::kBool || !is_number(x.elem())) return {};
  // With no bool at all, the comparison would be lowered to this Cast again.
  if ((b.legality().profile().limits.types.value_or(UINT32_MAX) & type_bit(ElemType::kBool)) == 0) return {};
  return b.is_not(b.equal(widened(b, x), 0));
}

Spelled not_by_xor(const Node& node, Builder& b) { return b.binary(Op::Xor, node.input(0), 1); }

Value& comparable(Builder& b, Value& x) { return holds_floats(x) ? x : b.cast(x, ElemType::kFloat); }

Spelled is_nan_by_equal(const Node& node, Builder& b) {
  Value& x = comparable(b, node.input(0));
  return b.is_not(b.equal(x, x));
}

Spelled is_nan_by_order(const Node& node, Builder& b) {
  Value& x = comparable(b, node.input(0));
  return b.is_not(b.either(b.less(x, 1), b.greater(x, 0)));
}

Spelled is_inf_by_bound(const Node& node, Builder& b) {
  Value& x = comparable(b, node.input(0));
  const bool up = node.int_attr("detect_positive") != 0;
  const bool down = node.int_attr("detect_negative") != 0;
  const double largest = largest_finite(x.elem());
  if (up && down) return b.greater(b.abs(x), largest);
  return down ? b.less(x, -largest) : b.greater(x, up ? largest : kInfinity);
}

}  // namespace

void add_comparison_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"comparison-swapped",
           {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"},
           comparison_swapped,
           kExact,
           "The mirrored comparison"},
          {"comparison-or-equal",
           {"GreaterOrEqual", "LessOrEqual"},
           comparison_or_equal,
           kExact,
           "`Or(Greater, Equal)`; Not of the opposite for integers"},
          {"strict-by-loose", {"Greater", "Less"}, strict_by_loose, kExact, "Not of the opposite, and a test for NaN"},
          {"strict-by-difference",
           {"Greater", "Less"},
           strict_by_difference,
           kExact,
           "`Cast(Clip(a - b, 0, 1))`",
           "Integers; those of 64 bits need `--approximate`"},
          {"equal-by-difference",
           {"Equal"},
           equal_by_difference,
           kExact,
           "`Not(Cast(a - b))`; `Not(Xor)` for bool",
           "Integers and bool"},
          {"equal-by-bounds", {"Equal"}, equal_by_bounds, kExact, "`And(>=, <=)`", "Numbers"},
          {"equal-by-strict", {"Equal"}, equal_by_strict, kExact, "Less, Greater and IsNaN", "Floats"},
          {"comparison-by-steps",
           {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"},
           comparison_by_steps,
           kExact,
           "`Cast(Min(Relu(a - b), 1))` in float, and the like",
           "Whole numbers, one under 2^24; others need `--approximate`"},
          {"truth-by-equal", {"Cast"}, truth_by_equal, kExact, "`Not(Equal(x, 0))`", "To bool"},
          {"not-by-xor", {"Not"}, not_by_xor, kExact, "Xor with true"},
          {"logic-by-floats",
           {"And", "Not", "Or", "Xor"},
           logic_by_numbers<ElemType::kFloat>,
           kExact,
           "Arithmetic on 0 and 1, in float"},
          {"logic-by-integers",
           {"And", "Not", "Or", "Xor"},
           logic_by_numbers<ElemType::kInt32>,
           kExact,
           "Arithmetic on 0 and 1, in int32"},
          {"logic-by-de-morgan", {"And", "Or", "Xor"}, logic_by_de_morgan, kExact, "The other logical operators"},
          {"logic-by-where", {"And", "Not", "Or", "Xor"}, logic_by_where, kExact, "Where and a comparison"},
          {"is-nan-by-equal", {"IsNaN"}, is_nan_by_equal, kExact, "`Not(Equal(x, x))`"},
          {"is-nan-by-order", {"IsNaN"}, is_nan_by_order, kExact, "`Not(Or(x < 1, x > 0))`"},
          {"is-inf-by-bound", {"IsInf"}, is_inf_by_bound, kExact, "A comparison with the largest finite number"},
      });
}

}  // namespace tensoropt
