#include "ir/shapes/context.h"

#include <algorithm>
#include <bit>

#include "ir/shapes/small_tensor.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool is_in_simplest_form(const Type& type) {
  const auto unchanged = [](const std::optional<Shape>& dims) {
    return !dims || std::ranges::all_of(*dims, [](Dim dim) { return resolve(dim) == dim; });
  };
  return unchanged(type.shape) && unchanged(type.elements) && (!type.member || is_in_simplest_form(*type.member));
}

Type implied_type(const Schema& schema, size_t output, const std::vector<const Type*>& inputs) {
  const OperandSchema& wanted = *schema.output(output);
  if (wanted.takes_containers) return {};
  if (std::has_single_bit(wanted.tensor_types))
    return Type::tensor(static_cast<ElemType>(std::countr_zero(wanted.tensor_types)));
  for (size_t i = 0; i < inputs.size() && wanted.homogeneous; ++i) {
    const bool typed = inputs[i] != nullptr && inputs[i]->is_tensor() && inputs[i]->elem != ElemType::kUndefined;
    if (typed && schema.input(i)->type_parameter == wanted.type_parameter) return Type::tensor(inputs[i]->elem);
  }
  return Type::tensor(ElemType::kUndefined);
}

}  // namespace

ShapeContext::ShapeContext(Engine& engine, Node& node, bool strict) : engine_(engine), node_(node), strict_(strict) {
  inputs_.reserve(node.inputs().size());
  for (const Value* input : node.inputs()) {
    const Type* known = input != nullptr ? &input->type : nullptr;
    if (known != nullptr && !is_in_simplest_form(*known))
      known = resolved_.emplace_back(std::make_unique<Type>(map_dims(*known, resolve))).get();
    inputs_.push_back(known);
  }
  outputs_.resize(node.outputs().size());
  for (size_t i = 0; node.schema != nullptr && i < outputs_.size(); ++i)
    outputs_[i] = implied_type(*node.schema, i, inputs_);
}

const Type& ShapeContext::type(size_t input) const {
  static const Type kUnknown;
  return has(input) ? *inputs_[input] : kUnknown;
}

const Shape* ShapeContext::shape(size_t input) const {
  return type(input).is_tensor() && type(input).shape ? &*type(input).shape : nullptr;
}

Dim ShapeContext::dim(size_t input, int64_t axis) const {
  const Shape* known = shape(input);
  const auto index = known != nullptr ? normalize_axis(axis, known->size()) : std::nullopt;
  return index ? (*known)[*index] : Dim::unknown();
}

std::optional<Shape> ShapeContext::shape_operand(size_t input) const {
  if (!is_integer(type(input).elem) || shape(input) == nullptr || shape(input)->size() > 1) return std::nullopt;
  if (type(input).elements) return type(input).elements;
  const Dim length = element_count(*shape(input));
  if (!length.is_constant() || length.value() > Type::kMaxElements) return std::nullopt;
  return Shape(static_cast<size_t>(length.value()), Dim::unknown());
}

Dim ShapeContext::scalar_operand(size_t input) const {
  const Type& operand = type(input);
  if (operand.elements)
    return operand.elements->size() == 1 && operand.denominator.is(1) ? operand.elements->front() : Dim::unknown();
  const Tensor* tensor = has(input) ? node_.input(input).constant() : nullptr;
  if (tensor == nullptr || tensor->count() != 1 || !is_number(tensor->elem)) return Dim::unknown();
  const auto fraction = small_fraction(tensor->doubles()[0]);
  return fraction && fraction->second == 1 ? fraction->first : Dim::unknown();
}

Type& ShapeContext::output(size_t index) { return index < outputs_.size() ? outputs_[index] : no_output_; }

void ShapeContext::copy_type(size_t input, size_t index) {
  output(index) = Type::tensor(type(input).elem, shape(input) != nullptr ? type(input).shape : std::nullopt);
}

Dim ShapeContext::fresh(size_t axis) const {
  return resolve(engine_.pool().fresh(node_.output().id(), axis, node_.graph().depth));
}

Dim ShapeContext::require_equal(Dim a, Dim b) const {
  if (a.is_unknown() || b.is_unknown()) return a.is_unknown() ? b : a;
  if (!engine_.pool().learn_equal(a, b)) fail(cat("the dims ", a, " and ", b, " must be equal"));
  return resolve(b.is_constant() || (is_nameable(b) && !is_nameable(a)) ? b : a);
}

void ShapeContext::require_at_least(Dim dim, int64_t low) const {
  if (!engine_.pool().learn_at_least(dim, low)) fail(cat("a size of ", dim, " must be at least ", low));
}

size_t ShapeContext::require_axis(int64_t axis, size_t rank) const {
  const auto index = normalize_axis(axis, rank);
  if (!index) fail(cat("there is no axis ", axis, " at rank ", rank));
  return *index;
}

Shape ShapeContext::broadcast_shapes(std::span<const Dim> a, std::span<const Dim> b) const {
  Shape result(std::max(a.size(), b.size()));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    const Dim left = aligned_dim(a, axis, result.size());
    const Dim right = aligned_dim(b, axis, result.size());
    result[axis] = broadcast(left, right);
    if (left == right || left.is(1) || right.is(1) || left.is_unknown() || right.is_unknown()) continue;
    const bool neither_stretches = proven_different(left, 1) && proven_different(right, 1);
    // x against min(x, 512), as when positions are sliced from a table: one is 1 only if the other is.
    const auto is_capped = [](Dim capped, Dim size) {
      const int64_t cap = bounds(capped).high;
      return cap >= 2 && cap != Range::kNoHigh && capped.is_symbolic() && min(size, cap) == capped;
    };
    if (neither_stretches || is_capped(left, right) || is_capped(right, left)) {
      if (!engine_.pool().learn_equal(left, right)) fail(cat("the dims ", left, " and ", right, " cannot broadcast"));
      result[axis] = require_equal(left, right);
    }
  }
  return result;
}

void ShapeContext::fail(std::string_view reason) const {
  std::vector<std::string> operands;
  for (const Type* input : inputs_) {
    if (input != nullptr && operands.size() < 8) operands.push_back(to_string(*input));
  }
  throw ShapeError(
      cat(describe(node_), " can never run on ", printable(join(operands, " and ")), ": ", printable(reason)));
}

}  // namespace tensoropt
