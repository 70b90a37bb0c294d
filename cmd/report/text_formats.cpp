
#include "cmd/report/sections.h"
#include "support/text.h"

namespace tensoropt {

std::string report_text(const Report& report, bool may_colour) {
  return sections_text(sections_of(report), may_colour);
}

std::string report_markdown(const Report& report) { return sections_markdown(sections_of(report)); }

std::string report_csv(const Report& report) {
  Table table{{{"target"}, {"op"}, {"native"}, {"scalar"}, {"reason"}, {"evidence"}, {"source"}}};
  if (!report.model.empty()) {
    for (const char* title : {"nodes", "scalar_nodes", "broadcast_nodes", "illegal_nodes", "outcomes"})
      table.columns.push_back({title});
  }
  for (const TargetReport& target : report.targets) {
    auto by_operator = target.census ? target.census->by_operator() : std::map<std::string, OperatorCounts>();
    for (const OperatorSupport& support : target.operators) {
      const Provenance& provenance = support.provenance;
      std::vector<Cell> row{target.name,       support.op,
                            support.native,    std::string(kVerdicts[static_cast<size_t>(support.verdict)]),
                            provenance.reason, std::string(kEvidences[static_cast<size_t>(provenance.evidence)]),
                            provenance.source};
      if (target.census) {
        const OperatorCounts& counts = by_operator[support.op];
        row.insert(row.end(), {cat(counts.nodes), cat(counts.scalar), cat(counts.broadcast), cat(counts.illegal),
                               fates_text(counts)});
      }
      table.rows.push_back(std::move(row));
    }
  }
  return render_csv(table);
}

}  // namespace tensoropt
