// Normalization, recurrent and attention layers.
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

void infer_batch_normalization(ShapeContext& context) {
  same_as_first_input(context);
  for (size_t i = 1; i < context.output_count(); ++i) context.set_shape(context.type(3).shape, i);
}

void infer_layer_normalization(ShapeContext& context) {
  same_as_first_input(context);
  std::optional<Shape> statistics = context.type(0).shape;
  if (statistics) {
    const size_t first = context.require_axis(context.node().int_attr("axis", -1), statistics->size());
    std::fill(statistics->begin() + static_cast<ptrdiff_t>(first), statistics->end(), 1);
  }
  for (const size_t i : {1U, 2U}) {
    context.output(i) = Type::tensor(static_cast<ElemType>(context.node().int_attr("stash_type", 1)), statistics);
  }
}

void infer_recurrent(ShapeContext& context) {
  const Node& node = context.node();
  const bool batch_first = node.int_attr("layout", 0) != 0;
  const Dim steps = context.dim(0, batch_first ? 1 : 0);
  const Dim batch = context.dim(0, batch_first ? 0 : 1);
  const Dim directions = node.string_attr("direction", "forward") == "bidirectional" ? 2 : 1;
  const Dim hidden = node.attribute("hidden_size") != nullptr ? node.int_attr("hidden_size", 0) : context.dim(2, 2);
  context.set_shape(batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  for (const size_t i : {1U, 2U}) {
    context.set_shape(batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden}, i);
  }
}

void infer_attention(ShapeContext& context) {
  if (context.shape(0) == nullptr) return;
  const bool packed = context.shape(0)->size() == 3;
  const Dim batch = context.dim(0, 0);
  const Dim heads = packed ? context.node().int_attr("q_num_heads", 0) : context.dim(0, 1);
  const Dim key_heads = packed ? context.node().int_attr("kv_num_heads", 0) : context.dim(1, 1);
  const auto head_size = [&](size_t input) {
    return packed ? floor_div(context.dim(input, 2), key_heads) : context.dim(input, 3);
  };
  const Dim queries = context.dim(0, -2);
  const Dim keys = context.dim(1, -2) + (context.has(4) ? context.dim(4, 2) : 0);
  context.set_shape(packed ? Shape{batch, queries, heads * head_size(2)} : Shape{batch, heads, queries, head_size(2)});
  context.set_shape(Shape{batch, key_heads, keys, head_size(1)}, 1);
  context.set_shape(Shape{batch, key_heads, keys, head_size(2)}, 2);
  context.set_shape(Shape{batch, heads, queries, keys}, 3);
}

}  // namespace

void add_layer_rules(ShapeRules& rules) {
  rules.add({Op::Softmax, Op::LogSoftmax, Op::Hardmax, Op::InstanceNormalization, Op::GroupNormalization, Op::LRN,
             Op::LpNormalization, Op::MeanVarianceNormalization, Op::RMSNormalization, Op::RotaryEmbedding, Op::GeGLU,
             Op::SwiGLU, Op::LogCumSumExp},
            same_as_first_input);
  rules.add({Op::BatchNormalization}, infer_batch_normalization);
  rules.add({Op::LayerNormalization}, infer_layer_normalization);
  rules.add({Op::RNN, Op::GRU, Op::LSTM}, infer_recurrent);
  rules.add({Op::Attention}, infer_attention);
}

}  // namespace tensoropt
