// The operators whose form depends on the opset, and the formulas.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/builder.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// The axes of `longer` that are 1 and without which it is `shorter`.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter) {
  Ints axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && proven_equal(longer[axis], shorter[matched])) {
      ++matched;
    } else if (longer[axis].is(1)) {
      axes.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

Node& Builder::insert_with_list(Op op, Value& value, std::string_view name, const Ints& list, Attributes attributes,
                                size_t outputs) {
  const Schema* schema = find_schema("", name_of(op), opset());
  if (schema == nullptr || schema->attribute(name) == nullptr)
    return insert(op, {&value, &ints(list)}, std::move(attributes), outputs);
  attributes.push_back(Attribute::of_ints(std::string(name), list));
  return insert(op, {&value}, std::move(attributes), outputs);
}

Value& Builder::ints(const Ints& values, ElemType elem) {
  return constant(Tensor::from_ints(elem, {std::ssize(values)}, values));
}

Value& Builder::scalar(ElemType elem, double value) {
  if (!is_number(elem)) throw Refusal(cat("it would need a constant of type ", elem));
  return constant(Tensor::from_doubles(elem, {}, {&value, 1}));
}

Value* Builder::reshaped_constant(Value& value, const Ints& dims) {
  constexpr uint64_t kCheapToCopy = 1024;
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || checked_count(dims) != tensor->count()) return nullptr;
  const bool is_copied = (value.is_pinned || value.uses().size() > 1) && tensor->byte_size() > kCheapToCopy;
  if (is_copied && !spend(static_cast<int64_t>(tensor->byte_size()))) return nullptr;
  return &constant(tensor->reshaped(dims));
}

Value& Builder::reshape(Value& value, const Ints& target) {
  return insert_with_list(Op::Reshape, value, "shape", target).output();
}

Value& Builder::squeeze(Value& value, const Ints& axes) {
  return axes.empty() ? value : insert_with_list(Op::Squeeze, value, "axes", axes).output();
}

Value& Builder::unsqueeze(Value& value, const Ints& axes) {
  return axes.empty() ? value : insert_with_list(Op::Unsqueeze, value, "axes", axes).output();
}

Value& Builder::transpose(Value& value, const Ints& order) {
  return std::ranges::is_sorted(order) ? value : emit(Op::Transpose, {&value}, {Attribute::of_ints("perm", order)});
}

Value& Builder::cast(Value& value, ElemType to) {
  return value.elem() == to ? value : emit(Op::Cast, {&value}, {Attribute::of_int("to", static_cast<int64_t>(to))});
}

Value& Builder::concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? *parts[0] : emit(Op::Concat, parts, {Attribute::of_int("axis", axis)});
}

Value& Builder::reduce(Op op, Value& value, const Ints& axes, bool keep_dims) {
  Attributes attributes{Attribute::of_int("keepdims", keep_dims ? 1 : 0)};
  if (axes.empty()) return emit(op, {&value}, std::move(attributes));
  return insert_with_list(op, value, "axes", axes, std::move(attributes)).output();
}

Value& Builder::slice(Value& value, const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps) {
  const bool strided = std::ranges::any_of(steps, [](int64_t step) { return step != 1; });
  if (opset() < 10 && !strided) {
    return emit(
        Op::Slice, {&value},
        {Attribute::of_ints("starts", starts), Attribute::of_ints("ends", ends), Attribute::of_ints("axes", axes)});
  }
  return emit(Op::Slice, {&value, &ints(starts), &ints(ends), &ints(axes), strided ? &ints(steps) : nullptr});
}

Node& Builder::split(Value& value, int64_t axis, const Ints& sizes) {
  return insert_with_list(Op::Split, value, "split", sizes, {Attribute::of_int("axis", axis)}, sizes.size());
}

std::optional<Ints> constant_reshape_target(const std::optional<Shape>& from, const Shape& to,
                                            std::optional<size_t> wildcard) {
  Ints target(to.size());
  std::vector<size_t> open;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const Dim dim = resolve(to[axis]);
    if (dim.is_constant() && dim.value() > 0) {
      target[axis] = dim.value();
    } else if (!from || axis >= from->size() || !proven_equal((*from)[axis], dim)) {
      open.push_back(axis);
    }
  }
  if (open.size() > 1) return std::nullopt;
  if (!open.empty()) wildcard = open[0];
  if (!wildcard || (open.empty() && constant_values(to))) return target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (axis != *wildcard && !proven_at_least(resolve(to[axis]), 1))
      return open.empty() ? std::optional(target) : std::nullopt;
  }
  target[*wildcard] = -1;
  return target;
}

Value* Builder::reshape_to(Value& value, const Shape& shape, std::optional<size_t> wildcard) {
  if (value.has_shape() && proven_equal(value.shape(), shape)) return &value;
  if (const auto dims = constant_values(shape)) {
    if (Value* reshaped = reshaped_constant(value, *dims)) return reshaped;
  }
  const auto target = constant_reshape_target(value.type.shape, shape, wildcard);
  const bool crosses_rank_0 = shape.empty() || value.is_scalar();
  const bool prefers_axes = crosses_rank_0 && legality().profile().wrap != WrapStyle::kReshape;
  if (value.has_shape() && (!target || prefers_axes || !can_emit(Op::Reshape))) {
    if (const auto axes = extra_unit_axes(value.shape(), shape); axes && can_emit(Op::Squeeze))
      return &squeeze(value, *axes);
    if (const auto axes = extra_unit_axes(shape, value.shape()); axes && can_emit(Op::Unsqueeze))
      return &unsqueeze(value, *axes);
  }
  return target ? &reshape(value, *target) : nullptr;
}

Value& Builder::floats(const std::vector<double>& values) {
  return constant(Tensor::from_doubles(ElemType::kFloat, {std::ssize(values)}, values));
}

Value& Builder::index(int64_t value) { return constant(Tensor::from_ints(ElemType::kInt64, {}, {&value, 1})); }

Value& Builder::gather(Value& value, Value& indices, int64_t axis) {
  return emit(Op::Gather, {&value, &indices}, {Attribute::of_int("axis", axis)});
}

Value& Builder::sizes(Value& value, size_t first, size_t end) {
  if (const auto fixed = constant_values(std::span(needed_shape(value)).subspan(first, end - first)))
    return ints(*fixed);
  if (opset_ < 15) return gather(emit(Op::Shape, {&value}), ints(axis_range(first, end)), 0);
  return emit(Op::Shape, {&value}, {Attribute::of_int("start", first), Attribute::of_int("end", end)});
}

Value& Builder::typed(Quantity term, Quantity beside) {
  return term.value != nullptr ? *term.value : scalar(needed_elem(*beside.value), term.number);
}

Value& Builder::binary(Op op, Quantity a, Quantity b) { return emit(op, {&typed(a, b), &typed(b, a)}); }

Value& Builder::where(Value& condition, Quantity a, Quantity b) {
  return emit(Op::Where, {&condition, &typed(a, b), &typed(b, a)});
}

Value& Builder::clip(Value& x, Quantity low, Quantity high) {
  if (opset_ >= 11 || low.value != nullptr || high.value != nullptr)
    return emit(Op::Clip, {&x, &typed(low, x), &typed(high, x)});
  return emit(Op::Clip, {&x},
              {Attribute::of_float("min", static_cast<float>(low.number)),
               Attribute::of_float("max", static_cast<float>(high.number))});
}

}  // namespace tensoropt
