#include "backends/probe/trials.h"

#include <algorithm>
#include <filesystem>

#include "backends/diagnose/agreement.h"
#include "backends/judge.h"
#include "backends/probe/samples.h"
#include "ir/onnx/encode.h"
#include "ir/runtime/npz_writer.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt::probe {

namespace {

std::string judge_in_half(Backend& backend, const BuiltCase& built, const std::string& path) try {
  const diagnosis::Specimen specimen{diagnosis::copy_of(*built.model), built.inputs, built.outputs};
  const std::vector<RunValue> got = backend.load(*built.model, path)->run(built.inputs);
  const std::string text = diagnosis::disagreement(specimen, got, diagnosis::kHalfShare).text;
  return text.substr(0, text.find(':'));
} catch (const RunError& error) {
  return error.what();
}

}  // namespace

std::string Verdict::kind() const {
  constexpr size_t kLongest = 40;
  const std::string words = failure.substr(0, std::min(failure.find(':'), kLongest));
  return words == "load" || words == "run" || words == "convert" ? words + " error" : words;
}

Verdict Trials::judge(const BuiltCase& built, const std::string& description, bool may_recall) {
  const std::string model = encode_model(*built.model).to_string();
  const std::string inputs = encode_npz(built.inputs);
  const std::string stem = cat(folder_, '/', std::hash<std::string>()(cat(backend_.command(), model, inputs)));
  const std::string path = stem + ".onnx";
  const std::string record = stem + ".result";
  Verdict verdict;
  if (may_recall && std::filesystem::exists(record)) {
    verdict.failure = trim(Blob::map_file(record).view());
  } else {
    write_file(path, model);
    verdict.failure = computes_in_half_ ? judge_in_half(backend_, built, path)
                                        : tensoropt::judge(backend_, *built.model, path, built.inputs, built.outputs);

    write_file(record, verdict.failure + '\n');
    if (!verdict.passed()) doubtful_records_.push_back(record);
  }
  log_(printable(cat(description, ": ", verdict.passed() ? "ok" : verdict.failure, " (", path, ')')));
  return verdict;
}

std::optional<Verdict> Trials::run(const Case& sample) {
  try {
    return judge(build(sample), sample.describe());
  } catch (const RunError& error) {
    log_(cat(sample.describe(), ": skipped, as ONNX Runtime cannot run it: ", printable(error.what())));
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
  for (const std::string& record : doubtful_records_) remove_file(record);
  throw InputError(cat("the command fails even on a plain Add and a plain Relu, so nothing can be measured: ",
                       printable(verdict.failure)));
}

}  // namespace tensoropt::probe
