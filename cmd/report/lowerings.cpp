#include "cmd/report/lowerings.h"

#include <algorithm>
#include <set>

#include "cmd/output/json.h"
#include "cmd/output/table.h"
#include "cmd/report/html_assets.h"
#include "passes/lower/table.h"
#include "passes/target/scalar_support.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string kind_of(const Spelling& row) {
  if ((row.deviation & kApproximate) != 0) return "approximate";
  return cat((row.deviation & kRounds) != 0 ? "rounds" : "exact",
             (row.deviation & kLosesZeroSign) != 0 ? ", sign of zero" : "");
}

std::vector<std::string> operators_of(const Spelling& row) { return {row.ops.begin(), row.ops.end()}; }

std::vector<Spelling> rows_for(const std::vector<std::string>& wanted) {
  std::vector<std::string> known = standard_operators();
  for (const Spelling& row : lowerings()) known.insert(known.end(), row.ops.begin(), row.ops.end());
  std::set<std::string_view> chosen;
  for (const std::string& written : wanted) {
    const auto found =
        std::ranges::find(known, lowercase(written), [](const std::string& name) { return lowercase(name); });
    if (found == known.end())
      throw InputError(cat("there is no operator ", quote(written), suggestion(written, known)));
    chosen.insert(*found);
  }
  std::vector<Spelling> rows;
  std::ranges::copy_if(lowerings(), std::back_inserter(rows), [&](const Spelling& row) {
    return wanted.empty() || row.ops.empty() ||
           std::ranges::any_of(row.ops, [&](std::string_view op) { return chosen.contains(op); });
  });
  std::ranges::stable_sort(
      rows, {}, [](const Spelling& row) { return std::pair(row.ops.empty(), row.ops.empty() ? "" : row.ops[0]); });
  return rows;
}

}  // namespace

std::string lowerings_report(const std::vector<std::string>& wanted, const std::string& format) {
  Table table{{{"Operator"}, {"Spelled with"}, {"Kind"}, {"Conditions"}, {"Rule"}}};
  Json list = Json::array();
  for (const Spelling& row : rows_for(wanted)) {
    table.rows.push_back({row.ops.empty() ? "Any other" : join(operators_of(row), ", "), std::string(row.with),
                          kind_of(row), std::string(row.conditions), std::string(row.name)});
    list.push_back({{"name", row.name},
                    {"operators", operators_of(row)},
                    {"with", row.with},
                    {"kind", kind_of(row)},
                    {"conditions", row.conditions}});
  }
  if (format == "json") return render_json({{"format", 1}, {"lowerings", list}});
  if (format == "markdown") return render_markdown(table);
  if (format == "csv") return render_csv(table);
  if (format != "html") return render_plain_text(table);
  return cat(R"(<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Lowerings</title><style>)",
             kPageStyle, "</style></head><body>\n<h1>Lowerings</h1>\n", render_html(table), "</body></html>\n");
}

}  // namespace tensoropt
