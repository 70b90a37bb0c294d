#include "cmd/check/results.h"

#include <algorithm>
#include <set>

#include "cmd/output/escape.h"
#include "cmd/output/finding_json.h"
#include "cmd/output/finding_text.h"
#include "cmd/output/table.h"
#include "support/text.h"

namespace tensoropt {
namespace {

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

}  // namespace

std::string check_text(const CheckResults& results) {
  std::string text;
  for (const CheckedModel& model : results.models) {
    std::vector<Finding> listed = model.findings;
    listed.insert(listed.end(), model.unjudged.begin(), model.unjudged.end());
    if (!listed.empty()) text += cat(text.empty() ? "" : "\n", findings_text(listed));
    text += escape_for_log(cat(model.path, ": ", outcome_of(model, results.target))) + '\n';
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
  std::string text;
  for (const CheckedModel& model : results.models) {
    const auto annotate = [&](const std::string& title, const std::string& message, std::string_view level = "error") {
      text += cat("::", level, " file=", escape_for_workflow_property(model.path),
                  ",title=", escape_for_workflow_property(title), "::", escape_for_workflow_message(message), '\n');
    };
    if (!model.is_strict && !model.unjudged.empty())
      annotate(cat("unjudged (", results.target, ')'), unjudged_text(model.unjudged), "warning");
    if (!model.error.empty()) annotate("could not be checked", model.error);
    for (const Finding& finding : failures_of(model))
      annotate(cat(finding.kind, " (", results.target, ')'), finding_text(finding));
    text += escape_for_log(cat(model.path, ": ", outcome_of(model, results.target))) + '\n';
  }
  return text;
}

}  // namespace tensoropt
