// Activations, and the functions that they are made of.
#include <numbers>

#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

using std::numbers::pi;

Spelled relu_by_max(const Node& node, Builder& b) {
  return b.cast(b.max(widened(b, node.input(0)), 0), node.input(0).elem());
}

// With no upper bound, Clip would stop an infinity.
Spelled relu_by_clip(const Node& node, Builder& b) {
  return holds_floats(node.input(0)) ? b.clip(node.input(0), 0, kInfinity)
                                     : b.emit(Op::Clip, {&node.input(0), &b.scalar(node.input(0).elem(), 0)});
}

Quantity slope_of(const Node& node) {
  return node.op == Op::PRelu ? Quantity(node.input(1)) : Quantity(node.float_attr("alpha"));
}

Spelled prelu_to_where(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& is_negative = b.less(x, 0);
  return select(b, is_negative, b.mul(x, slope_of(node)), x);
}

Spelled leaky_by_relu(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (!holds_floats(x)) return {};
  if (node.op == Op::PRelu) assume_finite(b, node.input(1));
  return b.sub(b.relu(x), b.mul(b.relu(b.neg(x)), slope_of(node)));
}

Spelled leaky_by_max(const Node& node, Builder& b) {
  const auto slopes = node.op == Op::PRelu ? needed_numbers(node, 1) : std::vector<double>{node.float_attr("alpha")};
  if (!std::ranges::all_of(slopes, [](double slope) { return slope > 0 && slope <= 1; }))
    throw Refusal("a slope is not above 0 and at most 1");
  return b.max(node.input(0), b.mul(node.input(0), slope_of(node)));
}

// The Min keeps Exp from overflowing where its result is not wanted.
Spelled elu_by_exp(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& result = b.add(b.relu(x), b.mul(b.sub(b.exp(b.min(x, 0)), 1), node.float_attr("alpha")));
  return node.op == Op::Selu ? b.mul(result, node.float_attr("gamma")) : result;
}

// The standard's form is wrong for a negative alpha, and makes a vector of a scalar.
Spelled celu_by_exp(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const double alpha = node.float_attr("alpha");
  Value& negative = b.min(b.mul(b.sub(b.exp(b.div(x, alpha)), 1), alpha), 0);
  return b.add(b.relu(x), negative);
}

Spelled sigmoid_by_exp(const Node& node, Builder& b) { return b.div(1, b.add(b.exp(b.neg(node.input(0))), 1)); }
Spelled sigmoid_by_tanh(const Node& node, Builder& b) {
  return b.add(b.mul(b.tanh(b.mul(node.input(0), 0.5)), 0.5), 0.5);
}
Spelled tanh_by_sigmoid(const Node& node, Builder& b) { return b.sub(b.mul(b.sigmoid(b.mul(node.input(0), 2)), 2), 1); }
Spelled tanh_by_exp(const Node& node, Builder& b) {
  return b.sub(1, b.div(2, b.add(b.exp(b.mul(node.input(0), 2)), 1)));
}

Value& swish(Builder& b, Value& x, double alpha) {
  // ONNX Runtime fuses the usual form into an operator that it has for float alone.
  if (x.elem() == ElemType::kDouble) return b.div(x, b.add(b.exp(b.mul(x, -alpha)), 1));
  return b.mul(x, b.sigmoid(alpha == 1 ? x : b.mul(x, alpha)));
}

Spelled swish_by_sigmoid(const Node& node, Builder& b) {
  const bool is_quick_gelu = node.op == Op::kUnknown;
  Value& gate = swish(b, node.input(0), is_quick_gelu ? node.float_attr("alpha", 1.702F) : node.float_attr("alpha"));
  return node.op == Op::SwiGLU ? b.mul(gate, node.input(1)) : gate;
}

Spelled hard_sigmoid_by_clip(const Node& node, Builder& b) {
  return b.clip(b.add(b.mul(node.input(0), node.float_attr("alpha")), node.float_attr("beta")), 0, 1);
}

Spelled hard_swish_by_hard_sigmoid(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return b.mul(
      x, b.emit(Op::HardSigmoid, {&x}, {Attribute::of_float("alpha", 1.0F / 6), Attribute::of_float("beta", 0.5F)}));
}

// Log(1 + Exp(x)) would overflow.
Spelled softplus_by_exp(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return b.add(b.relu(x), b.log(b.add(b.exp(b.neg(b.abs(x))), 1)));
}

