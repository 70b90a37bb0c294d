// Whether a backend's results are right, rounding and near ties aside.
#pragma once

#include "backends/diagnose/specimen.h"

namespace tensoropt::diagnosis {

// An error may be this share of the output's largest value.
inline constexpr double kFloatShare = 1e-3;
inline constexpr double kHalfShare = 3e-2;
inline constexpr double kQuantizedShare = 6e-2;

struct Disagreement {
  // Empty if there is none.
  std::string text;
  // As a share of the output's largest value.
  double size = 0;
};

// `share` holds for a model of plain floats. `floor` is the least error that counts.
Disagreement disagreement(const Specimen& specimen, const std::vector<RunValue>& got, double share, double floor = 0);

}  // namespace tensoropt::diagnosis
