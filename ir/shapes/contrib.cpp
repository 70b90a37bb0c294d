// The com.microsoft operators that ONNX Runtime's transformer and quantization tools write.
#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

constexpr std::string_view kContribDomain = "com.microsoft";

// The first input's type with another last dim.
void set_last_dim(ShapeContext& context, Dim last) {
  context.copy_type(0);
  if (context.output().shape && !context.output().shape->empty()) context.output().shape->back() = last;
}

void set_cache(ShapeContext& context, size_t index, size_t rank) {
  context.output(index) = Type::tensor(context.type(0).elem, Shape(rank, Dim::unknown()));
}

void infer_packed_attention(ShapeContext& context) {
  const Ints* sizes = context.node().ints_attr("qkv_hidden_sizes");
  set_last_dim(context, sizes != nullptr && sizes->size() == 3 ? (*sizes)[2] : floor_div(context.dim(1, 1), 3));
  set_cache(context, 1, 5);
}

void infer_multi_head_attention(ShapeContext& context) {
  const auto rank = [&](size_t input) { return context.shape(input) != nullptr ? context.shape(input)->size() : 0; };
  const Dim hidden = rank(2) == 4 ? context.dim(2, 1) * context.dim(2, 3) : context.dim(2, 2);
  context.output() = Type::tensor(context.type(0).elem, Shape{context.dim(0, 0), context.dim(0, 1), hidden});
  for (const size_t i : {1U, 2U}) set_cache(context, i, 4);
}

void infer_group_query_attention(ShapeContext& context) {
  const Dim heads = context.node().int_attr("num_heads", 0);
  const Dim key_heads = context.node().int_attr("kv_num_heads", 0);
  const bool packed = !context.has(1);
  set_last_dim(context, packed ? floor_div(context.dim(0, 2), heads + key_heads * 2) * heads : context.dim(0, 2));
  // A cache may be shared with the past, and then has its length and its type.
  for (const size_t i : {1U, 2U}) {
    context.output(i) = Type::tensor(context.type(context.has(i + 2) ? i + 2 : 0).elem,
                                     Shape{context.dim(0, 0), key_heads, Dim::unknown(), context.dim(i + 2, 3)});
  }
}

void infer_embedding(ShapeContext& context) {
  const Dim batch = context.dim(0, 0);
  context.output(0) = context.output(2) =
      Type::tensor(context.type(2).elem, Shape{batch, context.dim(0, 1), context.dim(2, 1)});
  context.output(1) = Type::tensor(ElemType::kInt32, Shape{batch});
}

void infer_fused_matmul(ShapeContext& context) {
  const Node& node = context.node();
  context.output() = Type::tensor(context.type(0).elem);
  if (node.int_attr("transBatchA", 0) != 0 || node.int_attr("transBatchB", 0) != 0) return;
  const auto operand = [&](size_t input, std::string_view flag) {
    std::optional<Shape> shape = context.type(input).shape;
    if (shape && shape->size() >= 2 && node.int_attr(flag, 0) != 0) std::swap(shape->end()[-1], shape->end()[-2]);
    return shape;
  };
  const auto a = operand(0, "transA");
  const auto b = operand(1, "transB");
  if (a && b) context.set_shape(matmul_shape(context, &*a, &*b));
}

void infer_quantized_binary(ShapeContext& context) {
  context.output() = Type::tensor(context.type(0).elem);
  if (context.shape(0) != nullptr && context.shape(3) != nullptr) {
    context.set_shape(context.broadcast_shapes(*context.shape(0), *context.shape(3)));
  }
}

}  // namespace

void add_contrib_rules(ShapeRules& rules) {
  rules.add(kContribDomain,
            {"Gelu", "BiasGelu", "FastGelu", "QuickGelu", "BiasSoftmax", "BiasAdd", "GroupNorm", "RotaryEmbedding",
             "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"},
            same_as_first_input);
  rules.add("", {"SimplifiedLayerNormalization"}, [](ShapeContext& context) {
    context.output() = Type::tensor(context.type(1).elem, context.type(0).shape);
  });
  rules.add(kContribDomain, {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}, [](ShapeContext& context) {
    context.copy_type(0, 0);
    context.copy_type(0, 3);
  });
  rules.add(kContribDomain, {"Attention"}, infer_packed_attention);
  rules.add(kContribDomain, {"MultiHeadAttention"}, infer_multi_head_attention);
  rules.add(kContribDomain, {"GroupQueryAttention"}, infer_group_query_attention);
  rules.add(kContribDomain, {"EmbedLayerNormalization"}, infer_embedding);
  rules.add(kContribDomain, {"FusedMatMul"}, infer_fused_matmul);
  rules.add(kContribDomain, {"MatMulNBits"},
            [](ShapeContext& context) { set_last_dim(context, context.node().int_attr("N", 0)); });
  rules.add(kContribDomain, {"BiasSplitGelu"},
            [](ShapeContext& context) { set_last_dim(context, floor_div(context.dim(0, -1), 2)); });
  rules.add(kContribDomain, {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}, [](ShapeContext& context) {
    context.output() = Type::tensor(context.type(2).elem, matmul_shape(context, context.shape(0), context.shape(1)));
  });
  rules.add(kContribDomain, {"FusedConv"}, [](ShapeContext& context) {
    context.output() = Type::tensor(context.type(0).elem);
    infer_conv(context, 1);
  });
  rules.add(kContribDomain, {"QLinearAdd", "QLinearMul"}, infer_quantized_binary);
  rules.add(kContribDomain, {"QLinearGlobalAveragePool"}, [](ShapeContext& context) {
    context.output() = Type::tensor(context.type(0).elem);
    if (context.node().int_attr("channels_last", 0) == 0) infer_global_pool(context);
  });
}

}  // namespace tensoropt