Spelled mish_by_softplus(const Node& node, Builder& b) {
  return b.mul(node.input(0), b.tanh(b.emit(Op::Softplus, {&node.input(0)})));
}

// x * (c0 + y * (c1 + y * ...))
Value& horner(Builder& b, Value& x, Value& y, const std::vector<double>& coefficients) {
  Value* sum = &b.mul(y, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 1;) sum = &b.mul(b.add(*sum, coefficients[i]), y);
  return b.mul(b.add(*sum, coefficients[0]), x);
}

// Formula 7.1.26 of Abramowitz and Stegun.
Spelled erf_by_exp(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (!holds_floats(x)) return {};
  b.approximate("a polynomial and Exp", 6e-7);
  Value& t = b.div(1, b.add(b.mul(b.abs(x), 0.3275911), 1));
  Value& tail = b.mul(horner(b, t, t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429}),
                      b.exp(b.neg(b.mul(x, x))));
  return b.mul(b.emit(Op::Sign, {&x}), b.sub(1, tail));
}

// Past the Clip the polynomial turns round.
Spelled erf_by_tanh(const Node& node, Builder& b) {
  if (!holds_floats(node.input(0))) return {};
  b.approximate("Tanh of a polynomial of degree 5", 4e-5);
  Value& z = b.clip(node.input(0), -4, 4);
  return b.tanh(horner(b, z, b.mul(z, z), {1.128143, 0.10408252, -0.0017872756}));
}

Spelled erf_by_cubic_tanh(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (!holds_floats(x)) return {};
  b.approximate("Tanh of a cubic", 3e-4);
  return b.tanh(horner(b, x, b.mul(x, x), {1.129691, 0.09976591}));
}

// ONNX Runtime's own Gelus may add a bias first.
Value& gelu_input(const Node& node, Builder& b) {
  return node.op == Op::kUnknown && node.optional_input(1) != nullptr ? b.add(node.input(0), node.input(1))
                                                                      : node.input(0);
}

bool is_tanh_form(const Node& node) { return node.op_type == "FastGelu" || node.string_attr("approximate") == "tanh"; }

Spelled gelu_by_standard(const Node& node, Builder& b) {
  Value& gate = b.insert(std::max<int64_t>(b.opset(), 20), Op::Gelu, {&gelu_input(node, b)},
                         {Attribute::of_string("approximate", is_tanh_form(node) ? "tanh" : "none")})
                    .output();
  return node.op == Op::GeGLU ? b.mul(gate, node.input(1)) : gate;
}

Spelled gelu_by_erf(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (is_tanh_form(node)) return {};
  return b.mul(b.mul(x, 0.5), b.add(b.emit(Op::Erf, {&b.mul(x, 1 / std::numbers::sqrt2)}), 1));
}

Spelled gelu_by_tanh(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (!is_tanh_form(node)) b.approximate("its tanh form", 5e-4);
  const double root = std::sqrt(2 / pi);
  return b.mul(b.mul(x, 0.5), b.add(b.tanh(horner(b, x, b.mul(x, x), {root, root * 0.044715})), 1));
}

Spelled gelu_by_sigmoid(const Node& node, Builder& b) {
  b.approximate("x * Sigmoid(1.702 x)", 2.1e-2);
  return swish(b, node.input(0), 1.702);
}

Spelled sin_cos_by_other(const Node& node, Builder& b) {
  b.approximate("the other, shifted by pi/2, for angles up to 10,000", 5e-4);
  return b.emit(node.op == Op::Sin ? Op::Cos : Op::Sin, {&b.add(node.input(0), node.op == Op::Sin ? -pi / 2 : pi / 2)});
}

// Exp(x) - 1 would cancel near 0.
Spelled expm1_by_tanh(const Node& node, Builder& b) {
  Value& x = node.input(0);
  return b.mul(b.tanh(b.mul(x, 0.5)), b.add(b.exp(x), 1));
}

// The quotient makes up for what rounding took from 1 + x.
Spelled log1p_by_log(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  Value& x = b.cast(node.input(0), is_half(elem) ? ElemType::kFloat : elem);
  Value& sum = b.add(x, 1);
  Value& correction = b.where(b.less(x, 1), b.div(x, b.sub(sum, 1)), 1);
  return b.cast(b.where(b.equal(sum, 1), x, b.mul(b.log(sum), correction)), elem);
}

}  // namespace

