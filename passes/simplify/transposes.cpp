// Permutations compose, and an elementwise operator does not care in which order it meets its elements.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/builders.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

std::optional<Ints> order_of(const Node& transpose) {
  return transpose.output().has_shape() ? permutation(transpose, transpose.output().rank()) : std::nullopt;
}

Ints compose(const Ints& first, const Ints& second) {
  Ints order;
  for (const int64_t axis : second) order.push_back(first[static_cast<size_t>(axis)]);
  return order;
}

Outcome merge_transposes(Node& transpose, Rewriter& rewriter) {
  const Node* inner = producer_if(transpose.input(0), Op::Transpose);
  if (inner == nullptr || !order_of(*inner) || !order_of(transpose)) return declined();
  return rewriter.replace(transpose,
                          emit_transpose(rewriter, inner->input(0), compose(*order_of(*inner), *order_of(transpose))));
}

// For each dim of `merged`, the run of dims of `parts` whose product it is.
std::optional<std::vector<Ints>> merged_runs(const Shape& parts, const Shape& merged) {
  std::vector<Ints> runs;
  size_t next = 0;
  for (const Dim dim : merged) {
    Ints& run = runs.emplace_back();
    Dim product = 1;
    while (next < parts.size() && (!proven_equal(product, dim) || parts[next].is(1))) {
      product = product * parts[next];
      run.push_back(static_cast<int64_t>(next++));
    }
    if (!proven_equal(product, dim)) return std::nullopt;
  }
  return next == parts.size() ? std::optional(runs) : std::nullopt;
}

// Reshape(Transpose(Reshape(x))), where the first Reshape merges dims: the Transpose can move the runs instead.
Outcome transpose_without_merging(Node& reshape, Rewriter& rewriter) {
  const Node* transpose = private_producer(reshape.input(0), Op::Transpose);
  const Node* merge =
      transpose != nullptr && has_one_use(transpose->input(0)) ? producer_if(transpose->input(0), kReshaping) : nullptr;
  if (merge == nullptr || !merge->input(0).has_shape() || !merge->output().has_shape() || !reshape.output().has_shape())
    return declined();
  const auto runs = merged_runs(merge->input(0).shape(), merge->output().shape());
  if (!runs || !order_of(*transpose)) return declined();
  Ints order;
  const Ints run_order = *order_of(*transpose);
  for (const int64_t run : run_order) std::ranges::copy((*runs)[static_cast<size_t>(run)], std::back_inserter(order));
  Value& moved = emit_transpose(rewriter, merge->input(0), order);
  return same_shape(moved, reshape.output()) ? rewriter.replace(reshape, moved) : declined();
}

// The value as it would be after `order`, if that takes no new Transpose.
Value* permuted(Value& value, const Ints& order, Rewriter& rewriter, int depth) {
  constexpr int kDeepest = 6;
  if (!value.has_shape()) return nullptr;
  if (element_count(value.shape()).is(1)) return &value;
  if (value.constant() != nullptr) {
    // Only a constant that varies along one axis moves without moving its elements.
    Ints dims;
    for (const int64_t axis : order)
      dims.push_back(aligned_dim(value.shape(), static_cast<size_t>(axis), order.size()).value());
    return std::ranges::count(dims, 1) + 1 == std::ssize(dims) ? reshaped_constant(rewriter, value, dims) : nullptr;
  }
  if (!value.has_rank(order.size())) return nullptr;
  if (const Node* transpose = producer_if(value, Op::Transpose)) {
    return std::ranges::is_sorted(compose(*order_of(*transpose), order)) ? &transpose->input(0) : nullptr;
  }
  const Node* node = producer_if(value, kElementwise);
  if (node == nullptr || depth == kDeepest || private_producer(value, node->op) == nullptr || node->op == Op::PRelu ||
      predates_broadcasting(node->op, node->version())) {
    return nullptr;
  }
  Values inputs = node->inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !carries_data(node->role(i))) continue;
    inputs[i] = permuted(*inputs[i], order, rewriter, depth + 1);
    if (inputs[i] == nullptr) return nullptr;
  }
  return &rewriter.insert_like(*node, inputs).output();
}

// Transpose(Relu(Transpose(x))) -> Relu(x), when the two undo each other.
Outcome cancel_through_elementwise(Node& transpose, Rewriter& rewriter) {
  if (producer_if(transpose.input(0), kElementwise) == nullptr || !order_of(transpose)) return declined();
  Value* result = permuted(transpose.input(0), *order_of(transpose), rewriter, 0);
  return result != nullptr && same_shape(*result, transpose.output()) ? rewriter.replace(transpose, *result)
                                                                      : declined();
}

}  // namespace

const Pass& transposes_pass() {
  static const Pass kPass{"transposes",
                          "Merge Transposes, also across elementwise operators and reshapes",
                          {{"merge-transposes", {Op::Transpose}, merge_transposes},
                           {"cancel-transposes-through-elementwise", {Op::Transpose}, cancel_through_elementwise},
                           {"transpose-without-merging", {}, transpose_without_merging, kReshaping}}};
  return kPass;
}

}  // namespace tensoropt
