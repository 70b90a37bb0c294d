#include "backends/probe/survey.h"

#include <algorithm>

#include "backends/probe/forms.h"
#include "backends/probe/samples.h"
#include "backends/probe/whole_models.h"
#include "passes/legalize/passes.h"
#include "passes/pipeline.h"
#include "support/text.h"

namespace tensoropt::probe {
namespace {

std::string evidence_of(const Case& sample, const Verdict& verdict) {
  return cat(sample.describe(), ": ", verdict.kind());
}

class Survey {
 public:
  Survey(Trials& trials, Facts& facts) : trials_(trials), facts_(facts) {}

  Tally run(const std::vector<Op>& ops, const Progress& progress) {
    const auto for_each_op = [&](std::string_view stage, void (Survey::*step)(Op)) {
      for (size_t i = 0; i < ops.size(); ++i) {
        progress(cat(stage, ' ', name_of(ops[i])), i, ops.size());
        (this->*step)(ops[i]);
      }
    };
    for_each_op("ranks, types and operands of", &Survey::measure_operator);
    measure_profile();
    measure_file(trials_, facts_);
    // The cures for a broadcast are made of other operators, so those must be known first.
    for_each_op("broadcasts of", &Survey::measure_broadcasts);
    for_each_op("forms of", &Survey::measure_forms);
    finished_.target = parse_profile(facts_.to_toml(), "the measured profile");
    for_each_op("cures for", &Survey::try_cures);
    return tally_;
  }

 private:
  // The evidence if it fails, an empty text if it passes, and nothing if there is no reference.
  std::optional<std::string> attempt(const Case& sample) {
    const auto verdict = trials_.run(sample);
    if (!verdict) return std::nullopt;
    tried_[sample.op].emplace_back(sample, *verdict);
    return verdict->passed() ? "" : evidence_of(sample, *verdict);
  }
  std::string failure_of(const Case& sample) { return attempt(sample).value_or(""); }
  FactTable& table(Op op) { return facts_.operators[op].own; }
  FactTable& table(Op op, Operand operand) { return facts_.operators[op].operands[operand]; }
  bool needs_constant(Op op, size_t input) const { return facts_.has(op, {input}, "constant"); }

  void measure_operator(Op op) {
    if (measure_in_company(op, trials_, facts_)) return;
    std::vector<Case>& working = working_[op];
    std::string failure;
    for (const Case& sample : usual_cases(op)) {
      const auto result = attempt(sample);
      if (result == "") working.push_back(sample);
      if (result && failure.empty()) failure = *result;
      // A backend for images may take rank 4 alone.
      const auto image = result.value_or("").empty() ? std::nullopt : in_shape(sample, {1, 2, 3, 4});
      if (image && attempt(*image) == "") working.push_back(*image);
    }
    if (working.empty()) {
      if (!failure.empty()) table(op).state("absent", "true", failure);
      tried_.erase(op);
      return;
    }
    table(op);
    measure_constants(working);
    measure_scalars(op);
    measure_low_ranks(working[0]);
    measure_max_rank(working[0]);
    measure_types(working[0]);
    if (op == Op::Concat) {
      Case sample = working[0];
      sample.arguments[1].dims.back() = 0;
      sample.arguments[1].source = Source::kConstant;
      if (const std::string failed = failure_of(sample); !failed.empty()) table(op).state("empty", "false", failed);
    }
  }

  void measure_constants(const std::vector<Case>& working) {
    for (size_t i = 0; i < working[0].arguments.size(); ++i) {
      // Its operand mostly comes from a QuantizeLinear, as which it is tried, and seldom from an input.
      if (working[0].arguments[i].source != Source::kConstant || (working[0].op == Op::DequantizeLinear && i == 0))
        continue;
      std::vector<std::string> failures;
      for (Case sample : working) {
        if (i >= sample.arguments.size() || sample.arguments[i].source != Source::kConstant) continue;
        sample.arguments[i].source = Source::kInput;
        failures.push_back(failure_of(sample));
      }
      const auto is_computed_somewhere = [&](const Case& sample) {
        return i < sample.arguments.size() && sample.arguments[i].source == Source::kInput;
      };
      if (std::ranges::count(failures, "") > 0 || std::ranges::any_of(working, is_computed_somewhere)) continue;
      Case sized = working[0];
      sized.arguments[i].source = Source::kSized;
      if (sized.arguments[i].elem != ElemType::kInt64 || sized.arguments[i].values.empty() || attempt(sized) != "") {
        table(sized.op, {i}).state("constant", "true", failures[0]);
        continue;
      }
      // It follows sizes, but takes no others.
      facts_.operators[sized.op].clauses.push_back(
          cat("operands.input", i, R"(.producer = "input")",
              "\navoid = [\"part-by-identity\", \"part-by-product\", \"part-by-negation\"]\nreason = ",
              toml_string(failures[0]), '\n'));
    }
  }

