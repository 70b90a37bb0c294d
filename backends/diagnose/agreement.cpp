#include "backends/diagnose/agreement.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "backends/feeds.h"
#include "backends/seeded_noise.h"
#include "ir/node_queries.h"
#include "support/hash.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

using Slack = std::vector<std::vector<double>>;

double share_for(const Specimen& specimen, double share) {
  for_each_node(*specimen.model, [&](const Node& node) {
    const Value* result = node.optional_output(0);
    if (has_trait(node.op, kQuantization)) share = std::max(share, kQuantizedShare);
    if (result != nullptr && is_half(result->elem())) share = std::max(share, kHalfShare);
  });
  return share;
}

std::unordered_set<const Value*> random_values(Model& model) {
  std::unordered_set<const Value*> random;
  if (!has_noise(model)) return random;
  for (Node& node : model.graph.nodes()) {
    bool is_random = !is_deterministic(node);
    for_each_dependency(node, [&](const Value& value) { is_random |= random.contains(&value); });
    if (is_random) random.insert(node.outputs().begin(), node.outputs().end());
  }
  return random;
}

// Of the usual values: one -1e9 in a mask would excuse every error.
double scale_of(const std::vector<double>& values) {
  constexpr double kHighestMask = -1e4;
  double usual = 0;
  for (const double value : values)
    usual = std::isfinite(value) && value > kHighestMask ? std::max(usual, std::abs(value)) : usual;
  return usual;
}

// How far each element moves when the inputs move by the backend's rounding. A near tie then falls the other way.
Slack sensitivity(const Specimen& specimen, double rounding) {
  Slack slack(specimen.expected.size());
  for (int trial = 0; trial < 4 && specimen.model->functions.empty(); ++trial) {
    Feed shaken = specimen.inputs;
    for (auto& [name, input] : shaken) {
      if (!is_float(input.tensor.elem)) continue;
      std::vector<double> values = input.tensor.doubles();
      for (size_t i = 0; i < values.size(); ++i) {
        const bool goes_up = ((hash_combine(i, static_cast<uint64_t>(trial / 2)) * 0x9e3779b97f4a7c15ULL >> 63) != 0) ==
                             (trial % 2 == 0);
        // Whole numbers are exact in every backend.
        if (values[i] != std::floor(values[i])) values[i] *= 1 + (goes_up ? rounding : -rounding);
      }
      input.tensor = Tensor::from_doubles(input.tensor.elem, input.tensor.dims, values);
    }
    try {
      const std::vector<RunValue> results = reference_results(*specimen.model, shaken);
      for (size_t output = 0; output < results.size(); ++output) {
        const Tensor& wanted = specimen.expected[output].tensor;
        if (!is_number(wanted.elem) || results[output].tensor.dims != wanted.dims) continue;
        const std::vector<double> before = wanted.doubles();
        const std::vector<double> after = results[output].tensor.doubles();
        slack[output].resize(before.size());
        for (size_t i = 0; i < before.size(); ++i)
          slack[output][i] = std::fmax(slack[output][i], 2 * std::abs(after[i] - before[i]));
      }
    } catch (const RunError&) {
      break;
    }
  }
  return slack;
}

Disagreement compare(const Specimen& specimen, const std::vector<RunValue>& got, double share, double floor,
                     const Slack& slack) {
  const auto random = random_values(*specimen.model);
  for (size_t output = 0; output < specimen.expected.size(); ++output) {
    const Value& value = specimen.model->graph.output(output);
    const Tensor& wanted = specimen.expected[output].tensor;
    const Tensor result =
        as_meant({.tensor = wanted}, {.tensor = Tensor::from_bytes(ElemType::kUndefined, got[output].tensor.dims, {})})
            .tensor;
    if (result.dims != wanted.dims)
      return {cat("wrong shape: ", quote(value.name), " is [", join(result.dims, ","), "], not [",
                  join(wanted.dims, ","), ']'),
              HUGE_VAL};
    if (random.contains(&value) || wanted.same_value(got[output].tensor)) continue;
    if (!is_number(wanted.elem) || !is_number(got[output].tensor.elem))
      return {cat("wrong values: ", quote(value.name), " differs"), HUGE_VAL};
    const std::vector<double> a = wanted.doubles();
    const std::vector<double> b = got[output].tensor.doubles();
    const double scale = scale_of(a);
    const bool rounds = is_float(wanted.elem) ||
                        (share >= kQuantizedShare && bit_width(wanted.elem) == 8 && wanted.elem != ElemType::kBool);
    double worst = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      // A mask does its work as long as it is far below the rest.
      constexpr double kMask = -6e4;
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) ||
          (rounds && a[i] < kMask && b[i] < kMask && share >= kHalfShare))
        continue;
      const double error = std::isfinite(a[i] - b[i]) ? std::abs(a[i] - b[i]) : HUGE_VAL;
      const double allowed = (rounds ? share * std::max(scale, std::abs(a[i])) + std::max(floor, share / 1000) : 0) +
                             (output < slack.size() && i < slack[output].size() ? slack[output][i] : 0);
      if (error > allowed || error == HUGE_VAL) worst = std::max(worst, error);
    }
    if (worst > 0)
      return {cat("wrong values: ", quote(value.name),
                  absl::StrFormat(" is off by %.3g, where its largest value is %.3g", worst, scale)),
              worst / scale};
  }
  return {};
}

}  // namespace

Disagreement disagreement(const Specimen& specimen, const std::vector<RunValue>& got, double share, double floor) {
  const double own_share = share_for(specimen, share);
  Disagreement plain = compare(specimen, got, own_share, floor, {});
  // One node on exact inputs has no rounding to excuse it.
  if (!plain.text.starts_with("wrong values") || (specimen.nodes().size() == 1 && share < kHalfShare)) return plain;
  constexpr double kRoundingInShare = 1.0 / 100;
  return compare(specimen, got, own_share, floor, sensitivity(specimen, share * kRoundingInShare));
}

}  // namespace tensoropt::diagnosis
