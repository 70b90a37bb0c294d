// Each shape rule against ONNX Runtime, with seeded attributes and with dims of 0, 1 and more.
#include <catch2/catch_test_macros.hpp>
#include <set>

#include "ir/onnx/text_format.h"
#include "ir/shapes/lost_shapes.h"
#include "support/text.h"
#include "tests/helpers/random.h"
#include "tests/helpers/shape_witness.h"

namespace tensoropt::test {
namespace {

enum Expectation : uint8_t { kResolved, kOnlyTrue };

// In the text, `a|b` between backticks is a seeded choice, and @int64[2]{1,2} a constant. @[1,2] and @(1) are int64.
// A dim whose name starts with P is never 0, where the runtime crashes or leaves the specification.
struct Row {
  Ints opsets;
  std::string inputs;
  std::string nodes;
  Expectation expectation = kResolved;
  std::string functions;
};

std::string choose(const std::string& text, Random& random) {
  std::string chosen;
  bool is_choice = false;
  for (const std::string& part : split(text, '`')) {
    chosen += is_choice ? random.pick(split(part, '|')) : part;
    is_choice = !is_choice;
  }
  return chosen;
}

std::string model_text(const Row& row, int64_t opset, Random& random) {
  std::string nodes = choose(row.nodes, random);
  std::vector<std::string> constants;
  for (size_t at = nodes.find('@'); at != std::string::npos; at = nodes.find('@')) {
    const char opener = nodes[at + 1];
    const bool is_typed = opener != '[' && opener != '(';
    const size_t open = is_typed ? nodes.find('{', at) : at + 1;
    const size_t close = nodes.find(is_typed ? '}' : (opener == '[' ? ']' : ')'), open);
    const std::string values = nodes.substr(open + 1, close - open - 1);
    std::string type = is_typed ? nodes.substr(at + 1, open - at - 1) : "int64";
    if (opener == '[') type += cat('[', values.empty() ? 0 : split(values, ',').size(), ']');
    const std::string name = cat("constant", constants.size());
    constants.push_back(cat(type, ' ', name, " = {", values, '}'));
    nodes.replace(at, close + 1 - at, name);
  }
  return cat(R"(<ir_version: 10, opset_import: ["" : )", opset,
             R"(, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1]>)", "\ng (", choose(row.inputs, random),
             ") => (y)", constants.empty() ? "" : cat(" <", join(constants, ", "), '>'), " {\n", nodes, "\n}\n",
             row.functions);
}

Feed make_inputs(const Model& model, int draw, Random& random) {
  std::map<std::string, int64_t> sizes;
  Feed feed;
  for (const Value* input : model.graph.inputs()) {
    Ints dims;
    for (const DeclaredDim& dim : *input->declared->type->shape) {
      int64_t size = draw < 5 ? Ints{0, 1, 4, 6, 12}[draw] : random.pick<int64_t>({0, 1, 1, 2, 3, 4, 5, 8});
      if (size == 0 && dim.name.value_or("").starts_with('P')) size = 1;
      dims.push_back(dim.is_fixed() ? *dim.size : sizes.emplace(*dim.name, size).first->second);
    }
    std::vector<double> values(*checked_count(dims));
    for (double& value : values) value = static_cast<double>(random.between(0, 1));
    feed[input->name].tensor = Tensor::from_doubles(input->elem(), dims, values);
  }
  return feed;
}

// Returns how many of the inputs the runtime took.
int check_variant(const std::string& text, Expectation expectation, Random& random, std::string& refusal) try {
  INFO(text.substr(text.find('\n')) << "with " << text.substr(0, 40));
  ShapeWitness witness(text_to_binary(text));
  int runs = 0;
  std::string problem;
  for (int draw = 0; draw < 24 && problem.empty(); ++draw) {
    const Feed inputs = make_inputs(witness.model(), draw, random);
    try {
      problem = witness.false_claim(witness.run(inputs));
      ++runs;
    } catch (const RunError& error) {
      refusal = error.what();
    }
    for (const auto& [name, input] : problem.empty() ? Feed() : inputs)
      problem += cat("; ", name, " is ", join(input.tensor.dims, "x"));
  }
  INFO(problem);
  CHECK(problem.empty());
  for_each_value(witness.model().graph, [&](const Value& value) {
    if (expectation != kResolved || runs == 0 || value.type.kind == TypeKind::kSequence) return;
    INFO(value.name << " is " << to_string(value.type));
    CHECK(is_resolved(value));
  });
  return runs;
} catch (const RunError& error) {
  refusal = error.what();
  return 0;
}

void check_rows(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    for (const int64_t opset : row.opsets) {
      Random random(opset);
      std::set<std::string> variants;
      for (int i = 0; i < 30; ++i) variants.insert(model_text(row, opset, random));
      int runs = 0;
      std::string refusal;
      for (const std::string& text : variants) runs += check_variant(text, row.expectation, random, refusal);
      INFO(*variants.begin() << refusal);
      CHECK(runs > 0);
    }
  }
}

}  // namespace

