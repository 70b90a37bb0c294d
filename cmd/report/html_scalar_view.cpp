#include "cmd/output/escape.h"
#include "cmd/report/html_views.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::string_view kScalarLegend = R"(<p>Does the operator take a tensor of rank 0?
<span class="key yes">yes</span> <span class="key partly">partly: some operands</span> <span class="key no">no</span>
<span class="key absent">absent: the target lacks it</span> <span class="key unknown">?: no evidence</span></p>
<p class="faint">Bold verdicts were measured. Select a cell, or move with the arrow keys, for its reason and source.</p>
)";

constexpr std::string_view kFilters = R"(<form id="filters">
<label>Find <input id="search" type="search" placeholder="operator or reason"></label>
<label>Verdict <select id="verdict"><option value="">any</option><option>yes</option><option>partly</option>
<option>no</option><option>absent</option><option>unknown</option></select></label>
<label>Evidence <select id="evidence"><option value="">any</option><option>measured</option>
<option>documented</option><option>none</option></select></label>
)";

constexpr std::string_view kModelFilter =
    R"(<label><input id="with-scalars" type="checkbox"> Only where this model has scalars</label>
)";

MatrixCell scalar_cell(const TargetReport& target, const OperatorSupport& support) {
  const Provenance& provenance = support.provenance;
  const std::string_view verdict = support.absent ? "absent" : kVerdicts[static_cast<size_t>(support.verdict)];
  const std::string_view evidence = kEvidences[static_cast<size_t>(provenance.evidence)];
  const std::string why = support.native.empty() ? provenance.reason : cat(support.native, ": ", provenance.reason);
  return {verdict,
          verdict == "unknown" ? "?" : std::string(verdict),
          why,
          {cat(support.op, " on ", target.name, ": ", verdict), why,
           cat("Evidence: ", evidence, provenance.source.empty() ? "" : ", ", provenance.source)},
          evidence};
}

}  // namespace

std::string scalar_view(const Report& report) {
  std::string html = cat(kScalarLegend, kFilters, report.model.empty() ? "" : kModelFilter,
                         R"(<output id="count" class="faint"></output><fieldset aria-label="Targets">)", '\n');
  for (const TargetReport& target : report.targets)
    html += cat(R"(<label><input type="checkbox" checked> )", escape_for_xml(target.name), "</label>\n");
  const auto cell_for = [&](size_t target, const OperatorSupport& support) {
    return scalar_cell(report.targets[target], support);
  };
  return cat(html, "</fieldset></form>\n", matrix_html(report, "matrix", cell_for));
}

}  // namespace tensoropt
