#include "cmd/output/finding_json.h"
#include "cmd/report/outlook.h"
#include "cmd/report/report.h"

namespace tensoropt {
namespace {

void add_verdict(Json& json, Verdict verdict, const Provenance& provenance) {
  json["scalar"] = kVerdicts[static_cast<size_t>(verdict)];
  json["reason"] = provenance.reason;
  json["evidence"] = kEvidences[static_cast<size_t>(provenance.evidence)];
  json["source"] = provenance.source;
}

Json operator_json(const OperatorSupport& support) {
  Json json{{"op", support.op}};
  add_verdict(json, support.verdict, support.provenance);
  if (!support.native.empty()) json["native"] = support.native;
  json["absent"] = support.absent;
  json["operands"] = Json::array();
  for (const OperandSupport& operand : support.operands) {
    json["operands"].push_back({{"name", operand.name}, {"side", operand.is_output ? "output" : "input"}});
    add_verdict(json["operands"].back(), operand.verdict, operand.provenance);
  }
  return json;
}

void add_census(Json& target, const Census& census) {
  auto by_operator = census.by_operator();
  for (Json& json : target["operators"]) {
    const OperatorCounts& counts = by_operator[json["op"].get<std::string>()];
    json["nodes"] = counts.nodes;
    json["scalar_nodes"] = counts.scalar;
    json["broadcast_nodes"] = counts.broadcast;
    json["illegal_nodes"] = counts.illegal;
    json["outcomes"] = Json::object();
    for (const auto& [fate, count] : counts.fates) json["outcomes"][kFates[static_cast<size_t>(fate)]] = count;
  }
  Json nodes = Json::array();
  for (const NodeRecord& record : census.records) {
    if (!record.is_of_interest()) continue;
    nodes.push_back({{"op", record.op},
                     {"node", record.name},
                     {"touches_scalar", record.touches_scalar},
                     {"broadcasts", record.broadcasts},
                     {"violations", findings_json(record.findings)},
                     {"outcome", kFates[static_cast<size_t>(record.fate)]},
                     {"passes", record.passes}});
  }
  target["nodes"] = std::move(nodes);
  target["remaining"] = findings_json(census.remaining);
  target["unread_weights"] = census.unread_weights;
  target["runs"] = kOutlooks[static_cast<size_t>(outlook_of(census))];
  target["why"] = outlook_reason(census);
  target["partitions"] = {{"before", census.partitions}, {"after", census.partitions_after}};
}

}  // namespace

std::string report_json(const Report& report) {
  Json json{{"format", 1}};
  if (!report.model.empty()) json["model"] = report.model;
  for (const TargetReport& target : report.targets) {
    Json each{{"name", target.name}, {"description", target.description}, {"operators", Json::array()}};
    for (const OperatorSupport& support : target.operators) each["operators"].push_back(operator_json(support));
    if (target.census) add_census(each, *target.census);
    json["targets"].push_back(std::move(each));
  }
  return render_json(json);
}

}  // namespace tensoropt
