// A one-hot row times a matrix is a row of that matrix, or zeros where the index is out of range.
#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/folding.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

struct HotIndices {
  Value* indices = nullptr;
  // Whether they still have the last axis, of size 1, along which they were compared.
  bool is_column = false;
  // Whether -1 is the last class.
  bool wraps = false;
};

bool is_index_type(const Value& value) { return value.elem() == ElemType::kInt32 || value.elem() == ElemType::kInt64; }

HotIndices hot_indices(const Value& rows, int64_t depth) {
  if (const Node* hot = private_producer(rows, Op::OneHot)) {
    const Tensor* levels = hot->input(2).constant();
    // Before version 11 the standard and ONNX Runtime differ on negative indices.
    const bool fits = hot->version() >= 11 && levels != nullptr && levels->doubles() == std::vector<double>{0, 1} &&
                      normalize_axis(hot->int_attr("axis"), rows.rank()) == rows.rank() - 1;
    return fits ? HotIndices{&hot->input(0), false, true} : HotIndices();
  }
  const Node* cast = private_producer(rows, Op::Cast);
  const Node* equal = cast != nullptr ? private_producer(cast->input(0), Op::Equal) : nullptr;
  for (size_t side = 0; equal != nullptr && equal->role(0) == Role::kBothWays && side < 2; ++side) {
    const Tensor* classes = equal->input(side).constant();
    Value& column = equal->input(1 - side);
    if (classes != nullptr && is_index_type(column) && classes->count() == depth && column.has_rank(rows.rank()) &&
        column.shape().back().is(1) &&
        aligned_dim(equal->input(side).shape(), rows.rank() - 1, rows.rank()).is(depth) &&
        classes->ints() == axis_range(0, static_cast<size_t>(depth)))
      return {&column, true, false};
  }
  return {};
}

Outcome gather_hot_rows(Node& product, Rewriter& rewriter) {
  constexpr uint64_t kLargestTable = 64 << 20;
  Value& matrix = product.input(1);
  const Tensor* table = matrix.constant();
  if (table == nullptr || table->dims.size() != 2 || table->count() == 0 || table->elem != ElemType::kFloat ||
      !product.input(0).has_shape() || !product.input(0).shape().back().is(table->dims[0]) || rewriter.opset() < 9)
    return declined();
  const int64_t depth = table->dims[0];
  const HotIndices hot = hot_indices(product.input(0), depth);
  if (hot.indices == nullptr || !is_index_type(*hot.indices) || table->byte_size() > kLargestTable) return declined();
  if (!std::ranges::all_of(table->doubles(),
                           [](double each) { return std::isfinite(each) && (each != 0 || !std::signbit(each)); }))
    return declined("the zeros of the other classes would turn an infinity into NaN, or -0 into 0");
  if (!may_replace_weight(matrix, rewriter)) return declined();
  std::string bytes(table->bytes().load().view());
  bytes.resize(bytes.size() + packed_size(table->elem, table->dims[1]));
  Value& padded = rewriter.constant(
      rewriter.evaluator().keep(Tensor::from_bytes(table->elem, {depth + 1, table->dims[1]}, Blob(std::move(bytes)))));
  Value* indices =
      hot.is_column ? &rewriter.squeeze(*hot.indices, {std::ssize(hot.indices->shape()) - 1}) : hot.indices;
  const auto outside = static_cast<double>(depth);
  if (hot.wraps) indices = &rewriter.where(rewriter.less(*indices, 0), rewriter.add(*indices, outside), *indices);
  Value& is_outside = rewriter.either(rewriter.less(*indices, 0), rewriter.greater(*indices, outside));
  return rewriter.replace(product, rewriter.gather(padded, rewriter.where(is_outside, outside, *indices), 0));
}

}  // namespace

const Pass& one_hot_pass() {
  static const Pass kPass{"one-hot",
                          "Look up a row where a one-hot vector is multiplied by a constant matrix",
                          {{"gather-hot-rows", {Op::MatMul}, gather_hot_rows}}};
  return kPass;
}

}  // namespace tensoropt
