#include "ir/runtime/compare.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>

#include "ir/runtime/worst_figures.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string type_text(const Tensor& tensor) { return cat(tensor.elem, '[', join(tensor.dims, ","), ']'); }

std::string number_text(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.9g", value);
  return text.data();
}

constexpr double kNoCosine = std::numeric_limits<double>::quiet_NaN();

// Elements that are the same infinity, or both NaN, are left out.
double cosine_of(const std::vector<double>& wanted, const std::vector<double>& got) {
  // The square of a double may overflow one.
  long double product = 0;
  long double wanted_square = 0;
  long double got_square = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const long double a = wanted[i];
    const long double b = got[i];
    if ((std::isinf(a) && a == b) || (std::isnan(a) && std::isnan(b))) continue;
    product += a * b;
    wanted_square += a * a;
    got_square += b * b;
  }
  if (!std::isfinite(product)) return kNoCosine;
  if (wanted_square == 0 || got_square == 0) return wanted_square == got_square ? 1 : 0;
  return std::clamp(static_cast<double>(product / std::sqrt(wanted_square) / std::sqrt(got_square)), -1.0, 1.0);
}

Difference unlike(std::string mismatch) { return {.mismatch = std::move(mismatch), .cosine = kNoCosine}; }

// The largest magnitude, but for masks: one -1e9 among logits would excuse every error.
double scale_of(const std::vector<double>& values) {
  constexpr double kHighestMask = -1e4;
  constexpr double kGap = 1000;
  double usual = 0;
  double least_mask = HUGE_VAL;
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    largest = std::max(largest, std::abs(value));
    if (value <= kHighestMask) least_mask = std::min(least_mask, -value);
    if (value > kHighestMask) usual = std::max(usual, std::abs(value));
  }
  return usual > 0 && least_mask > kGap * usual ? usual : largest;
}

// Masks are held to their own size, and hide no error of the rest.
double relative_l2(const std::vector<double>& wanted, const std::vector<double>& got, double scale) {
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double weight = std::abs(wanted[i]) > scale ? scale / std::abs(wanted[i]) : 1;
    if (std::isfinite(wanted[i])) norm += std::pow(wanted[i] * weight, 2);
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) return HUGE_VAL;
    error += std::pow((wanted[i] - got[i]) * weight, 2);
  }
  return std::sqrt(error / (norm > 0 ? norm : 1));
}

Difference compare_numbers(const Tensor& reference, const Tensor& candidate, const Tolerance& tolerance) {
  const std::vector<double> wanted = reference.doubles();
  const std::vector<double> got = candidate.doubles();
  const bool rounds = is_float(reference.elem);
  const double usual = tolerance.half_precision || is_half(reference.elem) ? 2e-2 : 1e-4;
  const double rtol = rounds ? tolerance.rtol.value_or(usual + tolerance.allowance) : 0;
  const double scale = scale_of(wanted);
  const double atol = rounds ? tolerance.atol.value_or(std::max(usual / 10, tolerance.of_largest) * scale +
                                                       tolerance.allowance * std::max(scale, 1.0))
                             : 0;

  Difference difference{.cosine = cosine_of(wanted, got)};
  size_t furthest = 0;
  double worst_excess = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    const bool finite = std::isfinite(wanted[i]) && std::isfinite(got[i]);
    const double error = finite ? std::abs(wanted[i] - got[i]) : HUGE_VAL;
    if (error > difference.absolute) furthest = i;
    difference.absolute = std::max(difference.absolute, error);
    if (wanted[i] != 0)
      difference.relative = std::max(difference.relative, finite ? error / std::abs(wanted[i]) : HUGE_VAL);
    const double excess = finite ? error - atol - rtol * std::abs(wanted[i]) : HUGE_VAL;
    if (excess <= worst_excess) continue;
    worst_excess = excess;
    difference.mismatch = cat("element ", i, " was ", number_text(wanted[i]), " and is ", number_text(got[i]));
  }
  if (rounds && tolerance.relative_l2 && !tolerance.rtol && !tolerance.atol) {
    const double error = relative_l2(wanted, got, scale);
    const std::string worst = difference.mismatch.empty() ? "" : "; " + difference.mismatch;
    difference.mismatch = error <= *tolerance.relative_l2 + tolerance.allowance
                              ? ""
                              : cat("its relative L2 error is ", absl::StrFormat("%.3g", error), worst);
  }
  // Large integers can differ and still be one double.
  if (!rounds && difference.mismatch.empty()) difference.mismatch = "the values differ";
  if (difference.absolute > 0) difference.place = place_text(reference.dims, furthest);
  return difference;
}

}  // namespace

std::string place_text(const Ints& dims, uint64_t offset) {
  std::vector<uint64_t> index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; offset /= static_cast<uint64_t>(dims[axis]))
    index[axis] = offset % static_cast<uint64_t>(dims[axis]);
  return cat('[', join(index, ","), ']');
}

Difference compare_values(const RunValue& reference, const RunValue& candidate, const Tolerance& tolerance) {
  if (reference.kind != candidate.kind) return unlike("it is another kind of value");
  if (reference.members.size() != candidate.members.size()) {
    return unlike(cat("it had ", reference.members.size(), " members and has ", candidate.members.size()));
  }
  Difference worst;
  for (size_t i = 0; i < reference.members.size(); ++i) {
    Difference member = compare_values(reference.members[i], candidate.members[i], tolerance);
    if (!member.place.empty()) member.place.insert(1, cat(i, member.place == "[]" ? "" : ","));
    keep_worst_figures(worst, member);
    if (worst.mismatch.empty() && !member.mismatch.empty()) worst.mismatch = cat("member ", i, ": ", member.mismatch);
  }
  if (reference.kind != TypeKind::kTensor) return worst;
  const Tensor& wanted = reference.tensor;
  const Tensor& got = candidate.tensor;
  if (wanted.elem != got.elem || wanted.dims != got.dims)
    return unlike(cat("it was ", type_text(wanted), " and is ", type_text(got)));
  if (tolerance.ignore_values || wanted.same_value(got)) return {};
  return is_number(wanted.elem) ? compare_numbers(wanted, got, tolerance) : unlike("the values differ");
}

}  // namespace tensoropt
