// Follows the elements of small tensors through the operators that only move them.
#include <algorithm>

#include "ir/node_queries.h"
#include "ir/shapes/rules.h"
#include "ir/shapes/small_tensor.h"

namespace tensoropt {
namespace {

using Source = std::function<Dim(const Ints&)>;

Source gathered(const ShapeContext& context) {
  const Type& data = context.type(0);
  const auto axis = static_cast<ptrdiff_t>(context.require_axis(context.node().int_attr("axis"), data.shape->size()));
  const auto index_rank = std::ssize(*context.shape(1));
  return [&, axis, index_rank](const Ints& index) {
    const Dim chosen = element_at(context.type(1), Ints(index.begin() + axis, index.begin() + axis + index_rank));
    if (!chosen.is_constant()) return Dim::unknown();
    Ints source(index.begin(), index.begin() + axis);
    source.push_back(chosen.value() < 0 ? chosen.value() + data.shape->begin()[axis].value() : chosen.value());
    source.insert(source.end(), index.begin() + axis + index_rank, index.end());
    return element_at(data, source);
  };
}

Source sliced(const ShapeContext& context) {
  const Type& data = context.type(0);
  const auto axes = slice_axes(context.node(), data.shape->size());
  if (!axes) return nullptr;
  return [&, axes](Ints index) {
    for (const SliceAxis& slice : *axes) {
      const Dim position = slice_extent(slice, (*data.shape)[slice.axis]).first + slice.step * index[slice.axis];
      if (!position.is_constant()) return Dim::unknown();
      index[slice.axis] = position.value();
    }
    return element_at(data, index);
  };
}

Source concatenated(const ShapeContext& context) {
  for (const Type* input : context.types()) {
    if (!small_dims(*input) || !input->denominator.is(1)) return nullptr;
  }
  const size_t axis = context.require_axis(context.node().int_attr("axis"), context.shape(0)->size());
  return [&, axis](Ints index) {
    for (const Type* input : context.types()) {
      if (index[axis] < (*input->shape)[axis].value()) return element_at(*input, index);
      index[axis] -= (*input->shape)[axis].value();
    }
    return Dim::unknown();
  };
}

Source transposed(const ShapeContext& context) {
  return [&, order = permutation(context.node(), context.shape(0)->size()).value()](const Ints& index) {
    Ints source(index.size());
    for (size_t axis = 0; axis < index.size(); ++axis) source[static_cast<size_t>(order[axis])] = index[axis];
    return element_at(context.type(0), source);
  };
}

Source source_of(const ShapeContext& context) {
  switch (context.node().op) {
    case Op::Gather: return gathered(context);
    case Op::Slice: return sliced(context);
    case Op::Concat: return concatenated(context);
    case Op::Transpose: return transposed(context);
    case Op::Expand: return [&](const Ints& index) { return element_at(context.type(0), index); };
    case Op::Tile:
      return [&](Ints index) {
        for (size_t axis = 0; axis < index.size(); ++axis) index[axis] %= (*context.shape(0))[axis].value();
        return element_at(context.type(0), index);
      };
    default: return nullptr;
  }
}

void track_split(ShapeContext& context) {
  const size_t axis = context.require_axis(context.node().int_attr("axis"), context.shape(0)->size());
  int64_t offset = 0;
  for (size_t i = 0; i < context.output_count(); ++i) {
    const auto dims = small_dims(context.output(i));
    if (!dims) return;
    context.output(i).denominator = context.type(0).denominator;
    context.output(i).elements = generate_elements(*dims, [&](Ints index) {
      index[axis] += offset;
      return element_at(context.type(0), index);
    });
    offset += (*dims)[axis];
  }
}

}  // namespace

void track_moved_elements(ShapeContext& context) {
  const Op op = context.node().op;
  const Type& data = context.type(0);
  const bool any_known = op == Op::Concat && std::ranges::any_of(context.types(), [](const Type* input) {
                           return input->elements.has_value();
                         });
  if (!data.elements && !any_known) return;
  if (op == Op::Split) return track_split(context);
  const auto dims = small_dims(context.output());
  if (!dims) return;
  if (has_trait(op, kReshaping)) {
    if (checked_count(*dims) != std::ssize(*data.elements)) return;
    context.output().elements = data.elements;
  } else if (const Source source = source_of(context)) {
    context.output().elements = generate_elements(*dims, source);
  } else {
    return;
  }
  context.output().denominator = data.denominator;
}

}  // namespace tensoropt