  // What was seen of one operand at rank 0.
  struct ScalarResults {
    std::string as_constant;
    std::string as_computed;
    bool passed_once = false;
  };

  // A failure counts against rank 0 only if the same case passes at [1].
  void try_scalar(Case sample, Case control, size_t input, ScalarResults& results) {
    const bool is_first_of_few = input == 0 || !has_trait(sample.op, kElementwise);
    for (const Source source : {Source::kInput, Source::kConstant, Source::kGathered, Source::kReduced}) {
      const bool is_made = source == Source::kGathered || source == Source::kReduced;
      if (source != Source::kConstant && needs_constant(sample.op, input)) continue;
      if (is_made && (!is_first_of_few || sample.arguments[input].elem != ElemType::kFloat)) continue;
      sample.arguments[input].source = control.arguments[input].source = source;
      const auto result = attempt(sample);
      results.passed_once |= result == "";
      if (source == Source::kInput && result) (result->empty() ? takes_scalar_input_ : refuses_scalar_input_) = true;
      std::string& failure = source == Source::kConstant ? results.as_constant : results.as_computed;
      if (!result.value_or("").empty() && failure.empty() && attempt(control) == "") failure = *result;
    }
  }

  void measure_scalars(Op op) {
    std::map<Operand, ScalarResults> seen;
    for (const auto& [sample, blamed] : low_rank_cases(op)) {
      if (blamed.is_output) {
        const auto result = attempt(sample);
        if (result) seen[blamed] = {*result, *result, result->empty()};
      } else if (sample.arguments[blamed.index].dims.empty()) {
        Case control = sample;
        control.arguments[blamed.index].dims = {1};
        if (op == Op::ScatterND) control.arguments[1].dims = {1, 1};
        try_scalar(sample, control, blamed.index, seen[blamed]);
      }
    }
    for (const Case& usual : working_[op]) {
      const auto sample = op == Op::Reshape || op == Op::Expand ? std::nullopt : in_shape(usual, {});
      for (size_t i = 0; sample && i < sample->arguments.size(); ++i) {
        if (sample->arguments[i].is_free) try_scalar(*sample, *in_shape(usual, {1}), i, seen[{i}]);
      }
    }
    bool is_measured = false;
    for (const auto& [operand, results] : seen) {
      const bool as_constant = results.as_constant.empty();
      const bool as_computed = results.as_computed.empty();
      is_measured |= results.passed_once || !as_constant || !as_computed;
      if (as_constant && as_computed) continue;
      const bool is_partly = as_constant != as_computed && results.passed_once;
      table(op, operand)
          .state("scalar", is_partly ? toml_string(as_constant ? "constant" : "computed") : "false",
                 as_computed ? results.as_constant : results.as_computed);
    }
    if (is_measured || least_rank(op) == 0) table(op).keys["scalar"] = is_measured ? "true" : toml_string("unknown");
  }

  void measure_low_ranks(const Case& usual) {
    const Op op = usual.op;
    std::vector<LowRankCase> cases = low_rank_cases(op);
    // min_rank would also refuse scalars, which may work where vectors do not.
    const bool takes_scalars =
        least_rank(op) == 0 && !facts_.has(op, {0}, "scalar") && table(op).keys["scalar"] == "true";
    if (const auto vector = in_shape(usual, {4})) cases.push_back({*vector, {0}});
    for (const auto& [sample, blamed] : cases) {
      const size_t rank = blamed.is_output ? 0 : sample.arguments[blamed.index].dims.size();
      const std::string failed = rank == 0 ? "" : failure_of(sample);
      if (failed.empty() || has_trait(op, kReshaping)) continue;
      if (rank == 1 && attempt(as_for_a_column(sample)) == "") {
        table(op, blamed).state("column_vectors", "true", failed);
        continue;
      }
      if (takes_scalars) continue;
      table(op, blamed).keys.erase("scalar");
      table(op, blamed).state("min_rank", cat(rank + 1), failed);
    }
  }

  void measure_max_rank(const Case& usual) {
    constexpr size_t kHighestTried = 9;
    const auto failure_at = [&](size_t rank) {
      Ints dims(rank, 2);
      dims.back() = 4;
      const auto sample = in_shape(usual, dims);
      return sample ? failure_of(*sample) : "";
    };
    if (failure_at(kHighestTried).empty()) return;
    for (size_t rank = usual.arguments[0].dims.size() + 1; rank <= kHighestTried; ++rank) {
      const std::string failed = failure_at(rank);
      if (failed.empty()) continue;
      table(usual.op).state("max_rank", cat(usual.op == Op::Unsqueeze ? rank : rank - 1), failed);
      return;
    }
  }