TEST_CASE("elementwise operators and generators") {
  check_rows({
      {{8, 21}, "float[`N|1|3|N,M|M,1`] a, float[`N|M|K,1|1,3|0`] b", "y = `Add|Mul|Max|Sum|Less|Pow`(a, b)"},
      {{9, 21}, "bool[`N,1|K`] c, float[`M|1`] a, float[`N,M|K,1,1`] b", "y = Where(c, a, b)"},
      {{9, 21}, "float[N,M] x, float[`1|M|N,1`] s", "y = PRelu(x, s)"},
      {{10, 21}, "float[N,M] x", "a, m = Dropout(x) y = Cast<to=`6|9|10|11`>(a) z = IsNaN(x)"},
      {{15}, "float[N,M] x, int32[K] t", "y = CastLike(x, t) b = Bernoulli(x) e = EyeLike<dtype=7>(x)"},
      {{9}, "float[N] x", "y = RandomNormalLike(x) u = RandomUniform<shape=[2,3], dtype=11>()"},
      {{15}, "float[N,3,M] x", "s = Shape<start=`0|1|-1|-9|5`, end=`0|2|-1|9`>(x) y = ConstantOfShape(s)"},
      {{11}, "float[N,M] x", "n = Size(x) y = Range(`n|@(0)|@(-3)|@(5)`, `n|@(2)|@(-1)`, @(`1|2|-1|-3`))"},
      {{11}, "float[N] x", "s = Size(x) n = Cast<to=1>(s) y = Range(@float{`0|2`}, n, @float{`1|3`})"},
  });
}

TEST_CASE("reshaping") {
  check_rows({
      {{7, 21}, "float[N,M,4] x", "y = Reshape(x, @[`-1|0,-1|0,0,2,2|-1,2|0,-1,2|2,-1,1|0,0,-1|4,4,4`])"},
      {{14}, "float[N,M] x", "y = Reshape<allowzero=1>(x, @[`0,3|-1,2|0`])"},
      {{14}, "float[N,M] x, float[M,N] t", "s = Shape(t) y = Reshape<allowzero=1>(x, s)"},
      {{13}, "float[`N,M|N,M,K|K,2`] x, float[`M,N|K,M|N,2,K`] t", "s = Shape(t) y = Reshape(x, s)", kOnlyTrue},
      {{15}, "float[N,M,6] x", "s = Shape<end=2>(x) t = Concat<axis=0>(s, @[`2,3|-1,2|-1`]) y = Reshape(x, t)"},
      {{15},
       "float[N,M,6] x",
       "s = Shape<start=`0|1`, end=2>(x) t = Concat<axis=0>(@[`-1|1|6|2,-1`], s) y = Reshape(x, t)",
       kOnlyTrue},
      {{7, 11}, "float[1,N,1] x", "a = Squeeze<axes=[`0|2|0,2|1`]>(x) y = Unsqueeze<axes=[`0|1|2,0`]>(a)"},
      {{13}, "float[1,N,1] x", "a = Squeeze(x, @[`0|-1|2,0|1`]) y = Unsqueeze(a, @[`0|-1|-1,0`])"},
      {{11, 13}, "float[`1,N,1|1,3|2`] x", "y = Squeeze(x)", kOnlyTrue},
      {{13}, "float[`1,N,1|1,3|2`] x", "y = Squeeze(x, @[])", kOnlyTrue},
      {{11, 21}, "float[N,2,M] x", "y = Flatten<axis=`0|1|3|-1`>(x) t = Transpose`|<perm=[1,2,0]>`(x)"},
      {{8, 13}, "float[`N,1|1|M|3`] x, float[`M|K,1,1|N,M`] t", "s = Shape(t) y = Expand(x, `s|@[1]|@[2,1,3]|@[]`)"},
      {{7, 13}, "float[N,2] x", "s = Shape(x) y = Tile(x, `s|@[2,1]|@[0,3]`)"},
      {{7}, "float[N,M] x", "y = Pad<pads=[`0,1,2,0|0,-1,0,2`]>(x)"},
      {{11, 21}, "float[N,M] x", "y = Pad<mode=\"`constant|edge`\">(x, @[`0,1,2,0|1,0,0,3`])"},
      {{18}, "float[N,M] x", "s = Shape(x) y = Pad(x, `s|@[1,2]`, , @[`0|-1`])"},
  });
}

