// Gemm is a product of two matrices, either of them transposed, plus an addend that stretches to the result.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// Runtimes have no Gemm for integers.
bool is_matrix_product(const Node& node) {
  return node.input(0).has_rank(2) && node.input(1).has_rank(2) && is_float(node.output().elem()) &&
         node.output().elem() != ElemType::kBfloat16;
}

// A quantized MatMul is known to runtimes by its shape in the graph.
bool is_quantized(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input != nullptr && input->producer() != nullptr && input->producer()->op_type == "DequantizeLinear";
  });
}

Outcome fuse_add_into_gemm(Node& add, Rewriter& rewriter) {
  for (const size_t side : {0U, 1U}) {
    const Node* product = private_producer(add.input(side), Op::MatMul);
    if (product == nullptr) product = private_producer(add.input(side), Op::Gemm);
    if (product == nullptr || product->optional_input(2) != nullptr || add.role(0) != Role::kBothWays ||
        !is_matrix_product(*product) || is_quantized(*product))
      continue;
    Value& addend = add.input(1 - side);
    if (!addend.has_shape() || !same_shape(add.input(side), add.output()))
      return declined("the addend widens the result");
    if (!rewriter.may_round(add.output())) return declined(kRoundingIsAmplified);
    Attributes attributes = product->attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "beta"; });
    return rewriter.replace(
        add, rewriter.emit(Op::Gemm, {&product->input(0), &product->input(1), &addend}, std::move(attributes)));
  }
  return declined();
}

Outcome fuse_transpose_into_gemm(Node& product, Rewriter& rewriter) {
  if (!is_matrix_product(product) || is_quantized(product)) return declined();
  for (const size_t side : {0U, 1U}) {
    const Node* transpose = producer_if(product.input(side), Op::Transpose);
    if (transpose == nullptr || permutation(*transpose, 2) != Ints{1, 0}) continue;
    // A product with a transposed operand may sum in another order.
    if (!rewriter.may_round(product.output())) return declined(kRoundingIsAmplified);
    const std::string flag = side == 0 ? "transA" : "transB";
    Attributes attributes = product.attributes;
    std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == flag; });
    if (product.int_attr(flag, 0) == 0) attributes.push_back(Attribute::of_int(flag, 1));
    Values inputs = product.inputs();
    inputs[side] = &transpose->input(0);
    return rewriter.replace(product, rewriter.emit(Op::Gemm, inputs, std::move(attributes)));
  }
  return declined();
}

// Reshape(Gemm(Reshape(x, [-1, K]), w, b), [B, T, N]) -> MatMul(x, w) + b, since MatMul takes any rank.
Outcome unflatten_gemm(Node& reshape, Rewriter& rewriter) {
  const Node* gemm = private_producer(reshape.input(0), Op::Gemm);
  if (gemm == nullptr) gemm = private_producer(reshape.input(0), Op::MatMul);
  const Node* flatten =
      gemm != nullptr && has_one_use(gemm->input(0)) ? producer_if(gemm->input(0), kReshaping) : nullptr;
  if (flatten == nullptr || !is_matrix_product(*gemm) || is_quantized(*gemm) || rewriter.opset() < 7) return declined();
  if (gemm->float_attr("alpha") != 1 || gemm->float_attr("beta") != 1 || gemm->int_attr("transA") != 0 ||
      gemm->int_attr("transB") != 0)
    return declined();
  Value& x = flatten->input(0);
  Value* addend = gemm->optional_input(2);
  if (!x.has_shape() || x.rank() < 2 || !proven_equal(x.shape().back(), gemm->input(0).shape()[1])) return declined();
  if (addend != nullptr && (!addend->has_shape() || addend->rank() > 1)) return declined();
  if (addend != nullptr && !rewriter.may_round(reshape.output())) return declined(kRoundingIsAmplified);
  Value* result = &rewriter.emit(Op::MatMul, {&x, &gemm->input(1)});
  if (addend != nullptr) result = &rewriter.emit(Op::Add, {result, addend});
  return same_shape(*result, reshape.output()) ? rewriter.replace(reshape, *result) : declined();
}

}  // namespace

const Pass& fuse_gemm_pass() {
  static const Pass kPass{"fuse-gemm",
                          "Fuse Add and Transpose into Gemm, and drop the reshapes around one",
                          {{"fuse-add-into-gemm", {Op::Add}, fuse_add_into_gemm},
                           {"fuse-transpose-into-gemm", {Op::Gemm, Op::MatMul}, fuse_transpose_into_gemm},
                           {"unflatten-gemm", {}, unflatten_gemm, kReshaping}}};
  return kPass;
}

}  // namespace tensoropt