  void measure_types(const Case& usual) {
    const auto is_varied = [](const Argument& argument) {
      return argument.source != Source::kOmitted && argument.elem == ElemType::kFloat;
    };
    const size_t first = std::ranges::find_if(usual.arguments, is_varied) - usual.arguments.begin();
    if (first == usual.arguments.size() || !usual.arguments[first].is_free) return;
    const uint32_t allowed = usual.schema().input(first)->tensor_types;
    uint32_t refused = 0;
    std::vector<std::string> failures;
    std::vector<ElemType> types{ElemType::kFloat16, ElemType::kDouble, ElemType::kInt32, ElemType::kInt64};
    // Masks and quantized values are mostly moved.
    if (has_trait(usual.op, kReshaping) ||
        (!has_trait(usual.op, kElementwise) && (allowed & type_bit(ElemType::kString)) != 0))
      types.insert(types.end(), {ElemType::kBool, ElemType::kUint8});
    for (const ElemType elem : types) {
      if ((allowed & type_bit(elem)) == 0 || (!is_float(elem) && !usual.arguments[first].values.empty())) continue;
      Case sample = usual;
      for (Argument& argument : sample.arguments) argument.elem = is_varied(argument) ? elem : argument.elem;
      if (usual.op == Op::Pow) sample.arguments[1].is_positive = true;
      if (failure_of(sample).empty()) continue;
      refused |= type_bit(elem);
      failures.push_back(to_string(elem));
    }
    if (refused == 0) return;
    // A type that was not tried gets the benefit of the doubt, in any version of the operator.
    const uint32_t listed =
        (allowed | schema_history("", name_of(usual.op)).back().input(first)->tensor_types) & ~refused;
    std::vector<std::string> names;
    for (int code = 1; code < kElemTypeCount; ++code) {
      const auto elem = static_cast<ElemType>(code);
      if ((listed & type_bit(elem)) != 0 && is_number(elem)) names.push_back(toml_string(to_string(elem)));
    }
    table(usual.op, {first}).state("types", cat('[', join(names, ", "), ']'), "fails on " + join(failures, ", "));
  }

  void measure_profile() {
    const auto refuses_scalars = [&](Op op) {
      return (working_.contains(op) && working_[op].empty()) || facts_.has(op, {0}, "scalar") ||
             facts_.has(op, {0, true}, "scalar");
    };
    const bool needs_lift = refuses_scalars(Op::Squeeze) || refuses_scalars(Op::Unsqueeze);
    facts_.overall.keys["wrap"] =
        toml_string(!refuses_scalars(Op::Reshape) ? "reshape" : (needs_lift ? "lift" : "squeeze"));
    // With no Cast, whatever is computed is a float.
    if (working_.contains(Op::Cast) && working_[Op::Cast].empty()) {
      facts_.overall.state("types", R"(["float", "float16", "double"])", "there is no Cast");
      if (!working_[Op::Gather].empty()) table(Op::Gather, {1}).keys["types"] = R"(["int32", "int64"])";
    }
    // One operator that fails says nothing about inputs as such.
    if (refuses_scalar_input_ && !takes_scalar_input_ && !trials_.run(*in_shape(usual_cases(Op::Add)[0], {}))->passed())
      facts_.overall.state("scalar_io", "false", "no case with a scalar input passed");
    Case dynamic = *in_shape(usual_cases(Op::Relu)[0], {1, 2, 3, 4});
    if (!trials_.run(dynamic)->passed()) return;
    dynamic.arguments[0].has_dynamic_dim = true;
    if (const Verdict verdict = *trials_.run(dynamic); !verdict.passed())
      facts_.overall.state("static_shapes", "true", "with a symbolic dim, " + evidence_of(dynamic, verdict));
  }

  void measure_forms(Op op) {
    for (const Form& form : working_[op].empty() ? std::vector<Form>() : forms_of(op)) {
      const auto verdict = trials_.run(form.sample);
      if (!verdict) continue;
      tried_[op].emplace_back(form.sample, *verdict);
      if (verdict->passed() || is_refused(form.sample)) continue;
      facts_.operators[op].clauses.push_back(
          cat("effect = ", verdict->failure.starts_with("wrong") ? "\"wrong\"\n" : "\"error\"\n", form.conditions,
              "\nreason = ", toml_string(evidence_of(form.sample, *verdict)), '\n'));
    }
  }

  // Whether what is known so far accounts for a failure.
  bool is_refused(const Case& sample) const {
    const BuiltCase built = build(sample);
    analyze(*built.model, {});
    Legality legality(parse_profile(facts_.to_toml(), "the measured profile"));
    legality.set_opset(opset_of(built.model->opsets));
    return !findings(*built.model, legality).empty();
  }

