// Reductions, Softmax, and finding the largest elements.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

// Another reduction over the node's axes.
Value& reduced(const Node& node, Builder& b, Op op, Value& x) {
  return b.emit(op, {&x, node.optional_input(1)}, node.attributes);
}

// None if it reduces nothing.
Ints axes_of(const Node& node) {
  if (node.op == Op::GlobalAveragePool || node.op == Op::GlobalMaxPool) return axis_range(2, rank_of(node.input(0)));
  if (node.optional_input(1) != nullptr) needed_ints(node, 1);
  const auto mask = reduced_axes(node, rank_of(node.input(0)));
  if (!mask) throw Refusal("its axes are out of range or repeated");
  return listed_axes(*mask);
}

bool keeps_dims(const Node& node) {
  return node.schema->attribute("keepdims") == nullptr || node.int_attr("keepdims") != 0;
}

// The input as a matrix whose rows are reduced.
struct Rows {
  Rows(const Node& node, Builder& b) {
    Value& x = node.input(0);
    const Ints axes = axes_of(node);
    Ints order;
    for (int64_t axis = 0; std::cmp_less(axis, x.rank()); ++axis) {
      const bool is_reduced = std::ranges::count(axes, axis) > 0;
      (is_reduced ? length : count) = (is_reduced ? length : count) * extent(x, axis);
      if (!is_reduced) order.push_back(axis);
      if (!is_reduced || keeps_dims(node)) result.push_back(is_reduced ? 1 : extent(x, axis));
    }
    order.insert(order.end(), axes.begin(), axes.end());
    ordered = &b.transpose(x, order);
  }

  Value* ordered;
  Extent count = 1;
  Extent length = 1;
  Extents result;
};

void require_elements(const Extent& length) {
  if (!proven_at_least(length.dim(), 1))
    throw Refusal("the number of elements that it reduces, which may be 0, must be a constant");
}

Value& in_floats(Builder& b, Value& x) { return holds_floats(x) ? x : b.cast(x, ElemType::kDouble); }

Spelled reduction_by_sum(const Node& node, Builder& b) {
  Value& x = node.input(0);
  if (node.op == Op::ReduceL1) return reduced(node, b, Op::ReduceSum, b.abs(x));
  if (node.op == Op::ReduceSumSquare) return reduced(node, b, Op::ReduceSum, b.mul(x, x));
  // The squares of half floats overflow from 256.
  Value& wide = is_half(needed_elem(x)) ? b.cast(x, ElemType::kFloat) : in_floats(b, x);
  if (node.op == Op::ReduceLogSum) return b.cast(b.log(reduced(node, b, Op::ReduceSum, wide)), x.elem());
  return b.cast(b.sqrt(reduced(node, b, Op::ReduceSum, b.mul(wide, wide))), x.elem());
}

// An infinite maximum is clipped, since subtracting it would give NaN.
Spelled log_sum_exp_by_sum(const Node& node, Builder& b) {
  const Ints axes = axes_of(node);
  if (axes.empty()) return node.input(0);
  Value& x = in_floats(b, node.input(0));
  Value& top = b.clip(b.reduce(Op::ReduceMax, x, axes), -largest_finite(x.elem()), largest_finite(x.elem()));
  Value& result = b.add(b.log(b.reduce(Op::ReduceSum, b.exp(b.sub(x, top)), axes)), top);
  return b.cast(b.squeeze(result, keeps_dims(node) ? Ints() : axes), node.input(0).elem());
}

Spelled mean_by_sum(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  const Rows rows(node, b);
  if (!is_float(elem)) require_elements(rows.length);
  Value& x = b.cast(node.input(0), is_half(elem) ? ElemType::kFloat : elem);
  // ONNX Runtime gives 0 for the mean of nothing.
  const Extent count(max(rows.length.dim(), 1),
                     [length = rows.length](Builder& at) -> Value& { return at.max(length.vector(at), 1); });
  return b.cast(b.div(reduced(node, b, Op::ReduceSum, x), count.scalar(b, x.elem())), elem);
}

