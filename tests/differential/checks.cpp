#include "tests/differential/checks.h"

#include <cmath>

#include "ir/onnx/decode.h"
#include "ir/onnx/text_format.h"
#include "ir/runtime/compare.h"
#include "ir/shapes/inference.h"
#include "passes/lower/table.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/differential/legacy.h"
#include "tests/helpers/shape_witness.h"

namespace tensoropt::fuzz {
namespace {

// A scenario that the original ran in.
struct Run {
  size_t scenario;
  Feed inputs;
  Feed seen;
};

struct Optimized {
  std::string bytes;
  Result result;
  std::vector<std::string> warnings;
};

void expect_none(const char* kind, const std::string& problem) {
  if (!problem.empty()) throw Fault{kind, problem};
}

std::string describe(const Run& run) {
  std::string text;
  for (const auto& [name, value] : run.inputs) text += cat(", ", name, " [", join(value.tensor.dims, ","), ']');
  return cat(" (scenario ", run.scenario, text, ')');
}

std::string mismatch(const RunValue& wanted, const RunValue& got, Exactness exactness) {
  if (!is_float(wanted.tensor.elem)) return compare_values(wanted, got).mismatch;
  const std::vector<double> before = wanted.tensor.doubles();
  double scale = 1;
  for (const double value : before) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  const double tolerance = exactness == Exactness::kRounded ? 2e-4 : 0;
  std::string problem = compare_values(wanted, got, {tolerance, tolerance * scale}).mismatch;
  if (!problem.empty() || exactness != Exactness::kBits) return problem;
  const std::vector<double> after = got.tensor.doubles();
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i] == 0 && std::signbit(before[i]) != std::signbit(after[i]))
      return cat("the sign of the zero at element ", i, " changed");
  }
  return "";
}

// Even an exact lowering may use Where, Min or Max, whose kernels differ on the sign of a zero.
Exactness after_lowering(Exactness exactness, const Result& result) {
  for (const Spelling& row : lowerings()) {
    if (!result.statistics.by_rule.contains(row.name)) continue;
    if (row.deviation != kExact) return Exactness::kRounded;
    if (exactness == Exactness::kBits) exactness = Exactness::kButSignOfZero;
  }
  return exactness;
}

Feed with_lifted(Feed values, const std::vector<std::string>& lifted) {
  for (auto& [name, value] : values) {
    if (std::ranges::count(lifted, name) > 0) value.tensor = value.tensor.reshaped({1});
  }
  return values;
}

// Puts the shapes that a run had in place of the inferred ones, and asks whether the target takes the main graph.
std::string illegal_node(Model& model, const Feed& seen, const Legality& legality) {
  std::vector<std::pair<Value*, Type>> inferred;
  for_each_value(model.graph, [&](Value& value) {
    const auto found = seen.find(value.name);
    if (found == seen.end() || found->second.kind != TypeKind::kTensor) return;
    const Ints& dims = found->second.tensor.dims;
    inferred.emplace_back(&value, value.type);
    value.type.shape.emplace(dims.begin(), dims.end());
  });
  std::string problem;
  for (const Node& node : model.graph.nodes()) {
    if (std::ranges::any_of(legality.violations(node), &Violation::is_blocking))
      problem = describe(node) + " is illegal at run time";
  }
  for (auto& [value, type] : inferred) value->type = std::move(type);
  return problem;
}

// The same for the --broadcast forms, without the legality test that the legalizer itself relies on.
std::string hidden_broadcast(const Model& model, const Feed& seen, BroadcastForm form) {
  const std::vector<Op> stretching{Op::Add,  Op::Sub,   Op::Mul,  Op::Div,     Op::Mod,   Op::Pow,
                                   Op::And,  Op::Or,    Op::Xor,  Op::Min,     Op::Max,   Op::Sum,
                                   Op::Mean, Op::Where, Op::Less, Op::Greater, Op::Equal, Op::PRelu};
  const auto dims_of = [&](const Value& value) {
    return value.data ? value.data->dims : seen.at(value.name).tensor.dims;
  };
  for (const Node& node : model.graph.nodes()) {
    for (const Value* operand : std::ranges::count(stretching, node.op) > 0 ? node.inputs() : Values()) {
      const Ints dims = dims_of(*operand);
      const Ints result = dims_of(node.output());
      if ((form == BroadcastForm::kSameRank && dims.size() != result.size()) ||
          (form == BroadcastForm::kExplicit && dims != result))
        return describe(node) + " broadcasts at run time";
    }
  }
  return "";
}

