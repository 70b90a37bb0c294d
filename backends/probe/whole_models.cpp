#include "backends/probe/whole_models.h"

#include <algorithm>

#include "ir/onnx/encode.h"
#include "ir/onnx/read.h"
#include "ir/runtime/sample_inputs.h"
#include "ir/shapes/inference.h"
#include "support/text.h"

namespace tensoropt::probe {
namespace {

constexpr std::string_view kSignature = "probe (float[1,2,3,4] x) => (float[1,2,3,4] y)";

struct Company {
  std::string_view operators;
  std::string_view nodes;
  // With fixed dims, tensoropt would fold it.
  bool is_dynamic = false;
};

constexpr Company kCompanies[]{
    {"If", R"(<float zero = {0}> { sum = ReduceMax<keepdims = 0>(x) test = Greater(sum, zero)
       y = If(test) <then_branch = a () => (float[1,2,3,4] p) { p = Relu(x) }, else_branch = b () => (float[1,2,3,4] q) { q = Abs(x) }> })"},
    {"Loop", R"(<int64 trips = {3}, bool go = {1}> { y = Loop(trips, go, x)
       <body = b (int64 i, bool on, float[1,2,3,4] sum) => (bool again, float[1,2,3,4] next) { again = Identity(on) next = Add(sum, x) }> })"},
    {"Scan",
     R"({ y = Scan(x) <num_scan_inputs = 1, body = b (float[2,3,4] row) => (float[2,3,4] next) { next = Relu(row) }> })"},
    {"SequenceConstruct SequenceAt",
     "<int64 one = {1}> { r = Relu(x) all = SequenceConstruct(x, r) y = SequenceAt(all, one) }"},
    {"SequenceEmpty SequenceInsert ConcatFromSequence",
     "{ none = SequenceEmpty() r = Relu(x) all = SequenceInsert(none, r) y = ConcatFromSequence<axis = 0>(all) }"},
    {"SplitToSequence",
     "<int64 one = {1}> { parts = SplitToSequence<axis = 1>(x) part = SequenceAt(parts, one) y = Add(x, part) }"},
    {"SequenceErase",
     "<int64 zero = {0}> { r = Relu(x) all = SequenceConstruct(x, r) rest = SequenceErase(all, zero) y = "
     "SequenceAt(rest, zero) }"},
    {"SequenceLength",
     "{ all = SequenceConstruct(x, x) count = SequenceLength(all) real = Cast<to = 1>(count) y = Mul(x, real) }"},
    {"SequenceMap", R"(<int64 one = {1}> { all = SequenceConstruct(x, x)
       mapped = SequenceMap(all) <body = b (float[1,2,3,4] each) => (float[1,2,3,4] next) { next = Relu(each) }> y = SequenceAt(mapped, one) })"},
    {"Optional OptionalGetElement", "{ maybe = Optional(x) held = OptionalGetElement(maybe) y = Relu(held) }"},
    {"OptionalHasElement",
     "{ maybe = Optional(x) has = OptionalHasElement(maybe) real = Cast<to = 1>(has) y = Mul(x, real) }"},
    {"ConstantOfShape", "{ sizes = Shape(x) fill = ConstantOfShape<value = float[1] {1.5}>(sizes) y = Add(x, fill) }",
     true},
    {"Range",
     R"(<int64 zero = {0}, int64 one = {1}, int64[4] column = {-1,1,1,1}> { sizes = Shape(x) count = Gather(sizes, zero)
       places = Range(zero, count, one) real = Cast<to = 1>(places) each = Reshape(real, column) y = Add(x, each) })",
     true},
    // Each draws from one number alone.
    {"RandomUniformLike", "{ noise = RandomUniformLike<low = 1.0, high = 1.0001>(x) y = Add(x, noise) }"},
    {"RandomNormalLike", "{ noise = RandomNormalLike<mean = 1.0, scale = 0.00001>(x) y = Add(x, noise) }"},
    {"RandomUniform", "{ noise = RandomUniform<low = 1.0, high = 1.0001, shape = [1,2,3,4]>() y = Add(x, noise) }"},
    {"RandomNormal", "{ noise = RandomNormal<mean = 1.0, scale = 0.00001, shape = [1,2,3,4]>() y = Add(x, noise) }"},
};

std::string header(int64_t opset, int64_t ir_version, std::string_view more = "") {
  return cat("<ir_version: ", ir_version, ", opset_import: [\"\" : ", opset, more, "]> ");
}

