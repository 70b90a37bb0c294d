#include "ir/shapes/input_bounds.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Terms and the comparisons between them, in turn.
std::vector<std::string_view> chain_of(std::string_view text) {
  std::vector<std::string_view> parts;
  for (bool is_term = true; !text.empty(); is_term = !is_term) {
    const size_t end = std::min(is_term ? text.find_first_of("<>=") : text.find_first_not_of("<>="), text.size());
    parts.push_back(trim(text.substr(0, end)));
    text.remove_prefix(end);
  }
  return parts;
}

}  // namespace

bool assume_of_values(Model& model, const std::string& text) {
  const std::vector<std::string_view> parts = chain_of(text);
  if (parts.size() != 3 && parts.size() != 5) return false;
  double number = 0;
  const size_t place = absl::SimpleAtod(parts[0], &number) ? 2 : 0;
  const auto input = std::ranges::find(model.graph.inputs(), parts[place], &Value::name);
  if (input == model.graph.inputs().end() || model.dims->find(parts[place]) || (parts.size() == 5 && place != 2))
    return false;
  auto& [low, high] = model.input_bounds.try_emplace((*input)->name, -HUGE_VAL, HUGE_VAL).first->second;
  for (size_t at = 1; at < parts.size(); at += 2) {
    const std::string_view sign = parts[at];
    const bool is_equality = sign == "==" || sign == "=";
    if (!absl::SimpleAtod(parts[at < place ? at - 1 : at + 1], &number) || std::isnan(number)) return false;
    if (!is_equality && sign != "<" && sign != "<=" && sign != ">" && sign != ">=") return false;
    const bool is_upper = (sign[0] == '<') == (at > place);
    const bool excludes = !is_equality && sign.size() == 1;
    const bool counts = !is_float((*input)->elem());
    if (is_equality || is_upper)
      high = std::min(high, counts ? (excludes ? std::ceil(number) - 1 : std::floor(number)) : number);
    if (is_equality || !is_upper)
      low = std::max(low, counts ? (excludes ? std::floor(number) + 1 : std::ceil(number)) : number);
  }
  if (low > high) throw InputError(cat("--assume ", quote(text), " can never hold"));
  return true;
}

}  // namespace tensoropt
