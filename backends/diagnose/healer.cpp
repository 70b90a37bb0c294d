#include "backends/diagnose/healer.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "backends/diagnose/evidence.h"
#include "backends/diagnose/isolate.h"
#include "backends/feeds.h"
#include "passes/target/finding.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

// Faults in the cure of a fault, and in their cures.
constexpr int kDeepest = 2;
constexpr int kMostSpellings = 8;
// More nodes than this fail together only by rounding that builds up.
constexpr size_t kMostAccomplices = 12;

bool is_refused(const Finding& finding, const std::string& op) {
  return op.ends_with(finding.op) && !finding.op.empty() && finding.kind != "dynamic" && finding.kind != "unknown-rank";
}

}  // namespace

double allowance_for(const Result& result) {
  // Each approximate node may add its bound, and what follows it may magnify that.
  constexpr double kMagnification = 3;
  double allowance = 0;
  for (const auto& [caveat, used] : result.statistics.approximations)
    allowance += kMagnification * used.bound * std::sqrt(used.nodes);
  return allowance;
}

Healer::Healer(const Options& options, Lab& lab, LearnedProfile& profile, std::vector<Fault>& faults)
    : options_(options), lab_(lab), profile_(profile), faults_(faults) {}

Options Healer::options() const {
  Options options = options_;
  options.target = profile_.profile();
  options.explain = true;
  return options;
}

Healer::Attempt Healer::attempt(const Specimen& specimen, const std::string& op) {
  const Options asked = options();
  Attempt made{{copy_of(*specimen.model)}};
  // A cut's own inputs and outputs are inner values of the model, which have no promise to keep.
  made.result = optimize(*made.specimen.model, {.target = asked.target,
                                                .broadcast = asked.broadcast,
                                                .lift_io = true,
                                                .passes = asked.passes,
                                                .skipped = asked.skipped,
                                                .fast_math = asked.fast_math,
                                                .fold_limit = asked.fold_limit,
                                                .explain = true,
                                                .approximate = asked.approximate});
  const auto chain = std::ranges::find(made.result.statistics.chains, op, &Chain::op);
  if (std::ranges::any_of(made.result.findings, [&](const Finding& finding) { return is_refused(finding, op); }))
    return made;
  if (chain != made.result.statistics.chains.end()) made.story = chain->story;
  if (made.story.empty() && !made.result.statistics.by_rule.empty())
    made.story = made.result.statistics.by_rule.begin()->first;
  if (made.story.empty()) return made;
  made.spelling = made.story.substr(0, made.story.find(' '));
  made.specimen.inputs = fitted_feed(specimen.inputs, *made.specimen.model);
  // The spelling is the legalizer's to answer for; here only the backend is on trial.
  try {
    made.specimen.expected = reference_results(*made.specimen.model, made.specimen.inputs);
  } catch (const RunError&) {
    made.specimen.expected = specimen.expected;
  }
  made.symptom = lab_.run(made.specimen, "the cure " + made.story);
  return made;
}

// Of several nodes, the one whose respelling makes the failure go at the least cost.
const Node& Healer::blame(const Specimen& specimen, const Nodes& chosen) {
  constexpr size_t kMostSuspects = 6;
  const Node& last = *specimen.maker_of(key_of(*chosen.back()));
  Nodes suspects = specimen.nodes();
  if (suspects.size() == 1 || (chosen.size() > 1 && !links_of(last).empty() && suspects.size() == 2)) return last;
  std::ranges::reverse(suspects);
  std::ranges::stable_partition(suspects, [&](const Node* node) { return node == &last; });
  suspects.resize(std::min(suspects.size(), kMostSuspects));
  const Node* best = &last;
  size_t fewest_nodes = SIZE_MAX;
  for (const Node* suspect : suspects) {
    // Where it takes several nodes, a clause can speak only of one that reads another.
    if (chosen.size() > 1 && links_of(*suspect).empty() && fewest_nodes != SIZE_MAX) continue;
    profile_.lessons.push_back({qualified_op(*suspect), {}, "error"});
    const absl::Cleanup forget = [&] { profile_.lessons.pop_back(); };
    const Attempt trial = attempt(specimen, qualified_op(*suspect));
    if (trial.story.empty() || trial.symptom || trial.specimen.nodes().size() >= fewest_nodes) continue;
    best = suspect;
    fewest_nodes = trial.specimen.nodes().size();
  }
  return *best;
}

bool Healer::cure(size_t fault, size_t lesson, int depth) {
  const Specimen repro = faults_[fault].repro;
  const std::string op = faults_[fault].op;
  std::string last_tried;
  for (int tries = 0; tries < kMostSpellings; ++tries) {
    const Attempt trial = attempt(repro, op);
    if (trial.story.empty()) {
      const auto finding =
          std::ranges::find_if(trial.result.findings, [&](const Finding& each) { return is_refused(each, op); });
      faults_[fault].remedy = finding != trial.result.findings.end()
                                  ? finding->remedy
                                  : "express this step another way in the source model";
      return false;
    }
    if (!trial.symptom) {
      faults_[fault].cure = trial.story;
      return true;
    }
    // The spelling trips another fault. Once that is known, the search goes round it.
    const bool is_transparent = trial.spelling.starts_with("part-by-") || trial.spelling == "swap-operands";
    if (depth < kDeepest && !is_transparent && std::exchange(last_tried, trial.story) != trial.story) {
      const size_t known = profile_.lessons.size();
      try {
        Subject spelled(trial.specimen, lab_);
        if (heal(spelled, depth + 1) || profile_.lessons.size() > known) continue;
      } catch (const RunError&) {  // NOLINT(bugprone-empty-catch)
        // It cannot be taken apart, and so is avoided.
      }
    }
    if (lesson >= profile_.lessons.size() || std::ranges::count(profile_.lessons[lesson].avoided, trial.spelling) > 0)
      break;
    profile_.lessons[lesson].avoided.push_back(trial.spelling);
  }
  faults_[fault].remedy = "the backend fails on every other spelling too; run this step outside the backend";
  return false;
}

