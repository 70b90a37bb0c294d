#include "cmd/optimize/job.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <utility>

#include "backends/guarded_verification.h"
#include "backends/half_precision.h"
#include "cmd/optimize/partitions.h"
#include "cmd/output/console.h"
#include "cmd/output/finding_text.h"
#include "cmd/output/progress_bar.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/proto_formats.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "support/errors.h"
#include "support/progress.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

uint64_t size_on_disk(const std::string& path, const Model& model) {
  std::error_code error;
  uint64_t size = is_stream(path) ? 0 : fs::file_size(path, error);
  if (error || size == 0) return encode_model(model).size();
  for (const std::string& file : model.data_files) size += fs::file_size(file, error);
  return size;
}

std::function<void(std::string_view, Model&)> dumper_for(const Job& job) {
  make_folder(job.dump_folder);
  return [&job, count = 1000](std::string_view step, Model& model) mutable {
    const std::string path = cat(job.dump_folder, '/', cat(++count).substr(1), '-', step,
                                 format_of(job.output) == FileFormat::kOnnxText ? ".onnxtxt" : ".onnx");
    std::error_code ignored;
    if (fs::equivalent(path, job.input, ignored))
      throw InputError("a dump would overwrite it; give --dump-after-each another folder");
    write_model(model, path);
  };
}

bool fails_strictly(const Job& job, const Result& result) {
  return job.strict && !(result.findings.empty() && result.unjudged.empty());
}

void log_findings(const Job& job, const Summary& summary) {
  std::vector<Finding> findings = summary.result.findings;
  if (job.strict) findings.insert(findings.end(), summary.result.unjudged.begin(), summary.result.unjudged.end());
  // The first of each kind and operator stands for the rest, unless it blocks the output.
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const Finding& finding : findings) ++counts[{finding.kind, finding.op}];
  for (const Finding& finding : findings) {
    const bool listed_in_full = finding.is_blocking || finding.op.empty() || verbosity() == Verbosity::kVerbose;
    const int64_t alike = listed_in_full ? 1 : std::exchange(counts[{finding.kind, finding.op}], 0);
    if (alike == 0) continue;
    (job.strict || (finding.is_blocking && !job.best_effort) ? log_error : log_warning)(
        printable(finding_text(finding, alike - 1)));
  }
  if (job.best_effort || (summary.result.is_legal() && !fails_strictly(job, summary.result))) return;
  log_error(cat(
      summary.result.is_legal() ? "under --strict the model does not pass for " : "the model cannot be made legal for ",
      printable(summary.target), "; --best-effort writes it all the same"));
}

void watch_rewrites(const Job& job, Options& options) {
  if (!job.dump_folder.empty()) options.after_step = dumper_for(job);
  if (verbosity() != Verbosity::kVerbose && !job.shows_progress) return;
  options.on_rewrite = [](const Options::Rewrite& rewrite) {
    report_progress("rewriting", static_cast<uint64_t>(rewrite.number));
    if (verbosity() == Verbosity::kVerbose)
      log_detail(cat("rewrite ", rewrite.number, ": ", rewrite.pass, '/', rewrite.rule, " on ", rewrite.node));
  };
}

// `reference` is `input` with the interface that the user asked for.
void verify_result(const Job& job, const std::string& input, const std::string& reference, const std::string& result,
                   Summary& summary) {
  if (job.logs_progress) log_progress();
  VerifyOptions verify = *job.verify;
  verify.drops_inputs = job.options.edits.drop_unused_inputs;
  verify.assumptions = job.options.assumptions;
  verify.avoids_empty_inputs = summary.result.statistics.assumes_no_empty_input;
  verify.lifted = summary.result.lifted;
  verify.rounds_halves = job.options.float16;
  verify.converts_types = job.options.float16 || job.options.retype_io;
  // Each approximate node may add its bound, and what follows it may magnify that.
  constexpr double kMagnification = 10;
  for (const auto& [caveat, used] : summary.result.statistics.approximations)
    verify.tolerance.allowance += kMagnification * used.bound * std::sqrt(used.nodes);
  const Verification& verification = summary.verification.emplace(verify_models_guarded(reference, result, verify));
  if (verification.verdict == Verification::Verdict::kEqual) return;
  log_error(verification.problem);
  if (verification.verdict != Verification::Verdict::kDifferent || verify.converts_types ||
      !verify.backend_command.empty())
    return;
  summary.culprit = bisect_rewrites(input, reference, job.options, verify, summary.result.statistics.rewrites);
  log_error(advice_on(summary.culprit));
}

}  // namespace

Summary run_job(const Job& job) {
  const auto start = std::chrono::steady_clock::now();
  Summary summary;
  summary.target = job.options.target.name;
  const std::unique_ptr<Model> model = read_model(job.input);
  summary.before = {job.input, count_nodes(*model), size_on_disk(job.input, *model)};

  // Verifying and counting partitions read the input again, which a pipe does not allow.
  std::optional<StagedModel> copy;
  if (is_stream(job.input) && (job.verify || may_be_split(job.options))) copy.emplace(*model, "");
  const std::string input = copy ? copy->path() : job.input;
  summary.before.partitions = partitions_before(*model, input, job.options);
  std::optional<StagedModel> edited;
  Options options = job.options;
  if (job.verify) options.after_edits = [&](Model& with_edits) { edited.emplace(with_edits, ""); };
  if (!job.input_files.empty())
    options.observe = [&](Model& in_float) { return observe_magnitudes(in_float, job.input_files); };
  watch_rewrites(job, options);
  try {
    summary.result = optimize(*model, options);
  } catch (const InputError& error) {
    throw InputError(cat(printable(job.input), ": ", error.what()));
  }
  summary.after = {job.output, count_nodes(*model)};
  summary.after.partitions = partitions_after(*model, job.options);
  summary.warnings = model->warnings;
  log_warnings(summary.warnings);
  log_findings(job, summary);
  if ((summary.result.is_legal() && !fails_strictly(job, summary.result)) || job.best_effort) {
    StagedModel staged(*model, job.output, {job.external_data, job.input});
    summary.after.bytes = staged.size();
    summary.data_file = staged.data_name();
    if (job.verify) verify_result(job, input, edited ? edited->path() : input, staged.path(), summary);
    summary.is_written = !summary.verification || summary.verification->verdict == Verification::Verdict::kEqual;
    if (summary.is_written) staged.commit();
  }
  summary.succeeded = summary.is_written && !fails_strictly(job, summary.result);
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return summary;
}

}  // namespace tensoropt
