// Operators that rearrange or repeat a whole tensor.
#include <algorithm>

#include "ir/node_queries.h"
#include "ir/shapes/rules.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Where a computed entry is 0, Reshape copies the input's dim instead. Whether the result is the entry even then.
bool survives_zero(const Shape& target, size_t axis, const Shape* input) {
  if (input == nullptr) return false;
  if (axis >= input->size() || zero_implies_zero(target[axis], (*input)[axis])) return true;
  // If the input is empty then, and no other dim can be 0, the copied dim must be.
  for (size_t other = 0; other < target.size(); ++other) {
    if (other != axis && !proven_at_least(target[other], 1)) return false;
  }
  return zero_implies_zero(target[axis], element_count(*input));
}

Dim reshaped_dim(ShapeContext& context, const Shape& target, size_t axis, bool has_wildcard) {
  const Dim entry = target[axis];
  const bool zero_copies = context.node().int_attr("allowzero", 0) == 0;
  const Shape* input = context.shape(0);
  if (entry.is(0) && zero_copies) {
    if (input != nullptr && axis >= input->size()) context.fail(cat("the input has no axis ", axis, " to copy"));
    return input != nullptr ? (*input)[axis] : context.fresh(axis);
  }
  if (entry.is_constant() || proven_at_least(entry, 1)) return entry;
  const bool is_size = proven_at_least(entry, 0) || (has_wildcard && !entry.is_unknown());
  if (is_size && (!zero_copies || survives_zero(target, axis, input))) return entry;
  context.engine().doubt(entry);
  return context.fresh(axis);
}

void infer_reshape(ShapeContext& context) {
  const Ints* listed = context.node().ints_attr("shape");
  const auto target = listed != nullptr ? Shape(listed->begin(), listed->end()) : context.shape_operand(1);
  if (!target) return;
  const auto wildcards = std::ranges::count(*target, Dim(-1));
  if (wildcards > 1) context.fail("its target has more than one -1");
  Shape result(target->size(), 1);
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if ((*target)[axis].is(-1)) continue;
    result[axis] = reshaped_dim(context, *target, axis, wildcards == 1);
    // Beside a 0, the -1 could be anything.
    context.require_at_least(result[axis], wildcards);
  }
  const Dim count = context.shape(0) != nullptr ? element_count(*context.shape(0)) : Dim::unknown();
  if (wildcards == 1) {
    const Dim rest = element_count(result);
    result[static_cast<size_t>(std::ranges::find(*target, Dim(-1)) - target->begin())] = floor_div(count, rest);
  }
  if (!context.engine().pool().learn_equal(count, element_count(result))) {
    context.fail(cat("its ", count, " elements do not fit the shape ", *target));
  }
  context.set_shape(std::move(result));
}

void infer_squeeze(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  const IntsParameter axes = ints_parameter(context.node(), "axes", 1);
  if (axes.is_given && !axes.values) {
    const auto count = context.shape_operand(1);
    if (count && !count->empty() && count->size() <= input->size()) context.set_rank(input->size() - count->size());
    return;
  }
  const bool listed = axes.values && !axes.values->empty();
  const auto mask = axis_mask(axes.values.value_or(Ints()), input->size());
  if (!mask) return;
  Shape result;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    const Dim dim = (*input)[axis];
    if ((*mask)[axis]) {
      context.require_equal(dim, 1);
    } else if (listed || proven_different(dim, 1)) {
      result.push_back(dim);
    } else if (!dim.is(1) || axes.is_given) {
      // The rank depends on the size; and ONNX and its runtime disagree on what an empty list of axes does.
      return;
    }
  }
  context.set_shape(std::move(result));
}

void infer_unsqueeze(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  const auto axes = ints_parameter(context.node(), "axes", 1).values;
  if (!axes) {
    if (const auto count = context.shape_operand(1)) context.set_rank(input->size() + count->size());
    return;
  }
  const auto mask = axis_mask(*axes, input->size() + axes->size());
  if (!mask) context.fail(cat("its axes [", join(*axes, ","), "] repeat or are out of range"));
  Shape result;
  auto next = input->begin();
  for (const bool inserted : *mask) result.push_back(inserted ? 1 : *next++);
  context.set_shape(std::move(result));
}

void infer_flatten(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return context.set_rank(2);
  const int64_t axis = context.node().int_attr("axis");
  // ONNX Runtime takes the default axis on a scalar, although it is out of range.
  if (input->empty()) return context.set_shape(Shape{1, 1});
  const size_t split = axis == std::ssize(*input) ? input->size() : context.require_axis(axis, input->size());
  context.set_shape(
      Shape{element_count(std::span(*input).first(split)), element_count(std::span(*input).subspan(split))});
}

void infer_transpose(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) {
    if (const Ints* listed = context.node().ints_attr("perm")) context.set_rank(listed->size());
    return;
  }
  const auto order = permutation(context.node(), input->size());
  if (!order) context.fail("its perm is not a permutation of the axes");
  Shape result;
  for (const int64_t axis : *order) result.push_back((*input)[static_cast<size_t>(axis)]);
  context.set_shape(std::move(result));
}

void infer_expand(ShapeContext& context) {
  const auto target = context.shape_operand(1);
  if (target && context.shape(0) != nullptr) context.set_shape(context.broadcast_shapes(*context.shape(0), *target));
}

void infer_tile(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  context.set_rank(input->size());
  const auto repeats = context.shape_operand(1);
  if (context.node().version() < 6 || !repeats) return;
  if (repeats->size() != input->size()) context.fail("it needs one repeat for each axis");
  std::ranges::transform(*input, *repeats, context.output().shape->begin(), std::multiplies());
}

void infer_pad(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  context.set_rank(input->size());
  const auto amounts = pad_amounts(context.node(), input->size());
  for (size_t axis = 0; amounts && axis < input->size(); ++axis) {
    (*context.output().shape)[axis] = (*input)[axis] + (*amounts)[axis] + (*amounts)[input->size() + axis];
  }
}

}  // namespace

void add_reshaping_rules(ShapeRules& rules) {
  rules.add({Op::Reshape}, infer_reshape);
  rules.add({Op::Squeeze}, infer_squeeze);
  rules.add({Op::Unsqueeze}, infer_unsqueeze);
  rules.add({Op::Flatten}, infer_flatten);
  rules.add({Op::Transpose}, infer_transpose);
  rules.add({Op::Expand}, infer_expand);
  rules.add({Op::Tile}, infer_tile);
  rules.add({Op::Pad}, infer_pad);
}

}  // namespace tensoropt
