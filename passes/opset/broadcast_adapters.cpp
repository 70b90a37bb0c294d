// Between NumPy's broadcasting and that of opset 6, where only the second operand stretches, over a run of axes.
#include <algorithm>

#include "passes/lower/tiling.h"
#include "passes/opset/step.h"

namespace tensoropt {
namespace {

bool has_one_element(const Value& value) { return value.has_shape() && element_count(value.shape()).is(1); }

Value& sizes_at_rank(Step& step, Value& value, size_t rank) {
  const size_t own = needed_shape(value).size();
  Value& sizes = step.sizes(value, 0, own);
  return own >= rank ? sizes : step.concat({&step.ints(Ints(rank - own, 1)), &sizes});
}

// The value in the shape that it and `other` broadcast to.
Value& stretched(Step& step, Value& value, Value& other) {
  const Shape result = broadcast(needed_shape(value), needed_shape(other));
  return tiled(step, at_rank(step, value, result.size()), result,
               [&]() -> Value& { return sizes_at_rank(step, other, result.size()); });
}

struct AlignedOperand {
  Value* value;
  size_t axis;
};

// The value as a run of the result's axes, which may have to reach the last. `sizes` computes those of a run.
AlignedOperand as_run(Step& step, Value& value, const Shape& result, bool must_be_suffix,
                      const std::function<Value&(size_t, size_t)>& sizes) {
  const Shape shape = needed_shape(value);
  if (shape.size() > result.size()) throw Refusal(cat(quote(value.name), " has too high a rank"));
  const size_t offset = result.size() - shape.size();
  if (proven_equal(shape, std::span(result).subspan(offset))) return {&value, offset};
  size_t first = 0;
  size_t end = shape.size();
  while (first < end && shape[first].is(1)) ++first;
  while (first < end && shape[end - 1].is(1) && !must_be_suffix) --end;
  Ints outside = axis_range(0, first);
  std::ranges::copy(axis_range(end, shape.size()), std::back_inserter(outside));
  Value& run = tiled(step, step.squeeze(value, outside), std::span(result).subspan(offset + first, end - first),
                     [&]() -> Value& { return sizes(offset + first, offset + end); });
  return {&run, offset + first};
}

void read_flag(Step& step) {
  Node& node = step.node;
  const bool broadcasts = node.int_attr("broadcast", 0) != 0;
  // Caffe2 writes -1 for no axis.
  const int64_t axis = node.int_attr("axis", -1);
  node.remove_attribute("broadcast");
  node.remove_attribute("axis");
  if (!broadcasts) return;
  Value& first = node.input(0);
  Value& second = node.input(1);
  if (has_one_element(second)) {
    const bool raises_rank = first.has_shape() ? second.rank() > first.rank() : second.rank() > 0;
    if (raises_rank) node.set_input(1, &step.squeeze(second, axis_range(0, second.rank())));
  } else if (axis != -1) {
    const size_t start = needed_axis(axis, needed_shape(first).size());
    if (start + needed_shape(second).size() > first.rank())
      throw Refusal("its second operand does not fit at its axis");
    node.set_input(1, &step.unsqueeze(second, axis_range(second.rank(), first.rank() - start)));
  }
}

bool has_result_shape(const Value& operand, const Value& other) {
  return other.is_scalar() || (operand.has_shape() && other.has_shape() &&
                               proven_equal(operand.shape(), broadcast(operand.shape(), other.shape())));
}

void write_flag(Step& step) {
  Node& node = step.node;
  Value* first = &node.input(0);
  Value* second = &node.input(1);
  if (first == second || (first->has_shape() && second->has_shape() && proven_equal(first->shape(), second->shape())))
    return;
  const bool compares = node.op == Op::Less || node.op == Op::Greater;
  if (!has_result_shape(*first, *second) && has_result_shape(*second, *first) &&
      (compares || has_trait(node.op, kCommutative))) {
    std::swap(first, second);
    if (compares) node.op_type = node.op == Op::Less ? "Greater" : "Less";
  }
  node.set_inputs({first, second});
  node.set_attribute(Attribute::of_int("broadcast", 1));
  if (second->is_scalar()) return;
  const Shape result = broadcast(needed_shape(*first), needed_shape(*second));
  Value& whole = stretched(step, *first, *second);
  node.set_input(0, &whole);
  if (has_one_element(*second)) return;
  const AlignedOperand run = as_run(step, *second, result, false,
                                    [&](size_t from, size_t to) -> Value& { return step.sizes(whole, from, to); });
  node.set_input(1, run.value);
  if (run.value->rank() == result.size()) {
    node.remove_attribute("broadcast");
  } else {
    node.set_attribute(Attribute::of_int("axis", run.axis));
  }
}

void write_gemm_flag(Step& step) {
  Node& node = step.node;
  const Shape result = needed_shape(node.output());
  if (!has_one_element(node.input(2))) {
    const auto sizes = [&](size_t first, size_t) -> Value& {
      const size_t row_axis = node.int_attr("transA") != 0 ? 1 : 0;
      const size_t column_axis = node.int_attr("transB") != 0 ? 0 : 1;
      Value& columns = step.sizes(node.input(1), column_axis, column_axis + 1);
      return first == 1 ? columns : step.concat({&step.sizes(node.input(0), row_axis, row_axis + 1), &columns});
    };
    node.set_input(2, as_run(step, node.input(2), result, true, sizes).value);
  }
  node.set_attribute(Attribute::of_int("broadcast", 1));
}

// A vector of slopes has one for each channel, where NumPy would match it with the last axis.
void read_slopes(Step& step) {
  Value& input = step.node.input(0);
  Value& slope = step.node.input(1);
  if (has_one_element(slope) || needed_shape(slope).size() != 1 || needed_shape(input).size() <= 2) return;
  if (!proven_different(slope.shape()[0], input.shape()[1]))
    step.node.set_input(1, &step.unsqueeze(slope, axis_range(1, input.rank() - 1)));
}

void write_slopes(Step& step) {
  Value& input = step.node.input(0);
  Value& slope = step.node.input(1);
  if (has_one_element(slope)) return;
  const size_t rank = needed_shape(input).size();
  const Shape shape = needed_shape(slope);
  bool per_channel = rank >= 2 && shape.size() <= rank && shape.size() + 1 >= rank;
  for (size_t axis = 0; per_channel && axis < rank; ++axis)
    per_channel = proven_equal(aligned_dim(shape, axis, rank), axis == 1 ? input.shape()[1] : 1);
  if (!per_channel) return step.node.set_input(1, &stretched(step, slope, input));
  Ints others = axis_range(0, shape.size());
  others.erase(others.begin() + static_cast<ptrdiff_t>(shape.size() + 1 - rank));
  step.node.set_input(1, &step.squeeze(slope, others));
}

void give_one_shape(Step& step) {
  Node& node = step.node;
  for (size_t i = 1; i < node.inputs().size(); ++i) node.set_input(0, &stretched(step, node.input(0), node.input(i)));
  const Shape result = node.inputs().size() > 1 ? needed_shape(node.output()) : Shape();
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    const auto sizes = [&]() -> Value& { return step.sizes(node.input(0), 0, result.size()); };
    node.set_input(i, &tiled(step, at_rank(step, node.input(i), result.size()), result, sizes));
  }
}

}  // namespace

void add_broadcast_adapters(Adapters& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{Op::Add, Op::And, Op::Div, Op::Equal, Op::Greater, Op::Less, Op::Mul, Op::Or, Op::Pow, Op::Sub, Op::Xor},
           7,
           read_flag,
           write_flag},
          {{Op::Gemm}, 7, [](Step& step) { step.node.remove_attribute("broadcast"); }, write_gemm_flag},
          {{Op::PRelu}, 7, read_slopes, write_slopes},
          {{Op::Max, Op::Mean, Op::Min, Op::Sum}, 8, nullptr, give_one_shape},

      });
}

}  // namespace tensoropt
