#include "cmd/output/finding_groups.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "cmd/output/tally.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string_view before(std::string_view text, std::string_view mark) { return text.substr(0, text.find(mark)); }

// The reason without its operand: of "its input 'x' (int64[2]) is over rank 4" remains "is over rank 4".
std::string cause_of(const Finding& finding) {
  if (finding.kind == "mistyped") return "";
  const std::string_view reason = finding.reason;
  const size_t type = reason.rfind("' (");
  if (type == std::string_view::npos || !(reason.starts_with("its ") || reason.starts_with("the graph ")))
    return finding.reason;
  if (finding.kind == "type") return std::string(before(reason.substr(type), "["));
  const size_t end = reason.find("]) ", type);
  return end == std::string_view::npos ? "" : std::string(before(reason.substr(end), " for the "));
}

// Where one spelling fails through a chain of others, the first link says enough.
std::string short_remedy(const std::string& remedy) {
  const size_t chain = remedy.find(", and there ");
  if (chain == std::string::npos) return remedy;
  const size_t rest = remedy.find("; ", chain);
  return remedy.substr(0, chain) + (rest == std::string::npos ? "" : remedy.substr(rest));
}

// Without the names that belong to one node.
std::string remedy_in_general(const Finding& finding) {
  if (is_dynamic_input(finding)) return "";
  const std::string remedy = short_remedy(finding.remedy);
  std::string_view general = remedy;
  for (const std::string_view mark : {"cut the model", "run this step", "it can be lowered, but"})
    general = before(general, mark);
  return std::string(general);
}

// Lower is worse.
int severity(const Finding& finding) {
  const bool is_unloadable = finding.kind == "mistyped" || finding.kind == "opset" || finding.kind == "ir-version";
  const std::array order{is_unloadable,
                         is_dynamic_input(finding),
                         finding.effect == "wrong",
                         finding.is_blocking,
                         finding.kind != "change" && finding.kind != "unjudged" && finding.effect != "fallback",
                         finding.effect == "fallback",
                         finding.kind == "change"};
  return static_cast<int>(std::ranges::find(order, true) - order.begin());
}

}  // namespace

std::string FindingGroup::extent() const {
  if (!ops.empty()) return cat(counted(nodes.size(), "node"), " (", tally(ops), ')');
  if (first.node.empty()) return "the model";
  if (is_dynamic_input(first)) return counted(nodes.size(), "input");
  return cat(nodes.size(), nodes.size() == 1 ? " input or output" : " inputs or outputs");
}

std::string FindingGroup::example() const {
  const std::vector<std::string> others(nodes.begin() + 1, nodes.end());
  return cat(first.op.empty() ? "" : cat(first.op, " node '", first.node, "': "), first.reason,
             others.empty() ? "" : "; likewise " + first_few(others, 2));
}

std::vector<FindingGroup> group_findings(const std::vector<Finding>& findings, const std::string& static_flags) {
  std::vector<FindingGroup> groups;
  std::map<std::tuple<std::string, bool, std::string, std::string>, size_t> places;
  std::set<std::tuple<size_t, std::string_view, std::string_view>> listed;
  for (const Finding& finding : findings) {
    const auto [place, is_new] = places.try_emplace(
        {finding.kind, finding.op.empty(), cause_of(finding), remedy_in_general(finding)}, groups.size());
    if (is_new) {
      const bool has_flags = is_dynamic_input(finding) && !static_flags.empty();
      groups.push_back({finding});
      groups.back().first.remedy =
          has_flags ? "fix the dims, at the sizes that you need: " + static_flags : short_remedy(finding.remedy);
    }
    FindingGroup& group = groups[place->second];
    ++group.problems;
    if (!listed.emplace(place->second, finding.op, finding.node).second) continue;
    group.nodes.push_back(finding.node);
    if (!finding.op.empty()) group.ops.push_back(finding.op);
  }
  // What tensoropt can cure is the lesser trouble.
  std::ranges::stable_sort(groups, {}, [](const FindingGroup& group) {
    return std::tuple(severity(group.first), !group.first.cure.empty(), -std::ssize(group.nodes));
  });
  return groups;
}

std::string other_causes_text(std::span<const FindingGroup> groups) {
  std::map<std::string, std::vector<std::string>> ops_by_kind;
  for (const FindingGroup& group : groups)
    std::ranges::copy(group.ops, std::back_inserter(ops_by_kind[group.first.kind]));
  std::vector<std::string> parts;
  for (const auto& [kind, ops] : ops_by_kind) parts.push_back(ops.empty() ? kind : cat(kind, " (", tally(ops), ')'));
  return cat(counted(groups.size(), "more cause"), ": ", join(parts, ", "));
}

}  // namespace tensoropt
