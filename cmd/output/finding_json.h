#pragma once

#include "cmd/output/json.h"
#include "passes/target/finding.h"

namespace tensoropt {

inline Json findings_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"kind", finding.kind},
                    {"blocking", finding.is_blocking},
                    {"op", finding.op},
                    {"node", finding.node},
                    {"reason", finding.reason},
                    {"remedy", finding.remedy}});
    if (!finding.effect.empty()) list.back()["effect"] = finding.effect;
  }
  return list;
}

}  // namespace tensoropt
