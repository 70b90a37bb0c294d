// Products of matrices.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

Value& swap_last_axes(Builder& b, Value& x, bool swaps) {
  return swaps && rank_of(x) > 1 ? move_axis(b, x, x.rank() - 1, x.rank() - 2) : x;
}

Value& scaled(Builder& b, Value& x, double factor) {
  if (!holds_floats(x) && factor != std::floor(factor)) throw Refusal("it scales integers by a fraction");
  return factor == 1 ? x : b.mul(x, factor);
}

// With beta = 0, a NaN in C must not show.
Spelled gemm_by_matmul(const Node& node, Builder& b) {
  Value& left = swap_last_axes(b, node.input(0), node.int_attr("transA") != 0);
  Value& result = scaled(b, b.matmul(left, swap_last_axes(b, node.input(1), node.int_attr("transB") != 0)),
                         node.float_attr("alpha"));
  if (node.optional_input(2) == nullptr || node.float_attr("beta") == 0) return result;
  return b.add(result, scaled(b, node.input(2), node.float_attr("beta")));
}

// The operands of a MatMul as stacks of matrices. A vector gains an axis that the result drops.
struct Product {
  Product(const Node& node, Builder& b)
      : left(rank_of(node.input(0)) == 1 ? b.unsqueeze(node.input(0), {0}) : node.input(0)),
        right(rank_of(node.input(1)) == 1 ? b.unsqueeze(node.input(1), {1}) : node.input(1)),
        rows(extent(left, -2)),
        inner(extent(right, -2)),
        columns(extent(right, -1)),
        batch(broadcast(extents(left, 0, left.rank() - 2), extents(right, 0, right.rank() - 2))),
        result(batch) {
    if (node.input(0).rank() > 1) result.push_back(rows);
    if (node.input(1).rank() > 1) result.push_back(columns);
  }

  Value& flat(Builder& b, Value& x) const {
    const Extents matrix = extents(x, x.rank() - 2);
    return reshape(b, expand(b, x, batch + matrix), Extents{product(batch)} + matrix);
  }

  bool has_one_right() const { return product(extents(right, 0, right.rank() - 2)).is(1); }

  Value& left;
  Value& right;
  Extent rows, inner, columns;
  Extents batch;
  Extents result;
};

template <Op kOp>
Spelled matmul_on_rows(const Node& node, Builder& b) {
  const Product p(node, b);
  if (!p.has_one_right() ||
      (kOp == Op::Gemm ? !holds_floats(p.left) : node.input(0).has_rank(2) && node.input(1).has_rank(2)))
    return {};
  Value& rows = reshape(b, p.left, {product(p.batch) * p.rows, p.inner});
  return reshape(b, b.binary(kOp, rows, reshape(b, p.right, {p.inner, p.columns})), p.result);
}

Spelled matmul_at_rank_3(const Node& node, Builder& b) {
  const Product p(node, b);
  return reshape(b, b.matmul(p.flat(b, p.left), p.flat(b, p.right)), p.result);
}

Spelled matmul_one_at_a_time(const Node& node, Builder& b) {
  constexpr int64_t kMostProducts = 64;
  const Product p(node, b);
  const int64_t count = p.has_one_right() ? 0 : product(p.batch).fixed();
  if (count == 0) return {};
  if (count > kMostProducts) throw Refusal(cat("it has more than ", kMostProducts, " matrices"));
  const Values lefts = b.split(p.flat(b, p.left), 0, Ints(count, 1)).outputs();
  const Values rights = b.split(p.flat(b, p.right), 0, Ints(count, 1)).outputs();
  Values results;
  for (int64_t i = 0; i < count; ++i)
    results.push_back(&b.matmul(b.squeeze(*lefts[i], {0}), b.squeeze(*rights[i], {0})));
  return reshape(b, b.concat(results), p.result);
}

