#include "cmd/check/results.h"

#include <algorithm>
#include <set>

#include "cmd/output/escape.h"
#include "cmd/output/finding_groups.h"
#include "cmd/output/finding_json.h"
#include "cmd/output/finding_text.h"
#include "cmd/output/partitions.h"
#include "cmd/output/table.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// GitHub keeps no more annotations of a step, and a reader no more causes.
constexpr size_t kMostGroups = 10;

std::string outcome_of(const CheckedModel& model, const std::string& target) {
  if (!model.error.empty()) return "could not be checked";
  if (model.findings.empty() && model.unjudged.empty()) return "legal for " + target;
  const std::string count = model.findings.empty() ? "no known" : cat(model.findings.size());
  return cat(count, model.findings.size() > 1 ? " problems for " : " problem for ", target,
             model.unjudged.empty() ? "" : "; " + unjudged_text(model.unjudged));
}

// What makes the model fail.
std::vector<Finding> failures_of(const CheckedModel& model) {
  std::vector<Finding> failures = model.findings;
  if (model.is_strict) failures.insert(failures.end(), model.unjudged.begin(), model.unjudged.end());
  return failures;
}

std::string findings_text(const std::vector<Finding>& findings) {
  Table table{{{"problem"}, {"operator"}, {"node"}, {"why"}}};
  Table remedies{{{"problem"}, {"way out"}}};
  std::set<std::pair<std::string, std::string>> listed;
  for (const Finding& finding : findings) {
    const Cell kind(finding.kind, finding.is_blocking ? Tone::kBad : Tone::kWarning);
    table.rows.push_back({kind, finding.op, finding.node, finding.reason});
    if (listed.emplace(finding.kind, finding.remedy).second) remedies.rows.push_back({kind, finding.remedy});
  }
  return cat(render_text(table), '\n', render_text(remedies), '\n');
}

std::string groups_text(const std::vector<FindingGroup>& groups) {
  const size_t shown = std::min(groups.size(), kMostGroups);
  std::string text;
  bool hides_some = shown < groups.size();
  for (const FindingGroup& group : std::span(groups).first(shown)) {
    const Cell kind(group.first.kind, group.first.is_blocking ? Tone::kBad : Tone::kWarning);
    text += cat(render_text(kind), ": ", escape_for_log(group.extent()), "\n  ", escape_for_log(group.example()),
                "\n  ", escape_for_log("way out: " + group.first.remedy), '\n');
    hides_some |= group.problems > 1;
  }
  if (shown < groups.size()) text += escape_for_log(other_causes_text(std::span(groups).subspan(shown))) + '\n';
  return text + (hides_some ? "-v lists every problem.\n\n" : "\n");
}

// The last lines about a model.
std::string verdict_text(const CheckedModel& model, const std::string& target) {
  const bool has_refused_nodes =
      std::ranges::any_of(model.findings, [](const Finding& finding) { return !finding.op.empty(); });
  const bool tells_pieces = has_refused_nodes || (!model.findings.empty() && !model.static_flags.empty());
  const std::string pieces = "As it is, the target would run " + partitions_text(model.partitions);
  return cat(tells_pieces ? escape_for_log(pieces) + '\n' : "",
             escape_for_log(cat(model.path, ": ", outcome_of(model, target))), '\n');
}

struct Annotation {
  std::string kind;
  std::string message;
};

std::vector<Annotation> annotations_by_cause(const CheckedModel& model, size_t most) {
  const std::vector<FindingGroup> groups = group_findings(failures_of(model), model.static_flags);
  std::vector<Annotation> annotations;
  for (const FindingGroup& group : std::span(groups).first(std::min(groups.size(), most))) {
    annotations.push_back(
        {group.first.kind,
         cat(group.example(), group.nodes.size() > 1 ? "; in all " + group.extent() : "", "; ", group.first.remedy)});
  }
  if (groups.size() > most) annotations.back().message += ". And " + other_causes_text(std::span(groups).subspan(most));
  return annotations;
}

}  // namespace

