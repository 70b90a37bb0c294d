#include "cmd/output/escape.h"
#include "cmd/report/sections.h"
#include "support/text.h"

namespace tensoropt {

std::string report_text(const Report& report, bool may_colour) {
  std::vector<std::string> blocks;
  for (const Section& section : sections_of(report)) {
    blocks.push_back(escape_for_log(section.title) + '\n');
    if (!section.table.rows.empty())
      blocks.push_back(may_colour ? render_text(section.table) : render_plain_text(section.table));
    if (!section.table.rows.empty() && !section.notes.empty()) blocks.emplace_back();
    for (const std::string& note : section.notes) blocks.back() += escape_for_log(note) + '\n';
  }
  return join(blocks, "\n");
}

std::string report_markdown(const Report& report) {
  std::vector<std::string> blocks;
  for (const Section& section : sections_of(report)) {
    blocks.push_back(cat("## ", escape_for_markdown(section.title), '\n'));
    if (!section.table.rows.empty()) blocks.push_back(render_markdown(section.table));
    for (const std::string& note : section.notes) blocks.push_back(escape_for_markdown(note) + '\n');
  }
  return join(blocks, "\n");
}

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
