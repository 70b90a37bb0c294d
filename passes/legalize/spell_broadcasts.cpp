// Widens the operands that the target will not broadcast by itself. Expand broadcasts both ways, so expanding an
// operand to the shapes of the others is right even where no shape is known.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/legalize/passes.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

Value& expand_to_shape_of(Builder& builder, Value& value, Value& other) {
  return builder.emit(Op::Expand, {&value, &builder.emit(Op::Shape, {&other})});
}

// A Reshape where that can be a constant one: more backends take it than an Unsqueeze of several axes.
Value* raise_rank(Builder& builder, Value& value, size_t rank) {
  Shape shape = value.shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return builder.reshape_to(value, shape);
}

// The Expand target that takes `value` to `wanted`, with 1 where it is there already; nothing if that is no constant.
std::optional<Ints> constant_target(const Value& value, Shape wanted) {
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    wanted[axis] = resolve(wanted[axis]);
    if (!wanted[axis].is_constant() && proven_equal(wanted[axis], aligned_dim(value.shape(), axis, wanted.size())))
      wanted[axis] = 1;
  }
  return constant_values(wanted);
}

Value& dims_of(Builder& builder, Value& value, const Ints& axes) {
  return builder.emit(Op::Gather, {&builder.emit(Op::Shape, {&value}), &builder.ints(axes)});
}

Value& widen_batch(const Node& node, size_t index, Builder& builder) {
  Value& operand = node.input(index);
  Shape wanted = node.output().shape();
  std::ranges::copy(std::span(operand.shape()).last(2), wanted.end() - 2);
  if (const auto target = constant_target(operand, wanted))
    return builder.emit(Op::Expand, {&operand, &builder.ints(*target)});
  size_t other = 0;
  while (other == index || node.role(other) != Role::kBatch) ++other;
  Value& batch = dims_of(builder, node.input(other), axis_range(0, node.input(other).rank() - 2));
  return builder.emit(Op::Expand, {&operand, &builder.concat({&batch, &builder.ints({1, 1})}, 0)});
}

Value& widen_gemm_addend(const Node& gemm, Builder& builder) {
  Values dims;
  for (const size_t side : {0U, 1U}) {
    const Dim dim = gemm.output().shape()[side];
    const bool flipped = gemm.int_attr(side == 0 ? "transA" : "transB", 0) != 0;
    dims.push_back(dim.is_constant() ? &builder.ints({dim.value()})
                                     : &dims_of(builder, gemm.input(side), {flipped == (side == 0) ? 1 : 0}));
  }
  return builder.emit(Op::Expand, {&gemm.input(2), &builder.concat(dims, 0)});
}

// To the scores of an Attention, or to the result of a Gemm whose first operand is no matrix.
Value& expand_to_product(const Node& node, size_t index, Builder& builder) {
  const std::optional<Shape> wanted = stretched_shape(node, index);
  if (!wanted) throw Refusal("the shape that the operand stretches to is not known");
  const auto size_of = [&](Dim dim) -> Value* {
    if (dim.is_constant()) return &builder.ints({dim.value()});
    for (Value* operand : node.inputs()) {
      for (size_t axis = 0; operand != nullptr && operand->has_shape() && axis < operand->rank(); ++axis) {
        if (proven_equal(operand->shape()[axis], dim)) return &builder.sizes(*operand, axis, axis + 1);
      }
    }
    // The keys of a cache and the new ones.
    if (node.optional_input(4) == nullptr) throw Refusal("the shape that the operand stretches to is not known");
    const size_t rank = needed_shape(node.input(1)).size();
    return &builder.add(builder.sizes(node.input(1), rank - 2, rank - 1), builder.sizes(node.input(4), 2, 3));
  };
  Values sizes;
  for (const Dim dim : *wanted) sizes.push_back(size_of(dim));
  return builder.emit(Op::Expand, {&node.input(index), &builder.concat(sizes)});
}

