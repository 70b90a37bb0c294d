// Roundabout ways that exporters have of saying something simple.
#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"
#include "passes/target/runtime_quirks.h"

namespace tensoropt {
namespace {

// A recurrent layer starts from zeros unless told otherwise.
Outcome drop_zero_initial_state(Node& layer, Rewriter& rewriter) {
  // OpenCV 4 cannot load a GRU without one, and no profile key says that an optional operand is needed.
  if (!rewriter.legality().allows_everything()) return declined("the target may need the initial state");
  Values inputs = layer.inputs();
  for (size_t i = 5; i < std::min<size_t>(inputs.size(), 7); ++i) {
    const auto value = inputs[i] != nullptr ? uniform_value(*inputs[i]) : std::nullopt;
    if (value == 0.0 && !std::signbit(*value)) inputs[i] = nullptr;
  }
  return inputs != layer.inputs() ? rewriter.replace_inputs(layer, inputs) : declined();
}

// x[:] = y writes every row once, in order.
Outcome drop_full_scatter(Node& scatter, Rewriter& rewriter) {
  const Value& data = scatter.input(0);
  if (scatter.string_attr("reduction", "none") != "none" || !same_shape(data, scatter.input(2)) || data.is_scalar())
    return declined();
  const Value& indices = scatter.input(1);
  if (!indices.has_shape() || !proven_equal(indices.shape(), Shape{data.shape()[0], 1}) ||
      !counts_up_from_zero(indices))
    return declined();
  return rewriter.replace(scatter, scatter.input(2));
}

// Reshape(Expand(Unsqueeze(x))) that repeats each entry of one axis in place, as for grouped attention heads.
Outcome repeat_by_gather(Node& reshape, Rewriter& rewriter) {
  constexpr int64_t kMostIndices = 256;
  const Node* expand = private_producer(reshape.input(0), Op::Expand);
  const Node* unsqueeze =
      expand != nullptr && has_one_use(expand->input(0)) ? producer_if(expand->input(0), kReshaping) : nullptr;
  if (unsqueeze == nullptr || !unsqueeze->input(0).has_shape() || !expand->input(0).has_shape() ||
      !expand->output().has_shape())
    return declined();
  Value& x = unsqueeze->input(0);
  if (gathers_wrongly(x)) return declined("ONNX Runtime's Gather loses strings");
  // Not the last axis: Gather copies a block at a time, and is slow on single elements.
  for (size_t axis = 0; axis + 1 < x.rank() && expand->output().has_rank(x.rank() + 1); ++axis) {
    Shape shape = x.shape();
    const auto repeats = shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, 1);
    if (!proven_equal(shape, expand->input(0).shape())) continue;
    *repeats = expand->output().shape()[axis + 1];
    const Dim count = shape[axis] * *repeats;
    if (!proven_equal(shape, expand->output().shape()) || !count.is_constant() || !repeats->is_constant() ||
        count.value() > kMostIndices)
      continue;
    Ints indices = axis_range(0, static_cast<size_t>(count.value()));
    for (int64_t& index : indices) index /= repeats->value();
    Value& gathered = rewriter.emit(Op::Gather, {&x, &rewriter.ints(indices)},
                                    {Attribute::of_int("axis", static_cast<int64_t>(axis))});
    if (same_shape(gathered, reshape.output())) return rewriter.replace(reshape, gathered);
  }
  return declined();
}

Outcome swap_negated_where(Node& where, Rewriter& rewriter) {
  const Node* negation = private_producer(where.input(0), Op::Not);
  if (negation == nullptr) return declined();
  return rewriter.replace_inputs(where, {&negation->input(0), &where.input(2), &where.input(1)});
}

// 1 / x is -(-1 / x) in integers too, and no runtime takes that for a reciprocal.
Outcome negate_integer_reciprocal(Node& divide, Rewriter& rewriter) {
  if (!is_misfused_reciprocal(divide)) return declined();
  const Tensor& one = *divide.input(0).constant();
  Value& minus_one = rewriter.constant(Tensor::from_ints(one.elem, one.dims, Ints{-1}));
  return rewriter.replace(divide, rewriter.neg(rewriter.insert_like(divide, {&minus_one, &divide.input(1)}).output()));
}

}  // namespace

const Pass& idioms_pass() {
  static const Pass kPass{"idioms",
                          "Shorten what exporters write for zero states, whole assignments, repeats and negated masks",
                          {{"drop-zero-initial-state", {Op::RNN, Op::GRU, Op::LSTM}, drop_zero_initial_state},
                           {"drop-full-scatter", {Op::ScatterND}, drop_full_scatter},
                           {"repeat-by-gather", {Op::Reshape}, repeat_by_gather},
                           {"swap-negated-where", {Op::Where}, swap_negated_where},
                           {"negate-integer-reciprocal", {Op::Div}, negate_integer_reciprocal}}};
  return kPass;
}

}  // namespace tensoropt
