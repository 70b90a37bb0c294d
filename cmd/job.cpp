#include "cmd/job.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <utility>

#include "cmd/console.h"
#include "ir/errors.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/text.h"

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

std::function<void(std::string_view, Model&)> dump_into(const std::string& folder, bool as_text) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(cat("cannot make the folder ", quote(folder), ": ", error.message()));
  return [folder, as_text, count = 1000](std::string_view step, Model& model) mutable {
    write_model(model, cat(folder, '/', cat(++count).substr(1), '-', step, as_text ? ".onnxtxt" : ".onnx"));
  };
}

void log_findings(const Summary& summary, bool best_effort) {
  // The first of each kind and operator stands for the rest, unless it blocks the output.
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const Finding& finding : summary.result.findings) ++counts[{finding.kind, finding.op}];
  for (const Finding& finding : summary.result.findings) {
    const bool listed_in_full = finding.is_blocking || finding.op.empty() || verbosity() == Verbosity::kVerbose;
    const int64_t alike = listed_in_full ? 1 : std::exchange(counts[{finding.kind, finding.op}], 0);
    if (alike == 0) continue;
    const std::string subject = finding.op.empty() ? ""
                                                   : cat(finding.op, " node '", finding.node, '\'',
                                                         alike > 1 ? cat(" and ", alike - 1, " more") : "", ": ");
    (finding.is_blocking && !best_effort ? log_error
                                         : log_warning)(printable(cat(subject, finding.reason, "; ", finding.remedy)));
  }
  if (!summary.result.is_legal() && !best_effort) {
    log_error(cat("the model cannot be made legal for ", printable(summary.target),
                  "; --best-effort writes it all the same"));
  }
}

}  // namespace

Summary run_job(const Job& job) {
  const auto start = std::chrono::steady_clock::now();
  Summary summary;
  summary.target = job.options.target.name;
  const std::unique_ptr<Model> model = read_model(job.input);
  summary.before = {job.input, count_nodes(*model), size_on_disk(job.input, *model)};

  // What the result is held to: the input, or a copy where that cannot be read twice or the user changes its interface.
  std::optional<StagedModel> reference;
  if (job.verify && is_stream(job.input)) reference.emplace(*model, "");
  Options options = job.options;
  if (job.verify) options.after_edits = [&](Model& edited) { reference.emplace(edited, ""); };
  if (!job.dump_folder.empty()) options.after_step = dump_into(job.dump_folder, is_text_path(job.output));
  if (verbosity() == Verbosity::kVerbose) {
    options.on_rewrite = [](const Options::Rewrite& rewrite) {
      log_detail(cat("rewrite ", rewrite.number, ": ", rewrite.pass, '/', rewrite.rule, " on ", rewrite.node));
    };
  }
  try {
    summary.result = optimize(*model, options);
  } catch (const InputError& error) {
    throw InputError(cat(printable(job.input), ": ", error.what()));
  }
  summary.after = {job.output, count_nodes(*model)};
  summary.warnings = model->warnings;
  log_warnings(summary.warnings);
  log_findings(summary, job.best_effort);

  if (summary.result.is_legal() || job.best_effort) {
    StagedModel staged(*model, job.output, {job.external_data, job.input});
    summary.after.bytes = staged.size();
    summary.data_file = staged.data_name();
    if (job.verify) {
      VerifyOptions verify = *job.verify;
      verify.assumptions = options.assumptions;
      verify.lifted = summary.result.lifted;
      summary.verification = verify_models(reference ? reference->path() : job.input, staged.path(), verify);
    }
    summary.is_written = !summary.verification || summary.verification->verdict == Verification::Verdict::kEqual;
    if (summary.is_written) staged.commit();
    if (!summary.is_written) log_error(summary.verification->problem);
  }
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return summary;
}

}  // namespace tensoropt
