#include <array>

#include "cmd/finding_json.h"
#include "cmd/summary.h"

namespace tensoropt {
namespace {

Json side_json(const Summary::Side& side, int64_t opset) {
  return {{"path", side.path},
          {"nodes", side.node_count()},
          {"bytes", side.bytes},
          {"opset", opset},
          {"operators", side.nodes}};
}

Json verification_object(const Verification& verification) {
  constexpr std::array<std::string_view, 3> kVerdicts{"equal", "different", "not-run"};
  Json outputs = Json::array();
  for (const Verification::Output& output : verification.outputs) {
    outputs.push_back({{"name", output.name},
                       {"equal", output.worst.mismatch.empty()},
                       {"random", output.is_random},
                       {"absolute_error", output.worst.absolute},
                       {"relative_error", output.worst.relative}});
  }
  return {{"format", 1},
          {"verdict", kVerdicts[static_cast<size_t>(verification.verdict)]},
          {"problem", verification.problem},
          {"runs", verification.runs},
          {"outputs", outputs}};
}

}  // namespace

std::string verification_json(const Verification& verification) {
  return render_json(verification_object(verification));
}

std::string summary_json(const Summary& summary) {
  const Result& result = summary.result;
  Json json{{"format", 1},
            {"target", summary.target},
            {"written", summary.is_written},
            {"before", side_json(summary.before, result.opset_before)},
            {"after", side_json(summary.after, result.opset_after)},
            {"data_file", summary.data_file},
            {"rewrites", result.statistics.by_pass},
            {"rules", result.statistics.by_rule},
            {"lifted", result.lifted},
            {"violations", findings_json(result.findings)},
            {"warnings", summary.warnings},
            {"seconds", summary.seconds}};
  for (const Result::Explanation& each : result.explanations)
    json["stayed"].push_back({{"op", each.op}, {"node", each.node}, {"reason", each.reason}});
  if (!result.statistics.seconds_by_pass.empty()) json["seconds_by_pass"] = result.statistics.seconds_by_pass;
  if (summary.verification) json["verification"] = verification_object(*summary.verification);
  if (const auto& culprit = summary.culprit) {
    json["verification"]["culprit"] = {
        {"rewrite", culprit->number}, {"pass", culprit->pass}, {"rule", culprit->rule}, {"node", culprit->node}};
  }
  return render_json(json);
}

}  // namespace tensoropt