Spelled sum_by_mean(const Node& node, Builder& b) {
  if (!holds_floats(node.input(0))) return {};
  const Rows rows(node, b);
  require_elements(rows.length);
  return b.mul(reduced(node, b, Op::ReduceMean, node.input(0)), rows.length.scalar(b, node.input(0).elem()));
}

Spelled sum_by_matmul(const Node& node, Builder& b) {
  const Rows rows(node, b);
  Value& ones = expand(b, b.scalar(needed_elem(node.input(0)), 1), {rows.length, 1});
  return reshape(b, b.matmul(reshape(b, *rows.ordered, {rows.count, rows.length}), ones), rows.result);
}

Spelled reduction_by_pool(const Node& node, Builder& b) {
  if (!holds_floats(node.input(0))) return {};
  const Rows rows(node, b);
  require_elements(rows.length);
  require_elements(rows.count);
  Value& image = reshape(b, *rows.ordered, {1, rows.count, rows.length, 1});
  return reshape(b, b.emit(node.op == Op::ReduceMean ? Op::GlobalAveragePool : Op::GlobalMaxPool, {&image}),
                 rows.result);
}

Spelled reduce_min_max_by_other(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  const Op other = node.op == Op::ReduceMin ? Op::ReduceMax : Op::ReduceMin;
  if (is_float(elem)) return b.neg(reduced(node, b, other, b.neg(node.input(0))));
  if (elem == ElemType::kBool) return b.is_not(reduced(node, b, other, b.is_not(node.input(0))));
  Value& all_ones = b.constant(Tensor::from_ints(elem, {}, Ints{-1}));
  return b.sub(all_ones, reduced(node, b, other, b.sub(all_ones, node.input(0))));
}

Spelled any_all_by_numbers(const Node& node, Builder& b) {
  if (needed_elem(node.input(0)) != ElemType::kBool) return {};
  return b.greater(reduced(node, b, node.op, b.cast(node.input(0), ElemType::kInt32)), 0);
}

Spelled one_reduction_for_each_axis(const Node& node, Builder& b) {
  const Ints axes = axes_of(node);
  if (axes.empty()) return node.input(0);
  if (node.op == Op::ReduceMean && !holds_floats(node.input(0))) return {};
  Value* result = &node.input(0);
  for (const int64_t axis : axes) result = &b.reduce(node.op, *result, {axis});
  return b.squeeze(*result, keeps_dims(node) ? Ints() : axes);
}

Spelled reduction_on_last_axis(const Node& node, Builder& b) {
  const Rows rows(node, b);
  return reshape(b, b.reduce(node.op, reshape(b, *rows.ordered, {rows.count, rows.length}), {1}), rows.result);
}

Spelled global_pool_by_reduction(const Node& node, Builder& b) {
  return b.reduce(node.op == Op::GlobalMaxPool ? Op::ReduceMax : Op::ReduceMean, node.input(0), axes_of(node));
}

Spelled global_pool_by_pool(const Node& node, Builder& b) {
  Ints kernel;
  for (const int64_t axis : axes_of(node)) kernel.push_back(needed_size(node.input(0), axis));
  return b.emit(node.op == Op::GlobalMaxPool ? Op::MaxPool : Op::AveragePool, {&node.input(0)},
                {Attribute::of_ints("kernel_shape", kernel)});
}

Spelled softmax_by_exp(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Ints axis{x.has_shape() ? static_cast<int64_t>(axis_of(node, x)) : node.int_attr("axis")};
  Value& shifted = b.sub(x, b.reduce(Op::ReduceMax, x, axis));
  Value& powers = b.exp(shifted);
  Value& total = b.reduce(Op::ReduceSum, powers, axis);
  return node.op == Op::Softmax ? b.div(powers, total) : b.sub(shifted, b.log(total));
}