class Checker {
 public:
  Checker(const Program& program, const Reporter& report)
      : program_(program), report_(report), original_(text_to_binary(text_of(program))) {}

  // Returns whether it runs at all.
  bool run_original() {
    std::optional<test::ShapeWitness> witness;
    try {
      // A crash in inference must not pass for one of the runtime's.
      report_(Event::kActivity, "shape inference");
      infer_shapes(*decode_model(Blob(original_)));
      report_(Event::kActivity, "");
      witness.emplace(runnable(original_));
    } catch (const RunError& error) {
      count(lacks_kernel(error) ? "graphs passed over: the runtime lacks a kernel"
                                : "graphs passed over: the runtime refuses them");
      return false;
    }
    for (size_t scenario = 0; scenario < (program_.symbols.empty() ? 2 : kScenarios); ++scenario) {
      Run run{scenario, feed_for(program_, scenario)};
      try {
        run.seen = witness->run(run.inputs);
      } catch (const RunError&) {
        count("scenarios passed over: the original does not run");
        continue;
      }
      if (!has_foreseen_shapes(run)) {
        count("scenarios passed over: the runtime's shapes are not the generator's");
        continue;
      }
      expect_none("false-shape", with_context(witness->false_claim(run.seen), run));
      runs_.push_back(std::move(run));
    }
    count(runs_.empty() ? "graphs passed over: no scenario runs" : "graphs checked");
    return !runs_.empty();
  }

  // Showing every value keeps the runtime from editing the graph. Left to itself, it sometimes breaks the original.
  bool runtime_agrees_with_itself() const try {
    report_(Event::kActivity, "");
    Session session = Session::from_bytes(runnable(original_));
    for (const Run& run : runs_) {
      const std::vector<RunValue> got = session.run(run.inputs);
      for (size_t i = 0; i < got.size(); ++i) {
        const Operand& output = program_.outputs[i];
        if (!mismatch(run.seen.at(output.name), got[i], output.exactness).empty()) return false;
      }
    }
    return true;
  } catch (const RunError&) {
    return false;
  }

  void check(const Setup& setup) {
    Options options = setup.options();
    options.verify_each = true;
    options.on_rewrite = [&](const Options::Rewrite& rewrite) { report_(Event::kRewrite, std::string(rewrite.rule)); };
    Optimized optimized;
    try {
      optimized = optimize_bytes(original_, options);
    } catch (const ShapeError& error) {
      throw Fault{"false-error", error.what()};
    } catch (const InputError& error) {
      if (!setup.opset && !setup.broadcast) throw Fault{"false-error", error.what()};
      return count("setups passed over: the flags conflict");
    }
    for (const std::string& warning : optimized.warnings) {
      // Another opset may call for inlining or lack a kernel, and a branch may index an empty axis. Other warnings
      // are untrue here.
      if (!warning.ends_with("were inlined") && !warning.ends_with("--verify would show") &&
          !(setup.opset && warning.starts_with("ONNX Runtime")))
        throw Fault{"warning", warning};
    }
    if (optimized.result.statistics.assumes_no_empty_input && has_an_empty_input())
      return count("setups passed over: the runtime refuses an empty Attention");
    if (!check_runs(setup, options, optimized))
      return count("setups passed over: the runtime lacks a converted kernel");
    count(optimized.result.is_legal() ? "setups checked" : "setups checked, where the target cannot be met");
    if (setup.stop_after) return;

    options.verify_each = false;
    options.on_rewrite = nullptr;
    if (optimize_bytes(original_, options).bytes != optimized.bytes) throw Fault{"unsteady", "two runs differ"};
    // A model that cannot be made legal is not written.
    if (!optimized.result.is_legal()) return;
    const Optimized again = optimize_bytes(optimized.bytes, options);
    const auto& fired = again.result.statistics.by_rule;
    if (again.bytes != optimized.bytes)
      throw Fault{"unsettled",
                  cat(fired.empty() ? "writing" : fired.begin()->first, " changes the model on a second run")};
  }

