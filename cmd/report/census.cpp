#include "cmd/report/census.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "cmd/report/unread_weights.h"
#include "passes/pipeline.h"
#include "passes/prepare_for_audit.h"
#include "passes/registry.h"
#include "passes/rewrite/pass.h"
#include "passes/target/audit.h"
#include "passes/target/partitions.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Each node is named by its record's index. A rewrite hands the name on to the node that takes its place.
constexpr std::string_view kTag = "census#";

bool is_repair(const std::string& pass_name) {
  const auto pass = std::ranges::find(all_passes(), pass_name, &Pass::name);
  return pass != all_passes().end() && (*pass)->stage == Pass::Stage::kLegalize;
}

bool has_kind(const NodeRecord& record, const Finding& finding) {
  return std::ranges::count(record.findings, finding.kind, &Finding::kind) > 0;
}

class Trial {
 public:
  Trial(Model& model, Options options)
      : model_(model), options_(std::move(options)), legality_(effective_profile(options_)) {
    legality_.set_opset(opset_of(model.opsets));
  }

  Census run() {
    prepare_for_audit(model_, options_);
    options_.edits = {};
    census_.unjudged = unjudged_nodes(model_, legality_);
    census_.partitions = find_partitions(model_, legality_).count;

    record_nodes();
    census_.unread_weights = leave_large_weights_unread(model_);
    options_.on_rewrite = [&](const Options::Rewrite& rewrite) { note(rewrite); };
    Result result = optimize(model_, options_);
    std::vector<Finding>& remaining = result.findings;
    note_state_after(std::move(result.unjudged));
    decide_fates();
    set_aside_untried(remaining);
    for (Finding& finding : remaining) attribute(finding);
    census_.remaining = std::move(remaining);
    note_failed_conversion();
    return std::move(census_);
  }

 private:
  void record_nodes() {
    const std::vector<Complaint> complaints = audit(model_, legality_);
    std::vector<NodeRecord>& records = census_.records;
    for (const auto& [node, finding] : complaints) {
      if (node == nullptr) records.push_back({.name = finding.node, .findings = {finding}});
      census_.refused.push_back(finding);
    }
    std::unordered_map<const Node*, size_t> indices;
    const auto is_scalar = [](const Value* value) { return value != nullptr && value->is_scalar(); };
    for_each_node(model_, [&](Node& node) {
      indices[&node] = records.size();
      records.push_back(
          {qualified_op(node), finding_name(node),
           std::ranges::any_of(node.inputs(), is_scalar) || std::ranges::any_of(node.outputs(), is_scalar),
           stretches_an_operand(node)});
      node.name = cat(kTag, indices[&node]);
    });
    for (const auto& [node, finding] : complaints) {
      if (node != nullptr) records[indices.at(node)].findings.push_back(finding);
    }
  }

  void note_state_after(std::vector<Finding> unjudged) {
    legality_.set_opset(opset_of(model_.opsets));
    census_.partitions_after = find_partitions(model_, legality_).count;
    for (Finding& finding : unjudged) {
      if (const NodeRecord* record = tagged_in(finding.node)) finding.node = record->name;
    }
    census_.unjudged_after = std::move(unjudged);
  }

  // `text` is a node's name, or its description.
  NodeRecord* tagged_in(std::string_view text) {
    const size_t start = text.rfind(kTag);
    if (start == std::string_view::npos) return nullptr;
    text.remove_prefix(start + kTag.size());
    int64_t index = 0;
    const bool is_tag = parse_integer(text.substr(0, text.find_first_not_of("0123456789")), index) &&
                        index < std::ssize(census_.records);
    return is_tag ? &census_.records[static_cast<size_t>(index)] : nullptr;
  }

  void note(const Options::Rewrite& rewrite) {
    NodeRecord* record = tagged_in(rewrite.node);
    if (record != nullptr && std::ranges::count(record->passes, rewrite.pass) == 0)
      record->passes.emplace_back(rewrite.pass);
  }

