// Changes in what an axis, an index or a size means.
#include <algorithm>

#include "passes/opset/step.h"

namespace tensoropt {
namespace {

void count_axes_from_front(Step& step) {
  Node& node = step.node;
  for (Attribute& attribute : node.attributes) {
    if (attribute.name != "axis" && attribute.name != "axes") continue;
    Ints axes = attribute.list<Ints>();
    const Value& counted = node.op == Op::Unsqueeze || node.op == Op::OneHot ? node.output() : node.input(0);
    for (int64_t& axis : axes) {
      if (axis < 0) axis = static_cast<int64_t>(needed_axis(axis, needed_shape(counted).size()));
    }
    if (attribute.name == "axes") std::ranges::sort(axes);
    attribute.values = std::move(axes);
  }
}

void count_slice_axes_from_front(Step& step) {
  Node& node = step.node;
  if (node.optional_input(3) == nullptr) return;
  Ints axes = needed_ints(node, 3);
  if (std::ranges::all_of(axes, [](int64_t axis) { return axis >= 0; })) return;
  for (int64_t& axis : axes) axis = static_cast<int64_t>(needed_axis(axis, needed_shape(node.input(0)).size()));
  node.set_input(3, &step.constant(Tensor::from_ints(node.input(3).elem(), {std::ssize(axes)}, axes)));
}

// Indices that are computed stay as they are: runtimes count negative ones from the back in every opset.
void count_indices_from_front(Step& step) {
  count_axes_from_front(step);
  Node& node = step.node;
  Value& indices = node.input(1);
  if (indices.constant() == nullptr || !is_integer(indices.elem())) return;
  Ints values = indices.data->ints();
  if (std::ranges::all_of(values, [](int64_t index) { return index >= 0; })) return;
  const size_t axis = needed_axis(node.int_attr("axis"), needed_shape(node.input(0)).size());
  for (int64_t& value : values) value = value < 0 ? 1 : 0;
  Value& is_negative = step.constant(Tensor::from_ints(indices.elem(), indices.data->dims, values));
  Value& size = step.cast(step.squeeze(step.sizes(node.input(0), axis, axis + 1), {0}), indices.elem());
  node.set_input(1, &step.emit(Op::Add, {&indices, &step.emit(Op::Mul, {&is_negative, &size})}));
}

void count_classes_from_front(Step& step) {
  count_axes_from_front(step);
  Node& node = step.node;
  Value& indices = step.cast(node.input(0), ElemType::kInt64);
  Value& depth = step.emit(Op::Reshape, {&step.cast(node.input(1), ElemType::kInt64), &step.ints({})});
  Value& is_negative = step.emit(Op::Less, {&indices, &step.scalar(ElemType::kInt64, 0)});
  Value& wrapped =
      step.emit(Op::Add, {&indices, &step.emit(Op::Mul, {&step.cast(is_negative, ElemType::kInt64), &depth})});
  // What is still negative is out of range, and must not count from the back once more.
  Value& beyond = step.emit(Op::Less, {&wrapped, &step.scalar(ElemType::kInt64, 0)});
  node.set_input(0, &step.cast(step.emit(Op::Where, {&beyond, &depth, &wrapped}), needed_elem(node.input(0))));
}

// Then working on the axis alone and on all from it onward are the same.
bool is_last_that_counts(const Value& input, int64_t axis) {
  if (axis == -1) return true;
  if (!input.has_shape()) return false;
  return element_count(std::span(input.shape()).subspan(needed_axis(axis, input.rank()) + 1)).is(1);
}

void softmax_on_one_axis(Step& step) {
  Node& node = step.node;
  Value& input = node.input(0);
  const Attribute axis = Attribute::of_int("axis", node.int_attr("axis"));
  node.set_attribute(axis);
  if (is_last_that_counts(input, node.int_attr("axis"))) return;
  Value& rows = step.emit(node.op, {&step.emit(Op::Flatten, {&input}, {axis})});
  Value& shape = input.has_shape() ? step.sizes(input, 0, input.rank()) : step.emit(Op::Shape, {&input});
  const bool may_be_empty = !input.has_shape() || !proven_at_least(element_count(input.shape()), 1);
  step.replace(step.emit(Op::Reshape, {&rows, &shape},
                         may_be_empty ? Attributes{Attribute::of_int("allowzero", 1)} : Attributes()));
}

void softmax_on_trailing_axes(Step& step) {
  Node& node = step.node;
  Value& input = node.input(0);
  const int64_t axis = node.int_attr("axis");
  node.set_attribute(Attribute::of_int("axis", axis));
  if (is_last_that_counts(input, axis)) return;
  Ints order = axis_range(0, needed_shape(input).size());
  std::swap(order[needed_axis(axis, order.size())], order.back());
  const Attributes swap{Attribute::of_ints("perm", order)};
  step.replace(step.emit(Op::Transpose, {&step.emit(node.op, {&step.emit(Op::Transpose, {&input}, swap)})}, swap));
}

void slice_the_shape(Step& step) {
  Node& node = step.node;
  const int64_t start = node.int_attr("start", 0);
  const int64_t end = node.int_attr("end", INT64_MAX);
  node.attributes.clear();
  if (start == 0 &&
      (end == INT64_MAX || (node.input(0).has_shape() && std::cmp_greater_equal(end, node.input(0).rank()))))
    return;
  step.replace(step.emit(Op::Slice, {&step.emit(Op::Shape, {&node.input(0)}), &step.ints({start}), &step.ints({end})}));
}

// Without allowzero, a 0 in the target copies the input's dim.
void reshape_without_allowzero(Step& step) {
  Node& node = step.node;
  const bool allows_zero = node.int_attr("allowzero") != 0;
  node.remove_attribute("allowzero");
  if (!allows_zero) return;
  const Value& input = node.input(0);
  if (input.has_shape() && proven_at_least(element_count(input.shape()), 1)) return;
  const Shape result = needed_shape(node.output());
  const auto& listed = node.input(1).type.elements;
  bool copies_right = true;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    copies_right &= proven_at_least(result[axis], 1) || (listed && axis < listed->size() && (*listed)[axis].is(-1)) ||
                    (input.has_shape() && axis < input.rank() && zero_implies_zero(result[axis], input.shape()[axis]));
  }
  if (copies_right) return;
  // Where the target has a 0 the input is empty, and can be given a 0 there to copy.
  Ints column(result.size(), 1);
  column[0] = -1;
  Value& repeats = step.cast(step.cast(node.input(1), ElemType::kBool), ElemType::kInt64);
  node.set_input(0, &step.emit(Op::Tile, {&step.emit(Op::Reshape, {&node.input(0), &step.ints(column)}), &repeats}));
}

void rename_scatter(Step& step, int64_t opset, Op op) {
  step.replace(step.insert(opset, op, step.node.inputs(), step.node.attributes).output());
}

void refuse_new_reductions(Step& step) {
  const std::string_view reduction = step.node.string_attr("reduction", "");
  if (reduction == "max" || reduction == "min") throw Refusal(cat("it has no reduction ", quote(reduction)));
}

}  // namespace