Spelled softmax_by_log_softmax(const Node& node, Builder& b) {
  return b.exp(b.emit(Op::LogSoftmax, node.inputs(), node.attributes));
}

Spelled on_last_axis(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t last = rank_of(x) - 1;
  const size_t axis = axis_of(node, x);
  if (axis == last && node.int_attr("axis") == -1) return {};
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "axis"; });
  attributes.push_back(Attribute::of_int("axis", -1));
  return move_axis(b, b.emit(node.op, {&move_axis(b, x, axis, last)}, std::move(attributes)), last, axis);
}

// Each place gets a score that is highest for the one that wins a tie.
Spelled arg_by_reduction(const Node& node, Builder& b) {
  Value& x = widened(b, node.input(0));
  assume_no_nan(b, x);
  const size_t axis = axis_of(node, x);
  const Ints axes{static_cast<int64_t>(axis)};
  Value& is_best = b.equal(x, b.reduce(node.op == Op::ArgMax ? Op::ReduceMax : Op::ReduceMin, x, axes));
  Value& places = along(b, positions(b, extent(x, axis), ElemType::kInt32), axis, x.rank());
  Value& size = extent(x, axis).scalar(b, ElemType::kInt32);
  const bool takes_last = node.int_attr("select_last_index") != 0;
  Value& best =
      b.reduce(Op::ReduceMax, b.mul(b.cast(is_best, ElemType::kInt32), takes_last ? places : b.sub(size, places)), axes,
               keeps_dims(node));
  return b.cast(takes_last ? best : b.sub(size, best), ElemType::kInt64);
}

Spelled arg_by_other(const Node& node, Builder& b) {
  Value& x = widened(b, node.input(0));
  Value& mirrored = holds_floats(x) ? b.neg(x) : b.sub(b.constant(Tensor::from_ints(x.elem(), {}, Ints{-1})), x);
  return b.emit(node.op == Op::ArgMax ? Op::ArgMin : Op::ArgMax, {&mirrored}, node.attributes);
}

Spelled with_values(const Node& node, Builder& b, Value& indices, size_t axis) {
  return {&b.emit(Op::GatherElements, {&node.input(0), &indices}, {Attribute::of_int("axis", axis)}), &indices};
}

Spelled top_one_by_arg(const Node& node, Builder& b) {
  if (needed_ints(node, 1) != Ints{1}) return {};
  assume_no_nan(b, node.input(0));
  const size_t axis = axis_of(node, node.input(0));
  return with_values(node, b,
                     b.emit(node.int_attr("largest") != 0 ? Op::ArgMax : Op::ArgMin, {&node.input(0)},
                            {Attribute::of_int("axis", axis)}),
                     axis);
}

// An element's rank is the number of those that come before it.
Spelled top_k_by_ranks(const Node& node, Builder& b) {
  constexpr int64_t kLongest = 2048;
  const size_t axis = axis_of(node, node.input(0));
  if (needed_size(node.input(0), axis) > kLongest) throw Refusal(cat("its axis is longer than ", kLongest));
  assume_no_nan(b, node.input(0));
  const int64_t last = std::ssize(node.input(0).shape()) - 1;
  Value& x = move_axis(b, widened(b, node.input(0)), axis, last);
  const Extent size = extent(x, -1);
  limit_elements(product(extents(x)) * size);
  Value& own = b.unsqueeze(x, {last + 1});
  Value& other = b.unsqueeze(x, {last});
  Value& places = positions(b, size, ElemType::kInt32);
  Value& wins_tie = b.both(b.equal(other, own), b.less(places, b.unsqueeze(places, {1})));
  Value& precedes = b.either(node.int_attr("largest") != 0 ? b.greater(other, own) : b.less(other, own), wins_tie);
  Value& ranks = b.reduce(Op::ReduceSum, b.cast(precedes, ElemType::kInt32), {last + 1}, false);
  Value& has_rank = b.equal(b.unsqueeze(ranks, {last}),
                            b.unsqueeze(positions(b, extents_in(node.input(1)).at(0), ElemType::kInt32), {1}));
  Value& indices = b.reduce(Op::ReduceSum, b.mul(b.cast(has_rank, ElemType::kInt32), places), {last + 1}, false);
  return with_values(node, b, move_axis(b, b.cast(indices, ElemType::kInt64), last, axis), axis);
}

}  // namespace