TEST_CASE("indexing") {
  check_rows({
      {{7, 13}, "float[N,M] a, float[`K,M|2,M`] b", "y = Concat<axis=0>(a, b, a)"},
      {{13}, "float[N,3] a, float[N,K] b", "y = Concat<axis=`1|-1`>(a, b)"},
      {{7, 11}, "float[N,M] x", "y, z = Split<axis=`0|1``|, split=[1,3]`>(x)"},
      {{13, 18}, "float[N,M] x", "y, z = Split<axis=`0|-1`>(x, @[`1,3|0,4`])"},
      {{18}, "float[N,M] x", "y, z, w = Split<axis=`0|-1`, num_outputs=3>(x)"},
      {{9}, "float[N,M] x", "y = Slice<starts=[`0|1|-2|7`], ends=[`-1|3|9223372036854775807`]`|, axes=[1]`>(x)"},
      {{10, 13, 18, 21},
       "float[N,`M|5`] x",
       "y = Slice(x, @[`0|1|-1|-3|9|-9`], @[`0|2|-1|-4|99|-9223372036854775808`], @[`0|-1`], @[`1|2|3|-1|-2`])"},
      {{13},
       "float[N] x",
       "y = Slice(x, @[`0|-2`], @[`2147483647|9223372036854775807`], @[0], @[`1|2|-1`])",
       kOnlyTrue},
      {{13}, "float[`N|6`] x, float[M] t", "s = Shape(t) y = Slice(x, `s|@[0]|@[-2]`, `s|@[4]`)"},
      {{13}, "float[N] x, float[M] t", "s = Shape(t) n = Neg(s) y = Slice(x, `n|@[0]`, `n|@[99]`)", kOnlyTrue},
      {{7, 13}, "float[N,M,2] x, int64[`K|K,2`] i", "y = Gather<axis=`0|1|-1`>(x, `i|@(0)|@(-2)|@[1,0]`)"},
      {{11, 13}, "float[N,M] x, int64[K,M] i", "y = GatherElements(x, i)"},
      {{12}, "float[N,M,3] x, int64[N,`1|2`] i", "y = GatherND<batch_dims=0>(x, i)"},
      {{12}, "float[2,3,M] x, int64[2,K,1] i", "y = GatherND<batch_dims=1>(x, i)"},
      {{11, 18}, "float[N,M] x, int64[K,M] i, float[K,M] u", "y = ScatterElements(x, i, u)"},
      {{14}, "float[N,M] x", "y = Trilu(x) c = CumSum(x, @(0))"},
      {{9}, "float[P,P2] x", "y, i = TopK<k=2, axis=`0|-1`>(x)"},
      {{11}, "float[P,P2] x, float[K] t", "k = Shape(t) y, i = TopK<axis=`0|-1`>(x, `k|@[1]`)"},
      {{11}, "int64[P,P2] i", "y = OneHot<axis=`0|1|-1`>(i, `@(3)|@[4]|@float{2}`, @float[2]{0,1})"},
      {{11}, "float[N,M] x, bool[N] c", "y = Compress`|<axis=0>`(x, c) z = NonZero(x) u, i = Unique(x)", kOnlyTrue},
      {{11}, "float[1,N,4] b, float[1,2,N] s", "y = NonMaxSuppression(b, s, @[3])", kOnlyTrue},
  });
}

