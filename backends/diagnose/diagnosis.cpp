#include "backends/diagnose/diagnosis.h"

#include <algorithm>
#include <set>

#include "backends/diagnose/healer.h"
#include "backends/exact_reference.h"
#include "backends/feeds.h"
#include "backends/half_precision.h"
#include "backends/reference_runs.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/shapes/inference.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

bool has_dynamic_input(const Model& model) {
  return std::ranges::any_of(model.graph.inputs(), [](const Value* input) {
    return !input->data && input->type.is_tensor() && !(input->has_shape() && constant_values(input->shape()));
  });
}

// "--dim batch=1,seq=7", with the sizes of this run.
std::string dim_flags(const Specimen& whole) {
  std::map<std::string, int64_t> sizes;
  std::string flags;
  for (const Value* input : whole.model->graph.inputs()) {
    if (!whole.inputs.contains(input->name)) continue;
    const Ints& dims = whole.inputs.at(input->name).tensor.dims;
    const auto is_open = [](Dim dim) { return !is_nameable(dim); };
    if (!input->has_shape() || std::ranges::any_of(input->shape(), is_open))
      flags += cat(" --input-shape ", input->name, ':', join(dims, ","));
    for (size_t axis = 0; input->declared->type->shape && axis < dims.size(); ++axis) {
      const DeclaredDim& dim = (*input->declared->type->shape)[axis];
      if (dim.is_named() && sizes.emplace(*dim.name, dims[axis]).second)
        flags += cat(" --dim ", *dim.name, '=', dims[axis]);
    }
  }
  return flags;
}

// The first few of the made-up inputs are enough. Empty ones may take the runtime down, and backends mostly refuse
// them.
class FirstRuns : public LoadedModel {
 public:
  explicit FirstRuns(std::unique_ptr<LoadedModel> model) : model_(std::move(model)) {}

  std::vector<RunValue> run(const Feed& feed) override {
    const auto is_empty = [](const auto& input) {
      return input.second.kind == TypeKind::kTensor && input.second.tensor.count() == 0;
    };
    if (left_ == 0 || (left_ < kCount && std::ranges::any_of(feed, is_empty))) throw RunError("not needed");
    std::vector<RunValue> results = model_->run(feed);
    --left_;
    return results;
  }

 private:
  static constexpr int kCount = 2;
  std::unique_ptr<LoadedModel> model_;
  int left_ = kCount;
};

class Search {
 public:
  Search(std::string path, const Options& options, const VerifyOptions& sampling, Lab& lab, LearnedProfile& profile)
      : path_(std::move(path)),
        sampling_(sampling),
        lab_(lab),
        profile_(profile),
        healer_(options, lab, profile, found_.faults) {}

  Diagnosis run() {
    run_original();
    try {
      while (mend()) {
      }
    } catch (const OutOfRuns&) {
      found_.is_cut_short = true;
      rebuild();
    }
    explain_what_is_left();
    return std::move(found_);
  }

 private:
  void run_original() try {
    const Options asked = healer_.options();
    const std::unique_ptr<Model> model = read_model(path_);
    Options edits{.edits = asked.edits, .assumptions = asked.assumptions, .passes = {"none"}};
    if (opset_of(model->opsets) > kRuntimeOpset) edits.opset = kRuntimeOpset;
    optimize(*model, edits);
    make_exact_in_runtime(*model);
    model->ir_version = std::min(model->ir_version, kRuntimeIrVersion);
    const StagedModel staged(*model, "");
    infer_shapes(*model, {.assumptions = asked.assumptions});
    std::unique_ptr<LoadedModel> loaded = RuntimeBackend().load(*model, staged.path());
    if (sampling_.input_files.empty()) loaded = std::make_unique<FirstRuns>(std::move(loaded));
    runs_ = run_reference(*loaded, *model, *model, sampling_);
    for (size_t i = 0; i < runs_[0].results.size(); ++i) {
      if (runs_[0].results[i].kind != TypeKind::kTensor)
        throw InputError(cat("the output ", quote(model->graph.output(i).name),
                             " is no tensor, and runners return arrays; choose others with --outputs"));
    }
  } catch (const RunError& error) {
    throw InputError(cat("ONNX Runtime, which gives the right results, does not run the model: ", brief(error),
                         sampling_.input_files.empty() ? "; give real inputs with --inputs FILE.npz" : ""));
  }

