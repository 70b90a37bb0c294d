#include "ir/runtime/integer_arithmetic.h"

#include <algorithm>

namespace tensoropt {
namespace {

// Holds int64 and uint64 alike.
__extension__ using Wide = __int128;

std::optional<Ints> broadcast_dims(const std::vector<TensorPtr>& operands) {
  Ints dims;
  for (const TensorPtr& operand : operands) {
    if (!operand) continue;
    if (operand->dims.size() > dims.size()) dims.insert(dims.begin(), operand->dims.size() - dims.size(), 1);
    auto dim = dims.end() - std::ssize(operand->dims);
    for (const int64_t size : operand->dims) {
      if (*dim != size && *dim != 1 && size != 1) return std::nullopt;
      if (size != 1) *dim = size;
      ++dim;
    }
  }
  return dims;
}

std::vector<Wide> stretched(const Tensor& tensor, const Ints& dims, int64_t count) {
  const Ints stored = tensor.ints();
  std::vector<Wide> elements;
  for (int64_t place = 0; place < count; ++place) {
    int64_t rest = place;
    int64_t source = 0;
    int64_t stride = 1;
    auto dim = dims.rbegin();
    for (auto size = tensor.dims.rbegin(); size != tensor.dims.rend(); ++size, ++dim) {
      source += rest % *dim % *size * stride;
      rest /= *dim;
      stride *= *size;
    }
    const int64_t element = stored[static_cast<size_t>(source)];
    elements.push_back(tensor.elem == ElemType::kUint64 ? Wide{static_cast<uint64_t>(element)} : Wide{element});
  }
  return elements;
}

std::optional<Wide> power(Wide base, Wide exponent, ElemType elem) {
  if (base == 1 || base == -1) return exponent % 2 == 0 ? 1 : base;
  if (exponent < 0) return base != 0 ? std::optional<Wide>(0) : std::nullopt;
  const Wide bound = Wide{1} << (bit_width(elem) - 1);
  Wide result = 1;
  for (; exponent > 0 && result != 0; --exponent) {
    result *= base;
    if (result < -bound || result >= bound) return std::nullopt;
  }
  return result;
}

std::optional<Wide> combine(const Node& node, size_t input, Wide a, Wide b, ElemType elem) {
  switch (node.op) {
    case Op::Max: return std::max(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Clip: return input == 1 ? std::max(a, b) : std::min(a, b);
    case Op::Pow: return power(a, b, elem);
    default: break;
  }
  if (b == 0) return std::nullopt;
  const Wide rest = a % b;
  return node.int_attr("fmod") == 0 && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace

bool is_integer_arithmetic(const Node& node, const std::vector<TensorPtr>& operands) {
  return (node.op == Op::Max || node.op == Op::Min || node.op == Op::Clip || node.op == Op::Pow ||
          node.op == Op::Mod) &&
         std::ranges::all_of(operands, [](const TensorPtr& operand) { return !operand || is_integer(operand->elem); });
}

std::optional<Tensor> compute_integers(const Node& node, const std::vector<TensorPtr>& operands) {
  const auto dims = broadcast_dims(operands);
  const auto count = dims ? checked_count(*dims) : std::nullopt;
  if (!count || (node.op == Op::Clip && *dims != operands[0]->dims)) return std::nullopt;
  const ElemType elem = operands[0]->elem;
  std::vector<Wide> results = stretched(*operands[0], *dims, *count);
  for (size_t input = 1; input < operands.size(); ++input) {
    if (!operands[input]) continue;
    const std::vector<Wide> others = stretched(*operands[input], *dims, *count);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto result = combine(node, input, results[i], others[i], elem);
      if (!result) return std::nullopt;
      results[i] = *result;
    }
  }
  return Tensor::from_ints(elem, *dims, Ints(results.begin(), results.end()));
}

}  // namespace tensoropt