// Nothing if ONNX Runtime cannot run it, and else how it fails.
std::optional<std::string> failure_of(const std::string& text, const std::string& description, Trials& trials) try {
  BuiltCase built{parse_model_text(text)};
  infer_shapes(*built.model);
  SampleInputs samples(*built.model, 0);
  built.inputs = samples.make(samples.usual_sizes()[0], SampleInputs::kPositiveFloats).value();
  built.outputs = Session::from_bytes(encode_model(*built.model).to_string()).run(built.inputs);
  const Verdict verdict = trials.run(built, description);
  return verdict.passed() ? "" : cat(description, ": ", verdict.kind());
} catch (const RunError&) {
  return std::nullopt;
}

}  // namespace

std::vector<Op> whole_model_operators() {
  std::vector<Op> ops;
  for (const Company& company : kCompanies) {
    for (const std::string& name : split(company.operators, ' ')) ops.push_back(find_op(name));
  }
  return ops;
}

bool measure_in_company(Op op, Trials& trials, Facts& facts) {
  for (const Company& company : kCompanies) {
    if (std::ranges::count(split(company.operators, ' '), name_of(op)) == 0) continue;
    const auto failure = failure_of(
        cat(header(17, 8), company.is_dynamic ? "probe (float[N,2,3,4] x) => (float[N,2,3,4] y)" : kSignature,
            company.nodes),
        cat("a model with ", company.operators), trials);
    if (failure) facts.operators[op];
    if (!failure.value_or("").empty()) facts.operators[op].own.state("absent", "true", *failure);
    return true;
  }
  return false;
}

void measure_file(Trials& trials, Facts& facts) {
  const auto failure = [&](const std::string& text, const std::string& description) {
    return failure_of(text, description, trials).value_or("");
  };
  const auto plain = [&](int64_t opset, int64_t ir_version) {
    return failure(cat(header(opset, ir_version), kSignature, "{ r = Relu(x) y = Add(r, x) }"),
                   cat("Relu and Add at opset ", opset, ", IR version ", ir_version));
  };
  constexpr int64_t kOpset = 13;
  constexpr int64_t kIrVersion = 7;
  if (!plain(kOpset, kIrVersion).empty()) return;
  // The last that passes, on the way from a usual one to `end`.
  const auto limit = [&](const std::string& key, int64_t first, int64_t end, const auto& failure_at) {
    if (failure_at(end).empty()) return;
    const int64_t step = end > first ? 1 : -1;
    int64_t last = first;
    while (failure_at(last + step).empty()) last += step;
    facts.overall.state(key, cat(last), failure_at(last + step));
  };
  limit("max_ir_version", kIrVersion, kRuntimeIrVersion, [&](int64_t version) { return plain(kOpset, version); });
  limit("max_opset", kOpset, kRuntimeOpset, [&](int64_t opset) { return plain(opset, kIrVersion); });
  limit("min_opset", kOpset, 7, [&](int64_t opset) { return plain(opset, kIrVersion); });
  const auto state_unless_it_runs = [&](const std::string& key, const std::string& text,
                                        const std::string& description) {
    if (const std::string failed = failure(text, description); !failed.empty())
      facts.overall.state(key, "false", failed);
  };
  state_unless_it_runs("functions", cat(header(17, 8, ", \"local\" : 1"), kSignature, R"({ y = local.Twice(x) }
      <domain: "local", opset_import: ["" : 17]> Twice (a) => (b) { r = Relu(a) b = Add(r, a) })"),
                       "a local function");
  state_unless_it_runs("unused_inputs",
                       cat(header(kOpset, kIrVersion),
                           "probe (float[1,2,3,4] x, float[1,2] idle) => (float[1,2,3,4] y) { y = Relu(x) }"),
                       "an input that nothing reads");
  const auto sliced = [&](std::string_view stored) {
    return cat(
        header(kOpset, kIrVersion),
        "probe (float[1,2,N,4] x) => (float[1,2,M,4] y) <int64[1] zero = {0}, int64[1] end = {9}, int64[1] axis = {2}",
        stored, "> { part = Slice(x, zero, end, axis) y = Relu(part) }");
  };
  if (failure(sliced(""), "a Slice of a symbolic dim").empty())
    state_unless_it_runs("dim_expressions", sliced(", float[1,2,\"min(N, 9)\",4] part"), "a stored dim min(N, 9)");
}

}  // namespace tensoropt::probe
