#include <algorithm>
#include <array>

#include "cmd/commands.h"
#include "cmd/optimize/batch.h"
#include "cmd/output/json.h"
#include "cmd/output/table.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// By exit status.
constexpr std::array<const char*, 4> kResults{"written", "failed a check", "bad input", "internal error"};

int64_t count_written(const std::vector<BatchEntry>& entries) {
  return std::ranges::count(entries, kExitDone, &BatchEntry::status);
}

// Nodes before and after, then bytes before and after.
using Figures = std::array<uint64_t, 4>;

std::vector<Cell> row_of(Cell name, const Figures& figures, Cell result) {
  return {std::move(name),          cat(figures[0]),          cat(figures[1]),
          format_bytes(figures[2]), format_bytes(figures[3]), std::move(result)};
}

}  // namespace

std::string batch_text(const std::vector<BatchEntry>& entries) {
  Table table{{{"model"}, {"nodes", true}, {"after", true}, {"size", true}, {"after", true}, {"result"}}};
  Figures totals{};
  for (const BatchEntry& entry : entries) {
    if (entry.status != kExitDone) {
      table.rows.push_back({entry.input, "", "", "", "", {kResults[static_cast<size_t>(entry.status)], Tone::kBad}});
      continue;
    }
    const Json summary = Json::parse(entry.summary_json);
    const Figures figures{summary["before"]["nodes"], summary["after"]["nodes"], summary["before"]["bytes"],
                          summary["after"]["bytes"]};
    std::ranges::transform(totals, figures, totals.begin(), std::plus());
    const char* result = summary.contains("verification") ? "verified and written" : "written";
    table.rows.push_back(row_of(entry.input, figures, {result, Tone::kGood}));
  }
  table.rows.push_back(row_of({"all written", Tone::kStrong}, totals, ""));
  return cat(render_text(table), "\nWrote ", count_written(entries), " of ", entries.size(),
             entries.size() == 1 ? " model.\n" : " models.\n");
}

std::string batch_json(const std::vector<BatchEntry>& entries) {
  Json models = Json::array();
  for (const BatchEntry& entry : entries) {
    Json model{{"input", entry.input}, {"output", entry.output}, {"status", entry.status}};
    if (entry.status != kExitDone) model["error"] = entry.error;
    if (!entry.summary_json.empty()) model["summary"] = Json::parse(entry.summary_json);
    models.push_back(std::move(model));
  }
  return render_json({{"format", 1},
                      {"written", count_written(entries)},
                      {"failed", std::ssize(entries) - count_written(entries)},
                      {"models", models}});
}

}  // namespace tensoropt
