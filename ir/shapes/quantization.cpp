#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

ElemType requested_or(const ShapeContext& context, ElemType fallback) {
  const int64_t requested = context.node().int_attr("output_dtype", 0);
  return requested != 0 ? static_cast<ElemType>(requested) : fallback;
}

void infer_quantize(ShapeContext& context) {
  context.copy_type(0);
  context.output().elem = context.has(2) ? context.type(2).elem : requested_or(context, ElemType::kUint8);
}

void infer_dequantize(ShapeContext& context) {
  context.copy_type(0);
  context.output().elem = requested_or(context, context.type(1).elem);
}

void infer_dequantize_packed(ShapeContext& context) {
  const Ints& dims = *context.node().ints_attr("shape");
  context.output() =
      Type::tensor(static_cast<ElemType>(context.node().int_attr("output_dtype", 1)), Shape(dims.begin(), dims.end()));
}

void infer_packing(ShapeContext& context) {
  const Node& node = context.node();
  if (node.op == Op::Pack) context.output().elem = static_cast<ElemType>(node.int_attr("output_type", 2));
  if (context.shape(0) == nullptr) return;
  Shape result = *context.shape(0);
  result[context.require_axis(node.int_attr("axis", -1), result.size())] = context.scalar_operand(1);
  context.set_shape(std::move(result));
}

}  // namespace

void add_quantization_rules(ShapeRules& rules) {
  rules.add({Op::DequantizePacked}, infer_dequantize_packed);
  rules.add({Op::Pack, Op::Unpack}, infer_packing);
  rules.add({Op::QuantizeLinear}, infer_quantize);
  rules.add({Op::DequantizeLinear}, infer_dequantize);
  rules.add("com.microsoft", {"QuantizeLinear"}, infer_quantize);
  rules.add("com.microsoft", {"DequantizeLinear"}, infer_dequantize);
  rules.add({Op::DynamicQuantizeLinear}, [](ShapeContext& context) {
    same_as_first_input(context);
    context.set_rank(0, 1);
    context.set_rank(0, 2);
  });
  rules.add({Op::QLinearConv}, [](ShapeContext& context) { infer_conv(context, 3); });
  rules.add({Op::QLinearMatMul}, [](ShapeContext& context) {
    context.set_shape(matmul_shape(context, context.shape(0), context.shape(3)));
  });
}

}  // namespace tensoropt
