#include "ir/runtime/verification.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/errors.h"
#include "ir/node_queries.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/sample_inputs.h"
#include "ir/shapes/inference.h"
#include "ir/text.h"

namespace tensoropt {
namespace {

using Verdict = Verification::Verdict;

// A run of the reference. All are made first, so that only one model is in memory at a time.
struct Run {
  std::string label;
  Feed feed;
  std::vector<RunValue> results;
};

std::string brief(const RunError& error) {
  constexpr size_t kLongest = 300;
  const std::string text(trim(join(split(error.what(), '\n'), " ")));
  return printable(text.size() > kLongest ? "..." + text.substr(text.size() - kLongest) : text);
}

// With no inputs, the step is to load the model.
void announce(const VerifyOptions& options, bool is_reference, const std::string& inputs = "") {
  if (!options.on_step) return;
  const std::string_view model = is_reference ? "the original model" : "the second model";
  options.on_step(is_reference,
                  inputs.empty() ? cat("loading ", model) : cat("running ", model, " on ", printable(inputs)));
}

Session open_session(Model& model, const std::string& path) {
  try {
    if (!is_stream(path)) return Session::from_file(path);
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch)
    // The runtime reads no text, and refuses data behind links. A plain copy has neither.
  }
  return Session::from_file(StagedModel(model, "").path());
}

bool has_random_results(Model& model) {
  bool found = false;
  for_each_node(model, [&](const Node& node) { found |= has_trait(node.op, kRandom); });
  return found;
}

bool computes_in_half(Model& model) {
  bool found = false;
  for_each_node(model, [&](const Node& node) {
    const Value* result = node.optional_output(0);
    found |= result != nullptr && is_half(result->elem());
  });
  return found;
}

void check_feed(const Feed& feed, const Model& model, const std::string& file) {
  std::vector<std::string> names;
  for (const Value* input : model.graph.inputs()) names.push_back(input->name);
  for (const auto& [name, value] : feed) {
    if (std::ranges::count(names, name) == 0)
      throw InputError(cat(printable(file), ": the model has no input ", quote(name), suggestion(name, names)));
  }
  for (const Value* input : model.graph.inputs()) {
    if (!input->data && input->type.kind != TypeKind::kOptional && !feed.contains(input->name)) {
      throw InputError(cat(printable(file), " has no array for the input ", quote(input->name)));
    }
  }
}

std::vector<Run> run_on_files(Session& session, const Model& model, const VerifyOptions& options) {
  std::vector<Run> runs;
  for (const std::string& file : options.input_files) {
    Run& run = runs.emplace_back(file, read_npz(file));
    check_feed(run.feed, model, file);
    announce(options, true, file);
    try {
      run.results = session.run(run.feed);
    } catch (const RunError& error) {
      throw InputError(cat("the original model does not run on ", printable(file), ": ", brief(error)));
    }
  }
  return runs;
}

void add_if_accepted(std::vector<Run>& runs, Session& session, const std::string& label,
                     const std::optional<Feed>& feed, const VerifyOptions& options) {
  announce(options, true, label);
  try {
    if (feed) runs.push_back({label, *feed, session.run(*feed)});
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch)
    // No promise covers what the original refuses.
  }
}

bool has_nan(const Run& run) {
  return std::ranges::any_of(run.results, [](const RunValue& result) {
    return is_float(result.tensor.elem) &&
           std::ranges::any_of(result.tensor.doubles(), [](double value) { return std::isnan(value); });
  });
}

// A zero that reaches an integer divisor, a window's size or a loop's step crashes or hangs the runtime.
bool takes_zeros(Model& model) {
  Values integers = model.graph.inputs();
  std::erase_if(integers, [](const Value* input) { return input->data || !is_integer(input->elem()); });
  bool divides = false;
  for_each_node(model, [&](const Node& node) {
    if (node.op == Op::Div || node.op == Op::Mod)
      divides |= !is_float(node.input(1).elem()) && !node.input(1).type.elements;
  });
  return !integers.empty() && !divides &&
         std::ranges::none_of(integers, [](const Value* input) { return may_decide_a_size(*input); });
}

// Other values for the small defaults that callers of both models may override.
Feed overrides_for(const Model& reference, const Model& candidate) {
  constexpr int64_t kMostElements = 4096;
  std::set<std::string_view> shared;
  for (const Value* input : candidate.graph.inputs()) shared.insert(input->name);
  Feed feed;
  for (const Value* input : reference.graph.inputs()) {
    const Tensor* given = input->is_overridable && shared.contains(input->name) ? input->data.get() : nullptr;
    if (given == nullptr || !is_float(given->elem) || given->count() > kMostElements) continue;
    std::vector<double> values = given->doubles();
    for (double& value : values) value = 1.25 * value + 0.125;
    feed[input->name].tensor = Tensor::from_doubles(given->elem, given->dims, values);
  }
  return feed;
}

// What the first run cannot show: a mask's zeros, values behind a NaN, and inputs that may be given or left out.
void add_variations(std::vector<Run>& runs, Session& session, Model& model, const Model& candidate,
                    SampleInputs& samples, const Ints& sizes, const VerifyOptions& options) {
  const Run first = runs.front();
  const auto attempt = [&](std::string_view variation, const std::optional<Feed>& feed) {
    add_if_accepted(runs, session, cat(first.label, " with ", variation), feed, options);
  };
  if (takes_zeros(model)) attempt("zeros", samples.make(sizes, SampleInputs::kZerosAndOnes));
  if (has_nan(first)) attempt("positive values", samples.make(sizes, SampleInputs::kPositiveFloats));
  if (Feed feed = overrides_for(model, candidate); !feed.empty()) {
    feed.insert(first.feed.begin(), first.feed.end());
    attempt("other defaults", feed);
  }
  Feed required = first.feed;
  for (const Value* input : model.graph.inputs()) {
    if (input->type.kind == TypeKind::kOptional) required.erase(input->name);
  }
  if (required.size() < first.feed.size()) attempt("no optional input", required);
}

