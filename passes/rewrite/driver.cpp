#include "passes/rewrite/driver.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "ir/shapes/inference.h"

namespace tensoropt {

Driver::Driver(Rewriter& rewriter, std::vector<const Pass*> passes, std::function<void(std::string_view)> after_step)
    : rewriter_(rewriter), passes_(std::move(passes)), after_step_(std::move(after_step)) {
  for (const Pass* pass : passes_) {
    for (const Rule& rule : pass->rules) {
      for (size_t code = 0; code < kOpCount; ++code) {
        const auto op = static_cast<Op>(code);
        const bool on_all = rule.ops.empty() && rule.trait == 0;
        if (on_all || has_trait(op, static_cast<Trait>(rule.trait)) || std::ranges::count(rule.ops, op) > 0) {
          rules_by_op_[code].push_back({pass, &rule});
        }
      }
    }
  }
}

void Driver::timed(const Pass& pass, const std::function<void()>& work) {
  rewriter_.begin_pass(pass);
  if (!rewriter_.options().time_passes) return work();
  const auto start = std::chrono::steady_clock::now();
  work();
  rewriter_.statistics().seconds_by_pass[std::string(pass.name)] +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Outcome Driver::try_rule(const Entry& entry, Node& node) {
  struct Call {
    const Rule& rule;
    Node& node;
    Outcome outcome;
  } call{*entry.rule, node, {}};
  // Few captures, so that neither closure needs the heap: this runs several times for every node.
  timed(*entry.pass, [this, &call] {
    call.outcome =
        rewriter_.attempt(call.rule.name, call.node, [this, &call] { return call.rule.apply(call.node, rewriter_); });
  });
  return call.outcome;
}

void Driver::drain_worklist() {
  Model& model = rewriter_.model();
  // Starting in order means that most nodes are visited once, after their operands have settled.
  while (rewriter_.next_queued() != nullptr) {
  }
  for_each_node(model, [&](Node& node) { rewriter_.enqueue(node); });
  while (Node* node = rewriter_.next_queued()) {
    if (std::exchange(node->is_stale, false) && infer_node(model, *node)) {
      for (const Value* output : node->outputs()) {
        if (output != nullptr) rewriter_.enqueue_users(*output, true);
      }
    }
    if (node->cannot_run) continue;
    for (const Entry& entry : rules_by_op_[static_cast<size_t>(node->op)]) {
      if (try_rule(entry, *node).applied) break;
    }
  }
}

bool Driver::run_step(std::string_view name, const std::function<void()>& step) {
  const int64_t before = rewriter_.statistics().rewrites;
  const uint64_t newest = Value::newest_id();
  step();
  const bool changed = rewriter_.statistics().rewrites != before;
  if (changed || Value::newest_id() != newest) rewriter_.collect_garbage();
  if (changed) after_step_(name);
  return changed;
}

bool Driver::run_once() {
  if (passes_.empty()) return false;
  const auto run_sweep = [&](const Pass& pass, bool last) {
    return pass.sweep.run != nullptr && pass.sweep.runs_last == last &&
           run_step(pass.name, [&] { timed(pass, [&] { pass.sweep.run(rewriter_.model(), rewriter_); }); });
  };
  bool changed = false;
  for (const Pass* pass : passes_) changed |= run_sweep(*pass, false);
  const std::string_view stage = passes_[0]->stage == Pass::Stage::kSimplify ? "simplify" : "legalize";
  changed |= run_step(passes_.size() == 1 ? passes_[0]->name : stage, [&] { drain_worklist(); });
  for (const Pass* pass : passes_) changed = changed || run_sweep(*pass, true);
  return changed;
}

bool Driver::run_to_fixed_point() {
  bool changed = false;
  while (run_once()) changed = true;
  return changed;
}

std::vector<std::string_view> Driver::reasons_to_stay(Node& node) {
  std::vector<std::string_view> reasons;
  for (const Entry& entry : rules_by_op_[static_cast<size_t>(node.op)]) {
    const Outcome outcome = try_rule(entry, node);
    if (outcome.applied) return {};
    if (!outcome.reason.empty() && std::ranges::count(reasons, outcome.reason) == 0) reasons.push_back(outcome.reason);
  }
  return reasons;
}

}  // namespace tensoropt