void add_activation_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"relu-by-max", {"Relu"}, relu_by_max, kLosesZeroSign, "`Max(x, 0)`"},
          {"relu-by-clip", {"Relu"}, relu_by_clip, kLosesZeroSign, "Clip from 0 to infinity"},
          {"prelu-to-where", {"LeakyRelu", "PRelu"}, prelu_to_where, kExact, "`Where(x < 0, a*x, x)`"},
          {"leaky-by-max",
           {"LeakyRelu", "PRelu"},
           leaky_by_max,
           kExact,
           "`Max(x, a*x)`",
           "Constant slopes above 0 and at most 1"},
          {"leaky-by-relu",
           {"LeakyRelu", "PRelu"},
           leaky_by_relu,
           kLosesZeroSign,
           "`Relu(x) - a*Relu(-x)`",
           "A computed slope needs `--approximate`"},
          {"elu-by-exp", {"Elu", "Selu"}, elu_by_exp, kRoundsAndZero, "`Relu(x) + a*(Exp(Min(x, 0)) - 1)`"},
          {"celu-by-exp", {"Celu"}, celu_by_exp, kRoundsAndZero, "`Relu(x) + Min(a*(Exp(x/a) - 1), 0)`"},
          {"sigmoid-by-exp", {"Sigmoid"}, sigmoid_by_exp, kRounds, "`1 / (1 + Exp(-x))`"},
          {"sigmoid-by-tanh",
           {"Sigmoid"},
           sigmoid_by_tanh,
           kRoundsAndZero,
           "`Tanh(x/2)/2 + 1/2`",
           "The error is absolute"},
          {"tanh-by-sigmoid",
           {"Tanh"},
           tanh_by_sigmoid,
           kRoundsAndZero,
           "`2*Sigmoid(2x) - 1`",
           "The error is absolute"},
          {"tanh-by-exp", {"Tanh"}, tanh_by_exp, kRoundsAndZero, "`1 - 2/(Exp(2x) + 1)`", "The error is absolute"},
          {"swish-by-sigmoid",
           {"SwiGLU", "Swish", "com.microsoft.QuickGelu"},
           swish_by_sigmoid,
           kRounds,
           "`x * Sigmoid(a*x)`"},
          {"hard-sigmoid-by-clip", {"HardSigmoid"}, hard_sigmoid_by_clip, kRounds, "`Clip(a*x + b, 0, 1)`"},
          {"hard-swish-by-hard-sigmoid", {"HardSwish"}, hard_swish_by_hard_sigmoid, kRounds, "`x * HardSigmoid(x)`"},
          {"softplus-by-exp", {"Softplus"}, softplus_by_exp, kRounds, "`Relu(x) + Log(1 + Exp(-Abs(x)))`"},
          {"mish-by-softplus", {"Mish"}, mish_by_softplus, kRounds, "`x * Tanh(Softplus(x))`"},
          {"erf-by-exp", {"Erf"}, erf_by_exp, kApproximate, "A polynomial and Exp", "Within 6e-7"},
          {"erf-by-tanh", {"Erf"}, erf_by_tanh, kApproximate, "Tanh of a polynomial of degree 5", "Within 4e-5"},
          {"erf-by-cubic-tanh", {"Erf"}, erf_by_cubic_tanh, kApproximate, "Tanh of a cubic", "Within 3e-4"},
          {"gelu-by-standard",
           {"GeGLU", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", "com.microsoft.Gelu"},
           gelu_by_standard,
           kRounds,
           "The standard's Gelu"},
          {"gelu-by-erf", {"Gelu"}, gelu_by_erf, kRounds, "`x/2 * (1 + Erf(x/sqrt(2)))`"},
          {"gelu-by-tanh",
           {"Gelu"},
           gelu_by_tanh,
           kRounds,
           "Its tanh form",
           "Needs `--approximate` unless the node asks for that form; within 5e-4"},
          {"gelu-by-sigmoid", {"Gelu"}, gelu_by_sigmoid, kApproximate, "`x * Sigmoid(1.702 x)`", "Within 2.1e-2"},
          {"sin-cos-by-other",
           {"Cos", "Sin"},
           sin_cos_by_other,
           kApproximate,
           "The other, shifted by pi/2",
           "Within 5e-4 for angles up to 10,000"},
          {"expm1-by-tanh", {"Expm1"}, expm1_by_tanh, kRounds, "`Tanh(x/2) * (Exp(x) + 1)`"},
          {"log1p-by-log", {"Log1p"}, log1p_by_log, kRounds, "`Log(1 + x)`, corrected for the rounded sum"},
      });
}

}  // namespace tensoropt