// Throws the first failure if no input is accepted.
std::vector<Run> run_on_samples(Session& session, Model& model, const Model& candidate, const VerifyOptions& options) {
  constexpr size_t kEnoughRuns = 3;
  // The rewrites rest on what inference learns of the dims, so one run must not.
  infer_shapes(model, {.assumptions = options.assumptions, .inputs_only = true});
  SampleInputs as_declared(model, options.seed);
  const std::unique_ptr<DimPool> declared_dims = std::move(model.dims);
  infer_shapes(model, {.assumptions = options.assumptions});
  SampleInputs samples(model, options.seed);
  std::vector<Run> runs;
  std::optional<std::string> failure;
  std::set<Ints> tried;
  int working_style = 0;
  Ints first_sizes;
  const auto attempt = [&](const Ints& sizes) {
    if (runs.empty()) first_sizes = sizes;
    for (int step = 0; step < (runs.empty() ? SampleInputs::kValueStyles : 2); ++step) {
      const int style = (working_style + step) % SampleInputs::kValueStyles;
      const auto feed = samples.make(sizes, style);
      announce(options, true, samples.describe(sizes));
      try {
        if (feed) runs.push_back({samples.describe(sizes), *feed, session.run(*feed)});
        working_style = style;
        return;
      } catch (const RunError& error) {
        if (!failure) failure = error.what();
      }
    }
  };
  for (const Ints& sizes : samples.usual_sizes()) {
    // A static model gets other values instead of other sizes.
    if (tried.insert(sizes).second || sizes.empty()) attempt(sizes);
  }
  for (const Ints& sizes : samples.fallback_sizes()) {
    if (runs.size() < kEnoughRuns && tried.insert(sizes).second) attempt(sizes);
  }
  if (runs.empty()) throw RunError(failure.value_or("its inputs are too large to make up"));
  add_variations(runs, session, model, candidate, samples, first_sizes, options);
  const Ints sizes = as_declared.usual_sizes().front();
  if (const std::string label = as_declared.describe(sizes); std::ranges::count(runs, label, &Run::label) == 0)
    add_if_accepted(runs, session, label, as_declared.make(sizes, working_style), options);
  return runs;
}

std::vector<Run> run_reference(Model& model, const std::string& path, const Model& candidate,
                               const VerifyOptions& options, Verification& report) {
  std::optional<Session> session;
  std::vector<Run> runs;
  try {
    announce(options, true);
    session = open_session(model, path);
    runs = options.input_files.empty() ? run_on_samples(*session, model, candidate, options)
                                       : run_on_files(*session, model, options);
  } catch (const RunError& error) {
    report.problem = session ? cat("the original model does not run on made-up inputs (", brief(error),
                                   "); save real ones with numpy.savez and give them with --inputs FILE.npz")
                             : cat("ONNX Runtime cannot load the original model (", brief(error), ')');
    return {};
  }
  for (const std::string& name : session->output_names()) report.outputs.push_back({name});
  // An output is random if the same inputs give it other values.
  const size_t repeats = has_random_results(model) ? 4 * runs.size() : 0;
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    const Run& run = runs[repeat % runs.size()];
    announce(options, true, run.label);
    const std::vector<RunValue> again = session->run(run.feed);
    for (size_t i = 0; i < again.size(); ++i)
      report.outputs[i].is_random |= !compare_values(run.results[i], again[i]).mismatch.empty();
  }
  return runs;
}

void lift(RunValue& value, const std::string& name, const VerifyOptions& options) {
  if (value.tensor.dims.empty() && std::ranges::count(options.lifted, name) > 0) value.tensor.dims = {1};
}

void compare_run(Run& run, Session& candidate, const VerifyOptions& options, Tolerance tolerance,
                 Verification& report) {
  for (auto& [name, value] : run.feed) lift(value, name, options);
  announce(options, false, run.label);
  const std::vector<RunValue> results = candidate.run(run.feed);
  for (size_t i = 0; i < results.size(); ++i) {
    Verification::Output& output = report.outputs[i];
    lift(run.results[i], output.name, options);
    tolerance.ignore_values = output.is_random;
    const Difference difference = compare_values(run.results[i], results[i], tolerance);
    output.worst.absolute = std::max(output.worst.absolute, difference.absolute);
    output.worst.relative = std::max(output.worst.relative, difference.relative);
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
  const auto reference = read_model(reference_path);
  const auto candidate = read_model(candidate_path);
  infer_shapes(*reference, {.assumptions = options.assumptions});
  Verification report;
  std::vector<Run> runs = run_reference(*reference, reference_path, *candidate, options, report);
  if (runs.empty()) return report;
  Tolerance tolerance = options.tolerance;
  tolerance.half_precision |= computes_in_half(*reference);
  try {
    announce(options, false);
    Session session = open_session(*candidate, candidate_path);
    if (!std::ranges::equal(session.output_names(), report.outputs, {}, {}, &Verification::Output::name)) {
      throw RunError("its outputs are " + join(session.output_names(), ", "));
    }
    for (Run& run : runs) {
      report.runs.push_back(run.label);
      compare_run(run, session, options, tolerance, report);
    }
  } catch (const RunError& error) {
    report.problem = cat("the second model does not run as the original does",
                         report.runs.empty() ? "" : " on " + printable(report.runs.back()), ": ", brief(error));
  }
  report.verdict = report.problem.empty() ? Verdict::kEqual : Verdict::kDifferent;
  return report;
}

}  // namespace tensoropt
