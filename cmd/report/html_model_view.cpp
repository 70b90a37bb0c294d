#include <algorithm>

#include "cmd/output/escape.h"
#include "cmd/output/finding_groups.h"
#include "cmd/output/tally.h"
#include "cmd/report/html_views.h"
#include "cmd/report/outlook.h"
#include "cmd/report/sections.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// By Outlook.
constexpr std::array<std::string_view, 4> kColours{"yes", "repaired", "partly", "no"};
constexpr std::array<std::string_view, 4> kHeadings{"Runs as it is", "Runs after tensoropt", "Not known",
                                                    "Does not run whole"};

constexpr std::string_view kLegalityLegend = R"(<h2>By operator</h2>
<p>Are this model's nodes legal there? <span class="key yes">legal</span> <span class="key repaired">repaired by tensoropt</span>
<span class="key partly">unjudged, or not tried</span> <span class="key no">refused after it too</span></p>
<p class="faint">Select a cell, or move with the arrow keys, for the reason.</p>
)";

size_t outlook_index(const TargetReport& target) { return static_cast<size_t>(outlook_of(*target.census)); }

std::string glance(const Report& report) {
  std::string html = "<dl id=\"glance\">\n";
  for (size_t outlook = 0; outlook < kHeadings.size(); ++outlook) {
    std::string links;
    for (size_t i = 0; i < report.targets.size(); ++i) {
      if (outlook_index(report.targets[i]) == outlook)
        links += cat("<a href=\"#target-", i, "\">", escape_for_xml(report.targets[i].name), "</a> ");
    }
    if (!links.empty())
      html +=
          cat("<div class=\"", kColours[outlook], "\"><dt>", kHeadings[outlook], "</dt><dd>", links, "</dd></div>\n");
  }
  return html + "</dl>\n";
}

std::string causes_html(std::string_view title, const std::vector<Finding>& findings, const Census& census,
                        bool with_remedies) {
  if (findings.empty()) return "";
  std::string html = cat("<h3>", title, "</h3><ul>\n");
  for (const FindingGroup& group : group_findings(findings, census.static_flags)) {
    html += cat("<li><strong>", escape_for_xml(cat(group.first.kind, ": ", group.extent())), "</strong><br>",
                escape_for_xml(group.example()),
                with_remedies ? "<br>Way out: " + escape_for_xml(group.first.remedy) : "", "</li>\n");
  }
  return html + "</ul>\n";
}

std::string tables_html(const TargetReport& target, const std::string& model) {
  std::string html;
  for (const Section& section : model_sections(target, model, true)) {
    html += cat("<h3>", escape_for_xml(section.title), "</h3>\n");
    if (!section.table.rows.empty())
      html += cat(R"(<div class="scroller" tabindex="0">)", render_html(section.table), "</div>\n");
    for (const std::string& note : section.notes) html += cat("<p>", escape_for_xml(note), "</p>\n");
  }
  return html;
}

std::string figures_html(const TargetReport& target) {
  const Census& census = *target.census;
  if (census.refused.empty()) return "";
  return cat("<p><b>", escape_for_xml(target.name), "</b>: ", counted(census.refused.size(), "problem"),
             " now, <span class=\"key ", census.remaining.empty() ? "yes" : "no", "\">", census.remaining.size(),
             " after optimizing</span>. Pieces that it would run: ", census.partitions, " now, ",
             census.partitions_after, " after.</p>\n");
}

std::string target_html(const Report& report, size_t index) {
  const TargetReport& target = report.targets[index];
  const Census& census = *target.census;
  const size_t outlook = outlook_index(target);
  const std::string_view details = report.targets.size() == 1 ? "<details open>" : "<details>";

  return cat("<section id=\"target-", index, "\">", details, "<summary><strong>", escape_for_xml(target.name),
             "</strong> <span class=\"key ", kColours[outlook], "\">", kHeadings[outlook], "</span> ",
             escape_for_xml(outlook_reason(census)), "</summary>\n<p class=\"faint\">",
             escape_for_xml(target.description), "</p>\n", figures_html(target),
             causes_html("Left after tensoropt", census.remaining, census, true),
             causes_html("Unjudged after tensoropt", census.unjudged_after, census, true),
             causes_html("Refused now", census.refused, census, false), details, "<summary>Every node</summary>\n",
             tables_html(target, report.model), "</details></details></section>\n");
}

// What one target says of the model's nodes, by operator.
class Column {
 public:
  explicit Column(const TargetReport& target) : name_(target.name), counts_(target.census->by_operator()) {
    for (const NodeRecord& record : target.census->records) {
      if (!record.findings.empty()) refused_.emplace(record.op, &record.findings.front());
    }
    for (const Finding& finding : target.census->remaining) remaining_.emplace(finding.op, &finding);
    for (const Finding& finding : target.census->unjudged) unjudged_.emplace(finding.op, &finding);
  }

  MatrixCell cell(const std::string& op) {
    OperatorCounts& counts = counts_[op];
    const auto cell_of = [&](Outlook outlook, const std::string& word, const Finding* cause) {
      MatrixCell made{kColours[static_cast<size_t>(outlook)], word, cause != nullptr ? cause->reason : ""};
      made.details = {cat(op, " on ", name_, ", ", counted(static_cast<size_t>(counts.nodes), "node"), ": ", word)};
      if (cause != nullptr) made.details.push_back(cat(cause->node, ": ", cause->reason));
      return made;
    };
    if (const int64_t left = counts.fates[Fate::kStaysIllegal]; left > 0)
      return cell_of(Outlook::kNotAtAll, cat(left, " refused"),
                     remaining_.contains(op) ? remaining_[op] : refused_[op]);
    if (counts.illegal > 0 && counts.fates[Fate::kNotTried] > 0)
      return cell_of(Outlook::kUnknown, "not tried", refused_[op]);
    if (counts.illegal > 0) return cell_of(Outlook::kAfterOptimizing, cat(counts.illegal, " repaired"), refused_[op]);
    if (unjudged_.contains(op)) return cell_of(Outlook::kUnknown, "unjudged", unjudged_[op]);
    return cell_of(Outlook::kAsItIs, "legal", nullptr);
  }

 private:
  std::string name_;
  std::map<std::string, OperatorCounts> counts_;
  // The first of each operator.
  std::map<std::string, const Finding*> refused_;
  std::map<std::string, const Finding*> remaining_;
  std::map<std::string, const Finding*> unjudged_;
};

}  // namespace

std::string model_view(const Report& report) {
  std::string html = glance(report) + "<h2>Why</h2>\n";
  for (size_t outlook = 0; outlook < kHeadings.size(); ++outlook) {
    for (size_t i = 0; i < report.targets.size(); ++i) {
      if (outlook_index(report.targets[i]) == outlook) html += target_html(report, i);
    }
  }
  std::vector<Column> columns(report.targets.begin(), report.targets.end());
  const auto cell_for = [&](size_t target, const OperatorSupport& support) { return columns[target].cell(support.op); };
  return cat(html, kLegalityLegend, matrix_html(report, "legality", cell_for));
}

}  // namespace tensoropt
