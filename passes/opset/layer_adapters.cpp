// Normalizations, Dropout, and the other layers of a network.
#include <algorithm>

#include "passes/opset/step.h"

namespace tensoropt {
namespace {

void refuse_training(Step& step) {
  if (step.node.outputs().size() > 1) throw Refusal("it is in training mode, whose outputs differ between opsets");
}

void mark_as_test(Step& step) {
  step.node.set_attribute(Attribute::of_int("is_test", step.node.outputs().size() == 1 ? 1 : 0));
}

void unmark_dropout(Step& step) {
  if (step.node.int_attr("is_test", 1) == 0) throw Refusal("it is in training mode");
  step.node.remove_attribute("is_test");
}

void refuse_mask(Step& step) {
  if (step.node.outputs().size() > 1) throw Refusal("its mask is used, whose type or values differ between opsets");
}

// The ratio has no effect outside training, but a later step may switch that on.
void ratio_to_input(Step& step) {
  refuse_mask(step);
  if (step.node.attribute("ratio") != nullptr)
    step.node.set_input(1, &step.scalar(ElemType::kFloat, step.node.float_attr("ratio", 0)));
  step.node.remove_attribute("ratio");
}

void ratio_to_attribute(Step& step) {
  refuse_mask(step);
  Node& node = step.node;
  if (node.optional_input(2) != nullptr && needed_ints(node, 2) != Ints{0}) throw Refusal("it is in training mode");
  node.remove_attribute("seed");
  const Tensor* ratio = node.optional_input(1) != nullptr ? node.input(1).constant() : nullptr;
  if (ratio != nullptr && is_float(ratio->elem) && ratio->count() == 1)
    node.set_attribute(Attribute::of_float("ratio", static_cast<float>(ratio->doubles()[0])));
  keep_first_inputs(node, 1);
}

Value& epsilon(Step& step, ElemType elem) { return step.scalar(elem, step.node.float_attr("epsilon", 1e-5F)); }

// With spatial=0 the parameters may have a value for each position, not only for each channel.
void drop_spatial(Step& step) {
  Node& node = step.node;
  const bool is_spatial = node.int_attr("spatial", 1) != 0;
  node.remove_attribute("spatial");
  if (is_spatial) return;
  refuse_training(step);
  if (needed_shape(node.input(1)).size() == 1) return;
  Value& deviation =
      step.emit(Op::Sqrt, {&step.emit(Op::Add, {&node.input(4), &epsilon(step, needed_elem(node.input(4)))})});
  Value& normal = step.emit(Op::Div, {&step.emit(Op::Sub, {&node.input(0), &node.input(3)}), &deviation});
  step.replace(step.emit(Op::Add, {&step.emit(Op::Mul, {&normal, &node.input(1)}), &node.input(2)}));
}

struct Moments {
  Value* mean;
  Value* centered;
  Value* variance;
};

// The standard's own expansions take the variance as E[x*x] - E[x]*E[x], which cancels badly.
Moments moments_of(Step& step, Value& input, const Ints& axes) {
  Value& listed = step.ints(axes);
  Value& mean = step.emit(Op::ReduceMean, {&input, &listed});
  Value& centered = step.emit(Op::Sub, {&input, &mean});
  return {&mean, &centered, &step.emit(Op::ReduceMean, {&step.emit(Op::Mul, {&centered, &centered}), &listed})};
}

void expand_mean_variance_normalization(Step& step) {
  const Ints* axes = step.node.ints_attr("axes");
  const Moments moments = moments_of(step, step.node.input(0), axes != nullptr ? *axes : Ints{0, 2, 3});
  step.replace(step.emit(Op::Div, {moments.centered, &step.emit(Op::Sqrt, {moments.variance})}));
}

struct Normalized {
  Value* result;
  Value* mean;
  Value* deviation;
};

Normalized normalize(Step& step, Value& input, size_t first_axis) {
  const ElemType elem = needed_elem(input);
  const auto stash = static_cast<ElemType>(step.node.int_attr("stash_type", 1));
  Value& wide = step.cast(input, elem == ElemType::kDouble ? elem : stash);
  const Moments moments = moments_of(step, wide, axis_range(first_axis, needed_shape(input).size()));
  Value& deviation = step.emit(Op::Sqrt, {&step.emit(Op::Add, {moments.variance, &epsilon(step, wide.elem())})});
  return {&step.cast(step.emit(Op::Div, {moments.centered, &deviation}), elem), moments.mean, &deviation};
}

void expand_layer_normalization(Step& step) {
  Node& node = step.node;
  const Normalized normal =
      normalize(step, node.input(0), needed_axis(node.int_attr("axis", -1), needed_shape(node.input(0)).size()));
  Values results{&step.emit(Op::Mul, {normal.result, &node.input(1)})};
  if (Value* bias = node.optional_input(2)) results[0] = &step.emit(Op::Add, {results[0], bias});
  const auto stash = static_cast<ElemType>(node.int_attr("stash_type", 1));
  if (node.outputs().size() > 1) results.push_back(&step.cast(*normal.mean, stash));
  if (node.outputs().size() > 2) results.push_back(&step.cast(step.emit(Op::Reciprocal, {normal.deviation}), stash));
  step.replace(std::move(results));
}

Value& channels_in_a_group(Step& step) {
  if (needed_shape(step.node.input(0)).size() < 2) throw Refusal("its input has no channels");
  return step.emit(Op::Div, {&step.sizes(step.node.input(0), 1, 2), &step.ints({step.node.int_attr("num_groups", 1)})});
}

void scale_each_channel(Step& step) {
  Value& repeats = step.concat({&step.ints({1}), &channels_in_a_group(step)});
  for (const size_t i : {1, 2}) {
    Value& repeated = step.emit(Op::Tile, {&step.unsqueeze(step.node.input(i), {1}), &repeats});
    step.node.set_input(i, &step.emit(Op::Reshape, {&repeated, &step.ints({-1})}));
  }
}

// Version 18 is deprecated, so nothing is converted to it.
void expand_group_normalization(Step& step) {
  Node& node = step.node;
  if (node.version() < 21) scale_each_channel(step);
  Value& input = node.input(0);
  Value& channels = channels_in_a_group(step);
  const size_t rank = input.rank();
  Values sizes{&step.sizes(input, 0, 1), &step.ints({node.int_attr("num_groups", 1)}), &channels};
  if (rank > 2) sizes.push_back(&step.sizes(input, 2, rank));
  const Attributes exact{Attribute::of_int("allowzero", 1)};
  const Normalized normal = normalize(step, step.emit(Op::Reshape, {&input, &step.concat(sizes)}, exact), 2);
  Value& ungrouped = step.emit(Op::Reshape, {normal.result, &step.sizes(input, 0, rank)}, exact);
  const Ints spatial = axis_range(1, rank - 1);
  Value& scaled = step.emit(Op::Mul, {&ungrouped, &step.unsqueeze(node.input(1), spatial)});
  step.replace(step.emit(Op::Add, {&scaled, &step.unsqueeze(node.input(2), spatial)}));
}

// Adding -0 changes no number, not even a zero.
void give_gemm_a_bias(Step& step) {
  Node& node = step.node;
  if (node.optional_input(2) != nullptr) return;
  node.remove_attribute("beta");
  node.set_input(2, &step.scalar(needed_elem(node.input(0)), -0.0));
}

void spell_selu_defaults(Step& step) {
  const bool is_old = step.node.version() < 6;
  step.node.set_attribute(Attribute::of_float("alpha", step.node.float_attr("alpha", is_old ? 1.6732F : 1.67326319F)));
  step.node.set_attribute(Attribute::of_float("gamma", step.node.float_attr("gamma", is_old ? 1.0507F : 1.05070102F)));
}

void ask_for_sequence(Step& step) {
  if (step.node.optional_output(0) != nullptr) step.node.set_attribute(Attribute::of_int("output_sequence", 1));
}

// A mask with too few columns is broadcast in opset 23, and padded with -inf in 24.
void check_mask_length(Step& step) {
  const Node& node = step.node;
  if (node.optional_input(3) == nullptr) return;
  const auto length = [](const Value& keys) {
    return needed_shape(keys).size() < 2 ? Dim::unknown() : keys.shape()[keys.rank() - 2];
  };
  const Dim total = length(node.input(1)) + (node.optional_input(4) != nullptr ? length(node.input(4)) : 0);
  const Dim columns = needed_shape(node.input(3)).empty() ? 1 : node.input(3).shape().back();
  if (proven_equal(columns, total) || (node.version() < 24 && !columns.is(1))) return;
  throw Refusal("its mask may be shorter than its keys, which opsets 23 and 24 treat differently");
}

}  // namespace

void add_layer_adapters(Adapters& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{Op::Attention}, 24, check_mask_length, check_mask_length},
          {{Op::BatchNormalization},
           6,
           nullptr,
           [](Step& step) { step.node.set_attribute(Attribute::of_ints("consumed_inputs", {0, 0, 0, 1, 1})); }},
          {{Op::BatchNormalization}, 7, [](Step& step) { step.node.remove_attribute("is_test"); }, mark_as_test},
          {{Op::BatchNormalization}, 9, drop_spatial, nullptr},
          {{Op::BatchNormalization}, 14, refuse_training, refuse_training},
          {{Op::Dropout},
           7,
           unmark_dropout,
           [](Step& step) { step.node.set_attribute(Attribute::of_int("is_test", 1)); }},
          {{Op::Dropout}, 10, refuse_mask, refuse_mask},
          {{Op::Dropout}, 12, ratio_to_input, ratio_to_attribute},
          {{Op::Gemm}, 11, nullptr, give_gemm_a_bias},
          {{Op::GroupNormalization}, 18, nullptr, expand_group_normalization},
          {{Op::GroupNormalization}, 21, scale_each_channel, expand_group_normalization},
          {{Op::GRU, Op::LSTM, Op::RNN}, 7, nullptr, ask_for_sequence},
          {{Op::LayerNormalization}, 17, nullptr, expand_layer_normalization},
          {{Op::MeanVarianceNormalization}, 9, nullptr, expand_mean_variance_normalization},
          {{Op::Selu}, 6, spell_selu_defaults, spell_selu_defaults},
      });
}

}  // namespace tensoropt
