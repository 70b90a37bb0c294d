// Quantizing, and products of quantized tensors.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

using enum ElemType;

// A scale or a zero point, in a shape that broadcasts to x: one number, one for each slice, or one for each block.
Value& spread(const Node& node, Builder& b, Value& parameter, Value& x) {
  if (product(extents(parameter)).is(1) && (parameter.rank() <= 1 || node.int_attr("block_size") == 0))
    return reshape(b, parameter, {});
  const size_t axis = axis_of(node, x);
  const int64_t block = node.int_attr("block_size");
  if (block <= 0) return along(b, parameter, axis, x.rank());
  return b.gather(parameter, b.div(positions(b, extent(x, axis)), b.index(block)), axis);
}

std::pair<double, double> range_of(ElemType elem) {
  const int bits = bit_width(elem);
  if (is_signed_integer(elem) || elem == kInt4 || elem == kInt2)
    return {-std::ldexp(1, bits - 1), std::ldexp(1, bits - 1) - 1};
  if (is_integer(elem) || elem == kUint4 || elem == kUint2) return {0, std::ldexp(1, bits) - 1};
  throw Refusal(cat("it quantizes to ", elem));
}

// Rounding comes before the zero point is added, or ties would go the other way.
Value& quantized(Builder& b, Value& x, Value& scale, Value* zero, ElemType to) {
  const auto [low, high] = range_of(to);
  Value& steps = b.emit(Op::Round, {&b.div(x, scale)});
  return b.cast(b.clip(zero != nullptr ? b.add(steps, *zero) : steps, low, high), to);
}

Spelled quantize_by_round(const Node& node, Builder& b) {
  Value& x = b.cast(node.input(0), kFloat);
  Value* zero = node.optional_input(2) != nullptr ? &spread(node, b, b.cast(node.input(2), kFloat), x) : nullptr;
  return quantized(b, x, spread(node, b, b.cast(node.input(1), kFloat), x), zero, needed_elem(node.output()));
}

// The Cast comes before the zero point is taken off, or the difference would wrap.
Spelled dequantize_by_mul(const Node& node, Builder& b) {
  Value* x = &b.cast(node.input(0), kFloat);
  if (node.optional_input(2) != nullptr) x = &b.sub(*x, spread(node, b, b.cast(node.input(2), kFloat), *x));
  return b.cast(b.mul(*x, spread(node, b, b.cast(node.input(1), kFloat), *x)), needed_elem(node.output()));
}

Spelled dynamic_quantize_by_round(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& low = b.min(b.reduce(Op::ReduceMin, x, {}, false), 0);
  Value& span = b.sub(b.max(b.reduce(Op::ReduceMax, x, {}, false), 0), low);
  // All zeros get a scale of 1, as in ONNX Runtime.
  Value& scale = b.add(b.div(span, 255), b.cast(b.equal(span, 0), kFloat));
  Value& zero = b.emit(Op::Round, {&b.clip(b.sub(0, b.div(low, scale)), 0, 255)});
  return {&quantized(b, x, scale, &zero, kUint8), &scale, &b.cast(zero, kUint8)};
}

// An operand less its zero point. A vector of those has so many axes after it.
Value& centered(const Node& node, Builder& b, size_t input, ElemType elem, size_t trailing_axes) {
  Value& x = b.cast(node.input(input), elem);
  Value* zero = node.optional_input(input + 2);
  if (zero == nullptr) return x;
  Value& wide = b.cast(*zero, elem);
  return b.sub(x, product(extents(wide)).is(1) ? reshape(b, wide, {})
                                               : (wide.rank() == 1 ? along(b, wide, 0, trailing_axes + 1) : wide));
}

Spelled integer_matmul_by_matmul(const Node& node, Builder& b) {
  Value& left = centered(node, b, 0, kInt32, 1);
  return b.matmul(left, centered(node, b, 1, kInt32, 0));
}

// Float holds sums to 2^24, so the depth is cut into runs that stay below, and those are added as integers.
template <typename Multiply>
Value& in_exact_runs(Builder& b, int64_t depth, int64_t terms_in_each, Multiply multiply) {
  const int64_t run = (int64_t{1} << 24) / (255 * 255) / std::max<int64_t>(terms_in_each, 1);
  if (run == 0) throw Refusal("a sum over its kernel may pass 2^24");
  limit_nodes(5 * (depth / run));
  Value* total = nullptr;
  for (int64_t first = 0; first < depth || total == nullptr; first += run) {
    Value& sum = b.cast(multiply(first, std::min(first + run, depth)), kInt32);
    total = total != nullptr ? &b.add(*total, sum) : &sum;
  }
  return *total;
}

Spelled integer_matmul_by_floats(const Node& node, Builder& b) {
  Value& left = centered(node, b, 0, kFloat, 1);
  Value& right = centered(node, b, 1, kFloat, 0);
  const size_t inner = std::max<size_t>(rank_of(right), 2) - 2;
  return in_exact_runs(b, needed_size(right, inner), 1, [&](int64_t first, int64_t end) -> Value& {
    Value& columns = part(b, left, rank_of(left) - 1, first, end);
    return b.matmul(columns, part(b, right, inner, first, end));
  });
}

Spelled integer_conv_by_floats(const Node& node, Builder& b) {
  Value& image = centered(node, b, 0, kFloat, 0);
  Value& weight = centered(node, b, 1, kFloat, rank_of(node.input(1)) - 1);
  const Extent groups = node.int_attr("group");
  const int64_t depth = needed_size(weight, 1);
  return in_exact_runs(b, depth, product(extents(weight, 2)).fixed(), [&](int64_t first, int64_t end) -> Value& {
    Value& grouped = reshape(b, image, Extents{extent(image, 0) * groups, depth} + extents(image, 2));
    Value& channels = end - first == depth
                          ? image
                          : reshape(b, part(b, grouped, 1, first, end),
                                    Extents{extent(image, 0), groups * (end - first)} + extents(image, 2));
    return b.emit(Op::Conv, {&channels, &part(b, weight, 1, first, end)}, node.attributes);
  });
}

}  // namespace

void add_quantization_lowerings(Lowerings& table) {
  table.insert(table.end(),
               {
                   {"quantize-by-round",
                    {"QuantizeLinear"},
                    quantize_by_round,
                    kExact,
                    "`Clip(Round(x / s) + z)`",
                    "To integers"},
                   {"dequantize-by-mul", {"DequantizeLinear"}, dequantize_by_mul, kExact, "`(Cast(q) - z) * s`"},
                   {"dynamic-quantize-by-round",
                    {"DynamicQuantizeLinear"},
                    dynamic_quantize_by_round,
                    kExact,
                    "ReduceMin, ReduceMax and the same"},
                   {"integer-matmul-by-matmul", {"MatMulInteger"}, integer_matmul_by_matmul, kExact, "MatMul on int32"},
                   {"integer-matmul-by-floats",
                    {"MatMulInteger"},
                    integer_matmul_by_floats,
                    kExact,
                    "MatMul on float, in runs of 258",
                    "A fixed depth"},
                   {"integer-conv-by-floats",
                    {"ConvInteger"},
                    integer_conv_by_floats,
                    kExact,
                    "Conv on float, in runs of channels",
                    "A kernel of up to 258 places"},
               });
}

}  // namespace tensoropt
