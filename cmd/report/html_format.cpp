#include "cmd/output/escape.h"
#include "cmd/report/html_assets.h"
#include "cmd/report/sections.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
)";

constexpr std::string_view kLegend = R"(<p>Does the operator take a tensor of rank 0?
<span class="key yes">yes</span> <span class="key partly">partly: some operands</span> <span class="key no">no</span>
<span class="key absent">absent: the target lacks it</span> <span class="key unknown">unknown: no evidence</span></p>
<p class="faint">Bold verdicts were measured. Select a cell for its reason and source.</p>
)";

constexpr std::string_view kFilters = R"(<form id="filters">
<label>Find <input id="search" type="search" placeholder="operator or reason"></label>
<label>Verdict <select id="verdict"><option value="">any</option><option>yes</option><option>partly</option>
<option>no</option><option>absent</option><option>unknown</option></select></label>
<label>Evidence <select id="evidence"><option value="">any</option><option>measured</option>
<option>documented</option><option>none</option></select></label>
<output id="count" class="faint"></output>
<fieldset aria-label="Targets">
)";

std::string matrix_cell(const TargetReport& target, const OperatorSupport& support, const OperatorCounts* counts) {
  const Provenance& provenance = support.provenance;
  const std::string verdict = verdict_cell(support).text;
  const std::string_view evidence = kEvidences[static_cast<size_t>(provenance.evidence)];
  const std::string why =
      escape_for_xml(support.native.empty() ? provenance.reason : cat(support.native, ": ", provenance.reason));
  const std::string detail =
      cat(escape_for_xml(cat(support.op, " on ", target.name, ": ", verdict)), "&#10;", why,
          "&#10;Evidence: ", evidence, provenance.source.empty() ? "" : ", ", escape_for_xml(provenance.source));
  const std::string illegal =
      counts == nullptr || counts->illegal == 0
          ? ""
          : cat("<small class=\"illegal\">", counts->illegal, " of ", counts->nodes, " illegal</small>");
  return cat("<td class=\"", verdict, "\" data-evidence=\"", evidence, R"(" tabindex="0" title=")", detail, "\"><b>",
             verdict, "</b>", illegal, "<small class=\"why\">", why, "</small></td>");
}

std::string matrix(const Report& report) {
  std::string html = R"(<table id="matrix"><thead><tr><th scope="col">operator</th>)";
  std::vector<std::map<std::string, OperatorCounts>> counts;
  for (const TargetReport& target : report.targets) {
    html += cat(R"(<th scope="col" title=")", escape_for_xml(target.description), "\">", escape_for_xml(target.name),
                "</th>");
    counts.push_back(target.census ? target.census->by_operator() : std::map<std::string, OperatorCounts>());
  }
  html += "</tr></thead><tbody>\n";
  for (size_t row = 0; row < report.targets[0].operators.size(); ++row) {
    const std::string& op = report.targets[0].operators[row].op;
    html += cat("<tr><th scope=\"row\">", escape_for_xml(op), "</th>");
    for (size_t i = 0; i < report.targets.size(); ++i) {
      html += matrix_cell(report.targets[i], report.targets[i].operators[row],
                          counts[i].contains(op) ? &counts[i].at(op) : nullptr);
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table>\n";
}

// The matrix is long and is about scalars alone, so what the model's owner wants to know comes first.
std::string outcomes(const Report& report) {
  std::string html;
  for (const TargetReport& target : report.targets) {
    if (!target.census) continue;
    size_t now = 0;
    for (const NodeRecord& record : target.census->records) now += record.findings.size();
    const size_t after = target.census->remaining.size();
    html += cat("<p><b>", escape_for_xml(target.name), "</b>: ", now, now == 1 ? " problem" : " problems",
                " now, <span class=\"key ", after == 0 ? "yes" : "no", "\">", after, " after optimizing</span></p>\n");
  }
  return html.empty() ? "" : html + "<p class=\"faint\">They are listed below the table.</p>\n";
}

std::string model_part(const TargetReport& target, const std::string& model) {
  std::string html = "<section>\n";
  for (const Section& section : model_sections(target, model, true)) {
    html += cat("<h2>", escape_for_xml(section.title), "</h2>\n",
                section.table.rows.empty() ? "" : render_html(section.table));
    for (const std::string& note : section.notes) html += cat("<p>", escape_for_xml(note), "</p>\n");
  }
  return html + "</section>\n";
}

}  // namespace

std::string report_html(const Report& report) {
  const std::string title =
      escape_for_xml(report.model.empty() ? "Scalar support by operator" : "Scalars and broadcasts in " + report.model);
  std::string html = cat(kHead, "<title>", title, "</title>\n<style>", kPageStyle, "</style></head><body>\n<h1>", title,
                         "</h1>\n", outcomes(report), kLegend, kFilters);
  for (const TargetReport& target : report.targets)
    html += cat(R"(<label><input type="checkbox" checked> )", escape_for_xml(target.name), "</label>\n");
  html += "</fieldset></form>\n" + matrix(report);
  for (const TargetReport& target : report.targets) {
    if (target.census) html += model_part(target, report.model);
  }
  return html +
         cat(R"(<p id="detail" role="status" hidden></p>)", "\n<script>", kPageScript, "</script>\n</body></html>\n");
}

}  // namespace tensoropt