TEST_CASE("reductions and matrix products") {
  // The axes count from the front: ONNX Runtime leaves an empty tensor unreduced along a negative one.
  check_rows({
      {{7, 12}, "float[N,M,2] x", "y = Reduce`Sum|Mean|Max|L2|Prod`<keepdims=`0|1``|, axes=[1]|, axes=[2,0]`>(x)"},
      {{18}, "float[N,M,2] x", "y = Reduce`Sum|Min|L1`<keepdims=`0|1`>(x`|, @[]|, @[1]|, @[0,2]`)"},
      {{13}, "float[P,P2] x", "y = ReduceSum<keepdims=`0|1`, noop_with_empty_axes=1>(x`|, @[]|, @[1]`)"},
      {{13}, "float[2,3] x", "y = ReduceSum<keepdims=`0|1`>(x, @[`-1|-2`]) z = ArgMin<axis=-1>(x)"},
      {{7, 13}, "float[N,3] x", "y = ArgMax<keepdims=`0|1`, axis=1>(x)"},
      {{13}, "float[N,3] x, int64[N] t", "y, p = SoftmaxCrossEntropyLoss<reduction=\"`none|mean`\">(x, t)"},
      {{7, 13}, "float[`K|N,K|N,2,K`] a, float[`K|M,3|K,M`] b", "y = MatMul(a, b)"},
      {{13}, "float[`N|2`,2,K] a, float[`N|1|3,1`,K,M] b", "y = MatMul(a, b)"},
      {{7, 13}, "float[N,K] a, float[`K,M|M,K|N,M`] b", "y = Gemm<transA=`0|1`, transB=`0|1`>(a, b, @float[1]{1})"},
      {{17}, "float[P,`4|5`,1] x", "y = DFT<onesided=`0|1`>(x)"},
      {{17}, "float[P,12,1] x", "y = STFT<onesided=`0|1`>(x, @int64{2}, @float[4]{1,1,1,1})"},
      {{12}, "float[2,P,3] a, float[2,3,P2] b", "y = Einsum<equation=\"`bij,bjk->bik|...ij,...jk|bij,bjk->k`\">(a, b)"},
  });
}

TEST_CASE("convolution and pooling") {
  const std::string padding = "`|, pads=[1,1]|, pads=[0,2]|, auto_pad=\"SAME_UPPER\"|, auto_pad=\"VALID\"`";
  check_rows({
      {{7, 11, 22},
       "float[N,2,M] x, float[4,2,`1|2|3`] w",
       cat("y = Conv<strides=[`1|2|3`], dilations=[`1|2`]", padding, ">(x, w)")},
      {{11}, "float[N,4,M,K] x, float[6,2,3,1] w", "y = Conv<group=2, pads=[1,0,1,0], strides=[2,1]>(x, w)"},
      {{7, 22},
       "float[P,2,P2] x, float[2,3,3] w",
       cat("y = ConvTranspose<strides=[`2|3`], group=`1|2``|, dilations=[2]|, output_padding=[1]`", padding, ">(x, w)"),
       kOnlyTrue},
      {{11}, "float[P,2,P2] x, float[2,3,3] w", "y = ConvTranspose<strides=[2], pads=[1,`0|1`]>(x, w)"},
      {{7, 12, 22},
       "float[N,2,M] x",
       cat("y = `Max|Average|Lp`Pool<kernel_shape=[3], strides=[`1|2|4`]", padding, ">(x)")},
      {{12, 19, 22},
       "float[N,2,`M|5`] x",
       cat("y, i = MaxPool<kernel_shape=[3], strides=[`1|2|4`], dilations=[`1|2`], ceil_mode=`0|1`", padding, ">(x)"),
       kOnlyTrue},
      {{11, 22},
       "float[N,2,M] x",
       "y = AveragePool<kernel_shape=[`2|3`], strides=[`2|3`], ceil_mode=1, pads=[1,1]>(x)"},
      {{7}, "float[N,2,M,3] x", "y = Global`Average|Max`Pool(x)"},
  });
}

