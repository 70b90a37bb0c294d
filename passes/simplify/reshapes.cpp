// Reshape, Squeeze, Unsqueeze and Flatten keep the elements in order, so only the first and the last shape of a chain
// matter.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Outcome drop_noop_reshape(Node& node, Rewriter& rewriter) {
  constexpr int kFarthest = 8;
  Value* source = &node.input(0);
  for (int step = 0; step < kFarthest; ++step) {
    if (same_shape(*source, node.output())) return rewriter.replace(node, *source);
    const Node* earlier = producer_if(*source, kReshaping);
    if (earlier == nullptr) break;
    source = &earlier->input(0);
  }
  return declined();
}

// Whether the Reshape's target names the same shape whatever the input's dims are.
bool ignores_input_dims(const Node& reshape) {
  if (reshape.op != Op::Reshape || reshape.version() < 5) return false;
  const auto& target = reshape.input(1).type.elements;
  return reshape.int_attr("allowzero") != 0 ||
         (target && std::ranges::all_of(*target, [](Dim entry) { return proven_different(entry, 0); }));
}

// Whether `node` only moves dims of size 1, and so is a reshape by another name.
bool is_reshape_in_effect(const Node& node) {
  if (has_trait(node.op, kReshaping)) return true;
  if ((node.op != Op::Transpose && node.op != Op::Expand) || !node.input(0).has_shape() || !node.output().has_shape())
    return false;
  const Shape& input = node.input(0).shape();
  if (node.op == Op::Expand)
    return proven_equal(input, std::span(node.output().shape()).last(input.size())) &&
           std::ranges::count(node.output().shape(), Dim(1)) - std::ranges::count(input, Dim(1)) ==
               std::ssize(node.output().shape()) - std::ssize(input);
  Ints order = *permutation(node, input.size());
  std::erase_if(order, [&](int64_t axis) { return input[static_cast<size_t>(axis)].is(1); });
  return std::ranges::is_sorted(order);
}

Outcome merge_reshapes(Node& node, Rewriter& rewriter) {
  const Node* inner = node.input(0).producer();
  if (inner == nullptr || producer_if(node.input(0), inner->op) == nullptr || !is_reshape_in_effect(*inner) ||
      !is_reshape_in_effect(node))
    return declined();
  Value& x = inner->input(0);
  if (node.output().has_shape()) {
    if (same_shape(x, node.output())) return rewriter.replace(node, x);
    // Otherwise both nodes would stay.
    if (!has_one_use(node.input(0))) return declined();
    if (Value* merged = rewriter.reshape_to(x, node.output().shape(), wildcard_axis(node)))
      return rewriter.replace(node, *merged);
  }
  if (has_one_use(node.input(0)) && ignores_input_dims(node)) return rewriter.replace_input(node, 0, x);
  return declined();
}

// A 0 in the target copies the input's dim, and a -1 takes what is left.
Outcome make_reshape_target_constant(Node& reshape, Rewriter& rewriter) {
  if (reshape.version() < 5 || reshape.input(1).constant() != nullptr || !reshape.output().has_shape())
    return declined();
  const auto target =
      constant_reshape_target(reshape.input(0).type.shape, reshape.output().shape(), wildcard_axis(reshape));
  return target ? rewriter.replace(reshape, rewriter.reshape(reshape.input(0), *target)) : declined();
}

// Unsqueeze(Gather(x, i)) -> Gather(x, [i]), and the reverse: the indices' shape is the result's.
Outcome absorb_into_gather(Node& node, Rewriter& rewriter) {
  const Node* gather = private_producer(node.input(0), Op::Gather);
  if (gather == nullptr || !gather->input(0).has_shape() || !node.output().has_shape()) return declined();
  const Shape& data = gather->input(0).shape();
  const std::span<const Dim> result = node.output().shape();
  const size_t before = *normalize_axis(gather->int_attr("axis"), data.size());
  const size_t after = data.size() - before - 1;
  if (result.size() < before + after || !proven_equal(result.first(before), std::span(data).first(before)) ||
      !proven_equal(result.last(after), std::span(data).last(after))) {
    return declined();
  }
  const auto dims = constant_values(result.subspan(before, result.size() - before - after));
  Value* indices = dims ? rewriter.reshaped_constant(gather->input(1), *dims) : nullptr;
  return indices != nullptr
             ? rewriter.replace(node, rewriter.insert_like(*gather, {&gather->input(0), indices}).output())
             : declined();
}

// A reshape that only adds or drops the reduced axes is the other keepdims.
Outcome absorb_into_reduction(Node& node, Rewriter& rewriter) {
  const Node* reduce = producer_if(node.input(0), kReduction);
  if (reduce == nullptr || private_producer(node.input(0), reduce->op) == nullptr) return declined();
  Value& x = reduce->input(0);
  const auto mask = x.has_shape() ? reduced_axes(*reduce, x.rank()) : std::nullopt;
  const Ints axes = mask ? listed_axes(*mask) : Ints();
  if (axes.empty()) return declined();
  // The axes count from the front: ONNX Runtime leaves an empty tensor unreduced along a negative one.
  const bool keeps_dims = reduce->int_attr("keepdims") == 0;
  Attributes attributes{Attribute::of_int("axis", axes[0]), Attribute::of_int("keepdims", keeps_dims ? 1 : 0)};
  if (const Attribute* ties = reduce->attribute("select_last_index")) attributes.push_back(*ties);
  Value& flipped = reduce->schema->attribute("axis") != nullptr ? rewriter.emit(reduce->op, {&x}, std::move(attributes))
                                                                : rewriter.reduce(reduce->op, x, axes, keeps_dims);
  return same_shape(flipped, node.output()) ? rewriter.replace(node, flipped) : declined();
}

}  // namespace

const Pass& reshapes_pass() {
  static const Pass kPass{"reshapes",
                          "Fold chains of Reshape, Squeeze, Unsqueeze and Flatten, and make Reshape targets constant",
                          {{"drop-noop-reshape", {}, drop_noop_reshape, kReshaping},
                           {"make-reshape-target-constant", {Op::Reshape}, make_reshape_target_constant},
                           {"merge-reshapes", {Op::Transpose, Op::Expand}, merge_reshapes, kReshaping},
                           {"absorb-reshape-into-gather", {}, absorb_into_gather, kReshaping},
                           {"absorb-reshape-into-reduction", {}, absorb_into_reduction, kReshaping}}};
  return kPass;
}

}  // namespace tensoropt
