#include "backends/probe/samples.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "support/text.h"

namespace tensoropt::probe {
namespace {

// An argument is a letter for its type, in upper case for a constant: f float, p positive float, i int64, n int32,
// u uint8, c int8, b bool. Then come its dims, or * for the shape under test, and perhaps its values. "-" is omitted.
struct Row {
  std::string_view operators;
  std::string_view arguments;
  std::string_view attributes;
};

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
    {"Squeeze Unsqueeze", "f* I[1]=0"},
    {"Slice", "f* I[1]=1 I[1]=3 I[1]=-1"},
    {"Gather", "f* I[2]=1,0", "axis = 0"},
    {"Gather", "f[5,4] I[2,3]=1,0,4,2", "axis = 0"},
    {"GatherElements", "f[3,4] I[2,4]=1,0,2", "axis = 0"},
    {"GatherND", "f[2,3,4] I[2,2]=1,0,0,2"},
    {"ScatterElements", "f[3,4] I[1,4]=1,0,2 f[1,4]", "axis = 0"},
    {"ScatterND", "f[3,4] I[2,1]=2,0 f[2,4]"},
    {"Trilu", "f*"},
    {"MatMul", "f* F[4,5]"},
    {"Gemm", "f[3,2] F[2,4] F[3,4]"},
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

Argument parse_argument(std::string_view text) {
  if (text == "-") return {Source::kOmitted};
  if (text == "flattened") return {Source::kFlattened, ElemType::kFloat, {4}};
  constexpr std::string_view kLetters = "fpinucb";
  constexpr std::array kTypes{ElemType::kFloat, ElemType::kFloat, ElemType::kInt64, ElemType::kInt32,
                              ElemType::kUint8, ElemType::kInt8,  ElemType::kBool};
  const auto letter = static_cast<char>(std::tolower(text[0]));
  Argument argument{letter == text[0] ? Source::kInput : Source::kConstant, kTypes.at(kLetters.find(letter))};
  argument.is_positive = letter == 'p';
  argument.is_free = text[1] == '*';
  if (!argument.is_free && text[2] != ']') {
    for (const std::string& dim : split(text.substr(2, text.find(']') - 2), ','))
      argument.dims.push_back(std::stoll(dim));
  }
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    for (const std::string& value : split(text.substr(equals + 1), ',')) argument.values.push_back(std::stod(value));
  }
  return argument;
}

std::vector<LowRankCase> parse_rows(std::span<const Row> rows, Op op) {
  std::vector<LowRankCase> cases;
  for (const Row& row : rows) {
    if (std::ranges::count(split(row.operators, ' '), name_of(op)) == 0) continue;
    LowRankCase parsed{{op, std::string(row.attributes)}, {0, true}};
    for (const std::string& word : split(row.arguments, ' ')) {
      if (word[0] == '!') parsed.blamed = {parsed.sample.arguments.size()};
      parsed.sample.arguments.push_back(parse_argument(word.substr(word[0] == '!' ? 1 : 0)));
    }
    cases.push_back(std::move(parsed));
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
  if (!is_expand && (!broadcasts(role) || usual.op == Op::LayerNormalization)) return cases;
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
