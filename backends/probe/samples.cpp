#include "backends/probe/samples.h"

#include <algorithm>
#include <numeric>

#include "backends/probe/rows.h"
#include "backends/probe/whole_models.h"
#include "support/text.h"

namespace tensoropt::probe {
namespace {

constexpr Row kUsual[]{
    {"Abs Asinh Atan Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish "
     "Neg "
     "Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu Size "
     "Transpose",
     "f*"},
    {"Acos Asin Atanh Log Sqrt Tan", "p*"},
    {"Shape", "f[2,3,4]"},
    {"Acosh", "f*=1.5,2,3"},
    // Both answers are needed, since a backend may leave the result unwritten.
    {"IsInf IsNaN", "f*=1,inf,nan"},
    {"IsInf", "f*=inf"},
    {"IsNaN", "f*=nan"},
    {"Not", "b*"},
    {"BitwiseNot", "n*"},
    {"Cast", "n*", "to = 1"},
    {"Cast", "f*", "to = 6"},
    {"Clip", "f* F[]=-1 F[]=1.5"},
    {"Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum", "f* f*"},
    {"Pow", "p* f*"},
    {"Mod", "p* p*", "fmod = 1"},
    {"And Or Xor", "b* b*"},
    {"BitwiseAnd BitwiseOr BitwiseXor", "n* n*"},
    {"Where", "b* f* f*"},
    {"PRelu", "f* F[1]=0.25"},
    {"QuantizeLinear", "f* F[]=0.05 C[]=0"},
    {"DequantizeLinear", "C[2,3,4] F[]=0.05 C[]=0"},
    {"ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare", "f*"},
    {"ReduceLogSum", "p*"},
    {"ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax", "f*", "axis = -1"},
    {"Concat", "f* f*", "axis = -1"},
    {"Split", "f* I[2]=1,3", "axis = -1"},
    {"CumSum", "f* I[]=0"},
    {"TopK", "f* I[1]=2", "axis = -1"},
    {"Flatten", "f*", "axis = 0"},
    {"Expand Pad Reshape Tile", "f* I[0]"},
    {"Tile", "f[1,3] I[2]=2,1"},
    {"Pad", "f[1,2,3,4] I[8]=0,0,1,1,0,0,1,1 F[]=0"},
    {"Squeeze Unsqueeze", "f* I[1]=0"},
    {"Slice", "f* I[1]=1 I[1]=3 I[1]=-1"},
    {"Gather", "f* I[2]=1,0", "axis = 0"},
    {"Gather", "f[5,4] I[2,3]=1,0,4,2", "axis = 0"},

    {"Gather", "F[5,4] n[2,3]=1,0,4,2", "axis = 0"},
    {"GatherElements", "f[3,4] I[2,4]=1,0,2", "axis = 0"},
    {"GatherND", "f[2,3,4] I[2,2]=1,0,0,2"},
    {"ScatterElements", "f[3,4] I[1,4]=1,0,2 f[1,4]", "axis = 0"},
    {"ScatterND", "f[3,4] I[2,1]=2,0 f[2,4]"},
    {"Trilu", "f*"},
    {"MatMul", "f* F[4,5]"},
    {"Gemm", "f[3,2] F[2,4] F[3,4]"},
    {"Gemm", "f[3,2] F[4,2] F[4]", "transB = 1"},
    {"Einsum", "f[2,3] f[3,4]", "equation = \"ij,jk->ik\""},
    {"LayerNormalization", "f* F[4] F[4]", "axis = -1"},
    {"BatchNormalization", "f[1,2,4,4] F[2] F[2] F[2] P[2]"},
    {"InstanceNormalization", "f[1,2,4,4] F[2] F[2]"},
    {"LRN", "f[1,4,3,3]", "size = 3"},
    {"Conv ConvTranspose", "f[1,2,5,5] F[2,2,3,3] F[2]", "kernel_shape = [3,3]"},
    {"AveragePool MaxPool", "f[1,2,4,4]", "kernel_shape = [2,2]"},
    {"GlobalAveragePool GlobalMaxPool", "f[1,2,4,4]"},
    {"Resize", "f[1,2,3,3] - F[4]=1,1,2,2",
     R"(mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor")"},
    {"Resize", "f[1,2,3,3] - F[4]=1,1,2,2", "mode = \"linear\""},
    {"DepthToSpace SpaceToDepth", "f[1,4,2,2]", "blocksize = 2"},
    {"Swish", "f*"},
    {"CastLike", "n[2,3] F[1]"},
    {"BitShift", "u[2,3] U[2,3]=1,2", "direction = \"RIGHT\""},

    {"EyeLike Det", "f[3,3]"},
    {"OneHot", "i[2,3]=1,0,3 I[]=4 F[2]=0,1"},
    {"NonZero", "f[2,3]=0,1,2"},
    {"Compress", "f[3,4] b[3]=1,0,1", "axis = 0"},
    {"Unique", "f[6]=2,1,1,3"},
    {"ReverseSequence", "f[3,2,4] I[2]=3,2"},
    {"CenterCropPad", "f[4,5] I[2]=2,7"},
    {"RMSNormalization", "f* F[4]", "axis = -1"},
    {"GroupNormalization", "f[1,4,3,3] F[4] F[4]", "num_groups = 2", 21},
    {"MeanVarianceNormalization", "f[2,2,3,3]"},
    {"GlobalLpPool", "f[1,2,4,4]"},
    {"LpPool", "f[1,2,4,4]", "kernel_shape = [2,2]"},
    {"MaxUnpool", "f[1,1,2,2] I[1,1,2,2]=0,3,9,15", "kernel_shape = [2,2], strides = [2,2]"},
    {"MaxRoiPool", "f[1,2,6,6] f[1,5]=0,0,0,4,4", "pooled_shape = [2,2]"},
    {"RoiAlign", "f[1,2,6,6] f[2,4]=0.5,1,4,5 I[2]=0", "output_height = 2, output_width = 2, sampling_ratio = 2"},
    {"NonMaxSuppression", "f[1,3,4]=0,0,1,1,0,0.1,1,1.1,5,5,6,6 p[1,1,3] I[1]=3 F[1]=0.5"},
    {"GridSample", "f[1,2,4,4] p[1,3,3,2]"},
    {"AffineGrid", "f[1,2,3] I[4]=1,1,3,4"},
    {"Col2Im", "f[1,4,9] I[2]=4,4 I[2]=2,2"},
    {"DeformConv", "f[1,2,4,4] F[2,2,2,2] p[1,8,3,3]"},
    {"Upsample", "f[1,2,3,3] F[4]=1,1,2,2", "", 9},
    {"Scatter", "f[3,4] I[1,4]=1,0,2 f[1,4]", "", 10},
    {"TensorScatter", "f[1,2,4,3] f[1,2,1,3] I[1]=2"},
    {"RNN", "f[3,1,4] F[1,2,4] F[1,2,2] F[1,4]", "hidden_size = 2"},
    {"GRU", "f[3,1,4] F[1,6,4] F[1,6,2] F[1,12]", "hidden_size = 2, linear_before_reset = 1"},
    {"LSTM", "f[3,1,4] F[1,8,4] F[1,8,2] F[1,16]", "hidden_size = 2"},
    {"Attention", "p[1,2,3,4] p[1,2,3,4] f[1,2,3,4]"},
    {"RotaryEmbedding", "f[1,2,3,4] P[1,3,2] P[1,3,2]"},
    {"DynamicQuantizeLinear", "f[2,3,4]"},
    {"MatMulInteger", "u[2,3,4] C[4,5] U[]=3 C[]=0"},
    {"ConvInteger", "u[1,2,4,4] U[2,2,3,3] U[]=3"},
    {"QLinearMatMul", "u[3,4] F[]=0.5 U[]=3 U[4,5] F[]=0.5 U[]=2 F[]=0.25 U[]=100"},
    {"QLinearConv", "u[1,2,4,4] F[]=0.5 U[]=3 U[2,2,3,3] F[]=0.5 U[]=2 F[]=0.25 U[]=100"},
    {"DFT", "f[1,8,1]"},
    {"STFT", "f[1,16,1] I[]=4 P[8]"},
    {"BlackmanWindow HammingWindow HannWindow", "I[]=6"},
    {"MelWeightMatrix", "I[]=4 I[]=16 I[]=8000 F[]=0 F[]=4000"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "f[3,4] I[3]=1,0,3", "reduction = \"none\""},
    {"TfIdfVectorizer", "n[4]=1,2",
     "mode = \"TF\", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, ngram_counts = [0], ngram_indexes = "
     "[0,1], pool_int64s = [1,2]"},
};

// "!" marks the argument to blame. With none, it is the result, which is a scalar.
constexpr Row kLowRank[]{
    {"Reshape", "!f[] I[1]=1"},
    {"Reshape", "f[1] I[0]"},
    {"Squeeze", "f[1] I[1]=0"},
    {"Expand", "!f[] I[2]=2,3"},
    {"Expand", "f[] I[0]"},
    {"Gather", "f[2,3,4] !i[]=1", "axis = 1"},
    {"Gather", "f[3] I[]=1", "axis = 0"},
    {"Gather", "!f[5] I[2,2]=1,0,4,2", "axis = 0"},
    {"GatherND", "f[2,3] I[2]=1,2"},
    {"ScatterND", "f[3] I[1]=1 !f[]"},
    {"ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     "p[3]", "keepdims = 0"},
    {"Concat", "!flattened f[4]", "axis = 0"},
    {"Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum", "!flattened f[4]"},
    {"MatMul", "!f[4] f[4,5]"},
    {"MatMul", "f[2,3,4] !f[4]"},
    {"Conv ConvTranspose", "!f[1,2,5] F[2,2,3] F[2]", "kernel_shape = [3]"},
    {"AveragePool MaxPool", "!f[1,2,4]", "kernel_shape = [2]"},
    {"GlobalAveragePool GlobalMaxPool", "!f[1,2,4]"},
    {"InstanceNormalization", "!f[1,2,4] F[2] F[2]"},
};

std::vector<LowRankCase> parse_rows(std::span<const Row> rows, Op op) {
  std::vector<LowRankCase> cases;
  for (const Row& row : rows) {
    if (std::ranges::count(split(row.operators, ' '), name_of(op)) == 0) continue;
    const std::vector<std::string> words = split(row.arguments, ' ');
    const auto marked = std::ranges::find_if(words, [](const std::string& word) { return word[0] == '!'; });
    cases.push_back({case_of(row, op),
                     marked == words.end() ? Operand{0, true} : Operand{static_cast<size_t>(marked - words.begin())}});
  }
  return cases;
}

Argument int_list(const Ints& values) {
  return {Source::kConstant, ElemType::kInt64, {std::ssize(values)}, {values.begin(), values.end()}};
}

// Sets the parameters that depend on the rank. Each makes the operator do something, on the last axes.
void fit_parameters(Case& sample, const Ints& dims) {
  std::vector<Argument>& arguments = sample.arguments;
  const size_t rank = dims.size();
  const auto ending_in = [](size_t size, int64_t others, int64_t last) {
    Ints list(size, others);
    if (size > 0) list.back() = last;
    return int_list(list);
  };
  if (sample.op == Op::Tile) arguments[1] = ending_in(rank, 1, 2);
  if (sample.op == Op::Pad) arguments[1] = ending_in(2 * rank, 0, 1);
  if (sample.op == Op::Reshape) arguments[1] = int_list({dims.rbegin(), dims.rend()});
  if (sample.op == Op::Expand) arguments[1] = int_list(dims);
  if ((sample.op == Op::Expand || sample.op == Op::Squeeze) && rank > 0) arguments[0].dims[0] = 1;
  if (sample.op == Op::Transpose) {
    Ints order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
    sample.attributes = rank >= 2 ? cat("perm = [", join(order, ","), ']') : "";
  }
  if (has_trait(sample.op, kReduction) && least_rank(sample.op) == 0) {
    const bool by_attribute = sample.schema().attribute("axes") != nullptr;
    sample.attributes = rank == 0 ? "keepdims = 0" : (by_attribute ? "axes = [-1]" : "");
    arguments.resize(1);
    if (rank > 0 && !by_attribute) arguments.push_back(int_list({-1}));
  }
}

struct Narrowing {
  Ints others;
  Ints own;
  // Empty where that depends on whether it is a constant.
  std::string_view key;
};

std::vector<Narrowing> narrowings(Op op, size_t input, Role role) {
  if (op == Op::Gemm) return {{{}, {}, "single_broadcast"}, {{}, {4}}, {{}, {3, 1}}};
  if (role == Role::kBatch) {
    std::vector<Narrowing> all{{{2, 3}, {}, "single_broadcast"},
                               {{2, 3}, {1, 1}, "single_broadcast"},
                               {{2, 3}, {3}},
                               {{2, 3}, {2, 1}},
                               {{2, 1}, {1, 3}}};
    for (Narrowing& narrowing : all) {
      for (Ints* dims : {&narrowing.others, &narrowing.own}) {
        const bool is_left = (dims == &narrowing.own) == (input == 0);
        dims->insert(dims->end(), {is_left ? 3 : 4, is_left ? 4 : 5});
      }
    }
    return all;
  }
  // With equal dims, a backend that lines up the wrong axes gives wrong values and no error.
  std::vector<Narrowing> all{{{2, 3, 4}, {}, "single_broadcast"},
                             {{2, 3, 4, 5}, {3, 1, 1}, "channel_broadcast"},
                             {{2, 3, 4}, {4}},
                             {{3, 3}, {3}},
                             {{2, 3, 4}, {3, 4}},
                             {{2, 3, 4}, {2, 1, 4}}};
  // It may be taken for a slope for each channel.
  if (op == Op::PRelu) all.insert(all.end(), {{{1, 3, 3, 3}, {3}}, {{2, 3, 4}, {2, 3, 4}}});
  return all;
}

}  // namespace

std::vector<Op> probed_operators() {
  std::vector<Op> ops;
  for (const Row& row : kUsual) {
    for (const std::string& name : split(row.operators, ' ')) ops.push_back(find_op(name));
  }
  std::ranges::copy(whole_model_operators(), std::back_inserter(ops));
  std::ranges::sort(ops);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

std::vector<Case> usual_cases(Op op) {
  std::vector<Case> cases;
  for (const LowRankCase& row : parse_rows(kUsual, op))
    cases.push_back(in_shape(row.sample, {2, 3, 4}).value_or(row.sample));
  return cases;
}

std::optional<Case> in_shape(Case sample, const Ints& dims) {
  if (std::ssize(dims) < least_rank(sample.op) || !sample.arguments[0].is_free) return std::nullopt;
  for (Argument& argument : sample.arguments) {
    if (argument.is_free) argument.dims = dims;
  }
  if (sample.op == Op::PRelu) sample.arguments[1].dims = Ints(std::min<size_t>(dims.size(), 1), 1);
  fit_parameters(sample, dims);
  return sample;
}

Case as_for_a_column(Case sample) {
  if (const size_t last = sample.attributes.find("-1"); last != std::string::npos)
    sample.attributes.replace(last, 2, "0");
  if (sample.arguments.size() < 2) return sample;
  sample.arguments[0].source = Source::kInput;
  if (has_trait(sample.op, kReduction)) sample.arguments[1] = int_list({0});
  if (sample.op == Op::Gather) sample.arguments[1] = int_list({1, 0});
  return sample;
}

std::vector<LowRankCase> low_rank_cases(Op op) { return parse_rows(kLowRank, op); }

std::vector<BroadcastCase> broadcast_cases(const Case& usual, size_t input) {
  const Role role = operand_role(usual.op, input, usual.schema().since);
  const bool is_expand = usual.op == Op::Expand && input == 0;
  std::vector<BroadcastCase> cases;
  if (!is_expand && (!broadcasts(role) || usual.op == Op::LayerNormalization || usual.op == Op::RMSNormalization))
    return cases;
  for (const Narrowing& narrowing : narrowings(usual.op, input, role)) {
    Case sample = usual;
    for (Argument& argument : sample.arguments) {
      if (usual.op != Op::Gemm) argument = {Source::kInput, argument.elem, narrowing.others, {}, argument.is_positive};
    }
    if (is_expand) sample.arguments[1] = int_list(narrowing.others);
    Argument& narrow = sample.arguments[input];
    narrow.dims = narrowing.own;
    const auto key_or = [&](std::string_view key) { return narrowing.key.empty() ? key : narrowing.key; };
    narrow.source = Source::kInput;
    cases.push_back({sample, key_or(narrow.dims.size() == 1 ? "vector_broadcast" : "broadcast")});
    narrow.source = Source::kConstant;
    if (!is_expand) cases.push_back({sample, key_or("constant_broadcast")});
  }
  return cases;
}

}  // namespace tensoropt::probe