  // The weakest form that cures as many of the failures as any does; implicit if none cures one.
  std::string_view best_form(const std::vector<Case>& failures, size_t input) {
    Options options{.lift_io = true};
    for (const Pass* pass : legalize_passes()) options.passes.emplace_back(pass->name);
    options.target = parse_profile(facts_.to_toml(), "the measured profile");
    Limits& limits = options.target.operators[std::string(name_of(failures[0].op))].operands[{input}].limits;
    auto best = BroadcastForm::kImplicit;
    int64_t most_cured = 0;
    for (const BroadcastForm form : {BroadcastForm::kSameRank, BroadcastForm::kExplicit}) {
      if (most_cured == std::ssize(failures)) break;
      limits.override_with({.broadcast = form});
      const int64_t cured = std::ranges::count_if(
          failures, [&](const Case& sample) { return trials_.run_optimized(sample, options).passed(); });
      if (cured > most_cured) best = form;
      most_cured = std::max(most_cured, cured);
    }
    return kBroadcastForms.at(static_cast<size_t>(best));
  }

  void measure_broadcasts(Op op) {
    for (size_t input = 0; !working_[op].empty() && input < working_[op][0].arguments.size(); ++input) {
      std::map<std::string, std::vector<Case>> failures;
      std::map<std::string, std::string> evidence;
      for (const auto& [sample, key] : broadcast_cases(working_[op][0], input)) {
        const Argument& narrow = sample.arguments[input];
        if (narrow.source != Source::kConstant && needs_constant(op, input)) continue;
        if (narrow.dims.empty() && facts_.has(op, {input}, "scalar")) continue;
        std::vector<Case>& of_kind = failures[std::string(key)];
        const std::string failed = failure_of(sample);
        if (failed.empty()) continue;
        of_kind.push_back(sample);
        evidence.try_emplace(std::string(key), failed);
      }
      std::map<std::string, std::string_view> forms;
      for (const auto& [key, cases] : failures) forms[key] = cases.empty() ? "implicit" : best_form(cases, input);
      state_forms(op, input, forms, evidence);
    }
  }

  // Leaves out each key that would only repeat what the keys below it say.
  void state_forms(Op op, size_t input, const std::map<std::string, std::string_view>& forms,
                   const std::map<std::string, std::string>& evidence) {
    const std::string_view usual = forms.contains("broadcast") ? forms.at("broadcast") : "implicit";
    const auto differs = [&](const std::string& key, std::string_view form) {
      return forms.contains(key) && forms.at(key) != form;
    };
    for (const auto& [key, form] : forms) {
      const bool overrides_others = key == "single_broadcast" || key == "channel_broadcast";
      const bool is_needed = form != (key == "broadcast" ? "implicit" : usual) ||
                             (overrides_others && differs("constant_broadcast", form)) ||
                             (key == "single_broadcast" && differs("vector_broadcast", form));
      if (!is_needed) continue;
      table(op, {input}).keys[key] = toml_string(form);
      if (form != "implicit") table(op, {input}).state(key, toml_string(form), evidence.at(key));
    }
  }

  // Every case goes through tensoropt with the finished profile. What is still wrong is written down.
  void try_cures(Op op) {
    std::vector<std::string> counted;
    for (const auto& [sample, before] : tried_[op]) {
      if (std::ranges::count(counted, sample.describe()) > 0) continue;
      counted.push_back(sample.describe());
      finished_.lift_io = false;
      Verdict after = trials_.run_optimized(sample, finished_);
      finished_.lift_io = true;
      if (!after.passed()) after = trials_.run_optimized(sample, finished_);
      ++tally_.cases;
      tally_.failed += before.passed() ? 0 : 1;
      tally_.cured += !before.passed() && after.passed() ? 1 : 0;
      tally_.broken += before.passed() && !after.passed() ? 1 : 0;
      if (after.passed() || (!before.passed() && after.is_foreseen)) continue;
      table(op).comments.push_back(
          cat(before.passed() ? "Passes, but not after tensoropt: " : "Fails, and no key says so: ",
              evidence_of(sample, after)));
    }
  }

  Trials& trials_;
  Facts& facts_;
  // The usual cases that passed, and every case that was run.
  std::map<Op, std::vector<Case>> working_;
  std::map<Op, std::vector<std::pair<Case, Verdict>>> tried_;
  bool takes_scalar_input_ = false;
  bool refuses_scalar_input_ = false;
  Options finished_;
  Tally tally_;
};

}  // namespace

Tally survey(const std::vector<Op>& ops, Trials& trials, Facts& facts, const Progress& progress) {
  return Survey(trials, facts).run(ops, progress);
}

}  // namespace tensoropt::probe