TEST_CASE("images") {
  check_rows({
      {{7}, "float[1,2,N,M] x", "y = Upsample<scales=[1.0,1.0,2.0,`1.5|3.0`]>(x)"},
      {{10}, "float[1,2,N,M] x", "y = Resize(x, @float[4]{1,1,`2|0.5`,`1.5|0.75`})"},
      {{13, 19}, "float[1,2,N,`M|10`] x", "y = Resize(x, , @float[4]{1,1,`2|0.5`,`0.7|0.3|1.1`})", kOnlyTrue},
      {{13}, "float[1,2,N,M] x, float[1,2,K,3] t", "s = Shape(t) y = Resize(x, , , s)"},
      {{18},
       "float[1,2,N,M] x",
       "y = Resize<axes=[2,3], keep_aspect_ratio_policy=\"`stretch|not_larger`\">(x, , , @[4,6])",
       kOnlyTrue},
      {{7, 13}, "float[N,4,M,K] x", "y = `DepthToSpace|SpaceToDepth`<blocksize=2>(x)"},
      {{16}, "float[2,3,4,4] x, float[N,4] r, int64[N] b", "y = RoiAlign<output_height=2>(x, r, b)"},
      {{16, 20}, "float[N,3,4,4] x, float[N,M,K,2] g", "y = GridSample(x, g)"},
  });
}

TEST_CASE("layers and quantization") {
  check_rows({
      {{9, 15},
       "float[P,2,P2] x, float[2] p",
       "y = BatchNormalization(x, p, p, p, p) z = InstanceNormalization(x, p, p)"},
      {{7, 13}, "float[N,M] x", "y = `Softmax|LogSoftmax`<axis=`0|1`>(x)"},
      {{17}, "float[N,M,4] x, float[4] s", "y, m, d = LayerNormalization<axis=`-1|2`>(x, s)"},
      {{23}, "float[N,M,4] x, float[4] s", "y = RMSNormalization(x, s)"},
      {{7, 14}, "float[N,2,3] x, float[1,8,3] w, float[1,8,2] r", "y, h, c = LSTM<hidden_size=2>(x, w, r)"},
      {{14},
       "float[3,2,3] x, float[2,6,3] w, float[2,6,2] r",
       "y, h = GRU<hidden_size=2, direction=\"bidirectional\">(x, w, r)"},
      {{23}, "float[2,2,N,4] q, float[2,2,M,4] k, float[2,2,M,3] v", "y = Attention(q, k, v)"},
      {{23}, "float[2,N,8] q, float[2,M,4] k, float[2,M,3] v", "y = Attention<q_num_heads=2, kv_num_heads=1>(q, k, v)"},
      {{10, 21}, "float[N,M] x", "q = QuantizeLinear(x, @float{2}`|, @int8{0}`) y = DequantizeLinear(q, @float{2})"},
      {{11}, "float[N,3] x, uint8[3,M] w", "q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z)"},
      {{10},
       "uint8[N,2,M] x, uint8[3,2,2] w",
       "y = QLinearConv(x, @float{1}, @uint8{0}, w, @float{1}, @uint8{0}, @float{1}, @uint8{0}) z = ConvInteger(x, w)"},
  });
}

