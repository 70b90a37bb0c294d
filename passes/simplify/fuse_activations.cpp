// Gelu and HardSwish, as exporters spell them out. A constant matches only if it is the true one rounded to its type.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

bool is_rounding_of(double value, double exact, ElemType elem) {
  const double last_place = elem == ElemType::kFloat16 ? 0x1p-10 : 0x1p-23;
  return std::abs(value - exact) <= last_place * exact;
}

// A tree of Muls, and of Divs by numbers, that nothing else reads.
struct Product {
  Values factors;
  double number = 1;

  explicit Product(const Node& root) { add_operands(root, 0); }

  bool take(const Value& factor) {
    const auto found = std::ranges::find(factors, &factor);
    return found != factors.end() && (factors.erase(found), true);
  }

 private:
  void add_operands(const Node& node, int depth) {
    constexpr int kDeepest = 4;
    for (size_t i = 0; i < 2; ++i) {
      Value& operand = node.input(i);
      const Node* inner = depth < kDeepest ? private_product(operand) : nullptr;
      if (const auto value = single_value(operand)) {
        number = node.op == Op::Div && i == 1 ? number / *value : number * *value;
      } else if (inner != nullptr) {
        add_operands(*inner, depth + 1);
      } else {
        factors.push_back(&operand);
      }
    }
  }

 public:
  static bool is_product(const Node& node) {
    return node.op == Op::Mul || (node.op == Op::Div && single_value(node.input(1)));
  }
  static const Node* private_product(const Value& value) {
    const Node* node = private_producer(value);
    return node != nullptr && is_product(*node) ? node : nullptr;
  }
};

// The one factor of a product that is `number` times it.
Value* multiple_of(const Value& value, double number) {
  const Node* node = Product::private_product(value);
  if (node == nullptr) return nullptr;
  const Product product(*node);
  return product.factors.size() == 1 && is_rounding_of(product.number, number, value.elem()) ? product.factors[0]
                                                                                             : nullptr;
}

// sqrt(2/pi) * (x + 0.044715 * x^3)
bool is_tanh_argument(const Value& value, const Value& x) {
  const Value* sum = multiple_of(value, std::sqrt(2 / std::numbers::pi));
  const Node* add = sum != nullptr ? private_producer(*sum, Op::Add) : nullptr;
  const Value* cubic = add != nullptr ? other_operand(*add, x) : nullptr;
  if (cubic == nullptr || Product::private_product(*cubic) == nullptr) return false;
  Product product(*cubic->producer());
  const bool is_cube = product.factors.size() == 1
                           ? is_power_of(*product.factors[0], x, 3)
                           : product.take(x) && product.take(x) && product.take(x) && product.factors.empty();
  return is_cube && is_rounding_of(product.number, 0.044715, x.elem());
}

// The `approximate` attribute, if `gate` is 1 + erf(x / sqrt(2)) or its tanh form.
std::string_view gelu_form(const Value& gate, const Value& x) {
  const auto [curve, offset] = split_off_number(private_producer(gate, Op::Add));
  if (curve == nullptr || offset != 1) return "";
  if (const Node* erf = private_producer(*curve, Op::Erf))
    return multiple_of(erf->input(0), 1 / std::numbers::sqrt2) == &x ? "none" : "";
  const Node* tanh = private_producer(*curve, Op::Tanh);
  return tanh != nullptr && is_tanh_argument(tanh->input(0), x) ? "tanh" : "";
}

// The number by which x * gate must be multiplied to be HardSwish(x), or 0.
double hard_swish_factor(const Value& gate, const Value& x) {
  if (const Node* sigmoid = private_producer(gate, Op::HardSigmoid)) {
    const bool is_standard =
        is_rounding_of(sigmoid->float_attr("alpha"), 1.0 / 6, ElemType::kFloat) && sigmoid->float_attr("beta") == 0.5F;
    return is_standard && &sigmoid->input(0) == &x ? 1 : 0;
  }
  const Node* clip = private_producer(gate, Op::Clip);
  if (clip == nullptr || clip->optional_input(1) == nullptr || clip->optional_input(2) == nullptr) return 0;
  const auto [shifted, offset] = split_off_number(private_producer(clip->input(0), Op::Add));
  return shifted == &x && offset == 3 && single_value(clip->input(1)) == 0.0 && single_value(clip->input(2)) == 6.0
             ? 1.0 / 6
             : 0;
}

Value& sixth_hard_sigmoid(Value& x, Rewriter& rewriter) {
  return rewriter.emit(Op::HardSigmoid, {&x},
                       {Attribute::of_float("alpha", 1.0F / 6), Attribute::of_float("beta", 0.5F)});
}

Outcome fuse_gated_activation(Node& node, Op op, Rewriter& rewriter) {
  const ElemType elem = node.output().elem();
  if ((elem != ElemType::kFloat && elem != ElemType::kFloat16) || !Product::is_product(node)) return declined();
  const Product product(node);
  for (size_t side = 0; product.factors.size() == 2 && side < 2; ++side) {
    Value& x = *product.factors[side];
    const Value& gate = *product.factors[1 - side];
    if (!same_shape(x, node.output()) || !rewriter.may_round(node.output())) continue;
    if (op == Op::HardSwish && hard_swish_factor(gate, x) > 0 &&
        is_rounding_of(product.number, hard_swish_factor(gate, x), elem)) {
      if (rewriter.can_fuse(op)) return rewriter.replace(node, rewriter.emit(op, {&x}));
      if (gate.producer()->op == Op::Clip && rewriter.can_emit(Op::HardSigmoid))
        return rewriter.replace(node, rewriter.mul(x, sixth_hard_sigmoid(x, rewriter)));
    }
    if (op == Op::Gelu && product.number == 0.5 && !gelu_form(gate, x).empty() && rewriter.can_fuse(op)) {
      return rewriter.replace(
          node, rewriter.emit(op, {&x}, {Attribute::of_string("approximate", std::string(gelu_form(gate, x)))}));
    }
  }
  return declined();
}

}  // namespace

const Pass& fuse_activations_pass() {
  static const Pass kPass{
      "fuse-activations",
      "Fuse Gelu and HardSwish, where the opset and the target have them",
      {{"fuse-gelu",
        {Op::Mul, Op::Div},
        [](Node& node, Rewriter& rewriter) { return fuse_gated_activation(node, Op::Gelu, rewriter); }},
       {"fuse-hard-swish", {Op::Mul, Op::Div}, [](Node& node, Rewriter& rewriter) {
          return fuse_gated_activation(node, Op::HardSwish, rewriter);
        }}}};
  return kPass;
}

}  // namespace tensoropt
