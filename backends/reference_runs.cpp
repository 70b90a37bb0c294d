#include "backends/reference_runs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/node_queries.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/sample_inputs.h"
#include "ir/shapes/inference.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Run = ReferenceRun;

// NumPy alone has no such type, so floats may stand for it.
void round_to_bfloat16(Feed& feed, const Model& model) {
  for (const Value* input : model.graph.inputs()) {
    const auto given = feed.find(input->name);
    if (given == feed.end() || input->elem() != ElemType::kBfloat16 || given->second.tensor.elem != ElemType::kFloat)
      continue;
    Tensor& tensor = given->second.tensor;
    tensor = Tensor::from_doubles(ElemType::kBfloat16, tensor.dims, tensor.doubles());
  }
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

std::vector<Run> run_on_files(LoadedModel& session, const Model& model, const VerifyOptions& options) {
  std::vector<Run> runs;
  for (const std::string& file : options.input_files) {
    Run& run = runs.emplace_back(file, read_npz(file));
    if (options.drops_inputs) drop_unknown_arrays(run.feed, model);
    check_feed(run.feed, model, file);
    round_to_bfloat16(run.feed, model);
    announce(options, true, file);
    try {
      run.results = session.run(run.feed);
    } catch (const RunError& error) {
      throw InputError(cat("the original model does not run on ", printable(file), ": ", brief(error)));
    }
  }
  return runs;
}

std::optional<Feed> as_promised(std::optional<Feed> feed, const Model& model) {
  for (const auto& [name, bounds] : model.input_bounds) {
    if (!feed || !feed->contains(name) || !is_number(feed->at(name).tensor.elem)) continue;
    Tensor& tensor = feed->at(name).tensor;
    std::vector<double> values = tensor.doubles();
    for (double& value : values) value = std::clamp(value, bounds.first, bounds.second);
    tensor = Tensor::from_doubles(tensor.elem, tensor.dims, values);
  }
  return feed;
}

void add_if_accepted(std::vector<Run>& runs, LoadedModel& session, const std::string& label,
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
void add_variations(std::vector<Run>& runs, LoadedModel& session, Model& model, const Model& candidate,
                    SampleInputs& samples, const Ints& sizes, const VerifyOptions& options) {
  const Run first = runs.front();
  const auto attempt = [&](std::string_view variation, const std::optional<Feed>& feed) {
    add_if_accepted(runs, session, cat(first.label, " with ", variation), as_promised(feed, model), options);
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
std::vector<Run> run_on_samples(LoadedModel& session, Model& model, const Model& candidate,
                                const VerifyOptions& options) {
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
    if (options.avoids_empty_inputs && std::ranges::count(sizes, 0) > 0) return;
    if (runs.empty()) first_sizes = sizes;
    for (int step = 0; step < (runs.empty() ? SampleInputs::kValueStyles : 2); ++step) {
      const int style = (working_style + step) % SampleInputs::kValueStyles;
      const auto feed = as_promised(samples.make(sizes, style), model);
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
    add_if_accepted(runs, session, label, as_promised(as_declared.make(sizes, working_style), model), options);
  return runs;
}

}  // namespace

std::vector<ReferenceRun> run_reference(LoadedModel& loaded, Model& model, const Model& candidate,
                                        const VerifyOptions& options) {
  return options.input_files.empty() ? run_on_samples(loaded, model, candidate, options)
                                     : run_on_files(loaded, model, options);
}

void drop_unknown_arrays(Feed& feed, const Model& model) {
  std::set<std::string_view> names;
  for (const Value* input : model.graph.inputs()) names.insert(input->name);
  std::erase_if(feed, [&](const auto& array) { return !names.contains(array.first); });
}

std::string brief(const RunError& error) {
  constexpr size_t kLongest = 300;
  const std::string text(trim(join(split(error.what(), '\n'), " ")));
  return printable(text.size() > kLongest ? "..." + text.substr(text.size() - kLongest) : text);
}

void announce(const VerifyOptions& options, bool is_reference, const std::string& inputs) {
  if (!options.on_step) return;
  const std::string_view model = is_reference ? "the original model" : "the second model";
  options.on_step(is_reference,
                  inputs.empty() ? cat("loading ", model) : cat("running ", model, " on ", printable(inputs)));
}

}  // namespace tensoropt
