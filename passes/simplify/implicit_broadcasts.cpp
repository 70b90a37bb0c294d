// An operator that broadcasts does not need its operand widened for it, as long as its result keeps its shape.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"
#include "passes/target/runtime_quirks.h"

namespace tensoropt {
namespace {

// Whether the two shapes differ only in leading ones.
bool differ_in_leading_ones(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!proven_equal(aligned_dim(a, axis, rank), aligned_dim(b, axis, rank))) return false;
  }
  return true;
}

bool only_stretches_ones(const Shape& from, const Shape& to) {
  return std::ranges::equal(from, to, [](Dim a, Dim b) { return a.is(1) || proven_equal(a, b); });
}

// What the value is a broadcast of, if it is one.
Value* narrower_source(const Value& value, Rewriter& rewriter) {
  const Node* node = value.producer() != nullptr ? producer_if(value, value.producer()->op) : nullptr;
  if (node != nullptr && (node->op == Op::Expand || node->op == Op::ConstantOfShape))
    return unexpanded(*node, rewriter);
  if (node == nullptr || (node->op != Op::Tile && !has_trait(node->op, kReshaping))) return nullptr;
  Value& source = node->input(0);
  if (!source.has_shape() || !value.has_shape()) return nullptr;
  const bool broadcasts_alike = node->op == Op::Tile ? only_stretches_ones(source.shape(), value.shape())
                                                     : differ_in_leading_ones(source.shape(), value.shape());
  return broadcasts_alike ? &source : nullptr;
}

// The shape operand that widened the value, if it is Shape(y) of another operand y: then no shape need be known.
bool is_expanded_to_sibling(const Node& node, const Value& value) {
  const Node* expand = producer_if(value, Op::Expand);
  const Node* shape = expand != nullptr ? producer_if(expand->input(1), Op::Shape) : nullptr;
  if (shape == nullptr || !shape->attributes.empty()) return false;
  return std::ranges::any_of(node.inputs(), [&](const Value* sibling) {
    const Node* widened = producer_if(*sibling, Op::Expand);
    return sibling != &value &&
           (sibling == &shape->input(0) || (widened != nullptr && &widened->input(0) == &shape->input(0)));
  });
}

// A matrix product broadcasts only its batch dims.
bool keeps_matrix(const Value& wide, const Value& narrow, size_t index) {
  if (!wide.has_shape() || !narrow.has_shape() || wide.rank() < 2 || narrow.rank() < 2) return false;
  if (!proven_equal(std::span(wide.shape()).last(2), std::span(narrow.shape()).last(2))) return false;
  return index != 0 || stretches_left_batch(wide.shape(), narrow.shape());
}

Outcome bypass_broadcast_at(Node& node, size_t index, Rewriter& rewriter) {
  Value& wide = node.input(index);
  Value* narrow = narrower_source(wide, rewriter);
  if (narrow == nullptr) return declined();
  const Role role = node.role(index);
  if (role == Role::kBatch && !keeps_matrix(wide, *narrow, index))
    return declined("a matrix product broadcasts only its batch dims");
  if (!tied_parameters(node, index).empty()) return declined("its scale or zero point has the operand's batch dims");
  if (role == Role::kOneWay && (!narrow->has_shape() || !wide.has_shape() || narrow->rank() > wide.rank()))
    return declined("the rank would not fit");
  Values inputs = node.inputs();
  inputs[index] = narrow;
  Value& result = rewriter.insert_like(node, inputs).output();
  const bool by_sibling = role == Role::kBothWays && is_expanded_to_sibling(node, wide);
  if (!by_sibling && !same_shape(result, node.output()))
    return declined("no other operand is proven to have the full shape");
  // Undoing one operand of a pair that the target wants equal would only bring the Expand back.
  const BroadcastForm form = rewriter.legality().broadcast_form(*result.producer(), index);
  if (!meets_form(*result.producer(), index, form)) return declined("the target wants this broadcast spelled out");
  return rewriter.replace(node, result);
}

Outcome bypass_broadcast(Node& node, Rewriter& rewriter) {
  constexpr size_t kMostOperands = 64;
  Outcome outcome = declined();
  // Last first: spelling a broadcast out widens each operand to the ones before it.
  for (size_t index = node.inputs().size(); index-- > 0 && node.inputs().size() <= kMostOperands;) {
    if (node.inputs()[index] == nullptr || !broadcasts(node.role(index))) continue;
    const Outcome next = bypass_broadcast_at(node, index, rewriter);
    if (next.applied) return next;
    if (outcome.reason.empty()) outcome = next;
  }
  return outcome;
}

}  // namespace

const Pass& implicit_broadcasts_pass() {
  static const Pass kPass{"implicit-broadcasts",
                          "Leave to each consumer the Expand, Tile, fill or leading Unsqueeze that it would do anyway",
                          {{"bypass-broadcast",
                            {Op::MatMul, Op::MatMulInteger, Op::QLinearMatMul, Op::Gemm},
                            bypass_broadcast,
                            kElementwise}}};
  return kPass;
}

}  // namespace tensoropt