TEST_CASE("the elements of small tensors") {
  const std::string shape = "s = Shape(x) a = Gather(s, @(0)) b = Gather(s, @(-1)) ";
  const std::string floats = shape + "f = Cast<to=1>(a) g = Cast<to=1>(b) ";
  const std::string as_size = " u = Unsqueeze(r, @[0]) y = ConstantOfShape(u)";
  check_rows({
      {{13, 18}, "float[N,3,M] x", shape + "r = `Add|Sub|Mul|Min|Max`(`a|b|@(4)`, `b|@(2)|@(-3)`)" + as_size},
      {{13, 18}, "float[N,3,M] x", shape + "r = `Div|Mod`(a, `@(2)|@(3)`)" + as_size},
      {{13, 18},
       "float[N,3,M] x",
       shape + "d = Sub(`a|@(1)`, `b|@(3)`) e = Add(b, @(1)) y = `Div|Mod|Mod<fmod=1>`(d, `e|@(2)|@(-3)`)"},
      {{14, 18}, "float[N,M] x", shape + "d = Sub(a, b) y = `Neg|Abs|Sign`(d) c = Clip(d, `b|@(1)`, `a|@(0)`)"},
      {{16},
       "float[N,M] x",
       shape + "c = `Equal|Less|Greater|LessOrEqual|GreaterOrEqual`(a, `a|b|@(0)|@(-1)`) n = Not(c) "
               "k = `And|Or|Xor`(c, `c|n`) y = Where(k, a, b) z = Cast<to=9>(y)"},
      {{13},
       "float[N,M] x",
       floats + "q = `Div|Mul`(f, @float{`2|0.5|1.5|4`}) w = `Floor|Ceil|Identity`(q) r = Cast<to=7>(w)" + as_size},
      {{13},
       "float[N,M] x",
       floats +
           "h = Add(g, @float{1}) d = Sub(f, @float{`0|2.5`}) q = Div(d, `h|@float{3}|@float{0.75}`) "
           "w = `Floor|Ceil|Neg|Abs|Relu|Round`(q) m = `Mul|Add|Min`(w, `h|q|@float{3}`) y = Cast<to=`6|7|11`>(m)"},
      {{13}, "float[N,3,M] x", shape + "r = Reduce`Prod|Sum|Min|Max`<keepdims=0>(s)" + as_size},
      {{13},
       "float[N,3,M] x",
       "s = Shape(x) c = Concat<axis=0>(s, @[2], s) t = Slice(c, @[`0|-1|5`], @[`3|-9|7`], @[0], @[`1|2|-2`]) "
       "y = ConstantOfShape(t)"},
      {{13},
       "float[N,M] x",
       "s = Shape(x) e = `Expand(s, @[2,2])|Tile(s, @[2])` m = Reshape(e, @[2,2]) t = Transpose(m) "
       "p, q = Split<axis=`0|1`>(t) r = Reshape(q, @[-1]) y = ConstantOfShape(r)"},
  });
}

TEST_CASE("sequences") {
  check_rows({
      {{13}, "float[N,2] a", "s = SequenceConstruct(a, a) y = SequenceAt(s, @(`0|-1`)) n = SequenceLength(s)"},
      {{13},
       "float[N,2] a, float[`M,2|N`] b",
       "e = SequenceEmpty() s = SequenceInsert(e, a) t = SequenceInsert(s, b) u = SequenceErase(t, @(0)) "
       "y = SequenceAt(`t|u`, @(0))",
       kOnlyTrue},
      {{13},
       "float[N,4] x",
       "s = SplitToSequence<axis=`0|-1`, keepdims=`0|1`>(x`|, @(1)|, @(3)|, @[1,3]`) "
       "y = ConcatFromSequence<axis=`0|-1`, new_axis=`0|1`>(s)",
       kOnlyTrue},
      {{15}, "float[N] x", "o = Optional(x) h = OptionalHasElement(o) y = OptionalGetElement(o)", kOnlyTrue},
  });
}

TEST_CASE("control flow and calls") {
  const auto branches = [](const std::string& first, const std::string& second) {
    return cat("y = If<then_branch = t () => (p) { ", first, " }, else_branch = e () => (q) { ", second, " }>(c)");
  };
  const auto loop = [](const std::string& operands, const std::string& body) {
    return cat("n = Size(t) y, z = Loop<body = b (int64 i, bool go, float[] v) => (bool on, float[] w, float[] o) { ",
               body, " }>(", operands, ", x)");
  };
  check_rows({
      {{11, 21}, "bool c, float[N,M] x", branches("p = Relu(x)", "r = Transpose(x) q = Transpose(r)")},
      {{13},
       "bool c, float[N,M] x",
       branches("p = Relu(x)", "q = `Transpose|Flatten<axis=0>|ReduceSum`(x)"),
       kOnlyTrue},
      // What a branch needs in order to run says nothing outside it.
      {{13},
       "bool c, float[N,M] x, float[K,2] w",
       branches("m = MatMul(x, w) p = Neg(x)", "q = Abs(x)") + " z = Neg(w)",
       kOnlyTrue},
      {{13}, "bool c, float[N] x", branches("p = Squeeze(x, @[0])", "q = Abs(x)") + " z = Neg(x)", kOnlyTrue},
      {{13, 21},
       "float[N,2] x, float[M] t, bool c",
       loop("`n|@(2)|@(0)`, `c|@bool{1}`",
            "on = `Identity(go)|Less(i, @(1))` w = `Neg(v)|Concat<axis=0>(v, x)|Transpose(v)` o = Abs(`x|t`)"),
       kOnlyTrue},
      {{13}, "float[N,2] x, float[M] t", loop("@(3), @bool{1}", "on = Identity(go) w = Add(v, x) o = Neg(v)")},
      {{11, 21},
       "float[2] h, float[N,2] x",
       "y, z = Scan<num_scan_inputs=1, scan_output_axes=[`0|1|-1`], "
       "body = b (float[2] s, float[2] e) => (float[2] n, float[2] o) { n = Add(s, e) o = Neg(n) }>(h, x)"},
      {{18},
       "float[N,M] x, float[K,2,3] w",
       "y = local.twice<axis=`0|1`>(x) z = local.twice<axis=-1>(w)",
       kResolved,
       R"(<domain: "local", opset_import: ["" : 18]> twice <axis> (a) => (b) { b = Concat<axis: int = @axis>(a, a) })"},
  });
}

