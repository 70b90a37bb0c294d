// Operators that select, join or split elements.
#include <algorithm>

#include "ir/node_queries.h"
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

void infer_concat(ShapeContext& context) {
  const auto is_empty = [](const Shape* shape) { return shape != nullptr && std::ranges::count(*shape, Dim(0)) > 0; };
  const Shape* model = nullptr;
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (model == nullptr || (is_empty(model) && context.shape(i) != nullptr && !is_empty(context.shape(i))))
      model = context.shape(i);
  }
  if (model == nullptr) return;
  Shape result = *model;
  const size_t axis = context.require_axis(context.node().int_attr("axis"), result.size());
  result[axis] = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    const Shape* shape = context.shape(i);
    bool fits = shape != nullptr && shape->size() == result.size();
    bool is_alike = fits;
    for (size_t other = 0; fits && other < result.size(); ++other) {
      const Relation relation = other == axis ? Relation::kEqual : compare(result[other], (*shape)[other]);
      fits = relation != Relation::kDifferent;
      is_alike &= relation == Relation::kEqual;
    }
    // ONNX Runtime passes over an empty input of any shape, and PyTorch exports rely on that. So one proves nothing.
    if (!fits && (is_empty(shape) || is_empty(model))) return;
    if (!fits && shape != nullptr) context.fail("its inputs differ outside the axis");
    const bool counts = fits && (!is_empty(shape) || is_alike || (*shape)[axis].is(0));
    result[axis] = result[axis] + (counts ? (*shape)[axis] : Dim::unknown());
    for (size_t other = 0; fits && !is_empty(shape) && other < result.size(); ++other) {
      if (other != axis) result[other] = context.require_equal(result[other], (*shape)[other]);
    }
  }
  context.set_shape(std::move(result));
}

Shape split_sizes(const ShapeContext& context, Dim total) {
  const Node& node = context.node();
  const auto parts = static_cast<int64_t>(context.output_count());
  const Ints* listed = node.ints_attr("split");
  if (listed != nullptr && !listed->empty()) return {listed->begin(), listed->end()};
  if (context.has(1)) return context.shape_operand(1).value_or(Shape());
  if (node.attribute("num_outputs") == nullptr) return Shape(context.output_count(), floor_div(total, parts));
  Shape sizes(context.output_count(), ceil_div(total, parts));
  sizes.back() = total - sizes[0] * (parts - 1);
  return node.int_attr("num_outputs", 0) == parts ? sizes : Shape();
}

void infer_split(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  const size_t axis = context.require_axis(context.node().int_attr("axis"), input->size());
  Shape sizes = split_sizes(context, (*input)[axis]);
  if (sizes.size() != context.output_count()) sizes.assign(context.output_count(), Dim::unknown());
  Dim total = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    context.set_shape(*input, i);
    (*context.output(i).shape)[axis] = sizes[i];
    total = total + sizes[i];
  }
  context.require_equal((*input)[axis], total);
}

void infer_slice(ShapeContext& context) {
  const Shape* input = context.shape(0);
  if (input == nullptr) return;
  const auto axes = slice_axes(context.node(), input->size());
  if (!axes) return context.set_rank(input->size());
  Shape result = *input;
  for (const SliceAxis& slice : *axes) {
    result[slice.axis] = slice_extent(slice, (*input)[slice.axis]).count;
    if (!result[slice.axis].is_unknown()) continue;
    context.engine().doubt(slice.start);
    context.engine().doubt(slice.end);
  }
  context.set_shape(std::move(result));
}

void infer_gather(ShapeContext& context) {
  const Shape* data = context.shape(0);
  const Shape* indices = context.shape(1);
  if (data == nullptr || indices == nullptr) return;
  const auto axis = static_cast<ptrdiff_t>(context.require_axis(context.node().int_attr("axis"), data->size()));
  for (const Dim index : context.type(1).elements.value_or(Shape())) {
    if (!index.is_constant() || index.value() > INT32_MAX || index.value() < INT32_MIN) continue;
    context.require_at_least(data->begin()[axis], index.value() < 0 ? -index.value() : index.value() + 1);
  }
  Shape result(data->begin(), data->begin() + axis);
  result.insert(result.end(), indices->begin(), indices->end());
  result.insert(result.end(), data->begin() + axis + 1, data->end());
  context.set_shape(std::move(result));
}

void infer_gather_nd(ShapeContext& context) {
  const Shape* data = context.shape(0);
  const Dim depth = context.dim(1, -1) + context.node().int_attr("batch_dims", 0);
  if (data == nullptr || !depth.is_constant() || depth.value() < 0 || depth.value() > std::ssize(*data)) return;
  Shape result(context.shape(1)->begin(), context.shape(1)->end() - 1);
  result.insert(result.end(), data->begin() + depth.value(), data->end());
  context.set_shape(std::move(result));
}

void infer_top_k(ShapeContext& context) {
  if (context.shape(0) == nullptr) return;
  Shape result = *context.shape(0);
  const size_t axis = context.require_axis(context.node().int_attr("axis"), result.size());
  const Dim count = context.has(1) ? context.scalar_operand(1) : context.node().int_attr("k", 0);
  result[axis] = count.is_unknown() ? context.fresh(axis) : count;
  context.set_shape(result, 0);
  context.set_shape(result, 1);
}

void infer_compress(ShapeContext& context) {
  if (context.node().attribute("axis") == nullptr) return context.set_rank(1);
  if (context.shape(0) == nullptr) return;
  Shape result = *context.shape(0);
  result[context.require_axis(context.node().int_attr("axis"), result.size())] = Dim::unknown();
  context.set_shape(std::move(result));
}

void infer_one_hot(ShapeContext& context) {
  if (context.shape(0) == nullptr) return;
  Shape result = *context.shape(0);
  const size_t axis = context.require_axis(context.node().int_attr("axis"), result.size() + 1);
  result.insert(result.begin() + static_cast<ptrdiff_t>(axis), context.scalar_operand(1));
  context.set_shape(std::move(result));
}

}  // namespace

void add_indexing_rules(ShapeRules& rules) {
  rules.add({Op::Concat}, infer_concat);
  rules.add({Op::Split}, infer_split);
  rules.add({Op::Slice}, infer_slice);
  rules.add({Op::Gather}, infer_gather);
  rules.add({Op::GatherND}, infer_gather_nd);
  rules.add({Op::GatherElements}, [](ShapeContext& context) { context.set_shape(context.type(1).shape); });
  rules.add({Op::Scatter, Op::ScatterElements, Op::ScatterND, Op::TensorScatter, Op::Trilu, Op::ReverseSequence},
            same_as_first_input);
  rules.add({Op::TopK}, infer_top_k);
  rules.add({Op::Compress}, infer_compress);
  rules.add({Op::OneHot}, infer_one_hot);
  rules.add({Op::NonZero}, [](ShapeContext& context) {
    // For a scalar, ONNX says 0 rows and its runtime gives 1.
    const bool ranked = context.shape(0) != nullptr && !context.shape(0)->empty();
    context.set_shape(Shape{ranked ? std::ssize(*context.shape(0)) : Dim::unknown(), Dim::unknown()});
  });
  rules.add({Op::NonMaxSuppression}, [](ShapeContext& context) { context.set_shape(Shape{Dim::unknown(), 3}); });
}

}  // namespace tensoropt
