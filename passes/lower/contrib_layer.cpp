// ONNX Runtime's other fused layers.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

constexpr float kEpsilon = 1e-12F;

Spelled skip_norm_by_add(const Node& node, Builder& b) {
  const bool is_simplified = node.op_type == "SkipSimplifiedLayerNormalization";
  Value* sum = &b.add(needed_input(node, 0), needed_input(node, 1));
  if (Value* bias = node.optional_input(is_simplified ? 3 : 4)) sum = &b.add(*sum, *bias);
  const Attributes epsilon{Attribute::of_float("epsilon", node.float_attr("epsilon", kEpsilon))};
  const Values operands{sum, &needed_input(node, 2), is_simplified ? nullptr : node.optional_input(3)};
  Node& normal = is_simplified ? b.insert(std::max<int64_t>(b.opset(), 23), Op::RMSNormalization, operands, epsilon)
                               : b.insert(Op::LayerNormalization, operands, epsilon);
  return {&normal.output(), nullptr, nullptr, sum};
}

Spelled embedding_norm_by_gather(const Node& node, Builder& b) {
  Value& ids = needed_input(node, 0);
  Value& places = node.optional_input(8) != nullptr ? node.input(8) : positions(b, extent(ids, 1));
  Value& words = b.gather(needed_input(node, 2), ids, 0);
  Value* sum = &b.add(words, b.gather(needed_input(node, 3), places, 0));
  if (node.optional_input(1) != nullptr) sum = &b.add(*sum, b.gather(needed_input(node, 4), node.input(1), 0));
  Value& normal = b.emit(Op::LayerNormalization, {sum, &needed_input(node, 5), node.optional_input(6)},
                         {Attribute::of_float("epsilon", node.float_attr("epsilon", kEpsilon))});
  Value* mask = node.optional_input(7);
  Value& lengths = mask != nullptr ? b.reduce(Op::ReduceSum, b.cast(b.equal(*mask, 1), ElemType::kInt32), {1}, false)
                                   : expand(b, b.scalar(ElemType::kInt32, 0), {extent(ids, 0)});
  return {&normal, &lengths, sum};
}

Spelled fused_conv_by_conv(const Node& node, Builder& b) {
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name.starts_with("activation"); });
  Value* result = &b.emit(Op::Conv, {&needed_input(node, 0), &needed_input(node, 1), node.optional_input(2)},
                          std::move(attributes));
  if (Value* addend = node.optional_input(3)) result = &b.add(*result, *addend);
  const std::string_view name = node.string_attr("activation");
  const Attribute* listed = node.attribute("activation_params");
  const Attribute::Floats numbers = listed != nullptr ? listed->list<Attribute::Floats>() : Attribute::Floats();
  if (name.empty()) return *result;
  if (name == "Relu" || name == "Tanh" || name == "Sigmoid") return b.emit(find_op(name), {result});
  if (name == "Clip" && numbers.size() == 2) return b.clip(*result, numbers[0], numbers[1]);
  if (name == "LeakyRelu" && numbers.size() == 1)
    return b.emit(Op::LeakyRelu, {result}, {Attribute::of_float("alpha", numbers[0])});
  if (name != "HardSigmoid" || numbers.size() != 2) throw Refusal(cat("its activation ", quote(name), " is not known"));
  return b.emit(Op::HardSigmoid, {result},
                {Attribute::of_float("alpha", numbers[0]), Attribute::of_float("beta", numbers[1])});
}

// The first `count` numbers in each row of bytes, low bits first. It stays a part of the model, so the file keeps its
// size.
Value& unpacked(Builder& b, Value& bytes, const Extent& rows, int64_t bits, int64_t count, ElemType elem) {
  const Extent width = product(extents(bytes)) / rows;
  Value* digits = &b.cast(reshape(b, bytes, {rows, width, 1}), elem);
  if (bits < 8) {
    std::vector<double> units;
    for (int64_t shift = 0; shift < 8; shift += bits) units.push_back(std::ldexp(1, static_cast<int>(-shift)));
    Value& shifted = b.floor(b.mul(*digits, b.constant(Tensor::from_doubles(elem, {std::ssize(units)}, units))));
    const double base = std::ldexp(1, static_cast<int>(bits));
    digits = &b.sub(shifted, b.mul(b.floor(b.mul(shifted, 1 / base)), base));
  }
  return part(b, reshape(b, *digits, {rows, width * (8 / bits)}), 1, 0, count);
}

Spelled n_bit_matmul_by_matmul(const Node& node, Builder& b) {
  const int64_t bits = node.int_attr("bits", 4), block = node.int_attr("block_size"), depth = node.int_attr("K"),
                width = node.int_attr("N");
  if (node.optional_input(4) != nullptr) throw Refusal("it has a group index");
  if ((bits != 2 && bits != 4 && bits != 8) || block < 1 || depth < 1 || width < 1)
    throw Refusal("its sizes are out of range");
  const int64_t blocks = (depth - 1) / block + 1;
  const ElemType elem = needed_elem(needed_input(node, 0));
  const auto by_block = [&](Value& x) -> Value& { return reshape(b, x, {width, blocks, 1}); };
  Value& codes =
      reshape(b, unpacked(b, needed_input(node, 1), width, bits, blocks * block, elem), {width, blocks, block});
  Value* given = node.optional_input(3);
  Value& zeros = given == nullptr
                     ? b.scalar(elem, std::ldexp(1, static_cast<int>(bits) - 1))
                     : by_block(holds_floats(*given) ? *given : unpacked(b, *given, width, bits, blocks, elem));
  Value& weight = part(
      b, reshape(b, b.mul(b.sub(codes, zeros), by_block(needed_input(node, 2))), {width, blocks * block}), 1, 0, depth);
  Value& result = b.matmul(node.input(0), b.transpose(weight, {1, 0}));
  return node.optional_input(5) != nullptr ? b.add(result, node.input(5)) : result;
}

}  // namespace

void add_contrib_layer_lowerings(Lowerings& table) {
  table.insert(table.end(),
               {
                   {"skip-norm-by-add",
                    {"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"},
                    skip_norm_by_add,
                    kRounds,
                    "Add, and LayerNormalization or RMSNormalization",
                    "Its statistics are not read"},
                   {"embedding-norm-by-gather",
                    {"com.microsoft.EmbedLayerNormalization"},
                    embedding_norm_by_gather,
                    kRounds,
                    "Gathers, Adds and LayerNormalization"},
                   {"fused-conv-by-conv",
                    {"com.microsoft.FusedConv"},
                    fused_conv_by_conv,
                    kRounds,
                    "Conv, Add and the activation"},
                   {"n-bit-matmul-by-matmul",
                    {"com.microsoft.MatMulNBits"},
                    n_bit_matmul_by_matmul,
                    kRounds,
                    "Arithmetic that unpacks the weight, and MatMul",
                    "No group index"},
               });
}

}  // namespace tensoropt