 private:
  static bool mentions(const RunError& error, std::string_view words) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  }
  static bool lacks_kernel(const RunError& error) { return mentions(error, "Could not find an implementation"); }

  static std::string with_context(const std::string& problem, const Run& run) {
    return problem.empty() ? "" : problem + describe(run);
  }

  void count(const std::string& what) const { report_(Event::kCount, what); }

  bool has_an_empty_input() const {
    return std::ranges::any_of(program_.inputs, [](const Operand& input) { return product(input.shape).least() == 0; });
  }

  // Where they differ, the runtime has left the specification or a 0 in a Reshape's target has copied a dim.
  bool has_foreseen_shapes(const Run& run) const {
    return std::ranges::all_of(program_.steps, [&](const Step& step) {
      return std::ranges::all_of(step.results, [&](const Operand& result) {
        const auto found = run.seen.find(result.name);
        return result.is_sequence || found == run.seen.end() ||
               found->second.tensor.dims == in_scenario(result.shape, run.scenario);
      });
    });
  }

  Optimized optimize_bytes(const std::string& bytes, const Options& options) const {
    report_(Event::kActivity, "tensoropt");
    const auto model = decode_model(Blob(bytes));
    Result result = optimize(*model, options);
    return {test::bytes_of(*model), std::move(result), model->warnings};
  }

  // The runtime shares buffers by ONNX's inference, which errs on some Slices, and drops Casts that a subgraph still
  // reads. It does neither to values that it shows, and the shapes that tensoropt wrote are checked on their own.
  std::vector<RunValue> outputs_of(Session& session, const Feed& inputs, const Feed& seen) const try {
    return session.run(inputs);
  } catch (const RunError& error) {
    const std::array signs{"attempting to re-use buffer", "Missing Input", "but got: (null)"};
    if (std::ranges::none_of(signs, [&](const char* sign) { return mentions(error, sign); })) throw;
    count("runs with every value shown: the runtime's own edits fail");
    std::vector<RunValue> outputs;
    for (const Operand& output : program_.outputs) outputs.push_back(seen.at(output.name));
    return outputs;
  }

  bool check_runs(const Setup& setup, const Options& options, const Optimized& optimized) const try {
    report_(Event::kActivity, "the runtime, on the optimized model");
    const Result& result = optimized.result;
    const std::string bytes = runnable(optimized.bytes);
    Session session = Session::from_bytes(bytes);
    test::ShapeWitness witness(bytes);
    const Legality legality(effective_profile(options));
    const bool claims_legality =
        result.is_legal() && result.opset_after >= 7 &&
        std::ranges::none_of(result.findings, [](const Finding& each) { return each.kind.starts_with("unknown"); });
    if (join(session.output_names(), ", ") != names_of(program_.outputs))
      throw Fault{"interface", "the outputs changed"};
    for (const Run& run : runs_) {
      const Feed inputs = with_lifted(run.inputs, result.lifted);
      const Feed wanted = with_lifted(run.seen, result.lifted);
      const Feed seen = witness.run(inputs);
      const std::vector<RunValue> got = outputs_of(session, inputs, seen);
      for (size_t i = 0; i < got.size(); ++i) {
        const Operand& output = program_.outputs[i];
        const std::string problem =
            mismatch(wanted.at(output.name), got[i],
                     setup.fast_math ? Exactness::kRounded : after_lowering(output.exactness, result));
        expect_none("wrong-result", with_context(problem.empty() ? "" : cat(output.name, ": ", problem), run));
      }
      expect_none("false-shape-after", with_context(witness.false_claim(seen), run));
      if (!claims_legality) continue;
      expect_none("illegal", with_context(illegal_node(witness.model(), seen, legality), run));
      if (setup.target == "onnx" && setup.broadcast)
        expect_none("illegal", with_context(hidden_broadcast(witness.model(), seen, *setup.broadcast), run));
    }
    return true;
  } catch (const RunError& error) {
    if (lacks_kernel(error) && optimized.result.opset_after != optimized.result.opset_before) return false;
    throw Fault{"does-not-run", error.what()};
  }

  const Program& program_;
  const Reporter& report_;
  std::string original_;
  std::vector<Run> runs_;
};

}  // namespace

void check_promises(const Program& program, const std::vector<Setup>& setups, const Reporter& report) try {
  Checker checker(program, report);
  if (!checker.run_original()) return;
  for (size_t i = 0; i < setups.size(); ++i) {
    report(Event::kSetup, cat(i));
    try {
      checker.check(setups[i]);
    } catch (const Fault& fault) {
      const bool is_of_a_run = fault.kind == "wrong-result" || fault.kind == "does-not-run";
      if (!is_of_a_run || checker.runtime_agrees_with_itself()) throw;
      return report(Event::kCount, "setups passed over: the runtime breaks the original too");
    }
  }
} catch (const Fault& fault) {
  report(Event::kFault, cat(fault.kind, '\t', fault.detail));
} catch (const std::exception& error) {
  report(Event::kFault, cat("exception\t", error.what()));
}

}  // namespace tensoropt::fuzz
