#include "cmd/report/sections.h"

#include <algorithm>
#include <set>

#include "cmd/report/outlook.h"
#include "cmd/report/unread_weights.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string evidence_of(const OperatorSupport& support) {
  return std::string(kEvidences[static_cast<size_t>(support.provenance.evidence)]);
}

Cell count_cell(int64_t count, Tone tone = Tone::kPlain) { return {cat(count), count == 0 ? Tone::kFaint : tone}; }

Section matrix_section(const Report& report) {
  Section section{"Does the operator take scalars?", {{{"operator"}}}};
  for (const TargetReport& target : report.targets) section.table.columns.push_back({target.name});
  for (size_t i = 0; i < report.targets[0].operators.size(); ++i) {
    auto& row = section.table.rows.emplace_back(1, report.targets[0].operators[i].op);
    for (const TargetReport& target : report.targets) row.push_back(verdict_cell(target.operators[i]));
  }
  section.notes = {
      "partly: in some operands, or only as a constant. absent: the target lacks the operator. unknown: neither "
      "measured nor documented."};
  if (report.is_overview) section.notes.emplace_back("For reasons and sources, add --target NAME or --op NAME.");
  return section;
}

// Sources are long and few, so they stand below the table, by number.
Section support_section(const TargetReport& target) {
  const bool has_native =
      std::ranges::any_of(target.operators, [](const OperatorSupport& support) { return !support.native.empty(); });
  Section section{target.description.empty() ? target.name : cat(target.name, ": ", target.description),
                  {{{"operator"}, {"scalar"}, {"evidence"}, {"reason"}}}};
  if (has_native) section.table.columns.insert(section.table.columns.begin() + 1, {"native name"});
  std::vector<std::string> sources;
  for (const OperatorSupport& support : target.operators) {
    std::string evidence = evidence_of(support);
    if (const std::string& source = support.provenance.source; !source.empty()) {
      if (std::ranges::count(sources, source) == 0) sources.push_back(source);
      evidence += cat(" (", std::ranges::find(sources, source) - sources.begin() + 1, ')');
    }
    std::vector<Cell> row{support.op, verdict_cell(support), evidence, support.provenance.reason};
    if (has_native) row.insert(row.begin() + 1, support.native);
    section.table.rows.push_back(std::move(row));
  }
  for (size_t i = 0; i < sources.size(); ++i) section.notes.push_back(cat('(', i + 1, ") ", sources[i]));
  return section;
}

Section counts_section(const TargetReport& target, const std::string& model) {
  Section section{cat(model, " on ", target.name),
                  {{{"operator"},
                    {"takes scalars"},
                    {"nodes", true},
                    {"scalar", true},
                    {"broadcast", true},
                    {"illegal", true},
                    {"what tensoropt would do with those"}}}};
  const auto add_row = [&](Cell name, Cell verdict, const OperatorCounts& counts) {
    section.table.rows.push_back({std::move(name), std::move(verdict), cat(counts.nodes), count_cell(counts.scalar),
                                  count_cell(counts.broadcast), count_cell(counts.illegal, Tone::kBad),
                                  fates_text(counts)});
  };
  const auto by_operator = target.census->by_operator();
  OperatorCounts total;
  for (const OperatorSupport& support : target.operators) {
    if (!by_operator.contains(support.op)) continue;
    const OperatorCounts& counts = by_operator.at(support.op);
    add_row(support.op, verdict_cell(support), counts);
    total.nodes += counts.nodes;
    total.scalar += counts.scalar;
    total.broadcast += counts.broadcast;
    total.illegal += counts.illegal;
    for (const auto& [fate, count] : counts.fates) total.fates[fate] += count;
  }
  add_row({"all", Tone::kStrong}, {}, total);
  if (target.census->unread_weights > 0) {
    section.notes.push_back(cat("Weights over ", format_bytes(kLargestWeightRead), " were not read (",
                                target.census->unread_weights, "), so a real run may fold and fuse more."));
  }
  return section;
}

Section outlook_section(const Report& report) {
  constexpr std::array kTones{Tone::kGood, Tone::kGood, Tone::kWarning, Tone::kBad};
  Section section{cat("Does ", report.model, " run there?"), {{{"target"}, {"runs"}, {"why"}}}};
  for (const TargetReport& target : report.targets) {
    const auto outlook = static_cast<size_t>(outlook_of(*target.census));
    section.table.rows.push_back(
        {target.name, {std::string(kOutlooks[outlook]), kTones[outlook]}, outlook_reason(*target.census)});
  }
  return section;
}

