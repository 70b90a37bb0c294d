#include "ir/runtime/evaluator.h"

#include <algorithm>

#include "ir/model.h"
#include "ir/onnx/encode.h"
#include "ir/runtime/integer_arithmetic.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// The processor traps on these, and takes the process with it.
bool would_trap(const Node& node, const std::vector<TensorPtr>& operands) {
  if ((node.op != Op::Div && node.op != Op::Mod) || !is_integer(operands[1]->elem)) return false;
  const Ints divisors = operands[1]->ints();
  const auto is_least = [](int64_t value) { return value == INT64_MIN || value == INT32_MIN; };
  return std::ranges::count(divisors, 0) > 0 ||
         (std::ranges::count(divisors, -1) > 0 && std::ranges::any_of(operands[0]->ints(), is_least));
}

std::string single_node_model(const Node& node, const std::vector<ElemType>& elems, int64_t opset) {
  Model model;
  model.ir_version = 10;
  model.graph.name = "fold";
  // The runtime may not know the model's opset, but it may know an older one with the same operator.
  constexpr int64_t kOldEnough = 21;
  set_opset(model.opsets, node.schema->domain,
            std::min(std::max<int64_t>(node.version(), std::min(opset, kOldEnough)), kRuntimeOpset));
  Node& copy = model.graph.insert_node();
  copy.op_type = node.op_type;
  copy.domain = node.schema->domain;
  copy.attributes = node.attributes;
  for (size_t i = 0; i < elems.size(); ++i) {
    Value* input = elems[i] != ElemType::kUndefined ? &model.graph.add_input(cat('x', i)) : nullptr;
    if (input != nullptr) input->declared = std::make_shared<ValueInfo>("", declare(Type::tensor(elems[i])));
    copy.set_input(i, input);
  }
  for (const Value* output : node.outputs()) {
    if (output == nullptr) {
      copy.add_omitted_output();
      continue;
    }
    Value& result = copy.add_output();
    result.name = cat('y', copy.outputs().size());
    model.graph.add_output(result, {});
  }
  return encode_model(model).to_string();
}

}  // namespace

TensorPtr Evaluator::keep(Tensor tensor) {
  constexpr uint64_t kMemoryBudget = 48 << 20;
  constexpr uint64_t kWorthSpilling = 1 << 16;
  const uint64_t size = tensor.stored.size();
  if (tensor.encoding == Tensor::Encoding::kRaw && size >= kWorthSpilling && bytes_in_memory_ + size > kMemoryBudget) {
    tensor.stored = tensor.stored.spill();
  } else {
    bytes_in_memory_ += size;
  }
  return std::make_shared<Tensor>(std::move(tensor));
}

std::optional<std::vector<TensorPtr>> Evaluator::evaluate(const Node& node, const std::vector<TensorPtr>& operands,
                                                          int64_t opset) {
  if (node.schema == nullptr || !node.subgraphs.empty() || would_trap(node, operands)) return std::nullopt;
  if (is_integer_arithmetic(node, operands)) {
    std::optional<Tensor> result = compute_integers(node, operands);
    return result ? std::optional(std::vector{keep(std::move(*result))}) : std::nullopt;
  }
  warm_up_runtime();
  std::vector<ElemType> elems;
  for (const TensorPtr& operand : operands) elems.push_back(operand ? operand->elem : ElemType::kUndefined);
  const auto [entry, first] = sessions_.try_emplace(single_node_model(node, elems, opset));
  try {
    if (first) entry->second = Session::from_bytes(entry->first);
    if (!entry->second) return std::nullopt;
    Feed feed;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) feed[cat('x', i)].tensor = *operands[i];
    }
    std::vector<RunValue> values = entry->second->run(feed);
    if (std::ranges::any_of(values, [](const RunValue& value) { return value.kind != TypeKind::kTensor; }))
      return std::nullopt;
    std::vector<TensorPtr> results;
    auto next = values.begin();
    for (const Value* output : node.outputs())
      results.push_back(output != nullptr ? keep(std::move(next++->tensor)) : nullptr);
    return results;
  } catch (const RunError&) {
    return std::nullopt;
  }
}

bool lacks_kernel(const Node& node, int64_t opset) try {
  std::vector<ElemType> elems;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && (!input->type.is_tensor() || input->elem() == ElemType::kUndefined)) return false;
    elems.push_back(input != nullptr ? input->elem() : ElemType::kUndefined);
  }
  warm_up_runtime();
  Session::from_bytes(single_node_model(node, elems, opset));
  return false;
} catch (const RunError& error) {
  return std::string_view(error.what()).find("Could not find an implementation") != std::string_view::npos;
}

}  // namespace tensoropt
