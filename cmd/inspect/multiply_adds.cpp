#include "cmd/inspect/multiply_adds.h"

#include <algorithm>
#include <map>

#include "ir/shapes/inference.h"
#include "support/text.h"

namespace tensoropt {
namespace {

size_t rank_of(const Value* value) { return value != nullptr && value->has_shape() ? value->rank() : 0; }

// From the axis `first` on.
Shape dims_of(const Value* value, size_t first = 0) {
  if (value == nullptr || !value->has_shape() || first > value->rank()) return {Dim::unknown()};
  return {value->shape().begin() + static_cast<ptrdiff_t>(first), value->shape().end()};
}

Dim dim_of(const Value* value, int64_t axis) {
  const auto index = normalize_axis(axis, rank_of(value));
  return index ? value->shape()[*index] : Dim::unknown();
}

Dim dim(const Node& node, size_t input, int64_t axis) { return dim_of(node.optional_input(input), axis); }

// A cache that is not given is empty.
Dim past(const Node& node, size_t input, int64_t axis) {
  return node.optional_input(input) == nullptr ? 0 : dim(node, input, axis);
}

Shape times(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Shape for_each_result(const Node& node, const Shape& each) { return times(dims_of(node.optional_output(0)), each); }

// The weights hold one group's channels, so groups need no term of their own.
template <size_t Weights>
Shape convolution(const Node& node) {
  return for_each_result(node, dims_of(node.optional_input(Weights), 1));
}

// Each input element meets each weight of its channel once, whatever the stride.
Shape transposed_convolution(const Node& node) {
  return times(dims_of(node.optional_input(0)), dims_of(node.optional_input(1), 1));
}

Shape matrix_product(const Node& node) {
  const bool is_transposed = node.int_attr("transA", 0) != 0 && rank_of(node.optional_input(0)) > 1;
  return for_each_result(node, {dim(node, 0, is_transposed ? -2 : -1)});
}

// W is [directions, gates * hidden, input], and R [directions, gates * hidden, hidden].
Shape recurrence(const Node& node) {
  return {dim(node, 0, 0), dim(node, 0, 1), dim(node, 1, 0), dim(node, 1, 1), dim(node, 1, 2) + dim(node, 2, 2)};
}

// Its weights are transposed.
Shape quantized_recurrence(const Node& node) {
  return {dim(node, 0, 0), dim(node, 0, 1), dim(node, 1, 0), dim(node, 1, 2), dim(node, 1, 1) + dim(node, 2, 1)};
}

// Each element of the queries meets each key, and each of the result sums over as many values. A mask saves nothing.
Shape attention_over(const Node& node, Dim keys, Dim query_width) {
  const Value* result = node.optional_output(0);
  Shape rows = dims_of(result);
  if (!rows.empty()) rows.pop_back();
  return times(rows, {keys, query_width + dim_of(result, -1)});
}

Shape attention(const Node& node) {
  return attention_over(node, dim(node, 1, -2) + past(node, 4, 2), dim(node, 0, -1));
}

// Packed queries hold the keys and values too.
Shape multi_head_attention(const Node& node) {
  if (node.optional_input(1) == nullptr) {
    const Dim width = dim(node, 0, 2) * dim(node, 0, 4);
    return {dim(node, 0, 0), dim(node, 0, 1), dim(node, 0, 1) + past(node, 6, 2), 2, width};
  }
  const Dim keys = dim(node, 1, rank_of(node.optional_input(1)) == 4 ? 2 : 1);
  return attention_over(node, keys + past(node, 6, 2), dim(node, 0, -1));
}

Shape group_query_attention(const Node& node) {
  return attention_over(node, dim(node, 0, 1) + past(node, 3, 2), dim_of(node.optional_output(0), -1));
}

// It projects its own queries, keys and values.
template <size_t Past>
Shape projecting_attention(const Node& node) {
  const Ints* sizes = node.ints_attr("qkv_hidden_sizes");
  const Dim widths =
      sizes != nullptr && sizes->size() == 3 ? Dim((*sizes)[0]) + (*sizes)[2] : floor_div(dim(node, 1, 1), 3) * 2;
  const Dim keys = dim(node, 0, 1) + past(node, Past, 3);
  return {dim(node, 0, 0), dim(node, 0, 1), dim(node, 1, 0) * dim(node, 1, 1) + keys * widths};
}

Shape linear_model(const Node& node) {
  const Attribute* coefficients = node.attribute("coefficients");
  return {rank_of(node.optional_input(0)) == 1 ? 1 : dim(node, 0, 0),
          coefficients != nullptr ? std::ssize(coefficients->list<Attribute::Floats>()) : 0};
}

// By letter; an axis under "..." is its negative distance from the end of those.
using Indices = std::map<int, Dim>;

std::optional<Indices> einsum_indices(std::string term, const Value* operand) {
  std::erase(term, ' ');
  const size_t ellipsis = term.find("...");
  std::erase(term, '.');
  if (operand == nullptr || !operand->has_shape() || operand->rank() < term.size()) return std::nullopt;
  const size_t spanned = operand->rank() - term.size();
  if (spanned > 0 && ellipsis == std::string::npos) return std::nullopt;
  Indices indices;
  for (size_t axis = 0; axis < operand->rank(); ++axis) {
    const bool is_spanned = axis >= ellipsis && axis < ellipsis + spanned;
    const int index = is_spanned ? -static_cast<int>(ellipsis + spanned - axis)
                                 : static_cast<unsigned char>(term[axis < ellipsis ? axis : axis - spanned]);
    indices[index] = operand->shape()[axis];
  }
  return indices;
}

// The operands are contracted from left to right, and an index goes as soon as nothing later has it.
Shape einsum(const Node& node) {
  const std::vector<std::string> sides = split(node.string_attr("equation", ""), '-');
  const std::vector<std::string> terms = split(sides[0], ',');
  const auto is_needed_after = [&](size_t term, int index) {
    if (index < 0) return true;
    const auto has_it = [&](const std::string& text) {
      return text.find(static_cast<char>(index)) != std::string::npos;
    };
    const bool is_in_result = sides.size() > 1 ? has_it(sides[1]) : std::ranges::count(sides[0], index) == 1;
    return is_in_result || std::ranges::any_of(std::span(terms).subspan(term + 1), has_it);
  };
  Indices held;
  Dim total = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto indices = einsum_indices(terms[i], node.optional_input(i));
    if (!indices) return {Dim::unknown()};
    for (const auto& [index, size] : *indices) held[index] = held.contains(index) ? broadcast(held[index], size) : size;
    if (i == 0) continue;
    Dim step = 1;
    for (const auto& [index, size] : held) step = step * size;
    total = total + step;
    std::erase_if(held, [&](const auto& entry) { return !is_needed_after(i, entry.first); });
  }
  return {total};
}

Shape not_counted(const Node& /*node*/) { return {Dim::unknown()}; }

}  // namespace

std::optional<Shape> multiply_adds(const Node& node) {
  static const std::map<std::string, Shape (*)(const Node&)> kCounters{
      {"Attention", attention},
      {"CausalConvWithState", convolution<1>},
      {"Conv", convolution<1>},
      {"ConvInteger", convolution<1>},
      {"ConvTranspose", transposed_convolution},
      {"DeformConv", convolution<1>},
      {"Einsum", einsum},
      {"GRU", recurrence},
      {"Gemm", matrix_product},
      {"GroupedMatMul", matrix_product},
      {"LSTM", recurrence},
      {"LinearAttention", not_counted},
      {"MatMul", matrix_product},
      {"MatMulInteger", matrix_product},
      {"QLinearConv", convolution<3>},
      {"QLinearMatMul", matrix_product},
      {"RNN", recurrence},
      {"ai.onnx.ml.LinearClassifier", linear_model},
      {"ai.onnx.ml.LinearRegressor", linear_model},
      {"ai.onnx.ml.SVMClassifier", not_counted},
      {"ai.onnx.ml.SVMRegressor", not_counted},
      {"com.microsoft.Attention", projecting_attention<4>},
      {"com.microsoft.DynamicQuantizeLSTM", quantized_recurrence},
      {"com.microsoft.DynamicQuantizeMatMul", matrix_product},
      {"com.microsoft.FusedConv", convolution<1>},
      {"com.microsoft.FusedGemm", matrix_product},
      {"com.microsoft.FusedMatMul", matrix_product},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.MatMulIntegerToFloat", matrix_product},
      {"com.microsoft.MatMulNBits", matrix_product},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", projecting_attention<8>},
      {"com.microsoft.QGemm", matrix_product},
  };
  if (const auto counter = kCounters.find(qualified_op(node)); counter != kCounters.end()) return counter->second(node);
  return is_opaque(node) ? std::optional(not_counted(node)) : std::nullopt;
}

}  // namespace tensoropt
