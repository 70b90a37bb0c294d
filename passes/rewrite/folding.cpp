#include "passes/rewrite/folding.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/target/runtime_quirks.h"

namespace tensoropt {
namespace {

bool matches_inference(const Tensor& tensor, const Value& value) {
  if (value.elem() != ElemType::kUndefined && value.elem() != tensor.elem) return false;
  return !value.has_shape() || std::ranges::equal(value.shape(), tensor.dims,
                                                  [](Dim dim, int64_t size) { return !proven_different(dim, size); });
}

std::optional<std::vector<TensorPtr>> empty_results(const Node& node) {
  std::vector<TensorPtr> results;
  for (const Value* output : node.outputs()) {
    if (output != nullptr && stored_size(*output) != 0) return std::nullopt;
    results.push_back(output != nullptr ? std::make_shared<Tensor>(
                                              Tensor::from_bytes(output->elem(), *constant_values(output->shape()), {}))
                                        : nullptr);
  }
  return results;
}

bool only_moves_elements(Op op) {
  constexpr std::array kMovers{Op::Concat, Op::ConstantOfShape, Op::Expand, Op::Gather,    Op::Identity, Op::Pad,
                               Op::Slice,  Op::Split,           Op::Tile,   Op::Transpose, Op::Where};
  return has_trait(op, kReshaping) || std::ranges::count(kMovers, op) > 0;
}

// By the bits, since decoding a large weight takes several times as long as casting it.
bool is_finite_half(const Tensor& half) {
  constexpr unsigned kExponent = 0x7c;
  const Blob loaded = half.bytes().load();
  const std::string_view bytes = loaded.view();
  for (size_t high = 1; high < bytes.size(); high += 2) {
    if ((static_cast<uint8_t>(bytes[high]) & kExponent) == kExponent) return false;
  }
  return true;
}

// A runtime that computes float16 in float keeps such a value for the next node, which may bring it back in range.
bool leaves_half_range(const Node& node, std::vector<TensorPtr> operands, const Tensor& result, Builder& builder) {
  constexpr double kLeastNormal = 0x1p-14;
  if (result.elem != ElemType::kFloat16 || only_moves_elements(node.op)) return false;
  // Weights are cast or scaled for a fusion, and their smallest are meant to round.
  const bool is_cast = node.op == Op::Cast || node.op == Op::CastLike;
  const auto is_out = [&](double x) {
    return std::isinf(x) || (!is_cast && !node.output().name.empty() && std::abs(x) < kLeastNormal);
  };
  const auto sees_it_rounded = [&](const Use& use) {
    return use.node->op == Op::kReturn || (is_cast && use.node->op == Op::Cast);
  };
  if (node.output().is_used() && std::ranges::all_of(node.output().uses(), sees_it_rounded)) return false;
  if (is_cast && is_finite_half(result)) return false;
  const std::vector<double> narrow = result.doubles();
  if (std::ranges::none_of(narrow, is_out)) return false;
  for (TensorPtr& operand : operands) {
    if (operand && operand->elem == ElemType::kFloat16)
      operand = std::make_shared<Tensor>(Tensor::from_doubles(ElemType::kFloat, operand->dims, operand->doubles()));
  }
  const auto wide =
      is_cast ? operands : builder.evaluator().evaluate(node, operands, builder.model().opset_in(node.graph()));
  return wide && is_number(wide->at(0)->elem) &&
         !std::ranges::equal(narrow, wide->at(0)->doubles(), [&](double a, double b) { return !is_out(a) || a == b; });
}

TensorPtr evaluate_value(const Value& value, Builder& builder) {
  if (value.constant() != nullptr) return value.data;
  const Node* node = value.producer();
  if (node == nullptr || !is_foldable(*node)) return nullptr;
  std::vector<TensorPtr> operands;
  for (const Value* input : node->inputs()) {
    operands.push_back(input != nullptr ? evaluate_value(*input, builder) : nullptr);
    if (input != nullptr && !operands.back()) return nullptr;
  }
  const auto results = evaluate(*node, operands, builder);
  return results ? (*results)[std::ranges::find(node->outputs(), &value) - node->outputs().begin()] : nullptr;
}

}  // namespace

bool is_foldable(const Node& node) {
  // Folding either half of a Q/DQ pair would lose the quantization.
  if (node.op == Op::Constant || node.op == Op::DequantizeLinear || node.op == Op::QuantizeLinear) return false;
  const auto is_tensor = [](const Value* output) { return output == nullptr || output->type.is_tensor(); };
  return !node.is_kept && !node.cannot_run && !runtime_misjudges(node) && node.subgraphs.empty() &&
         is_deterministic(node) && std::ranges::all_of(node.outputs(), is_tensor);
}

std::optional<std::vector<TensorPtr>> evaluate(const Node& node, const std::vector<TensorPtr>& operands,
                                               Builder& builder) {
  // The bytes of a reshaped weight are the same, and can stay on disk.
  if (has_trait(node.op, kReshaping) && node.output().has_shape()) {
    const auto dims = constant_values(node.output().shape());
    if (dims && checked_count(*dims) == operands[0]->count())
      return std::vector{TensorPtr(std::make_shared<Tensor>(operands[0]->reshaped(*dims)))};
  }
  // On nothing to compute, several of the runtime's kernels divide by zero.
  if (auto empty = empty_results(node)) return empty;
  if (runtime_misjudges(node, operands)) return std::nullopt;
  auto results =
      builder.evaluator().evaluate(node, operands, opset_of(builder.model().opsets_in(node.graph()), node.domain));
  for (size_t i = 0; results && i < results->size(); ++i) {
    if ((*results)[i] && !matches_inference(*(*results)[i], node.output(i))) return std::nullopt;
  }
  if (results && results->at(0) && leaves_half_range(node, operands, *results->at(0), builder)) return std::nullopt;
  return results;
}

std::optional<int64_t> stored_size(const Value& value) {
  if (value.data) return static_cast<int64_t>(value.data->byte_size());
  const auto dims = value.has_shape() ? constant_values(value.shape()) : std::nullopt;
  if (!dims || bit_width(value.elem()) == 0) return std::nullopt;
  const auto count = checked_count(*dims);
  return count ? static_cast<int64_t>(packed_size(value.elem(), *count)) : INT64_MAX / 1024;
}

Value* fold_now(Value& value, Builder& builder) {
  if (value.constant() != nullptr) return &value;
  TensorPtr tensor = evaluate_value(value, builder);
  return tensor ? &builder.constant(std::move(tensor)) : nullptr;
}

bool may_replace_weight(const Value& weight, Builder& builder) {
  constexpr int64_t kNegligible = 256;
  if (weight.constant() == nullptr) return false;
  return has_one_use(weight) || *stored_size(weight) <= kNegligible || builder.spend(*stored_size(weight));
}

}  // namespace tensoropt