// `inputs` are the node's, with the earlier ones already widened.
Value& widen(const Node& node, size_t index, const Values& inputs, Builder& builder) {
  if (node.role(index) == Role::kBatch) return widen_batch(node, index, builder);
  if (node.op == Op::Attention) return expand_to_product(node, index, builder);
  Value* operand = inputs[index];
  const Value& result = node.output();
  const auto has_full_shape = [&](const Value* value) {
    return value != nullptr && value->has_shape() && result.has_shape() && proven_equal(value->shape(), result.shape());
  };
  if (operand->has_shape() && result.has_shape()) {
    if (const auto target = constant_target(*operand, result.shape()))
      return builder.emit(Op::Expand, {operand, &builder.ints(*target)});
  }
  if (const auto full = std::ranges::find_if(inputs, has_full_shape); full != inputs.end())
    return expand_to_shape_of(builder, *operand, **full);
  if (node.op == Op::Gemm && result.has_rank(2)) return widen_gemm_addend(node, builder);
  if (node.op == Op::Gemm) return expand_to_product(node, index, builder);
  if (node.role(index) == Role::kOneWay) return expand_to_shape_of(builder, *operand, *inputs[0]);
  for (size_t other = 0; other < inputs.size(); ++other) {
    if (other == index || inputs[other]->is_scalar()) continue;
    operand = &expand_to_shape_of(builder, *operand, *inputs[other]);
    // One that was widened here has met all the others already.
    if (inputs[other] != node.inputs()[other] && inputs[other]->producer() != nullptr &&
        inputs[other]->producer()->op == Op::Expand)
      break;
  }
  return *operand;
}

// Gives a scale or zero point for each row or column the batch dims of its widened operand. Null if that cannot be
// done.
Value* follow_operand(Value& parameter, Value& operand, bool is_left, Builder& builder) {
  if (!parameter.has_shape() || !operand.has_shape()) return nullptr;
  Shape wanted = operand.shape();
  wanted[wanted.size() - (is_left ? 1 : 2)] = 1;
  Value* matrix = is_left && parameter.has_rank(1) ? &builder.unsqueeze(parameter, {1}) : &parameter;
  if (matrix->rank() > wanted.size()) return nullptr;
  matrix = raise_rank(builder, *matrix, wanted.size());
  // A vector of unknown length may be one value for all.
  if (matrix == nullptr || !proven_equal(std::span(matrix->shape()).last(2), std::span(wanted).last(2))) return nullptr;
  if (proven_equal(matrix->shape(), wanted)) return matrix;
  Value& batch = dims_of(builder, operand, axis_range(0, wanted.size() - 2));
  return &builder.emit(Op::Expand, {matrix, &builder.concat({&batch, &builder.ints({1, 1})}, 0)});
}

Spelled spell_out_broadcast(const Node& node, Builder& builder) {
  Values inputs = node.inputs();
  for (const Violation& violation : builder.legality().violations(node)) {
    if (violation.kind != Violation::kBroadcast) continue;
    const size_t index = violation.operand.index;
    Value& operand = node.input(index);
    const std::optional<Shape> wanted = stretched_shape(node, index);
    Value* widened = nullptr;
    if (operand.has_shape() && wanted && operand.rank() < wanted->size()) {
      const bool rank_is_enough = builder.legality().broadcast_form(node, index) == BroadcastForm::kSameRank;
      if (rank_is_enough) widened = raise_rank(builder, operand, wanted->size());
    }
    inputs[index] = widened != nullptr ? widened : &widen(node, index, inputs, builder);
    for (const size_t tied : tied_parameters(node, index)) {
      inputs[tied] = follow_operand(node.input(tied), *inputs[index], index == 0, builder);
      if (inputs[tied] == nullptr) throw Refusal("its scale or zero point cannot follow the operand");
    }
  }
  if (inputs == node.inputs()) return {};
  Node& spelled = builder.insert_like(node, inputs);
  if ((builder.legality().violated(spelled) & Violation::kBroadcast) != 0)
    throw Refusal("the operands' shapes cannot be proven equal");
  if ((builder.legality().violated(spelled) & ~builder.legality().violated(node) & Violation::kNotConstant) != 0)
    throw Refusal("the widened operand would no longer be a constant");
  return spelled.outputs();
}

const std::array kSpellOut{
    Spelling{.name = "spell-out-broadcast", .spell = spell_out_broadcast, .cures = Violation::kBroadcast}};

}  // namespace

const Pass& spell_broadcasts_pass() {
  static const Pass kPass{"spell-broadcasts",
                          "Give operands one rank, or one shape, where the target wants that",
                          {{"spell-out-broadcast", {}, legalize_by<kSpellOut>}},
                          Pass::Stage::kLegalize,
                          {},
                          kSpellOut};
  return kPass;
}

}  // namespace tensoropt
