#include "passes/simplify/folding.h"

#include <algorithm>

#include "ir/node_queries.h"

namespace tensoropt {
namespace {

bool matches_inference(const Tensor& tensor, const Value& value) {
  if (value.elem() != ElemType::kUndefined && value.elem() != tensor.elem) return false;
  return !value.has_shape() || std::ranges::equal(value.shape(), tensor.dims,
                                                  [](Dim dim, int64_t size) { return !proven_different(dim, size); });
}

// Where ONNX Runtime departs from the standard, its result must not be baked in for every other backend.
bool is_disputed(const Node& node) {
  switch (node.op) {
    case Op::Attention: return true;
    case Op::DFT: return node.int_attr("inverse", 0) != 0 && node.int_attr("onesided", 0) != 0;
    // Of each block of strings it copies the first alone.
    case Op::Gather: return node.input(0).elem() == ElemType::kString && !node.input(0).has_rank(1);
    case Op::Resize:
      return node.string_attr("coordinate_transformation_mode", "") == "align_corners" &&
             node.optional_input(3) == nullptr;
    default: return false;
  }
}

// ONNX Runtime does not check the indices or the equation of these, and a bad one ends the process.
bool may_abort(const Node& node) {
  return node.op == Op::MaxUnpool || node.op == Op::RotaryEmbedding ||
         (node.op == Op::Einsum && !node.output().has_shape());
}

TensorPtr evaluate_value(const Value& value, Rewriter& rewriter) {
  if (value.constant() != nullptr) return value.data;
  const Node* node = value.producer();
  if (node == nullptr || !is_foldable(*node)) return nullptr;
  std::vector<TensorPtr> operands;
  for (const Value* input : node->inputs()) {
    operands.push_back(input != nullptr ? evaluate_value(*input, rewriter) : nullptr);
    if (input != nullptr && !operands.back()) return nullptr;
  }
  const auto results = evaluate(*node, operands, rewriter);
  return results ? results->front() : nullptr;
}

}  // namespace

bool is_foldable(const Node& node) {
  // Folding either half of a Q/DQ pair would lose the quantization.
  if (node.op == Op::Constant || node.op == Op::DequantizeLinear || node.op == Op::QuantizeLinear) return false;
  const auto is_tensor = [](const Value* output) { return output == nullptr || output->type.is_tensor(); };
  return !node.is_kept && !node.cannot_run && !is_disputed(node) && !may_abort(node) && node.subgraphs.empty() &&
         is_deterministic(node) && std::ranges::all_of(node.outputs(), is_tensor);
}

std::optional<std::vector<TensorPtr>> evaluate(const Node& node, const std::vector<TensorPtr>& operands,
                                               Rewriter& rewriter) {
  // The bytes of a reshaped weight are the same, and can stay on disk.
  if (has_trait(node.op, kReshaping) && node.output().has_shape()) {
    const auto dims = constant_values(node.output().shape());
    if (dims && checked_count(*dims) == operands[0]->count())
      return std::vector{TensorPtr(std::make_shared<Tensor>(operands[0]->reshaped(*dims)))};
  }
  auto results =
      rewriter.evaluator().evaluate(node, operands, opset_of(rewriter.model().opsets_in(node.graph()), node.domain));
  for (size_t i = 0; results && i < results->size(); ++i) {
    if ((*results)[i] && !matches_inference(*(*results)[i], node.output(i))) return std::nullopt;
  }
  return results;
}

std::optional<int64_t> stored_size(const Value& value) {
  if (value.data) return static_cast<int64_t>(value.data->byte_size());
  const auto dims = value.has_shape() ? constant_values(value.shape()) : std::nullopt;
  if (!dims || bit_width(value.elem()) == 0) return std::nullopt;
  const auto count = checked_count(*dims);
  return count ? static_cast<int64_t>(packed_size(value.elem(), *count)) : INT64_MAX / 1024;
}

Value* fold_now(Value& value, Rewriter& rewriter) {
  if (value.constant() != nullptr) return &value;
  TensorPtr tensor = evaluate_value(value, rewriter);
  return tensor ? &rewriter.constant(std::move(tensor)) : nullptr;
}

bool may_replace_weight(const Value& weight, Rewriter& rewriter) {
  constexpr int64_t kNegligible = 256;
  if (weight.constant() == nullptr) return false;
  return has_one_use(weight) || *stored_size(weight) <= kNegligible || rewriter.spend(*stored_size(weight));
}

}  // namespace tensoropt
