#include "passes/pipeline.h"

#include <algorithm>
#include <chrono>

#include "ir/shapes/inference.h"
#include "ir/shapes/store.h"
#include "ir/structure.h"
#include "passes/explain.h"
#include "passes/gains.h"
#include "passes/interface/edits.h"
#include "passes/interface/prune.h"
#include "passes/legalize/lift_io.h"
#include "passes/legalize/named_broadcast.h"
#include "passes/legalize/ways_out.h"
#include "passes/opset/adapt.h"
#include "passes/opset/convert.h"
#include "passes/opset/ir_version.h"
#include "passes/opset/missing_kernels.h"
#include "passes/registry.h"
#include "passes/rewrite/driver.h"
#include "passes/simplify/inline_functions.h"
#include "passes/simplify/passes.h"
#include "passes/types/float16.h"
#include "passes/types/retype_io.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::vector<const Pass*> in_stage(std::vector<const Pass*> passes, Pass::Stage stage) {
  std::erase_if(passes, [&](const Pass* pass) { return pass->stage != stage || pass->name == kInferShapes; });
  return passes;
}

Spellings spellings_of(const std::vector<const Pass*>& passes) {
  Spellings spellings{.adapt = adapt_node};
  for (const Pass* pass : passes)
    spellings.all.insert(spellings.all.end(), pass->spellings.begin(), pass->spellings.end());
  std::ranges::stable_partition(spellings.all, &Spelling::cures);
  return spellings;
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

// A backend may refuse a model for importing a domain that it does not know.
void drop_unused_import(Model& model, std::string_view domain) {
  bool is_used = false;
  for_each_node(model, [&](const Node& node) { is_used |= node.domain == domain; });
  if (is_used) return;
  const auto is_it = [&](const auto& opset) { return opset.domain == domain; };
  std::erase_if(model.opsets, is_it);
  for (const auto& function : model.functions) std::erase_if(function->opsets, is_it);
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
        legalizer_(driver_for(in_stage(passes_, Pass::Stage::kLegalize))) {
    rewriter_.set_spellings(spellings_of(passes_));
    legality_.set_opset(opset_of(model.opsets));
  }

  Result run() {
    result_.opset_before = result_.opset_after = opset_of(model_.opsets);
    const int64_t wanted_opset = choose_opset(result_.opset_before, options_, legality_.profile());
    const bool asks_for_more = options_.edits.any() || options_.inline_functions || options_.named_broadcast ||
                               options_.float16 || wanted_opset != result_.opset_before || options_.opset ||
                               wanted_ir_version();
    if (passes_.empty() && !asks_for_more && legality_.allows_everything()) {
      result_.unjudged = unjudged_nodes(model_, legality_);
      return result_;
    }

    prepare();
    if (wanted_opset < result_.opset_before) {
      // Simplifying first removes most of what an older opset could not express.
      rewriter_.set_final_opset(wanted_opset);
      simplifier_.run_to_fixed_point();
      infer();
    }
    // Only a user who chose the opset, and no other backend, is likely to mean ONNX Runtime.
    const bool minds_kernels = options_.opset && wanted_opset != result_.opset_before &&
                               (legality_.allows_everything() || legality_.profile().fusing_opset);
    const auto missing_before = minds_kernels ? operators_without_kernel(model_) : std::set<std::string>();
    if (wanted_opset != result_.opset_before) change_opset(wanted_opset);
    if (options_.retype_io) note_retyped(retype_inputs(rewriter_));
    for (bool may_raise = !options_.opset && result_.findings.empty(); may_raise;)
      may_raise = raise_opset_for_fusions();
    settle();
    result_.hints = hints_for(model_, result_.statistics);
    if (options_.float16) halve();
    if (options_.named_broadcast) settle_without_named_targets();
    if (result_.statistics.by_pass.contains("lower-operators")) drop_unused_import(model_, "com.microsoft");
    // Folding may have taken an input's last reader.
    if (options_.edits.drop_unused_inputs) drop_unused_inputs(model_);
    if (options_.explain) result_.explanations = explain_what_stayed(model_, simplifier_);
    rewriter_.collect_garbage();
    assign_names(model_);
    warn_of_impossible_subgraphs(model_);
    if (minds_kernels && result_.opset_after == wanted_opset) warn_of_missing_kernels(model_, missing_before);
    if (!options_.named_broadcast) choose_ir_version();
    make_writable();
    judge();
    if (options_.named_broadcast) {
      if (write_named_broadcasts(model_)) infer();
      choose_ir_version();
      make_writable();
    }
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
    rewriter_.forget_intervals();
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
    if (model_.functions.empty() || (!options_.inline_functions && !options_.float16 && legality_.allows_everything()))
      return false;
    return driver_for({&inline_functions_pass()}).run_to_fixed_point();
  }

  std::optional<int64_t> wanted_ir_version() const {
    const std::optional<int64_t> most = legality_.profile().max_ir_version;
    if (options_.ir_version && (*options_.ir_version < 3 || *options_.ir_version > most.value_or(kNewestIrVersion))) {
      throw InputError(cat("--ir-version must be from 3 to ", most.value_or(kNewestIrVersion),
                           most ? " for this target" : "", ", not ", *options_.ir_version));
    }
    return options_.ir_version || model_.ir_version <= most.value_or(INT64_MAX) ? options_.ir_version : most;
  }

  void choose_ir_version() {
    if (options_.opset == result_.opset_after || result_.opset_after < result_.opset_before) lower_ir_version(model_);
    const std::optional<int64_t> wanted = wanted_ir_version();
    if (auto finding = wanted ? set_ir_version(model_, *wanted) : std::nullopt)
      result_.findings.push_back(std::move(*finding));
  }

  void judge() {
    // A conversion that failed has said why, which is more than that the version is wrong.
    const auto is_explained = [&, failed = result_.findings](const Finding& finding) {
      const bool needs_conversion =
          finding.kind == "broadcast" && legality_.profile().broadcast() == BroadcastForm::kFlag;
      return std::ranges::count(failed, needs_conversion ? "opset" : finding.kind, &Finding::kind) > 0;
    };
    std::vector<Complaint> complaints = audit(model_, legality_);
    std::erase_if(complaints, [&](const Complaint& complaint) { return is_explained(complaint.finding); });
    for (Chain& chain : find_ways_out(complaints, rewriter_))
      result_.explanations.push_back({chain.op, chain.node, chain.story});
    for (Complaint& complaint : complaints) result_.findings.push_back(std::move(complaint.finding));
    result_.unjudged = unjudged_nodes(model_, legality_);
  }

  void change_opset(int64_t opset) {
    result_.findings = convert_opset(model_, opset, options_, &result_.statistics);
    legality_.set_opset(opset_of(model_.opsets));
    result_.opset_after = opset_of(model_.opsets);
    rewriter_.set_final_opset(INT64_MAX);
    infer();
    after_step("convert-opset");
  }

  // The last round changes nothing and sees every node once, so it leaves the true count.
  void forget_missed_fusions() {
    result_.statistics.missed_fusions.clear();
    result_.statistics.maybe_empty_attentions.clear();
  }

  // Returns whether it did; what is fused then may show more.
  bool raise_opset_for_fusions() {
    const Profile& profile = legality_.profile();
    const int64_t most = std::min(profile.fusing_opset.value_or(0), profile.max_opset.value_or(INT64_MAX));
    const int64_t before = opset_of(model_.opsets);
    if (most <= before || profile.broadcast() == BroadcastForm::kFlag) return false;
    forget_missed_fusions();
    // These two sweeps would hide their patterns from the fusions that wait.
    std::vector<const Pass*> passes = in_stage(passes_, Pass::Stage::kSimplify);
    std::erase(passes, &merge_projections_pass());
    Pass without_detours = slow_kernels_pass();
    without_detours.sweep = {};
    std::ranges::replace(passes, &slow_kernels_pass(), &without_detours);
    Driver driver = driver_for(passes);
    rewriter_.set_awaited_opset(most);
    while (driver.run_to_fixed_point()) {
      infer();
      forget_missed_fusions();
    }
    rewriter_.set_awaited_opset(0);
    const int64_t opset = opset_worth_raising_to(model_, result_.statistics, most);
    if (opset != before) change_opset(opset);
    // Nobody asked for it, so a model that cannot be converted just keeps its opset.
    result_.findings.clear();
    return opset_of(model_.opsets) != before;
  }

  // The last round starts from fresh shapes and changes nothing. A second run is that round again.
  void settle() {
    constexpr int kMaxRounds = 24;
    int round = 1;
    for (; round <= kMaxRounds; ++round) {
      forget_missed_fusions();
      // Should two rules ever undo each other, legality has the last word.
      bool changed = round < kMaxRounds - 2 && simplifier_.run_to_fixed_point();
      // A converted model may show fewer ranks than the one whose functions were judged.
      if (!changed) changed = inline_calls();
      if (!changed) changed = legalizer_.run_to_fixed_point();
      if (!changed && options_.lift_io) changed = lift_interface(model_, legality_, result_.lifted);
      if (!changed && options_.retype_io) changed = note_retyped(retype_outputs(rewriter_));
      if (!changed) break;
      infer();
    }
    if ((rewriter_.is_out_of_fuel() || round >= kMaxRounds - 2) && !options_.stop_after) {
      model_.warn("the rewrites did not settle, and were stopped; the model is right, but please report this");
    }
  }

  bool note_retyped(const std::vector<RetypedValue>& values) {
    for (const RetypedValue& value : values)
      result_.retyped.push_back({value.name, value.is_output, value.from, value.to});
    return !values.empty();
  }

  // It comes last, so that weights are fused and sizes folded with all their digits.
  void halve() {
    if (opset_of(model_.opsets) < 6) throw InputError("--float16 needs opset 6 or later; add --opset 13");
    make_writable();
    HalfConversion conversion =
        convert_to_half(rewriter_, options_.observe ? options_.observe(model_) : std::map<std::string, double>());
    note_retyped(conversion.retyped);
    for (auto& [op, node, reason] : conversion.kept) result_.kept_float.push_back({op, node, reason});
    if (conversion.converted_nodes > 0) result_.statistics.by_pass["float16"] = conversion.converted_nodes;
    infer();
    after_step("float16");
    std::vector<const Pass*> tidying{&dead_code_pass(), &casts_pass(), &no_ops_pass(), &common_subexpressions_pass()};
    std::erase_if(tidying, [&](const Pass* pass) { return !is_selected(pass->name); });
    driver_for(tidying).run_to_fixed_point();
    if (legalizer_.run_to_fixed_point()) driver_for(tidying).run_to_fixed_point();
    infer();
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
    store_shapes(model_, {is_selected(kInferShapes), options_.edits.fixes_shapes(), legality_.profile().stored_shapes,
                          legality_.profile().dim_expressions});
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

std::vector<Finding> check(Model& model, const Options& options) {
  Legality legality(effective_profile(options));
  legality.set_opset(opset_of(model.opsets));
  std::vector<Complaint> complaints = audit(model, legality);
  Statistics statistics;
  Rewriter rewriter(model, options, legality, statistics);
  rewriter.set_spellings(spellings_of(selected_passes(options)));
  find_ways_out(complaints, rewriter);
  std::vector<Finding> found;
  for (Complaint& complaint : complaints) {
    Finding& finding = found.emplace_back(std::move(complaint.finding));
    // A remedy is for what the legalizer could not repair, and here it has not yet simplified.
    const bool may_be_repaired =
        finding.kind != "mistyped" && (finding.is_blocking || finding.kind == "absent" || finding.kind == "refused" ||
                                       (finding.kind == "type" && !finding.op.empty()));
    if (!finding.cure.empty() && !finding.is_blocking) {
      finding.remedy = "run tensoropt with this target, which lowers it";
    } else if (may_be_repaired && !finding.remedy.starts_with("--approximate")) {
      finding.remedy = "run tensoropt with this target; if that is not enough, " + finding.remedy;
    }
  }
  return found;
}

}  // namespace tensoropt
