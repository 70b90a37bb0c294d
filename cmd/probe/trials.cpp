#include "cmd/probe/trials.h"

#include <unistd.h>

#include <algorithm>

#include "cmd/console.h"
#include "cmd/probe/samples.h"
#include "ir/errors.h"
#include "ir/onnx/encode.h"
#include "ir/runtime/compare.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "ir/staging.h"
#include "ir/text.h"
#include "passes/pipeline.h"

namespace tensoropt::probe {
namespace {

// Some backends return every type as float, and have no arrays under rank 2. Neither is held against them.
std::string mismatch(const Tensor& wanted, const Tensor& got) {
  const auto without_ones = [](Ints dims) {
    std::erase(dims, 1);
    return dims;
  };
  if (wanted.dims.size() < 2 ? without_ones(wanted.dims) != without_ones(got.dims) : wanted.dims != got.dims)
    return cat("wrong shape: [", join(got.dims, ","), "] for [", join(wanted.dims, ","), ']');
  if (!is_number(got.elem)) return cat("wrong type: ", got.elem);
  const auto as_doubles = [&](const Tensor& tensor) {
    return RunValue{.tensor = Tensor::from_doubles(ElemType::kDouble, wanted.dims, tensor.doubles())};
  };
  const Tolerance tolerance = wanted.elem == ElemType::kFloat16 ? Tolerance{2e-2, 1e-2} : Tolerance{1e-3, 1e-4};
  return compare_values(as_doubles(wanted), as_doubles(got), tolerance).mismatch.empty() ? "" : "wrong values";
}

std::string mismatch(const Feed& wanted, const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return "the runner wrote no outputs";
  Feed got;
  try {
    got = parse_npz(Blob::map_file(path).view());
  } catch (const InputError& error) {
    return cat("unreadable outputs: ", error.what());
  }
  for (const auto& [name, value] : wanted) {
    const auto found = got.find(name);
    std::string problem =
        found == got.end() ? cat("no output ", quote(name)) : mismatch(value.tensor, found->second.tensor);
    if (!problem.empty()) return problem;
  }
  return "";
}

}  // namespace

Verdict Trials::judge(const BuiltCase& built, const std::string& description, bool may_recall) {
  const std::string model = encode_model(*built.model).to_string();
  const std::string inputs = encode_npz(built.inputs);
  const std::string stem = cat(folder_, '/', std::hash<std::string>()(cat(runner_.command(), model, inputs)));
  const CaseFiles files{stem + ".onnx", stem + ".inputs.npz", stem + ".outputs.npz"};
  const std::string record = stem + ".result";
  Verdict verdict;
  if (may_recall && access(record.c_str(), F_OK) == 0) {
    verdict.failure = trim(Blob::map_file(record).view());
  } else {
    write_file(files.model, model);
    write_file(files.inputs, inputs);
    unlink(files.outputs.c_str());
    verdict.failure = runner_.run(files);
    if (verdict.passed()) verdict.failure = mismatch(built.outputs, files.outputs);
    write_file(record, verdict.failure + '\n');
    if (!verdict.passed()) doubtful_records_.push_back(record);
  }
  log_detail(printable(cat(description, ": ", verdict.passed() ? "ok" : verdict.failure, " (", files.model, ')')));
  return verdict;
}

std::optional<Verdict> Trials::run(const Case& sample) {
  try {
    return judge(build(sample), sample.describe());
  } catch (const RunError& error) {
    log_detail(cat(sample.describe(), ": skipped, as ONNX Runtime cannot run it: ", printable(error.what())));
    return std::nullopt;
  }
}

Verdict Trials::run_optimized(const Case& sample, const Options& options) {
  BuiltCase built = build(sample);
  const Result result = optimize(*built.model, options);
  if (!result.is_legal()) return {"tensoropt cannot make it legal", true};
  const bool is_foreseen = !result.findings.empty();
  if (result.statistics.rewrites == 0 && result.lifted.empty()) return {run(sample)->failure, is_foreseen};
  for (const std::string& name : result.lifted) {
    if (const auto input = built.inputs.find(name); input != built.inputs.end()) input->second.tensor.dims = {1};
  }
  return {judge(built, "after tensoropt, " + sample.describe()).failure, is_foreseen};
}

void Trials::check_runner() {
  Verdict verdict;
  for (const Op op : {Op::Add, Op::Relu}) {
    const Case sample = *in_shape(usual_cases(op)[0], {1, 2, 3, 4});
    verdict = judge(build(sample), sample.describe(), false);
    if (verdict.passed()) return doubtful_records_.clear();
  }
  for (const std::string& record : doubtful_records_) unlink(record.c_str());
  throw InputError(cat("the command fails even on a plain Add and a plain Relu, so nothing can be measured: ",
                       printable(verdict.failure)));
}

}  // namespace tensoropt::probe