Spelled matmul_by_conv(const Node& node, Builder& b) {
  const Product p(node, b);
  if (node.input(1).constant() == nullptr || !p.has_one_right() || !holds_floats(p.left) || p.inner.is(0) ||
      p.columns.is(0))
    return {};
  Value& weight =
      reshape(b, b.transpose(reshape(b, p.right, {p.inner, p.columns}), {1, 0}), {p.columns, p.inner, 1, 1});
  Value& pixels = reshape(b, p.left, {product(p.batch) * p.rows, p.inner, 1, 1});
  return reshape(b, b.emit(Op::Conv, {&pixels, &weight}, {Attribute::of_ints("kernel_shape", {1, 1})}), p.result);
}

Spelled matmul_by_sum(const Node& node, Builder& b) {
  const Product p(node, b);
  limit_elements(product(p.batch) * p.rows * p.inner * p.columns);
  Value& terms =
      b.mul(b.unsqueeze(p.left, {std::ssize(p.left.shape())}), b.unsqueeze(p.right, {std::ssize(p.right.shape()) - 2}));
  return reshape(b, b.reduce(Op::ReduceSum, terms, {static_cast<int64_t>(rank_of(terms)) - 2}, false), p.result);
}

Spelled grouped_matmul_by_gather(const Node& node, Builder& b) {
  Value& weights = b.gather(swap_last_axes(b, node.input(1), node.int_attr("transB") != 0), node.input(2), 0);
  Value& result = b.squeeze(b.matmul(b.unsqueeze(node.input(0), {1, 2}), weights), {2});
  return node.optional_input(3) != nullptr ? b.add(result, b.gather(node.input(3), node.input(2), 0)) : result;
}

Spelled fused_matmul_by_matmul(const Node& node, Builder& b) {
  const auto operand = [&](size_t index, std::string_view side) -> Value& {
    Value& x = node.input(index);
    const bool moves_batch = node.int_attr(cat("transBatch", side)) != 0;
    return swap_last_axes(b, moves_batch ? move_axis(b, x, 0, std::max<size_t>(rank_of(x), 2) - 2) : x,
                          node.int_attr(cat("trans", side)) != 0);
  };
  Value& left = operand(0, "A");
  return scaled(b, b.matmul(left, operand(1, "B")), node.float_attr("alpha", 1));
}

}  // namespace

void add_matrix_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"gemm-by-matmul", {"Gemm"}, gemm_by_matmul, kRounds, "Transpose, MatMul, Mul and Add"},
          {"matmul-on-rows",
           {"MatMul"},
           matmul_on_rows<Op::MatMul>,
           kRounds,
           "Itself, with the batch folded into the rows",
           "One right matrix"},
          {"matmul-by-gemm",
           {"MatMul"},
           matmul_on_rows<Op::Gemm>,
           kRounds,
           "Gemm, likewise",
           "Floats, and one right matrix"},
          {"matmul-at-rank-3", {"MatMul"}, matmul_at_rank_3, kRounds, "Itself, with both batches expanded and merged"},
          {"matmul-one-at-a-time",
           {"MatMul"},
           matmul_one_at_a_time,
           kRounds,
           "Split, and a product of matrices for each",
           "A fixed batch, to 64"},
          {"matmul-by-conv", {"MatMul"}, matmul_by_conv, kRounds, "A 1x1 Conv", "A constant right matrix"},
          {"matmul-by-sum",
           {"MatMul"},
           matmul_by_sum,
           kRoundsAndZero,
           "Mul and ReduceSum",
           "It takes M times K times N elements"},
          {"grouped-matmul-by-gather", {"GroupedMatMul"}, grouped_matmul_by_gather, kRounds, "Gather and MatMul"},
          {"fused-matmul-by-matmul",
           {"com.microsoft.FusedMatMul"},
           fused_matmul_by_matmul,
           kRounds,
           "Transpose, MatMul and Mul"},
      });
}

}  // namespace tensoropt
