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

Value& epsilon(Step& step, ElemType elem) { return step.scalar(elem, step.node.float_attr("epsilon")); }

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

// Adding -0 changes no number, not even a zero.
void give_gemm_a_bias(Step& step) {
  Node& node = step.node;
  if (node.optional_input(2) != nullptr) return;
  node.remove_attribute("beta");
  node.set_input(2, &step.scalar(needed_elem(node.input(0)), -0.0));
}

void spell_selu_defaults(Step& step) {
  step.node.set_attribute(Attribute::of_float("alpha", step.node.float_attr("alpha")));
  step.node.set_attribute(Attribute::of_float("gamma", step.node.float_attr("gamma")));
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
          {{Op::GroupNormalization},
           21,
           scale_each_channel,
           [](Step&) { throw Refusal("its older version is deprecated"); }},
          {{Op::GRU, Op::LSTM, Op::RNN}, 7, nullptr, ask_for_sequence},

          {{Op::Selu}, 6, spell_selu_defaults, spell_selu_defaults},
      });
}

}  // namespace tensoropt