  void rebuild(bool inlines = false) {
    Options options = healer_.options();
    options.inline_functions |= inlines;
    if (!sampling_.input_files.empty())
      options.observe = [&](Model& model) { return observe_magnitudes(model, sampling_.input_files); };
    found_.model = read_model(path_);
    found_.result = optimize(*found_.model, options);
  }

  // On the first inputs on which it fails.
  Symptom run_whole(Specimen& whole) {
    for (const ReferenceRun& run : runs_) {
      whole = {found_.model, fitted_feed(run.feed, *found_.model), run.results};
      if (Symptom symptom = lab_.run_whole(whole, allowance_for(found_.result))) return symptom;
    }
    return {};
  }

  void learn_key(const std::string& key, const std::string& value, const std::string& reason, const Symptom& symptom,
                 const Specimen& repro, std::string remedy = "") {
    const std::string line = cat(key, " = ", value);
    profile_.keys[key] = cat(line, "  # ", reason);
    found_.faults.push_back(
        {"", "", symptom, repro, profile_.keys[key] + '\n', remedy.empty() ? line : "", std::move(remedy)});
  }

  // Whether the backend reads no model of this opset or IR version.
  bool learn_versions(const Specimen& whole, const Symptom& symptom) {
    const int64_t opset = std::min(opset_of(whole.model->opsets), kRuntimeOpset);
    const int64_t ir_version = std::min(whole.model->ir_version, kRuntimeIrVersion);
    constexpr int64_t kPlainOpset = 13;
    if (symptom.effect == "wrong" || opset < 7 || profile_.keys.contains("max_ir_version") ||
        profile_.keys.contains("min_opset") || lab_.runs_plain_model(opset, ir_version))
      return false;
    int64_t newest_ir = ir_version;
    while (newest_ir > 4 && !lab_.runs_plain_model(std::min(opset, kPlainOpset), newest_ir)) --newest_ir;
    if (!lab_.runs_plain_model(std::min(opset, kPlainOpset), newest_ir)) newest_ir = ir_version;
    if (newest_ir < ir_version)
      learn_key("max_ir_version", cat(newest_ir), "a plain Add of a newer one fails", symptom, whole);
    for (int64_t distance = 0; distance < kRuntimeOpset; ++distance) {
      const int64_t other = opset < kPlainOpset - 2 ? opset + distance : opset - distance;
      if (other < 7 || other > kRuntimeOpset || !lab_.runs_plain_model(other, newest_ir)) continue;
      if (distance == 0 || profile_.keys.contains("max_opset")) break;
      learn_key(other > opset ? "min_opset" : "max_opset", cat(other), cat("a plain Add of opset ", opset, " fails"),
                symptom, whole);
      return true;
    }
    return newest_ir < ir_version;
  }

  bool passes_with(const std::string& key) {
    if (profile_.keys.contains(key)) return false;
    profile_.keys[key] = key + " = false";
    rebuild();
    Specimen whole;
    const bool passes = !run_whole(whole);
    profile_.keys.erase(key);
    return passes;
  }