  void decide_fates() {
    std::set<const NodeRecord*> survivors;
    for_each_node(model_, [&](const Node& node) { survivors.insert(tagged_in(node.name)); });
    for (NodeRecord& record : census_.records) {
      // A wrap that cancels against the next one takes the name with it, though the operator is still there.
      if (!record.op.empty() && !survivors.contains(&record) && std::ranges::none_of(record.passes, is_repair)) {
        record.fate = Fate::kRemoved;
      } else if (!record.findings.empty()) {
        record.fate = Fate::kRepaired;
      } else if (!record.passes.empty()) {
        record.fate = Fate::kRewritten;
      }
    }
  }

  // What rests on an unread weight might have been folded, so the trial proves nothing about it.
  void set_aside_untried(std::vector<Finding>& remaining) {
    const auto untried = values_from_unread_weights(model_);
    const auto is_untried = [&](const Node* node) {
      return node != nullptr && untried.contains(node->optional_output(0));
    };
    for_each_node(model_, [&](const Node& node) {
      if (NodeRecord* record = tagged_in(node.name); record != nullptr && is_untried(&node))
        record->fate = Fate::kNotTried;
    });
    std::set<std::pair<std::string, std::string>> unproven;
    for (const Violation& violation : legality_.violations(model_)) {
      if (!is_untried(violation.node) &&
          (violation.kind != Violation::kNotConstant || !untried.contains(violation.value)))
        continue;
      const Finding finding = put_in_words(violation, legality_);
      unproven.emplace(finding.node, finding.reason);
      NodeRecord* record = tagged_in(finding.node);
      if (record != nullptr && has_kind(*record, finding)) record->fate = Fate::kNotTried;
    }
    const auto is_unproven = [&](const Finding& finding) { return unproven.contains({finding.node, finding.reason}); };
    census_.has_untried = std::erase_if(remaining, is_unproven) > 0;
  }

  // A node inside a wrap has no name, but is known by its operator and its fault.
  NodeRecord* origin_of(const Finding& finding) {
    if (NodeRecord* record = finding.op.empty() ? nullptr : tagged_in(finding.node)) return record;
    const auto found = std::ranges::find_if(census_.records, [&](const NodeRecord& record) {
      if (record.op != finding.op || record.fate != Fate::kRepaired || !has_kind(record, finding)) return false;
      return finding.op.empty() ? record.name == finding.node : !record.passes.empty();
    });
    return found != census_.records.end() ? &*found : nullptr;
  }

  void attribute(Finding& finding) {
    const auto [known, is_new] = origins_.try_emplace({finding.op, finding.node});
    if (is_new || known->second == nullptr || finding.op.empty()) known->second = origin_of(finding);
    if (known->second != nullptr) {
      known->second->fate = Fate::kStaysIllegal;
      finding.node = known->second->name;
    }
  }

  // One node that cannot be converted keeps the whole model at its opset, and so in its broadcast form.
  void note_failed_conversion() {
    const std::vector<Complaint> complaints = audit(model_, legality_);
    const auto is_opset = [](const Complaint& complaint) { return complaint.finding.kind == "opset"; };
    if (std::ranges::none_of(complaints, is_opset)) return;
    for (const auto& [node, finding] : complaints) {
      if (node != nullptr ? finding.kind != "broadcast" : finding.kind != "opset") continue;
      if (NodeRecord* record = origin_of(finding)) record->fate = Fate::kStaysIllegal;
      if (node == nullptr) census_.remaining.insert(census_.remaining.begin(), finding);
    }
  }

  Model& model_;
  Options options_;
  Legality legality_;
  Census census_;
  // By a finding's operator and node.
  std::map<std::pair<std::string, std::string>, NodeRecord*> origins_;
};

}  // namespace

std::map<std::string, OperatorCounts> Census::by_operator() const {
  std::map<std::string, OperatorCounts> all;
  for (const NodeRecord& record : records) {
    if (record.op.empty()) continue;
    OperatorCounts& counts = all[record.op];
    ++counts.nodes;
    counts.scalar += record.touches_scalar ? 1 : 0;
    counts.broadcast += record.broadcasts ? 1 : 0;
    counts.illegal += record.findings.empty() ? 0 : 1;
    if (record.is_of_interest()) ++counts.fates[record.fate];
  }
  return all;
}

Census take_census(Model& model, Options options) { return Trial(model, std::move(options)).run(); }

}  // namespace tensoropt
