#include "backends/verification.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "backends/command_backend.h"
#include "backends/exact_reference.h"
#include "backends/feeds.h"
#include "backends/half_precision.h"
#include "backends/reference_runs.h"
#include "backends/seeded_noise.h"
#include "ir/dim/syntax.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/runtime/worst_figures.h"
#include "ir/shapes/inference.h"
#include "ir/shapes/store.h"
#include "ir/structure.h"
#include "passes/pipeline.h"
#include "passes/types/float16.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Verdict = Verification::Verdict;

// One of the two models, as the runtime is to get it.
class Subject {
 public:
  explicit Subject(std::string path)
      : path_(std::move(path)), model_(read_model(path_)), is_as_on_disk_(!is_stream(path_) && !is_text_path(path_)) {}

  Model& model() const { return *model_; }
  Model& edited_model() {
    is_as_on_disk_ = false;
    return *model_;
  }

  std::unique_ptr<LoadedModel> load() {
    try {
      if (is_as_on_disk_) return RuntimeBackend().load(*model_, path_);
    } catch (const RunError&) {  // NOLINT(bugprone-empty-catch)
      // The runtime refuses data behind links. A plain copy has none.
    }
    if (!copy_) copy_.emplace(*model_, "");
    return RuntimeBackend().load(*model_, copy_->path());
  }

  std::unique_ptr<LoadedModel> load_on(Backend& backend) {
    if (!is_as_on_disk_ && !copy_) copy_.emplace(*model_, "");
    return backend.load(*model_, std::filesystem::absolute(copy_ ? copy_->path() : path_));
  }

 private:
  std::string path_;
  std::unique_ptr<Model> model_;
  bool is_as_on_disk_;
  std::optional<StagedModel> copy_;
};

// Converts a model that is newer than the runtime. Returns why it cannot, or "".
std::string restate_for_runtime(Subject& subject, std::string_view name, Verification& report) {
  if (const int64_t opset = opset_of(subject.model().opsets); opset > kRuntimeOpset) {
    const Result result = optimize(subject.edited_model(), {.opset = kRuntimeOpset, .passes = {"none"}});
    const std::string limit = cat("ONNX Runtime reads up to opset ", kRuntimeOpset);
    if (result.opset_after != kRuntimeOpset) {
      const Finding& first = result.findings.at(0);
      return printable(cat(limit, ", and ", name, " cannot be converted to it: ", first.op,
                           first.op.empty() ? "" : ": ", first.reason));
    }
    report.notes.push_back(cat(limit, ", so ", name, " ran after conversion from opset ", opset));
  }
  if (subject.model().ir_version > kRuntimeIrVersion && subject.model().ir_version <= kNewestIrVersion)
    subject.edited_model().ir_version = kRuntimeIrVersion;
  return "";
}

std::vector<DeclaredDim>* declared_dims(const Value& input) {
  return input.declared && input.declared->type && input.declared->type->shape ? &*input.declared->type->shape
                                                                               : nullptr;
}

// The candidate runs only at the sizes that it fixes, so made-up inputs must have those.
void adopt_fixed_dims(Model& reference, const Model& candidate, VerifyOptions& options, Verification& report) {
  std::map<std::string_view, const Value*> twins;
  for (const Value* input : candidate.graph.inputs()) twins[input->name] = input;
  std::map<std::string, int64_t> sizes;
  std::vector<std::string> adopted;
  for (const Value* input : reference.graph.inputs()) {
    const auto* fixed = twins.contains(input->name) ? declared_dims(*twins[input->name]) : nullptr;
    if (fixed == nullptr || input->data || !input->declared || !input->declared->type) continue;
    if (declared_dims(*input) == nullptr) input->declared->type->shape.emplace(fixed->size());
    std::vector<DeclaredDim>& dims = *declared_dims(*input);
    for (size_t axis = 0; dims.size() == fixed->size() && axis < dims.size(); ++axis) {
      if (dims[axis].is_fixed() || !(*fixed)[axis].is_fixed()) continue;
      const std::string name = dims[axis].is_named() ? *dims[axis].name : cat(input->name, '[', axis, ']');
      const int64_t size = *(*fixed)[axis].size;
      if (sizes.emplace(name, size).second) adopted.push_back(cat(name, '=', size));
      if (!dims[axis].is_named()) dims[axis].size = size;
    }
  }
  for (const Value* input : reference.graph.inputs()) {
    for (size_t axis = 0; declared_dims(*input) != nullptr && axis < declared_dims(*input)->size(); ++axis) {
      DeclaredDim& dim = (*declared_dims(*input))[axis];
      const auto size = dim.is_named() && !input->data ? sizes.find(*dim.name) : sizes.end();
      // The user's own conditions may speak of the name, so it stays if it can.
      if (size != sizes.end() && is_identifier(size->first))
        options.assumptions.push_back(cat(size->first, "==", size->second));
      if (size != sizes.end() && !is_identifier(size->first)) dim = {size->second};
    }
  }
  if (!adopted.empty())
    report.notes.push_back(
        cat("the second model fixes ", printable(join(adopted, ", ")), ", so no other size was tried"));
}

