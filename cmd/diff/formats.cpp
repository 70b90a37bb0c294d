#include <absl/strings/ascii.h>

#include <algorithm>

#include "cmd/diff/changes.h"
#include "cmd/output/json.h"
#include "cmd/output/tally.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string word_for(Edit edit) { return std::string(kEdits[static_cast<size_t>(edit)]); }

std::string edits_tally(std::span<const Change> changes) {
  std::vector<std::string> words;
  for (const Change& change : changes) words.push_back(word_for(change.edit));
  return tally(words);
}

void drop_empty_columns(Table& table) {
  for (size_t column = table.columns.size(); column-- > 0;) {
    if (std::ranges::any_of(table.rows, [&](const auto& row) { return !row[column].text.empty(); })) continue;
    table.columns.erase(table.columns.begin() + static_cast<ptrdiff_t>(column));
    for (auto& row : table.rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
}

// For the changes of one area. The limits keep all areas within the size of a comment on a pull request.
Section area_section(std::span<const Change> changes, bool in_full) {
  constexpr size_t kMostRows = 20;
  constexpr std::array kTones{Tone::kGood, Tone::kBad, Tone::kWarning, Tone::kWarning};
  std::string title(kAreas[static_cast<size_t>(changes[0].area)]);
  title[0] = absl::ascii_toupper(static_cast<unsigned char>(title[0]));
  Section section{cat(title, ": ", edits_tally(changes)),
                  {{{"change"}, {"kind"}, {"name"}, {"before"}, {"after"}, {"what"}}}};
  const auto fitted = [&](const std::string& text) { return in_full ? text : clipped(text); };
  const size_t shown = in_full ? changes.size() : std::min(changes.size(), kMostRows);
  for (const Change& change : changes.first(shown)) {
    section.table.rows.push_back({{word_for(change.edit), kTones[static_cast<size_t>(change.edit)]},
                                  change.area == Area::kOperators ? "" : fitted(change.kind),
                                  change.name,
                                  fitted(change.before),
                                  fitted(change.after),
                                  change.detail});
  }
  drop_empty_columns(section.table);
  if (shown < changes.size()) section.notes.push_back(cat("And ", changes.size() - shown, " more; -v lists all."));
  return section;
}

}  // namespace

std::vector<Section> comparison_sections(const Comparison& comparison, bool in_full) {
  const std::vector<Change>& changes = comparison.changes;
  if (changes.empty()) return {};
  std::vector<Section> sections{
      {cat(counted(changes.size(), "change"), " from ", comparison.before_path, " to ", comparison.after_path)}};
  for (auto first = changes.begin(); first != changes.end();) {
    const auto end = std::ranges::upper_bound(changes, first->area, {}, &Change::area);
    sections.push_back(area_section({std::exchange(first, end), end}, in_full));
  }
  return sections;
}

std::string comparison_json(const Comparison& comparison) {
  Json changes = Json::array();
  for (const Change& change : comparison.changes) {
    changes.push_back({{"area", kAreas[static_cast<size_t>(change.area)]},
                       {"change", word_for(change.edit)},
                       {"kind", change.kind},
                       {"name", change.name},
                       {"detail", change.detail},
                       {"before", change.before},
                       {"after", change.after}});
  }
  return render_json({{"format", 1},
                      {"before", comparison.before_path},
                      {"after", comparison.after_path},
                      {"equal", comparison.changes.empty()},
                      {"changes", changes}});
}

}  // namespace tensoropt
