// What `tensoropt report` found, and its formats.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cmd/report/census.h"
#include "passes/target/scalar_support.h"

namespace tensoropt {

struct TargetReport {
  std::string name;
  std::string description;
  // The same operators, in the same order, for every target.
  std::vector<OperatorSupport> operators;
  // With a model.
  std::optional<Census> census;
};

struct Report {
  std::string model;  // empty if there is none
  std::vector<TargetReport> targets;
  // No target was named, so the formats for reading give only the matrix.
  bool is_overview = false;
  // If not, text and Markdown let the first node with a problem stand for those like it.
  bool lists_every_node = false;
};

std::string report_text(const Report& report, bool may_colour);
std::string report_markdown(const Report& report);
std::string report_csv(const Report& report);
std::string report_json(const Report& report);
std::string report_html(const Report& report);

}  // namespace tensoropt