std::string check_text(const CheckResults& results) {
  std::string text;
  for (const CheckedModel& model : results.models) {
    std::vector<Finding> listed = model.findings;
    listed.insert(listed.end(), model.unjudged.begin(), model.unjudged.end());
    if (!listed.empty()) {
      text += cat(text.empty() ? "" : "\n", results.lists_every_problem
                                                ? findings_text(listed)
                                                : groups_text(group_findings(listed, model.static_flags)));
    }
    if (results.lists_every_problem && !model.static_flags.empty())
      text += escape_for_log("To fix the dims: " + model.static_flags) + '\n';
    text += verdict_text(model, results.target);
  }
  if (results.models.size() == 1) return text;
  return text + cat('\n', std::ranges::count_if(results.models, &CheckedModel::passed), " of ", results.models.size(),
                    " models pass.\n");
}

std::string check_json(const CheckResults& results) {
  Json models = Json::array();
  for (const CheckedModel& model : results.models) {
    models.push_back({{"path", model.path},
                      {"passed", model.passed()},
                      {"violations", findings_json(model.findings)},
                      {"unjudged", findings_json(model.unjudged)}});
    if (model.error.empty()) add_partitions_json(models.back(), model.partitions);
    if (!model.static_flags.empty()) models.back()["static_flags"] = model.static_flags;
    if (!model.error.empty()) models.back()["error"] = model.error;
  }
  return render_json({{"format", 1},
                      {"target", results.target},
                      {"passed", std::ranges::all_of(results.models, &CheckedModel::passed)},
                      {"models", models}});
}

std::string check_junit(const CheckResults& results) {
  const std::string suite = escape_for_xml("tensoropt." + results.target);
  std::string cases;
  size_t failures = 0;
  size_t errors = 0;
  for (const CheckedModel& model : results.models) {
    cases += cat("    <testcase classname=\"", suite, "\" name=\"", escape_for_xml(model.path), "\">");
    if (!model.error.empty()) {
      ++errors;
      cases += cat("<error message=\"", escape_for_xml(model.error), "\"/>");
    } else if (!model.passed()) {
      ++failures;
      cases += cat("<failure message=\"", escape_for_xml(outcome_of(model, results.target)), "\">\n");
      for (const Finding& finding : failures_of(model))
        cases += escape_for_xml(cat(finding.kind, ": ", finding_text(finding))) + '\n';
      cases += "</failure>";
    } else if (!model.unjudged.empty()) {
      cases += cat("<system-out>", escape_for_xml(unjudged_text(model.unjudged)), "</system-out>");
    }
    cases += "</testcase>\n";
  }
  const std::string counts =
      cat(" tests=\"", results.models.size(), "\" failures=\"", failures, "\" errors=\"", errors, '"');
  return cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", counts, ">\n  <testsuite name=\"", suite, '"',
             counts, ">\n", cases, "  </testsuite>\n</testsuites>\n");
}

std::string check_github(const CheckResults& results) {
  // The failing models share the annotations, so that the first cannot hide the rest.
  const auto failing = static_cast<size_t>(std::ranges::count(results.models, false, &CheckedModel::passed));
  const size_t share = std::max<size_t>(1, kMostGroups / std::max<size_t>(1, failing));
  std::string text;
  for (const CheckedModel& model : results.models) {
    const auto annotate = [&](const std::string& title, const std::string& message, std::string_view level = "error") {
      text += cat("::", level, " file=", escape_for_workflow_property(model.path),
                  ",title=", escape_for_workflow_property(title), "::", escape_for_workflow_message(message), '\n');
    };
    if (!model.is_strict && !model.unjudged.empty())
      annotate(cat("unjudged (", results.target, ')'), unjudged_text(model.unjudged), "warning");
    if (!model.error.empty()) annotate("could not be checked", model.error);
    for (const auto& [kind, message] : annotations_by_cause(model, share))
      annotate(cat(kind, " (", results.target, ')'), message);
    if (results.lists_every_problem && !failures_of(model).empty()) text += findings_text(failures_of(model));
    text += verdict_text(model, results.target);
  }
  return text;
}

}  // namespace tensoropt
