// Permutations compose, and an elementwise operator does not care in which order it meets its elements.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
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

Ints inverse(const Ints& order) {
  Ints places(order.size());
  for (size_t i = 0; i < order.size(); ++i) places[static_cast<size_t>(order[i])] = static_cast<int64_t>(i);
  return places;
}

Outcome merge_transposes(Node& transpose, Rewriter& rewriter) {
  const Node* inner = producer_if(transpose.input(0), Op::Transpose);
  if (inner == nullptr || !order_of(*inner) || !order_of(transpose)) return declined();
  return rewriter.replace(transpose,
                          rewriter.transpose(inner->input(0), compose(*order_of(*inner), *order_of(transpose))));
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

Ints in_order(const std::vector<Ints>& runs, const Ints& order) {
  Ints axes;
  for (const int64_t run : order) std::ranges::copy(runs[static_cast<size_t>(run)], std::back_inserter(axes));
  return axes;
}

// Splits the first Transpose's operand, and moves its parts in one step.
Value* split_first(const Node& first, const Shape& parts, const std::vector<Ints>& runs, const Ints& second,
                   Rewriter& rewriter) {
  const Ints order = *order_of(first);
  const Ints sources = in_order(runs, inverse(order));
  Shape split;
  for (const int64_t part : sources) split.push_back(parts[static_cast<size_t>(part)]);
  Value* reshaped = rewriter.reshape_to(first.input(0), split);
  return reshaped != nullptr ? &rewriter.transpose(*reshaped, compose(inverse(sources), second)) : nullptr;
}

// Transpose(Reshape(Transpose(x))): a Reshape that only splits can go first, and one that only joins can go last.
Outcome move_reshape_aside(Node& second, Rewriter& rewriter) {
  const Node* reshape = has_one_use(second.input(0)) ? producer_if(second.input(0), kReshaping) : nullptr;
  const Node* first = reshape != nullptr ? private_producer(reshape->input(0), Op::Transpose) : nullptr;
  if (first == nullptr || !order_of(*first) || !order_of(second) || !reshape->output().has_shape()) return declined();
  const Shape& before = first->output().shape();
  const Shape& after = reshape->output().shape();
  Value* result = nullptr;
  if (const auto joined = merged_runs(before, after)) {
    Value& moved =
        rewriter.transpose(first->input(0), compose(*order_of(*first), in_order(*joined, *order_of(second))));
    result = rewriter.reshape_to(moved, second.output().shape());
  } else if (const auto split = merged_runs(after, before)) {
    result = split_first(*first, after, *split, *order_of(second), rewriter);
  }
  return result != nullptr ? rewriter.replace(second, *result)
                           : declined("the Reshape between the Transposes regroups their axes");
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
  Value& moved = rewriter.transpose(merge->input(0), in_order(*runs, *order_of(*transpose)));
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
    return std::ranges::count(dims, 1) + 1 == std::ssize(dims) ? rewriter.reshaped_constant(value, dims) : nullptr;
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
                           {"move-reshape-from-between-transposes", {Op::Transpose}, move_reshape_aside},
                           {"transpose-without-merging", {}, transpose_without_merging, kReshaping}}};
  return kPass;
}

}  // namespace tensoropt
