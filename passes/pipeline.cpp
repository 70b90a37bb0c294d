#include "passes/pipeline.h"

#include <algorithm>
#include <chrono>

#include "ir/errors.h"
#include "ir/shapes/inference.h"
#include "ir/shapes/store.h"
#include "ir/structure.h"
#include "ir/text.h"
#include "passes/driver.h"
#include "passes/explain.h"
#include "passes/interface/edits.h"
#include "passes/legalize/lift_io.h"
#include "passes/legalize/named_broadcast.h"
#include "passes/opset/convert.h"
#include "passes/registry.h"
#include "passes/simplify/inline_functions.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

std::vector<const Pass*> in_stage(std::vector<const Pass*> passes, Pass::Stage stage) {
  std::erase_if(passes, [&](const Pass* pass) { return pass->stage != stage || pass->name == kInferShapes; });
  return passes;
}

// Through IR 3, each initializer must be among the inputs.
void list_initializers_as_inputs(Model& model) {
  if (model.ir_version >= 4) return;
  for (Value* value : model.graph.initializers()) {
    if (value->is_input || !value->data) continue;
    value->declared = std::make_shared<ValueInfo>(value->name, declare(constant_type(*value->data)));
    model.graph.list_as_input(*value);
  }
}

// Nothing is folded inside one, but a runtime may still see its fault through the shapes that reach it.
void warn_of_impossible_subgraphs(Model& model) {
  for_each_graph(model, [&](Graph& graph) {
    if (graph.parent() == nullptr || !graph.sink().cannot_run) return;
    const auto node = std::ranges::find_if(graph.nodes(), &Node::cannot_run);
    if (node == graph.nodes().end()) return;
    model.warn(cat(describe(*node), ", in a subgraph, can never run on its operands; a runtime that sees this may ",
                   "refuse the model, which --verify would show"));
  });
}

class Pipeline {
 public:
  Pipeline(Model& model, const Options& options)
      : model_(model),
        options_(options),
        passes_(selected_passes(options)),
        legality_(effective_profile(options)),
        rewriter_(model, options, legality_, result_.statistics),
        simplifier_(driver_for(in_stage(passes_, Pass::Stage::kSimplify))),
        legalizer_(driver_for(in_stage(passes_, Pass::Stage::kLegalize))) {}

  Result run() {
    result_.opset_before = result_.opset_after = opset_of(model_.opsets);
    const int64_t wanted_opset = choose_opset(result_.opset_before, options_, legality_.profile());
    const bool asks_for_more = options_.edits.any() || options_.inline_functions || options_.named_broadcast ||
                               wanted_opset != result_.opset_before;
    if (passes_.empty() && !asks_for_more && legality_.allows_everything()) return result_;

    prepare();
    if (wanted_opset < result_.opset_before) {
      // Simplifying first removes most of what an older opset could not express.
      rewriter_.set_final_opset(wanted_opset);
      simplifier_.run_to_fixed_point();
      infer();
    }
    if (wanted_opset != result_.opset_before) change_opset(wanted_opset);
    settle();
    if (options_.named_broadcast) settle_without_named_targets();
    if (options_.explain) result_.explanations = explain_what_stayed(model_, simplifier_);
    rewriter_.collect_garbage();
    assign_names(model_);
    warn_of_impossible_subgraphs(model_);
    std::ranges::move(findings(model_, legality_), std::back_inserter(result_.findings));
    if (options_.named_broadcast && write_named_broadcasts(model_)) infer();
    make_writable();
    verify_structure(model_);
    return std::move(result_);
  }

 private:
  Driver driver_for(std::vector<const Pass*> passes) {
    return {rewriter_, std::move(passes), [this](std::string_view step) { after_step(step); }};
  }

  bool is_selected(std::string_view name) const { return std::ranges::count(passes_, name, &Pass::name) > 0; }