void add_axis_adapters(Adapters& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{Op::ArgMax,     Op::ArgMin,    Op::Compress,   Op::Concat,       Op::Flatten,         Op::Hardmax,
            Op::LogSoftmax, Op::ReduceL1,  Op::ReduceL2,   Op::ReduceLogSum, Op::ReduceLogSumExp, Op::ReduceMax,
            Op::ReduceMean, Op::ReduceMin, Op::ReduceProd, Op::ReduceSum,    Op::ReduceSumSquare, Op::Softmax,
            Op::Split,      Op::Squeeze,   Op::TopK,       Op::Unsqueeze},
           11,
           nullptr,
           count_axes_from_front},
          {{Op::Concat},
           4,
           [](Step& step) { step.node.set_attribute(Attribute::of_int("axis", step.node.int_attr("axis"))); },
           nullptr},
          {{Op::Gather}, 11, nullptr, count_indices_from_front},
          {{Op::Hardmax, Op::LogSoftmax, Op::Softmax}, 13, softmax_on_one_axis, softmax_on_trailing_axes},
          {{Op::OneHot}, 11, nullptr, count_classes_from_front},
          {{Op::Reshape}, 14, nullptr, reshape_without_allowzero},
          {{Op::Scatter},
           11,
           [](Step& step) { rename_scatter(step, 11, Op::ScatterElements); },
           count_indices_from_front},
          {{Op::ScatterElements},
           11,
           nullptr,
           [](Step& step) {
             count_indices_from_front(step);
             rename_scatter(step, 9, Op::Scatter);
           }},
          {{Op::ScatterElements, Op::ScatterND}, 18, nullptr, refuse_new_reductions},
          {{Op::Shape}, 15, nullptr, slice_the_shape},
          {{Op::Slice}, 11, nullptr, count_slice_axes_from_front},

      });
}

}  // namespace tensoropt