bool computes_in_half(Model& model) {
  bool found = false;
  for_each_node(model, [&](const Node& node) {
    const Value* result = node.optional_output(0);
    found |= result != nullptr && is_half(result->elem());
  });
  return found;
}

// A seeded generator moves on with each run, refused ones too, so the runs that count are made again from the start.
// Returns the name of an output that differs from one start to the next, or "".
std::string replay_with_noise(Subject& reference, std::vector<ReferenceRun>& runs, const VerifyOptions& options,
                              Verification& report) {
  std::unique_ptr<LoadedModel> loaded;
  for (const bool is_first : {true, false}) {
    loaded.reset();
    announce(options, true);
    loaded = reference.load();
    for (ReferenceRun& run : runs) {
      announce(options, true, run.label);
      std::vector<RunValue> results = loaded->run(run.feed);
      for (size_t i = 0; i < results.size(); ++i) {
        if (!is_first && !compare_values(run.results[i], results[i]).mismatch.empty()) return report.outputs[i].name;
      }
      run.results = std::move(results);
    }
  }
  for (const ReferenceRun& run : runs) {
    announce(options, true, run.label);
    const std::vector<RunValue> later = loaded->run(run.feed);
    for (size_t i = 0; i < later.size(); ++i)
      report.outputs[i].is_random |= !compare_values(run.results[i], later[i]).mismatch.empty();
  }
  return "";
}

// All are made first, so that only one model is in memory at a time.
std::vector<ReferenceRun> reference_runs(Subject& reference, const Model& candidate, const VerifyOptions& options,
                                         Verification& report) {
  std::unique_ptr<LoadedModel> loaded;
  bool has_loaded = false;
  try {
    announce(options, true);
    loaded = reference.load();
    has_loaded = true;
    VerifyOptions sampling = options;
    if (options.input_files.empty()) adopt_fixed_dims(reference.model(), candidate, sampling, report);
    infer_shapes(reference.model(), {.assumptions = sampling.assumptions});
    std::vector<ReferenceRun> runs = run_reference(*loaded, reference.model(), candidate, sampling);
    loaded.reset();
    for (const std::string& name : output_names(reference.model())) report.outputs.push_back({name});
    const std::string unsteady =
        has_noise(reference.model()) ? replay_with_noise(reference, runs, options, report) : "";
    if (unsteady.empty()) return runs;
    report.problem =
        cat("output ", quote(unsteady), " of the original model differs from run to run even with seeded noise");
  } catch (const RunError& error) {
    report.problem = has_loaded ? cat("the original model does not run on made-up inputs (", brief(error),
                                      "); save real ones with numpy.savez and give them with --inputs FILE.npz")
                                : cat("ONNX Runtime cannot load the original model (", brief(error), ')');
  }
  return {};
}

void lift(RunValue& value, const std::string& name, const VerifyOptions& options) {
  if (value.tensor.dims.empty() && std::ranges::count(options.lifted, name) > 0) value.tensor.dims = {1};
}