  void infer(bool strict = false) {
    const auto start = std::chrono::steady_clock::now();
    infer_shapes(model_, {options_.assumptions, strict});
    if (!options_.time_passes) return;
    result_.statistics.seconds_by_pass[std::string(kInferShapes)] +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void prepare() {
    edit_interface(model_, options_.edits);
    if (options_.edits.any() && options_.after_edits) {
      infer(true);
      make_writable();
      options_.after_edits(model_);
    }
    keep_nodes(model_, options_.kept);
    if (is_selected(dead_code_pass().name)) driver_for({&dead_code_pass()}).run_once();
    if (options_.named_broadcast || !in_stage(passes_, Pass::Stage::kSimplify).empty()) read_named_broadcasts(model_);
    infer(true);
    if (options_.after_step && is_selected(kInferShapes)) after_step(kInferShapes);
    while (inline_calls()) infer();
  }

  bool inline_calls() {
    if (model_.functions.empty() || (!options_.inline_functions && legality_.allows_everything())) return false;
    return driver_for({&inline_functions_pass()}).run_to_fixed_point();
  }

  void change_opset(int64_t opset) {
    result_.findings = convert_opset(model_, opset);
    result_.opset_after = opset_of(model_.opsets);
    rewriter_.set_final_opset(INT64_MAX);
    infer();
    after_step("convert-opset");
  }

  // The last round starts from fresh shapes and changes nothing. A second run is that round again.
  void settle() {
    constexpr int kMaxRounds = 24;
    int round = 1;
    for (; round <= kMaxRounds; ++round) {
      // Should two rules ever undo each other, legality has the last word.
      bool changed = round < kMaxRounds - 2 && simplifier_.run_to_fixed_point();
      // A converted model may show fewer ranks than the one whose functions were judged.
      if (!changed) changed = inline_calls();
      if (!changed) changed = legalizer_.run_to_fixed_point();
      if (!changed && options_.lift_io) changed = lift_interface(model_, legality_, result_.lifted);
      if (!changed) break;
      infer();
    }
    if ((rewriter_.is_out_of_fuel() || round >= kMaxRounds - 2) && !options_.stop_after) {
      model_.warn("the rewrites did not settle, and were stopped; the model is right, but please report this");
    }
  }

  // A named broadcast drops its Expand's target, which can leave more to simplify for a second run.
  void settle_without_named_targets() {
    constexpr int kMaxRounds = 4;
    for (int round = 0; round < kMaxRounds && write_named_broadcasts(model_); ++round) {
      read_named_broadcasts(model_);
      infer();
      const int64_t before = result_.statistics.rewrites;
      settle();
      if (result_.statistics.rewrites == before) return;
    }
  }

  void make_writable() {
    assign_names(model_);
    list_initializers_as_inputs(model_);
    store_shapes(model_, {is_selected(kInferShapes), options_.edits.fixes_shapes()});
  }

  void after_step(std::string_view step) {
    try {
      if (options_.verify_each || options_.after_step) verify_structure(model_);
    } catch (const InternalError& error) {
      throw InternalError(cat("after ", step, ": ", error.what()));
    }
    if (!options_.after_step) return;
    make_writable();
    options_.after_step(step, model_);
  }

  Model& model_;
  const Options& options_;
  Result result_;
  std::vector<const Pass*> passes_;
  Legality legality_;
  Rewriter rewriter_;
  Driver simplifier_;
  Driver legalizer_;
};

}  // namespace

bool Result::is_legal() const { return std::ranges::none_of(findings, &Finding::is_blocking); }

Profile effective_profile(const Options& options) {
  Profile profile = options.target;
  Limits asked;
  asked.broadcast = options.broadcast;
  // A named operator is only of use if every broadcast is one.
  if (options.named_broadcast && !options.broadcast) asked.broadcast = BroadcastForm::kExplicit;
  profile.limits.override_with(asked);
  return profile;
}

Result optimize(Model& model, const Options& options) { return Pipeline(model, options).run(); }

void analyze(Model& model, const Options& options) {
  edit_interface(model, options.edits);
  assign_names(model);
  infer_shapes(model, {options.assumptions, true});
}

}  // namespace tensoropt