  // Its nodes are right, when they stand in a file of plain form.
  bool mend_file(Subject& subject, const Symptom& symptom) {
    const Specimen& whole = subject.whole();
    const bool has_unused_input = std::ranges::any_of(
        whole.model->graph.inputs(), [](const Value* input) { return !input->is_used() && !input->data; });
    for (const char* key : {"functions", "dim_expressions", "stored_shapes"}) {
      if (!passes_with(key)) continue;
      learn_key(key, "false", "the model runs only without them", symptom, whole);
      return true;
    }
    rebuild();
    if (has_dynamic_input(*whole.model)) {
      if (!lab_.runs_plain_model(opset_of(whole.model->opsets), whole.model->ir_version, true)) {
        learn_key("static_shapes", "true", "a plain Add with a symbolic dim fails", symptom, whole,
                  "fix the dims, as with" + dim_flags(whole));
        return false;
      }
      subject.keeps_dynamic_dims = true;
      const size_t known = found_.faults.size();
      if (healer_.heal(subject)) return true;
      for (Fault& fault : std::span(found_.faults).subspan(known))
        fault.remedy = "it runs with fixed dims, as with" + dim_flags(whole);
      if (found_.faults.size() > known) return false;
    }
    if (has_unused_input) {
      learn_key("unused_inputs", "false", "the nodes run without it", symptom, whole,
                "remove the inputs that nothing reads with --drop-unused-inputs");
    } else if (std::ranges::none_of(found_.faults, [](const Fault& fault) { return fault.cure.empty(); })) {
      found_.faults.push_back({"", "", symptom, whole, "", "",
                               allowance_for(found_.result) > 0 || !found_.result.statistics.approximations.empty()
                                   ? "every part runs right, so an approximation may be to blame; see --verify"
                                   : "every part runs right alone, so no node can be blamed"});
    }
    return false;
  }

  // Whether the profile changed, so that the whole model is worth another run.
  bool mend() {
    rebuild();
    Specimen whole;
    const Symptom symptom = run_whole(whole);
    found_.is_right = !symptom;
    if (found_.is_right) return false;
    if (learn_versions(whole, symptom)) return true;
    if (!whole.model->functions.empty()) {
      rebuild(true);
      whole.model = found_.model;
    }
    try {
      Subject subject(whole, lab_);
      const size_t nodes = subject.nodes().size();
      const size_t lessons = profile_.lessons.size();
      if (healer_.heal(subject) || (subject.nodes().size() == nodes && mend_file(subject, symptom))) return true;
      // What cured no cut may still cure the model, in which more is known.
      if (profile_.lessons.size() > lessons) return true;
      rebuild();
      return false;
    } catch (const RunError& error) {
      found_.faults.push_back(
          {"", "", symptom, whole, "", "",
           "ONNX Runtime does not run the optimized model, so it cannot be taken apart: " + brief(error)});
      return false;
    }
  }

  // In the whole model more is known, and other flags may help, than in a cut.
  void explain_what_is_left() {
    // A node with no cure is met again in each round.
    std::set<std::pair<std::string, std::string>> seen;
    std::erase_if(found_.faults, [&](const Fault& fault) {
      return !seen.emplace(fault.op, fault.node).second && fault.learned.empty();
    });
    for (Fault& fault : found_.faults) {
      const auto finding = std::ranges::find_if(
          found_.result.findings, [&](const Finding& each) { return !each.op.empty() && fault.op.ends_with(each.op); });
      if (found_.is_right) {
        if (fault.cure.empty()) fault.cure = "the final model has no such node";
        fault.remedy.clear();
      } else if (finding != found_.result.findings.end() &&
                 (fault.remedy.empty() || finding->remedy.starts_with("--"))) {
        fault.cure.clear();
        fault.remedy = finding->remedy;
      }
    }
  }

  std::string path_;
  const VerifyOptions& sampling_;
  Lab& lab_;
  LearnedProfile& profile_;
  Diagnosis found_;
  Healer healer_;
  std::vector<ReferenceRun> runs_;
};

}  // namespace

Diagnosis diagnose(const std::string& path, const Options& options, const VerifyOptions& sampling, Lab& lab,
                   LearnedProfile& profile) {
  return Search(path, options, sampling, lab, profile).run();
}

}  // namespace tensoropt::diagnosis