TEST_CASE("com.microsoft and ai.onnx.ml") {
  check_rows({
      {{17}, "float[N,M,4] x, float[4] b", "y = com.microsoft.`Gelu(x)|BiasGelu(x, b)|FastGelu(x)|QuickGelu(x)`"},
      {{17}, "float[N,M,4] x, float[4] b", "y, , , s = com.microsoft.SkipLayerNormalization(x, x, b, b)"},
      {{17}, "float[N,M,4] x, float[4] b", "y = SimplifiedLayerNormalization(x, b)"},
      {{17}, "float[2,3,4] x, float[4,12] w, float[12] b", "y = com.microsoft.Attention<num_heads=2>(x, w, b)"},
      {{17},
       "float[2,3,4] q, float[2,5,4] k, float[2,5,6] v",
       "y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)"},
      {{17}, "float[2,N,K] a, float[`K,M|M,K`] b", "y = com.microsoft.FusedMatMul<transA=`0|1`, transB=`0|1`>(a, b)"},
      {{17}, "float[N,2,M] x, float[3,2,2] w", "y = com.microsoft.FusedConv<activation=\"Relu\", strides=[2]>(x, w)"},
      {{17}, "float[N,3] a, uint8[3,M] b", "y = com.microsoft.DynamicQuantizeMatMul(a, b, @float{1})"},
      {{17},
       "uint8[N,1] a, uint8[M] b",
       "y = com.microsoft.QLinearAdd(a, @float{1}, @uint8{0}, b, @float{1}, @uint8{0}, @float{1}, @uint8{0})"},
      {{17}, "float[N,2] x", "y = ai.onnx.ml.`Binarizer|Normalizer<norm=\"L1\">|Scaler<scale=[2.0], offset=[1.0]>`(x)"},
      {{17}, "float[N,2] x", "y = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0,4.0], targets=2>(x)"},
      {{17},
       "float[N,1] x",
       "y, s = ai.onnx.ml.LinearClassifier<coefficients=[1.0,2.0,3.0], intercepts=[0.0,0.0,0.0], "
       "classlabels_ints=[1,2,3]>(x)"},
      {{17}, "float[N,3] x", "y = ai.onnx.ml.ArrayFeatureExtractor(x, @[`0|2,1`])"},
      {{17}, "int64[N,M] x", "y = ai.onnx.ml.OneHotEncoder<cats_int64s=[0,1,2]>(x)"},
  });
}