Section illegal_section(const Census& census) {
  constexpr std::array<Tone, 6> kTones{Tone::kPlain, Tone::kGood, Tone::kGood, Tone::kGood, Tone::kBad, Tone::kWarning};
  Section section{"Illegal now", {{{"problem"}, {"operator"}, {"node"}, {"outcome"}, {"why"}}}};
  for (const NodeRecord& record : census.records) {
    const auto fate = static_cast<size_t>(record.fate);
    const bool names_passes = !record.passes.empty() && record.fate != Fate::kStaysIllegal;
    const Cell outcome(cat(kFates[fate], names_passes ? " by " + join(record.passes, ", ") : ""), kTones[fate]);
    for (const Finding& finding : record.findings)
      section.table.rows.push_back({finding.kind, record.op, record.name, outcome, finding.reason});
  }
  if (section.table.rows.empty()) section.notes = {"Nothing."};
  return section;
}

Section remaining_section(const Census& census) {
  Section section{"Illegal after optimizing", {{{"problem"}, {"operator"}, {"node"}, {"why, and the way out"}}}};
  for (const Finding& finding : census.remaining) {
    section.table.rows.push_back({{finding.kind, finding.is_blocking ? Tone::kBad : Tone::kWarning},
                                  finding.op,
                                  finding.node,
                                  cat(finding.reason, "; ", finding.remedy)});
  }
  if (section.table.rows.empty()) section.notes = {"Nothing."};
  return section;
}

// Rows are alike if they differ only in the node and in the last column. Graph inputs and outputs all stay.
void merge_alike_nodes(Section& section) {
  constexpr size_t kOperator = 1;
  constexpr size_t kNode = 2;
  struct Group {
    size_t row;
    std::set<std::string> nodes;
  };
  std::map<std::vector<std::string>, Group> groups;
  std::vector<std::vector<Cell>> merged;
  for (const std::vector<Cell>& row : section.table.rows) {
    std::vector<std::string> key;
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      if (i != kNode || row[kOperator].text.empty()) key.push_back(row[i].text);
    }
    const auto [group, is_new] = groups.try_emplace(std::move(key), Group{merged.size()});
    group->second.nodes.insert(row[kNode].text);
    if (is_new) merged.push_back(row);
  }
  for (const auto& [key, group] : groups) {
    if (group.nodes.size() > 1) merged[group.row][kNode].text += cat(" and ", group.nodes.size() - 1, " more");
  }
  if (merged.size() < section.table.rows.size()) section.notes.emplace_back("-v lists every node and operand.");
  section.table.rows = std::move(merged);
}

}  // namespace

Cell verdict_cell(const OperatorSupport& support) {
  constexpr std::array<Tone, 4> kTones{Tone::kGood, Tone::kBad, Tone::kWarning, Tone::kFaint};
  const auto verdict = static_cast<size_t>(support.verdict);
  return support.absent ? Cell("absent", Tone::kFaint) : Cell(std::string(kVerdicts[verdict]), kTones[verdict]);
}

std::string fates_text(const OperatorCounts& counts) {
  std::vector<std::string> parts;
  for (const auto& [fate, count] : counts.fates) {
    parts.push_back(
        cat(count, ' ', fate == Fate::kStaysIllegal && count > 1 ? "stay illegal" : kFates[static_cast<size_t>(fate)]));
  }
  return join(parts, ", ");
}

std::vector<Section> model_sections(const TargetReport& target, const std::string& model, bool every_node) {
  std::vector<Section> sections{counts_section(target, model), illegal_section(*target.census)};
  if (!sections.back().table.rows.empty() || !target.census->remaining.empty())
    sections.push_back(remaining_section(*target.census));
  for (size_t i = 1; i < sections.size() && !every_node; ++i) merge_alike_nodes(sections[i]);
  return sections;
}

std::vector<Section> sections_of(const Report& report) {
  std::vector<Section> sections;
  if (report.targets.size() > 1)
    sections.push_back(report.model.empty() ? matrix_section(report) : outlook_section(report));
  if (report.is_overview) return sections;
  for (const TargetReport& target : report.targets) {
    std::ranges::move(target.census ? model_sections(target, report.model, report.lists_every_node)
                                    : std::vector{support_section(target)},
                      std::back_inserter(sections));
  }
  return sections;
}

}  // namespace tensoropt
