#include "passes/builders.h"

#include <algorithm>

namespace tensoropt {
namespace {

// For operators whose list of integers moved from an attribute to the second input.
Node& emit_with_list(Rewriter& rewriter, Op op, Value& value, std::string_view name, const Ints& list,
                     Attributes attributes = {}, size_t outputs = 1) {
  const Schema* schema = find_schema("", name_of(op), rewriter.opset());
  if (schema == nullptr || schema->attribute(name) == nullptr)
    return rewriter.insert(op, {&value, &int_vector(rewriter, list)}, std::move(attributes), outputs);
  attributes.push_back(Attribute::of_ints(std::string(name), list));
  return rewriter.insert(op, {&value}, std::move(attributes), outputs);
}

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

Value& int_vector(Rewriter& rewriter, const Ints& values, ElemType elem) {
  return rewriter.constant(Tensor::from_ints(elem, {std::ssize(values)}, values));
}

Value& number(Rewriter& rewriter, ElemType elem, double value) {
  return rewriter.constant(Tensor::from_doubles(elem, {}, {&value, 1}));
}

Value* reshaped_constant(Rewriter& rewriter, Value& value, const Ints& dims) {
  constexpr uint64_t kCheapToCopy = 1024;
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || checked_count(dims) != tensor->count()) return nullptr;
  const bool is_copied = (value.is_pinned || value.uses().size() > 1) && tensor->byte_size() > kCheapToCopy;
  if (is_copied && !rewriter.spend(static_cast<int64_t>(tensor->byte_size()))) return nullptr;
  return &rewriter.constant(tensor->reshaped(dims));
}

Value& emit_reshape(Rewriter& rewriter, Value& value, const Ints& target) {
  return emit_with_list(rewriter, Op::Reshape, value, "shape", target).output();
}

Value& emit_squeeze(Rewriter& rewriter, Value& value, const Ints& axes) {
  return axes.empty() ? value : emit_with_list(rewriter, Op::Squeeze, value, "axes", axes).output();
}

Value& emit_unsqueeze(Rewriter& rewriter, Value& value, const Ints& axes) {
  return axes.empty() ? value : emit_with_list(rewriter, Op::Unsqueeze, value, "axes", axes).output();
}

Value& emit_transpose(Rewriter& rewriter, Value& value, const Ints& order) {
  return std::ranges::is_sorted(order) ? value
                                       : rewriter.emit(Op::Transpose, {&value}, {Attribute::of_ints("perm", order)});
}

Value& emit_cast(Rewriter& rewriter, Value& value, ElemType to) {
  return value.elem() == to ? value
                            : rewriter.emit(Op::Cast, {&value}, {Attribute::of_int("to", static_cast<int64_t>(to))});
}

Value& emit_concat(Rewriter& rewriter, const Values& parts, int64_t axis) {
  return parts.size() == 1 ? *parts[0] : rewriter.emit(Op::Concat, parts, {Attribute::of_int("axis", axis)});
}

Value& emit_reduction(Rewriter& rewriter, Op op, Value& value, const Ints& axes, bool keep_dims) {
  Attributes attributes{Attribute::of_int("keepdims", keep_dims ? 1 : 0)};
  if (axes.empty()) return rewriter.emit(op, {&value}, std::move(attributes));
  return emit_with_list(rewriter, op, value, "axes", axes, std::move(attributes)).output();
}

Value& emit_slice(Rewriter& rewriter, Value& value, const Ints& starts, const Ints& ends, const Ints& axes,
                  const Ints& steps) {
  const bool strided = std::ranges::any_of(steps, [](int64_t step) { return step != 1; });
  if (rewriter.opset() < 10 && !strided) {
    return rewriter.emit(
        Op::Slice, {&value},
        {Attribute::of_ints("starts", starts), Attribute::of_ints("ends", ends), Attribute::of_ints("axes", axes)});
  }
  return rewriter.emit(Op::Slice, {&value, &int_vector(rewriter, starts), &int_vector(rewriter, ends),
                                   &int_vector(rewriter, axes), strided ? &int_vector(rewriter, steps) : nullptr});
}

Node& emit_split(Rewriter& rewriter, Value& value, int64_t axis, const Ints& sizes) {
  return emit_with_list(rewriter, Op::Split, value, "split", sizes, {Attribute::of_int("axis", axis)}, sizes.size());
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

Value* emit_reshape_to(Rewriter& rewriter, Value& value, const Shape& shape, std::optional<size_t> wildcard) {
  if (value.has_shape() && proven_equal(value.shape(), shape)) return &value;
  if (const auto dims = constant_values(shape)) {
    if (Value* constant = reshaped_constant(rewriter, value, *dims)) return constant;
  }
  const auto target = constant_reshape_target(value.type.shape, shape, wildcard);
  const bool crosses_rank_0 = shape.empty() || value.is_scalar();
  const bool prefers_axes = crosses_rank_0 && rewriter.legality().profile().wrap != WrapStyle::kReshape;
  if (value.has_shape() && (!target || prefers_axes || !rewriter.can_emit(Op::Reshape))) {
    if (const auto axes = extra_unit_axes(value.shape(), shape); axes && rewriter.can_emit(Op::Squeeze))
      return &emit_squeeze(rewriter, value, *axes);
    if (const auto axes = extra_unit_axes(shape, value.shape()); axes && rewriter.can_emit(Op::Unsqueeze))
      return &emit_unsqueeze(rewriter, value, *axes);
  }
  return target ? &emit_reshape(rewriter, value, *target) : nullptr;
}

}  // namespace tensoropt
