// A report as headed tables, which the formats for reading share.
#pragma once

#include "cmd/output/section.h"
#include "cmd/report/report.h"

namespace tensoropt {

std::vector<Section> sections_of(const Report& report);
// For a target that has a census.
std::vector<Section> model_sections(const TargetReport& target, const std::string& model, bool every_node);

// The verdict, or "absent" for an operator that the target lacks.
Cell verdict_cell(const OperatorSupport& support);
// "2 removed, 1 stays illegal"
std::string fates_text(const OperatorCounts& counts);

}  // namespace tensoropt