TEST_CASE("transformer operators of com.microsoft, and MaxUnpool") {
  const std::string attention = "y, pk, pv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>";
  const std::string lengths = " n = Cast<to=6>(t) l = Sub(n, @int32[2]{1,1}) ";
  check_rows({
      {{17},
       "float[2,P,32] q, float[2,P,16] k, float[2,P,64] packed",
       "t = Shape<start=1, end=2>(q)" + lengths + attention + "(`q, k, k|packed, , `, , , l, n)",
       kOnlyTrue},
      {{17},
       "float[2,1,32] q, float[2,1,16] k, float[2,1,64] packed, float[2,2,P,8] past",
       "s = Shape<start=2, end=3>(past) t = Add(s, @[`0|1`])" + lengths + attention +
           "(`q, k, k|packed, , `, past, past, l, n)",
       kOnlyTrue},
      {{17},
       "int32[N,M] i, float[5,4] w, float[12,4] p, float[2,4] s, float[4] b",
       "y, m`|, e` = com.microsoft.EmbedLayerNormalization(i, `, w, p, |i, w, p, s`, b, b`|, i`)"},
      {{17},
       "float[`N,M,16|N,16|16`] a, uint8[3,1,8] b, float[3] s",
       "y = com.microsoft.MatMulNBits<K=16, N=3, bits=4, block_size=16>(a, b, s)"},
      {{11, 22}, "float[1,1,P] x, int64[1,1,P] i", "y = MaxUnpool<kernel_shape=[2], strides=[`1|2`]>(x, i)", kOnlyTrue},
      {{11, 22},
       "float[1,1,P] x, int64[1,1,P] i",
       "s = Shape(x) t = Mul(s, @[1,1,3]) y = MaxUnpool<kernel_shape=[2], strides=[2]>(x, i, `t|@[1,1,25]`)"},
  });
}

TEST_CASE("tree ensembles and support vector machines") {
  const std::string tree =
      "<nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[0,0,0], nodes_values=[0.5,0.0,0.0], "
      "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"LEAF\"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0], ";
  const std::string classifier = "y, s = ai.onnx.ml.TreeEnsembleClassifier" + tree +
                                 "class_treeids=[0,0], class_nodeids=[1,2], class_weights=[1.0,1.0], ";
  const std::string vectors = "<kernel_type=\"RBF\", kernel_params=[1.0,0.0,3.0], ";
  check_rows({
      {{17},
       "`float|double`[N,2] x",
       classifier + "class_ids=[0,2], `classlabels_int64s=[0,1,2]|classlabels_strings=[\"a\",\"b\",\"c\"]`>(x)"},
      {{17}, "float[N,2] x", classifier + "class_ids=[0,`0|1`], classlabels_int64s=[0,1]>(x)", kOnlyTrue},
      {{17},
       "`float|double`[N,2] x",
       "y = ai.onnx.ml.TreeEnsembleRegressor" + tree +
           "target_treeids=[0,0], target_nodeids=[1,2], target_ids=[0,0], target_weights=[1.0,2.0], "
           "n_targets=`1|2`>(x)"},
      {{17},
       "float[`N,2|2`] x",
       "y, s = ai.onnx.ml.SVMClassifier" + vectors +
           "vectors_per_class=[1,1], support_vectors=[0.0,1.0,1.0,0.0], coefficients=[1.0,-1.0], rho=[0.0], "
           "`|prob_a=[1.0], prob_b=[0.0], ``classlabels_ints=[0,1]|classlabels_strings=[\"a\",\"b\"]`>(x)",
       kOnlyTrue},
      {{17},
       "float[N,2] x",
       "y = ai.onnx.ml.SVMRegressor" + vectors +
           "`|n_supports=2, support_vectors=[0.0,1.0,1.0,0.0], `coefficients=[1.0,-1.0], rho=[0.0]>(x)"},
  });
}

TEST_CASE("an empty input of Concat proves nothing") {
  check_rows({
      {{13}, "float[P,4] x", "y = Concat<axis=1>(@float[`1,0|0,0|0,3`]{}, x) s = Shape(x)", kOnlyTrue},
      {{13}, "float[P,4] x, float[K,4] w", "e = Slice(w, @[0], @[0], @[1]) y = Concat<axis=1>(e, x)", kOnlyTrue},
      {{13}, "float[N,M] x", "q = Squeeze(x) y = Concat<axis=1>(@float[0,3]{}, q)", kOnlyTrue},
      {{13}, "float[N,0,2] past, float[N,M,2] x", "y = Concat<axis=1>(past, x)"},
  });
}

TEST_CASE("elements that wrap, and a true that is not stored as 1") {
  check_rows({
      {{13}, "float[N] x", "s = Size(x) u = Mul(s, @(1103515245)) v = Mul(u, @(1103515245)) y = Less(v, @(0))"},
      {{13}, "float[N] x", "s = Shape(x) c = Cast<to=7>(@bool[1]{2}) y = Mul(s, c)"},
  });
}

}  // namespace tensoropt::test
