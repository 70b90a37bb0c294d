// Follows the elements of small tensors through arithmetic, and through the detours that exporters take in floats.
// A size that the model itself puts in an int32 or a float is taken to fit there exactly.
#include <algorithm>
#include <bit>

#include "ir/node_queries.h"
#include "ir/shapes/rules.h"
#include "ir/shapes/small_tensor.h"

namespace tensoropt {
namespace {

bool is_tracked_float(ElemType elem) { return elem == ElemType::kFloat || elem == ElemType::kDouble; }

bool is_tracked(ElemType elem) {
  return elem == ElemType::kInt64 || elem == ElemType::kInt32 || elem == ElemType::kBool || is_tracked_float(elem);
}

// Over any other denominator the float is rounded, and only its floor and its ceiling are still exact.
bool is_exact(const Type& type) {
  return type.denominator.is_constant() && std::has_single_bit(static_cast<uint64_t>(type.denominator.value()));
}

// The operand's type, with the elements of a float constant, which are not worth keeping for every weight.
Type with_elements(const ShapeContext& context, size_t input) {
  Type type = context.type(input);
  const Tensor* tensor = context.has(input) ? context.node().input(input).constant() : nullptr;
  if (tensor == nullptr || !is_tracked_float(tensor->elem) || tensor->count() > Type::kMaxElements) return type;
  std::vector<std::optional<std::pair<int64_t, int64_t>>> fractions;
  int64_t denominator = 1;
  for (const double value : tensor->doubles()) {
    if (fractions.emplace_back(small_fraction(value))) denominator = std::max(denominator, fractions.back()->second);
  }
  type.denominator = denominator;
  type.elements.emplace();
  for (const auto& fraction : fractions) {
    type.elements->push_back(fraction ? fraction->first * (denominator / fraction->second) : Dim::unknown());
  }
  return type;
}

Dim truth(bool proven, bool disproven) { return proven ? 1 : (disproven ? 0 : Dim::unknown()); }

Dim is_less(Dim a, Dim b) { return truth(proven_at_least(b, a + 1), proven_at_least(a, b)); }

Dim compute_binary(const Node& node, Dim a, Dim b) {
  switch (node.op) {
    case Op::Add:
    case Op::Sum: return a + b;
    case Op::Sub: return a - b;
    // 0 times an infinity is not 0.
    case Op::Mul: return a.is_unknown() || b.is_unknown() ? Dim::unknown() : a * b;
    case Op::Div: return trunc_div(a, b);
    case Op::Mod:
      return node.int_attr("fmod", 0) == 0 ? floor_mod(a, b) : (b.is(0) ? Dim::unknown() : a - b * trunc_div(a, b));
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::Equal: return truth(proven_equal(a, b), proven_different(a, b));
    case Op::Less: return is_less(a, b);
    case Op::Greater: return is_less(b, a);
    case Op::LessOrEqual: return 1 - is_less(b, a);
    case Op::GreaterOrEqual: return 1 - is_less(a, b);
    case Op::And: return truth(a.is(1) && b.is(1), a.is(0) || b.is(0));
    case Op::Or: return truth(a.is(1) || b.is(1), a.is(0) && b.is(0));
    case Op::Xor: return truth(proven_different(a, b), proven_equal(a, b));
    default: return Dim::unknown();
  }
}

void compute_float_quotient(const Type& a, const Type& b, const Ints& dims, Type& result) {
  if (!b.elements || b.elements->empty() ||
      std::ranges::count(*b.elements, b.elements->front()) != std::ssize(*b.elements))
    return;
  const Dim divisor = b.elements->front();
  if (!proven_at_least(divisor, 1)) return;
  result.denominator = a.denominator * divisor;
  result.elements = generate_elements(dims, [&](const Ints& index) { return element_at(a, index) * b.denominator; });
}

// Folds a variadic or binary operator over its operands.
void compute_pairwise(const ShapeContext& context, const Ints& dims, Type& result) {
  const Node& node = context.node();
  Type a = with_elements(context, 0);
  for (size_t i = 1; i < context.input_count(); ++i) {
    const Type b = with_elements(context, i);
    if (!is_exact(a) || !is_exact(b) || !is_tracked(a.elem) || a.elem != b.elem) return;
    if (node.op == Op::Div && is_float(a.elem)) return compute_float_quotient(a, b, dims, result);
    const bool multiplies = node.op == Op::Mul;
    const Dim common = multiplies ? a.denominator * b.denominator : max(a.denominator, b.denominator);
    if (!common.is_constant() || common.value() > kExactInFloat) return;
    Type next = Type::tensor(a.elem, Shape(dims.begin(), dims.end()));
    next.denominator = result.elem == ElemType::kBool ? 1 : common;
    const auto operand = [&](const Type& side, const Ints& index) {
      return element_at(side, index) * (multiplies ? 1 : floor_div(common, side.denominator));
    };
    next.elements = generate_elements(
        dims, [&](const Ints& index) { return compute_binary(node, operand(a, index), operand(b, index)); });
    a = std::move(next);
  }
  result.elements = a.elements;
  result.denominator = a.denominator;
}

Dim compute_unary(Op op, Dim value, const Type& from, ElemType to) {
  switch (op) {
    case Op::Floor: return floor_div(value, from.denominator);
    case Op::Ceil: return ceil_div(value, from.denominator);
    case Op::Neg: return -value;
    case Op::Abs: return max(value, -value);
    case Op::Relu: return max(value, 0);
    case Op::Not: return 1 - value;
    case Op::Cast:
    case Op::CastLike:
      if (to == ElemType::kBool) return truth(proven_different(value, 0), proven_equal(value, 0));
      return is_float(to) ? value : trunc_div(value, from.denominator);
    default: return Dim::unknown();
  }
}

void compute_elementwise(const ShapeContext& context, const Ints& dims, Type& result) {
  const Node& node = context.node();
  if (node.op == Op::Where) {
    if (is_float(result.elem)) return;
    result.elements = generate_elements(dims, [&](const Ints& index) {
      const Dim condition = element_at(context.type(0), index);
      const Dim chosen = element_at(context.type(condition.is(0) ? 2 : 1), index);
      return condition.is_constant() || proven_equal(chosen, element_at(context.type(2), index)) ? chosen
                                                                                                 : Dim::unknown();
    });
    return;
  }
  if (node.role(0) == Role::kBothWays) return compute_pairwise(context, dims, result);
  const Type& input = context.type(0);
  if (!input.elements || predates_broadcasting(node.op, node.version())) return;
  result.elements = input.elements;
  if (is_float(result.elem) && node.op != Op::Floor && node.op != Op::Ceil) result.denominator = input.denominator;
  for (Dim& element : *result.elements) {
    if (node.op != Op::Clip) {
      element = compute_unary(node.op, element, input, result.elem);
      continue;
    }
    if (node.version() < 11) element = Dim::unknown();
    if (context.has(1)) element = max(element, context.scalar_operand(1) * input.denominator);
    if (context.has(2)) element = min(element, context.scalar_operand(2) * input.denominator);
  }
}

void compute_reduction(const ShapeContext& context, const Ints& dims, Type& result) {
  const Type& input = context.type(0);
  if (!input.elements || input.elements->empty() || !input.denominator.is(1) || checked_count(dims) != 1) return;
  Dim total = input.elements->front();
  for (const Dim element : std::span(*input.elements).subspan(1)) {
    switch (context.node().op) {
      case Op::ReduceProd: total = element.is_unknown() || total.is_unknown() ? Dim::unknown() : total * element; break;
      case Op::ReduceSum: total = total + element; break;
      case Op::ReduceMin: total = min(total, element); break;
      default: total = max(total, element);
    }
  }
  result.elements = Shape{total};
}

void compute(const ShapeContext& context, const Ints& dims, Type& result) {
  const Node& node = context.node();
  switch (node.op) {
    case Op::Identity: return;
    case Op::ConstantOfShape:
      if (const Tensor* value = node.tensor_attr("value");
          value != nullptr && value->count() == 1 && !is_float(value->elem)) {
        result.elements = generate_elements(dims, [fill = value->ints()[0]](const Ints&) { return fill; });
      }
      return;
    case Op::Range:
      result.elements = generate_elements(
          dims, [&](const Ints& index) { return context.scalar_operand(0) + context.scalar_operand(2) * index[0]; });
      return;
    case Op::ReduceProd:
    case Op::ReduceSum:
    case Op::ReduceMin:
    case Op::ReduceMax: return compute_reduction(context, dims, result);
    default:
      if (has_trait(node.op, kElementwise)) compute_elementwise(context, dims, result);
  }
}

}  // namespace

void track_computed_elements(ShapeContext& context) {
  Type& result = context.output();
  if (result.elements || !is_tracked(result.elem)) return;
  if (std::ranges::none_of(context.types(), [](const Type* input) { return input != nullptr && input->elements; }))
    return;
  const auto dims = small_dims(result);
  if (!dims) return;
  compute(context, *dims, result);
  if (!result.elements) return;
  // A number that is known not to fit wraps or rounds, and so does one that modest sizes would push that far.
  const bool is_wide = result.elem == ElemType::kInt64;
  const int64_t largest = is_wide ? INT64_MAX : (is_float(result.elem) ? kExactInFloat : INT32_MAX);
  const int64_t largest_at_one = largest / (is_wide ? 1 << 24 : 1024);
  for (Dim& element : *result.elements) {
    const Range range = is_wide ? Range() : bounds(element);
    const Dim at_one = element.is_symbolic() ? substitute(element, [](Dim) { return Dim(1); }) : 0;
    const bool grows_fast = at_one.value() > largest_at_one || at_one.value() < -largest_at_one;
    if (range.low > largest || range.high < -largest || grows_fast) element = Dim::unknown();
  }
  if (!proven_at_least(result.denominator, 1) || bounds(result.denominator).low > kExactInFloat)
    result.elements.reset();
}

}  // namespace tensoropt