// Where only a newer version of the operator fails, the older opset is the cure.
bool Healer::cure_by_key(size_t fault) {
  const Specimen repro = faults_[fault].repro;
  const Node* node = nullptr;
  for (const Node* each : repro.nodes()) node = qualified_op(*each) == faults_[fault].op ? each : node;
  constexpr int kOldestWorthTrying = 11;
  if (node == nullptr || options_.opset || node->version() <= kOldestWorthTrying ||
      faults_[fault].learned.find("opset = { min") == std::string::npos)
    return false;
  const std::string line = cat("max_opset = ", node->version() - 1);
  const auto before = profile_.keys;
  profile_.keys["max_opset"] = cat(line, "  # ", faults_[fault].op, " fails from opset ", node->version(), " on");
  const Specimen older{copy_of(*repro.model), repro.inputs, repro.expected};
  if (optimize(*older.model, {.opset = node->version() - 1}).opset_after < node->version() &&
      !lab_.run(older, "the cure " + line)) {
    faults_[fault].cure = line;
    faults_[fault].remedy.clear();
    return true;
  }
  profile_.keys = before;
  return false;
}

bool Healer::treat(Subject& subject, const Nodes& nodes, int depth) {
  Specimen repro;
  const Symptom symptom = subject.run(nodes, "the failing nodes", &repro);
  const auto give_up = [&](const Node& node, std::string remedy) {
    faults_.push_back({qualified_op(node), finding_name(node), symptom, repro, "", "", std::move(remedy)});
    for (const Node* each : nodes) subject.set_aside(*each);
    return false;
  };
  if (!lab_.recurs(repro))
    return give_up(*nodes.back(), "the backend does not fail on this every time, so no clause can describe it");
  if (nodes.size() > kMostAccomplices)
    return give_up(*nodes.back(),
                   cat("it takes ", nodes.size(), " nodes to show",
                       symptom.effect == "wrong" ? ", as rounding that builds up does; --rtol allows more" : ""));
  for (const Node* control : repro.nodes()) {
    for (const Specimen& body : bodies_of(repro, *control)) {
      Subject inner(body, lab_);
      const size_t known = faults_.size();
      if (heal(inner, depth)) return true;
      if (faults_.size() == known) continue;
      for (const Node* each : nodes) subject.set_aside(*each);
      return false;
    }
  }
  const Node& blamed = blame(repro, nodes);
  const std::string op = qualified_op(blamed);
  const int64_t opset = opset_of(repro.model->opsets);
  Node& own = *subject.whole().maker_of(key_of(blamed));
  const size_t fault = faults_.size();
  const size_t lesson = profile_.lessons.size();
  const std::string kind = kind_of(blamed, opset);
  // A clause that holds of it already has had its chance.
  const bool is_known =
      Legality(profile_.profile()).violated(own) != 0 || treated_.contains(kind + signature_of(blamed));
  const bool is_reported =
      std::ranges::any_of(faults_, [&](const Fault& each) { return each.op == op && each.cure.empty(); });
  if (!is_known || !is_reported)
    faults_.push_back({op, finding_name(own), symptom, repro, "", "", "the search was cut short"});
  if (!is_known) {
    for (Lesson& learned : lessons_from({repro, &blamed, true}, symptom, subject, lab_))
      profile_.lessons.push_back(std::move(learned));
  }
  const size_t end = profile_.lessons.size();
  const auto note = [&] {
    faults_[fault].learned.clear();
    for (size_t i = lesson; i < end; ++i)
      faults_[fault].learned +=
          profile_.block(profile_.lessons[i], op.find('.') == std::string::npos ? op : '"' + op + '"');
  };
  if (!is_known) {
    note();
    const bool is_cured = cure(fault, lesson, depth) || cure_by_key(fault);
    note();
    treated_.insert(kind + signature_of(blamed));
    if (is_cured) faults_[fault].remedy.clear();
    if (is_cured) return true;
  } else if (!is_reported) {
    faults_[fault].remedy.clear();
  }
  const Legality legality(profile_.profile());
  for (const Node* node : subject.nodes()) {
    if (node == &own || (qualified_op(*node) == op && (legality.violated(*node) != 0 || kind_of(*node, opset) == kind)))
      subject.set_aside(*node);
  }
  if (std::ranges::count(nodes, &own) == 0 && nodes.size() > 1) subject.set_aside(*nodes.back());
  return false;
}

bool Healer::heal(Subject& subject, int depth) {
  for (Nodes nodes = subject.nodes(); !nodes.empty() && subject.run(nodes, cat("all ", nodes.size(), " nodes"));
       nodes = subject.nodes()) {
    Nodes failing = isolate(subject, nodes);
    // An error that is too small to count in one node may add up over many.
    constexpr size_t kFew = 3;
    constexpr double kStricter = 0.1;
    const absl::Cleanup relax = [&] { lab_.set_strictness(1); };
    if (failing.size() > kFew && subject.run(failing, "the failing nodes").effect == "wrong") {
      lab_.set_strictness(kStricter);
      Nodes fewer = isolate(subject, failing);
      if (fewer.size() == 1) failing = std::move(fewer);
      if (failing.size() > 1) lab_.set_strictness(1);
    }
    if (treat(subject, failing, depth)) return true;
    if (subject.nodes().size() == nodes.size()) subject.set_aside(*failing.back());
  }
  return false;
}

}  // namespace tensoropt::diagnosis
