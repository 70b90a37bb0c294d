// Whether two results agree.
#pragma once

#include <optional>
#include <string>

#include "ir/runtime/session.h"

namespace tensoropt {

// Floats agree if |a - b| <= atol + rtol * |a|. NaN agrees with NaN. Everything else must be equal.
struct Tolerance {
  // The default is 1e-4, or 2e-2 for half floats.
  std::optional<double> rtol;
  // The default is a tenth of the default rtol, times the largest magnitude in the reference, masks aside.
  std::optional<double> atol;
  // The model computes in half floats, whatever its outputs' types.
  bool half_precision = false;
  // Compare types and shapes alone.
  bool ignore_values = false;
  // For approximations: added to the default rtol and, times that magnitude or at least 1, to the default atol.
  double allowance = 0;
  // Unless rtol or atol is set: floats agree if the norm of their difference is at most this share of the reference's.
  std::optional<double> relative_l2;
  // For another backend's arithmetic: the default atol is at least this share of that largest magnitude.
  double of_largest = 0;
};

struct Difference {
  double absolute = 0;
  double relative = 0;
  std::string mismatch;  // empty if they agree
  // Of floats. Over several runs or members, the least.
  double cosine = 1;
  // The index of the element with the largest absolute error; empty if there is none.
  std::string place;
};

Difference compare_values(const RunValue& reference, const RunValue& candidate, const Tolerance& tolerance = {});

}  // namespace tensoropt
