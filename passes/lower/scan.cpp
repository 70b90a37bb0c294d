// Running sums and products.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

struct ScanRun {
  explicit ScanRun(const Node& node)
      : x(node.input(0)),
        axis(node.op == Op::LogCumSumExp ? axis_of(node, x) : needed_axis(needed_ints(node, 1).at(0), rank_of(x))),
        is_exclusive(node.int_attr("exclusive") != 0),
        is_reversed(node.int_attr("reverse") != 0) {}

  Value& x;
  size_t axis;
  bool is_exclusive;
  bool is_reversed;
};

// Each element moves `distance` along the run, and `fill` follows.
Value& shifted(Builder& b, const ScanRun& run, Value& x, int64_t distance, double fill) {
  Ints amounts(2 * rank_of(x));
  amounts[run.axis + (run.is_reversed ? x.rank() : 0)] = distance;
  Value& padded = pad(b, x, amounts, fill != 0 ? &b.scalar(x.elem(), fill) : nullptr);
  return b.slice(padded, {run.is_reversed ? distance : 0}, {run.is_reversed ? INT64_MAX : -distance},
                 {static_cast<int64_t>(run.axis)});
}

Value& log_add_exp(Builder& b, Value& x, Value& y) {
  Value& top = b.clip(b.max(x, y), -largest_finite(x.elem()), largest_finite(x.elem()));
  return b.add(b.log(b.add(b.exp(b.sub(x, top)), b.exp(b.sub(y, top)))), top);
}

Spelled running_by_shifts(const Node& node, Builder& b) {
  const ScanRun run(node);
  const int64_t most = bounds(extent(run.x, run.axis).dim()).high;
  if (most > INT32_MAX) throw Refusal("a bound on the length of its axis, as from --assume, must be a constant");
  const double neutral = node.op == Op::CumSum ? 0 : (node.op == Op::CumProd ? 1 : -kInfinity);
  Value* result = run.is_exclusive ? &shifted(b, run, run.x, 1, neutral) : &run.x;
  for (int64_t distance = 1; distance < most; distance *= 2) {
    Value& earlier = shifted(b, run, *result, distance, neutral);
    result = node.op == Op::LogCumSumExp ? &log_add_exp(b, *result, earlier)
                                         : &b.binary(node.op == Op::CumSum ? Op::Add : Op::Mul, *result, earlier);
  }
  return *result;
}

// [n, n]: whether the element of a row counts for the sum of a column.
Value& counts_for(Builder& b, const ScanRun& run) {
  Value& sums = positions(b, extent(run.x, run.axis));
  Value& elements = b.unsqueeze(sums, {1});
  const bool is_before = run.is_reversed != run.is_exclusive;
  Value& strict = is_before ? b.less(elements, sums) : b.greater(elements, sums);
  return run.is_exclusive ? strict : b.is_not(strict);
}

Spelled cum_sum_by_matmul(const Node& node, Builder& b) {
  const ScanRun run(node);
  limit_elements(extent(run.x, run.axis) * extent(run.x, run.axis));
  assume_finite(b, run.x);
  const size_t last = run.x.rank() - 1;
  return move_axis(b, b.matmul(move_axis(b, run.x, run.axis, last), b.cast(counts_for(b, run), run.x.elem())), last,
                   run.axis);
}

Spelled running_by_where(const Node& node, Builder& b) {
  const ScanRun run(node);
  limit_elements(product(extents(run.x)) * extent(run.x, run.axis));
  const int64_t last = std::ssize(run.x.shape()) - 1;
  const Op op = node.op == Op::CumSum ? Op::ReduceSum : (node.op == Op::CumProd ? Op::ReduceProd : Op::ReduceLogSumExp);
  Value& column = b.unsqueeze(move_axis(b, run.x, run.axis, last), {last + 1});
  Value& spread =
      select(b, counts_for(b, run), column, op == Op::ReduceSum ? 0 : (op == Op::ReduceProd ? 1 : -kInfinity));
  return move_axis(b, b.reduce(op, spread, {last}, false), last, run.axis);
}

Spelled cum_sum_by_conv(const Node& node, Builder& b) {
  const ScanRun run(node);
  const int64_t size = needed_size(run.x, run.axis);
  if (needed_elem(run.x) != ElemType::kFloat || size == 0) return {};
  limit_elements(Extent(size) * size);
  const size_t last = run.x.rank() - 1;
  Value& x = move_axis(b, run.is_exclusive ? shifted(b, run, run.x, 1, 0) : run.x, run.axis, last);
  Value& image = reshape(b, x, {product(extents(x, 0, last)), 1, 1, size});
  Value& ones = b.constant(Tensor::from_ints(ElemType::kFloat, {1, 1, 1, size}, Ints(size, 1)));
  const Ints pads{0, run.is_reversed ? 0 : size - 1, 0, run.is_reversed ? size - 1 : 0};
  Value& sums = b.emit(Op::Conv, {&image, &ones},
                       {Attribute::of_ints("kernel_shape", {1, size}), Attribute::of_ints("pads", pads)});
  return move_axis(b, reshape(b, sums, extents(x)), last, run.axis);
}

}  // namespace

void add_scan_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"cum-sum-by-matmul",
                                 {"CumSum"},
                                 cum_sum_by_matmul,
                                 kRoundsAndZero,
                                 "MatMul with a triangle of ones",
                                 "Floats need `--approximate` unless known to be finite"},
                                {"cum-sum-by-conv",
                                 {"CumSum"},
                                 cum_sum_by_conv,
                                 kRoundsAndZero,
                                 "Conv with ones",
                                 "Float, and a fixed length"},
                                {"running-by-shifts",
                                 {"CumProd", "CumSum", "LogCumSumExp"},
                                 running_by_shifts,
                                 kRoundsAndZero,
                                 "log2(n) shifted steps",
                                 "A length that is fixed, or bounded by `--assume`"},
                                {"running-by-where",
                                 {"CumProd", "CumSum", "LogCumSumExp"},
                                 running_by_where,
                                 kRoundsAndZero,
                                 "Where on a triangle, and a reduction",
                                 "It takes n times the elements"},
                            });
}

}  // namespace tensoropt
