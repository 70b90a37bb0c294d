#include "cmd/output/escape.h"
#include "cmd/report/html_assets.h"
#include "cmd/report/html_views.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
)";

constexpr std::string_view kViewButtons = R"(<nav aria-label="Views">
<button type="button" aria-controls="model-view" aria-pressed="true">Where it runs</button>
<button type="button" aria-controls="scalar-view" aria-pressed="false">Scalars by operator</button>
</nav>
)";

std::string cell_html(const MatrixCell& cell) {
  std::vector<std::string> details;
  for (const std::string& line : cell.details) details.push_back(escape_for_xml(line));
  return cat("<td class=\"", cell.colour, "\" data-evidence=\"", cell.evidence, R"(" tabindex="-1" title=")",
             join(details, "&#10;"), "\"><b>", escape_for_xml(cell.word), "</b><small class=\"why\">",
             escape_for_xml(cell.why), "</small></td>");
}

}  // namespace

std::string matrix_html(const Report& report, std::string_view id,
                        const std::function<MatrixCell(size_t target, const OperatorSupport&)>& cell_for) {
  std::string html =
      cat(R"(<div class="scroller"><table class="matrix" id=")", id, R"("><thead><tr><th scope="col">operator</th>)");
  for (const TargetReport& target : report.targets)
    html += cat(R"(<th scope="col" title=")", escape_for_xml(target.description), "\">", escape_for_xml(target.name),
                "</th>");
  html += "</tr></thead><tbody>\n";
  const TargetReport& first = report.targets[0];
  auto counts = first.census ? first.census->by_operator() : std::map<std::string, OperatorCounts>();
  for (size_t row = 0; row < first.operators.size(); ++row) {
    const std::string& op = first.operators[row].op;
    html += cat("<tr data-scalars=\"", counts[op].scalar, R"("><th scope="row">)", escape_for_xml(op), "</th>");
    for (size_t i = 0; i < report.targets.size(); ++i) html += cell_html(cell_for(i, report.targets[i].operators[row]));
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string report_html(const Report& report) {
  const bool has_model = !report.model.empty();
  const std::string title =
      escape_for_xml(has_model ? cat("Where ", report.model, " runs") : "Scalar support by operator");
  return cat(kHead, "<title>", title, "</title>\n<style>", kPageStyle, "</style></head><body>\n<h1>", title, "</h1>\n",
             has_model ? cat(kViewButtons, "<div id=\"model-view\">\n", model_view(report), "</div>\n") : "",
             "<div id=\"scalar-view\">\n", scalar_view(report), "</div>\n",
             R"(<p id="detail" role="status" hidden></p>)", "\n<script>", kPageScript, "</script>\n</body></html>\n");
}

}  // namespace tensoropt
