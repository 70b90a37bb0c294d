#include "cmd/output/verification.h"

#include <algorithm>
#include <cmath>

#include "cmd/output/json.h"
#include "cmd/output/table.h"
#include "support/text.h"

namespace tensoropt {

std::string verification_text(const Verification& verification) {
  if (verification.runs.empty())
    return verification.verdict == Verification::Verdict::kNotRun ? "Not verified.\n" : "The models differ.\n";
  Table table{{{"output"},
               {"worst absolute error", true},
               {"at"},
               {"worst relative error", true},
               {"cosine", true},
               {"verdict"}}};
  for (const Verification::Output& output : verification.outputs) {
    const Cell agrees = output.is_random ? Cell("equal, on the same noise", Tone::kGood) : Cell("equal", Tone::kGood);
    table.rows.push_back(
        {output.name, format_number(output.worst.absolute), output.worst.place, format_number(output.worst.relative),
         std::isnan(output.worst.cosine) ? "" : format_number(output.worst.cosine, 7),
         output.worst.mismatch.empty() ? agrees : Cell("differs: " + output.worst.mismatch, Tone::kBad)});
  }
  std::vector<std::string> labels = verification.runs;
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  const bool equal = verification.verdict == Verification::Verdict::kEqual;
  std::string notes;
  for (const std::string& note : verification.notes) notes += cat("Note: ", note, ".\n");
  return render_text(table) + notes +
         cat(equal ? "Verified" : "The models differ; tried", " in ", verification.runs.size(),
             verification.runs.size() == 1 ? " run: " : " runs: ", printable(join(labels, "; ")), ".\n");
}

Json verification_json(const Verification& verification) {
  constexpr std::array<std::string_view, 3> kVerdicts{"equal", "different", "not-run"};
  Json outputs = Json::array();
  for (const Verification::Output& output : verification.outputs) {
    outputs.push_back({{"name", output.name},
                       {"equal", output.worst.mismatch.empty()},
                       {"random", output.is_random},
                       {"absolute_error", output.worst.absolute},
                       {"relative_error", output.worst.relative},
                       {"cosine", output.worst.cosine},
                       {"place", output.worst.place.empty() ? Json() : Json::parse(output.worst.place)}});
  }
  return {{"format", 1},
          {"verdict", kVerdicts[static_cast<size_t>(verification.verdict)]},
          {"problem", verification.problem},
          {"runs", verification.runs},
          {"notes", verification.notes},
          {"outputs", outputs}};
}

}  // namespace tensoropt
