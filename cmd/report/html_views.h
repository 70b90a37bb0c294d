// The parts of the report's page.
#pragma once

#include <functional>

#include "cmd/report/report.h"

namespace tensoropt {

// Where the model runs, and why. Each target must have a census.
std::string model_view(const Report& report);
// Which operators take scalars, with its filters.
std::string scalar_view(const Report& report);

// Its texts are raw.
struct MatrixCell {
  std::string_view colour;
  std::string word;
  std::string why;
  // The lines that are shown when it is selected.
  std::vector<std::string> details;
  std::string_view evidence;
};

// A row for each operator in view, and a column for each target.
std::string matrix_html(const Report& report, std::string_view id,
                        const std::function<MatrixCell(size_t target, const OperatorSupport&)>& cell_for);

}  // namespace tensoropt