void add_reduction_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"reduction-by-sum",
           {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSumSquare"},
           reduction_by_sum,
           kRounds,
           "Abs or Mul, ReduceSum, and Sqrt or Log"},
          {"log-sum-exp-by-sum",
           {"ReduceLogSumExp"},
           log_sum_exp_by_sum,
           kRounds,
           "The same with Exp, less the maximum",
           "Fixed axes"},
          {"mean-by-sum", {"ReduceMean"}, mean_by_sum, kRounds, "ReduceSum and Div", "Fixed axes"},
          {"sum-by-mean",
           {"ReduceSum"},
           sum_by_mean,
           kRounds,
           "ReduceMean and Mul",
           "Floats, on axes that are not empty"},
          {"sum-by-matmul", {"ReduceSum"}, sum_by_matmul, kRounds, "MatMul with ones", "Fixed axes"},
          {"reduction-by-pool",
           {"ReduceMax", "ReduceMean"},
           reduction_by_pool,
           kRounds,
           "A global pool",
           "Floats, and not empty"},
          {"reduce-min-max-by-other",
           {"ReduceMax", "ReduceMin"},
           reduce_min_max_by_other,
           kLosesZeroSign,
           "`-ReduceMax(-x)`, and the reverse"},
          {"any-all-by-numbers", {"ReduceMax", "ReduceMin"}, any_all_by_numbers, kExact, "Itself on int32", "bool"},
          {"one-reduction-for-each-axis",
           {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"},
           one_reduction_for_each_axis,
           kRounds,
           "Itself, on one axis at a time and with `keepdims`",
           "Fixed axes"},
          {"reduction-on-last-axis",
           {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"},
           reduction_on_last_axis,
           kRounds,
           "Itself, on the rows of a matrix",
           "Fixed axes"},
          {"global-pool-by-reduction",
           {"GlobalAveragePool", "GlobalMaxPool"},
           global_pool_by_reduction,
           kRounds,
           "ReduceMean or ReduceMax"},
          {"global-pool-by-pool",
           {"GlobalAveragePool", "GlobalMaxPool"},
           global_pool_by_pool,
           kRounds,
           "A pool as large as the image",
           "A fixed image size"},
          {"on-last-axis",
           {"Hardmax", "LogSoftmax", "LpNormalization", "Softmax"},
           on_last_axis,
           kExact,
           "Itself on the last axis, between Transposes"},
          {"softmax-by-exp", {"LogSoftmax", "Softmax"}, softmax_by_exp, kRounds, "ReduceMax, Exp and ReduceSum"},
          {"softmax-by-log-softmax", {"Softmax"}, softmax_by_log_softmax, kRounds, "`Exp(LogSoftmax(x))`"},
          {"arg-by-other", {"ArgMax", "ArgMin"}, arg_by_other, kExact, "The other, of `-x`"},
          {"arg-by-reduction",
           {"ArgMax", "ArgMin"},
           arg_by_reduction,
           kExact,
           "Equal with the extreme, and ReduceMax",
           "Floats need `--approximate` unless known to hold no NaN"},
          {"top-one-by-arg",
           {"TopK"},
           top_one_by_arg,
           kExact,
           "ArgMax or ArgMin, and GatherElements",
           "K is 1; as above for NaN"},
          {"top-k-by-ranks",
           {"TopK"},
           top_k_by_ranks,
           kExact,
           "Comparing all pairs",
           "A fixed axis, to 2,048; as above for NaN"},
      });
}

}  // namespace tensoropt
