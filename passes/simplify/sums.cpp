// Don't un-broadcast what was never broadcast. These hold for real numbers but can move an overflow, a NaN or
// the sign of a zero, so they need --fast-math.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

bool may_rewrite(const Node& sum, const Rewriter& rewriter) {
  return rewriter.options().fast_math && is_float(sum.input(0).elem()) && sum.input(0).has_shape() &&
         sum.output().has_shape();
}

Value& summed(const Node& sum, Value& data, Rewriter& rewriter) {
  return rewriter.insert_like(sum, {&data, sum.optional_input(1)}).output();
}

// sum(x * s) -> sum(x) * s, and the same for x / s and -x.
Outcome move_factor_out(Node& sum, Rewriter& rewriter) {
  const Node* term = may_rewrite(sum, rewriter) ? producer_if(sum.input(0), kElementwise) : nullptr;
  if (term != nullptr && term->op == Op::Neg)
    return rewriter.replace(sum, rewriter.emit(Op::Neg, {&summed(sum, term->input(0), rewriter)}));
  if (term == nullptr || (term->op != Op::Mul && term->op != Op::Div) || term->role(0) != Role::kBothWays)
    return declined();
  for (const size_t index : {1U, 0U}) {
    Value& factor = term->input(index);
    Value& x = term->input(1 - index);
    const bool is_one_number = factor.has_shape() && element_count(factor.shape()).is(1);
    if (!is_one_number || (index == 0 && term->op == Op::Div) || !same_shape(x, sum.input(0))) continue;
    Value* fitting = factor.rank() <= sum.output().rank() ? &factor : rewriter.reshape_to(factor, {});
    return rewriter.replace(sum, rewriter.emit(term->op, {&summed(sum, x, rewriter), fitting}));
  }
  return declined();
}

// Summing n copies is multiplying by n; their mean is the thing itself.
Outcome sum_of_expand(Node& sum, Rewriter& rewriter) {
  const Node* expand = may_rewrite(sum, rewriter) ? producer_if(sum.input(0), Op::Expand) : nullptr;
  if (expand == nullptr || !expand->input(0).has_shape()) return declined();
  Value& x = expand->input(0);
  const Shape& wide = sum.input(0).shape();
  const auto reduced = reduced_axes(sum, wide.size());
  if (!reduced) return declined();
  Ints own_axes;
  Ints copied_axes;
  Dim copies = 1;
  for (size_t axis = 0; axis < wide.size(); ++axis) {
    const Dim narrow = aligned_dim(x.shape(), axis, wide.size());
    if (proven_equal(narrow, wide[axis])) {
      if ((*reduced)[axis] && !narrow.is(1)) own_axes.push_back(static_cast<int64_t>(axis + x.rank() - wide.size()));
      continue;
    }
    if (!(*reduced)[axis] || !narrow.is(1)) return declined("an axis stretches and is not summed");
    copied_axes.push_back(static_cast<int64_t>(axis));
    copies = copies * wide[axis];
  }
  if (sum.op == Op::ReduceMean && !proven_at_least(resolve(copies), 1))
    return declined("it may be the mean of nothing");
  Value* result =
      rewriter.reshape_to(own_axes.empty() ? x : rewriter.reduce(sum.op, x, own_axes, true), sum.output().shape());
  if (result == nullptr) return declined();
  if (sum.op == Op::ReduceMean) return rewriter.replace(sum, *result);
  if (is_half(x.elem())) return declined("a half float may not hold the number of copies");
  if (copies.is_constant())
    return rewriter.replace(
        sum, rewriter.emit(Op::Mul, {result, &rewriter.scalar(x.elem(), static_cast<double>(copies.value()))}));
  if (!expand->input(1).has_rank(1) || !expand->input(1).shape()[0].is(std::ssize(wide))) return declined();
  Value& sizes = rewriter.emit(Op::Gather, {&expand->input(1), &rewriter.ints(copied_axes)});
  return rewriter.replace(
      sum,
      rewriter.emit(Op::Mul, {result, &rewriter.cast(rewriter.reduce(Op::ReduceProd, sizes, {}, false), x.elem())}));
}

// sum(a * b) over everything is a dot product, which never stores the products.
Outcome sum_of_product(Node& sum, Rewriter& rewriter) {
  const Node* product = may_rewrite(sum, rewriter) ? private_producer(sum.input(0), Op::Mul) : nullptr;
  if (product == nullptr || sum.input(0).is_scalar() || !same_shape(product->input(0), product->input(1)))
    return declined();
  const auto reduced = reduced_axes(sum, sum.input(0).rank());
  if (!reduced || std::ranges::count(*reduced, false) > 0) return declined();
  Value& dot = rewriter.emit(
      Op::MatMul, {&rewriter.reshape(product->input(0), {1, -1}), &rewriter.reshape(product->input(1), {-1, 1})});
  return rewriter.replace(sum, *rewriter.reshape_to(dot, sum.output().shape()));
}

}  // namespace

const Pass& sums_pass() {
  static const Pass kPass{"sums",
                          "With --fast-math: move factors and broadcasts out of sums and means",
                          {{"move-factor-out-of-sum", {Op::ReduceSum, Op::ReduceMean}, move_factor_out},
                           {"sum-of-expand", {Op::ReduceSum, Op::ReduceMean}, sum_of_expand},
                           {"sum-of-product", {Op::ReduceSum}, sum_of_product}}};
  return kPass;
}

}  // namespace tensoropt