void compare_run(ReferenceRun& run, const Model& model, LoadedModel& candidate, const VerifyOptions& options,
                 const Tolerance& tolerance, size_t run_count, Verification& report) {
  for (auto& [name, value] : run.feed) lift(value, name, options);
  announce(options, false, cat(run.label, " (", report.runs.size(), " of ", run_count, ')'));
  std::vector<RunValue> results = candidate.run(options.converts_types ? fitted_feed(run.feed, model) : run.feed);
  for (size_t i = 0; i < results.size(); ++i) {
    Verification::Output& output = report.outputs[i];
    lift(run.results[i], output.name, options);
    if (!options.backend_command.empty()) results[i] = as_meant(run.results[i], results[i]);
    if (options.converts_types) results[i] = in_types_of(run.results[i], results[i]);
    const Difference difference = compare_values(run.results[i], results[i], tolerance);
    keep_worst_figures(output.worst, difference);
    if (difference.mismatch.empty() || !output.worst.mismatch.empty()) continue;
    output.worst.mismatch = difference.mismatch;
    if (report.problem.empty())
      report.problem =
          cat("output ", quote(output.name), " differs on ", printable(run.label), ": ", difference.mismatch);
  }
}

}  // namespace

Verification verify_models(const std::string& reference_path, const std::string& candidate_path,
                           const VerifyOptions& options) {
  Subject reference(reference_path);
  Subject candidate(candidate_path);
  Verification report;
  report.problem = restate_for_runtime(reference, "the original model", report);
  if (report.problem.empty() && options.backend_command.empty())
    report.problem = restate_for_runtime(candidate, "the second model", report);
  if (!report.problem.empty()) return report;
  if (has_noise(reference.model()) || has_noise(candidate.model())) {
    seed_noise_alike(reference.edited_model(), candidate.edited_model());
    report.notes.emplace_back("random operators were seeded alike, paired by name and then in order");
  }
  if (!options.backend_command.empty()) make_exact_in_runtime(reference.edited_model());
  if (options.rounds_halves && options.backend_command.empty()) {
    // The runtime must take the model itself, and not only its stand-in.
    try {
      announce(options, false);
      candidate.load();
    } catch (const RunError& error) {
      report.notes.push_back(cat("ONNX Runtime cannot load the float16 model as it is: ", brief(error)));
    }
    infer_shapes(candidate.edited_model());
    spell_out_half_rounding(candidate.model());
    assign_names(candidate.model());
    store_shapes(candidate.model(), {.write_inferred = false});
    report.notes.emplace_back("each float16 result was rounded, and outputs were held to their relative L2 error");
  }
  std::vector<ReferenceRun> runs = reference_runs(reference, candidate.model(), options, report);
  if (runs.empty()) return report;
  if (options.drops_inputs) {
    for (ReferenceRun& run : runs) drop_unknown_arrays(run.feed, candidate.model());
  }
  Tolerance tolerance = options.tolerance;
  tolerance.half_precision |= computes_in_half(reference.model());
  if (options.rounds_halves) tolerance.relative_l2 = tolerance.half_precision ? 2 * kHalfTolerance : kHalfTolerance;
  const ReferenceRun* failed = nullptr;
  try {
    announce(options, false);
    const StagingFolder arrays("");
    // A little under the limit of the guard, so that a hang is laid to the backend.
    constexpr double kDay = 86400;
    CommandBackend backend(options.backend_command, options.backend_serves,
                           options.timeout_seconds > 0 ? 0.9 * options.timeout_seconds : kDay, arrays.path_of("."));
    const std::unique_ptr<LoadedModel> loaded =
        options.backend_command.empty() ? candidate.load() : candidate.load_on(backend);
    if (const auto names = output_names(candidate.model()); names != output_names(reference.model()))
      throw RunError("its outputs are " + join(names, ", "));
    for (ReferenceRun& run : runs) {
      report.runs.push_back(run.label);
      compare_run(run, candidate.model(), *loaded, options, tolerance, runs.size(), report);
      if (failed == nullptr && !report.problem.empty()) failed = &run;
    }
  } catch (const RunError& error) {
    report.problem = cat("the second model does not run as the original does",
                         report.runs.empty() ? "" : " on " + printable(report.runs.back()), ": ", brief(error));
    for (Verification::Output& output : report.outputs) {
      if (output.worst.mismatch.empty()) output.worst.mismatch = "the second model gave no result";
    }
  }
  if (failed != nullptr && options.rounds_halves && options.backend_command.empty()) {
    infer_shapes(candidate.model());
    if (const std::string node = first_stray_node(reference.model(), candidate.model(), failed->feed); !node.empty())
      report.problem +=
          cat("; the first node to lose the result is ", node, "; give it, or what feeds it, to --keep-float");
  }
  report.verdict = report.problem.empty() ? Verdict::kEqual : Verdict::kDifferent;
  return report;
}

}  // namespace tensoropt
