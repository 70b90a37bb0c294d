#include <array>

#include "cmd/optimize/summary.h"
#include "cmd/output/finding_json.h"
#include "cmd/output/partitions.h"
#include "cmd/output/verification.h"

namespace tensoropt {
namespace {

Json side_json(const Summary::Side& side, int64_t opset) {
  Json json{{"path", side.path},
            {"nodes", side.node_count()},
            {"bytes", side.bytes},
            {"opset", opset},
            {"operators", side.nodes}};
  add_partitions_json(json, side.partitions);
  return json;
}

}  // namespace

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
            {"unjudged", findings_json(result.unjudged)},
            {"approximations", Json::array()},
            {"warnings", summary.warnings},
            {"hints", result.hints},
            {"seconds", summary.seconds}};
  for (const auto& [caveat, used] : result.statistics.approximations)
    json["approximations"].push_back({{"op", caveat.first},
                                      {"nodes", used.nodes},
                                      {"caveat", caveat.second},
                                      {"bound", used.bound > 0 ? Json(used.bound) : Json()}});
  for (const Result::Retyped& each : result.retyped)
    json["retyped"].push_back(
        {{"name", each.name}, {"output", each.is_output}, {"from", to_string(each.from)}, {"to", to_string(each.to)}});
  for (const Result::Explanation& each : result.kept_float)
    json["kept_float"].push_back({{"op", each.op}, {"node", each.node}, {"reason", each.reason}});
  for (const Chain& chain : result.statistics.chains)
    json["legalized"].push_back({{"op", chain.op}, {"node", chain.node}, {"chain", chain.story}});
  for (const Result::Explanation& each : result.explanations)
    json["stayed"].push_back({{"op", each.op}, {"node", each.node}, {"reason", each.reason}});
  if (!result.statistics.seconds_by_pass.empty()) json["seconds_by_pass"] = result.statistics.seconds_by_pass;
  if (summary.verification) json["verification"] = verification_json(*summary.verification);
  if (const auto& culprit = summary.culprit) {
    json["verification"]["culprit"] = {
        {"rewrite", culprit->number}, {"pass", culprit->pass}, {"rule", culprit->rule}, {"node", culprit->node}};
  }
  return render_json(json);
}

}  // namespace tensoropt
