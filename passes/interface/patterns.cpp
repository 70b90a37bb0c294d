#include "passes/interface/patterns.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "passes/interface/lookup.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// How many edits the name needs to match.
size_t distance_from_pattern(std::string_view pattern, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char wanted : pattern) {
    if (wanted == '*') {
      std::partial_sum(row.begin(), row.end(), row.begin(), std::ranges::min);
      continue;
    }
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < name.size(); ++i) {
      const size_t replaced = diagonal + (wanted == '?' || wanted == name[i] ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({row[i] + 1, row[i + 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace

bool is_pattern(std::string_view text) { return text.find_first_of("*?") != std::string_view::npos; }

std::string nearest_names(std::string_view pattern, const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  constexpr size_t kLongestCompared = 256;
  const std::string wanted = lowercase(pattern.substr(0, kLongestCompared));
  std::set<std::pair<size_t, std::string_view>> nearest;
  for (const std::string& name : names) {
    nearest.emplace(distance_from_pattern(wanted, lowercase(name.substr(0, kLongestCompared))), name);
    if (nearest.size() > kShown) nearest.erase(std::prev(nearest.end()));
  }
  if (nearest.empty()) return "";
  std::vector<std::string> quoted;
  for (const auto& [distance, name] : nearest) quoted.push_back(quote(name));
  return cat("; the nearest ", quoted.size() == 1 ? "name is " : "names are ", join(quoted, ", "));
}

std::string suggestion_or_nearest(std::string_view wrong, const std::vector<std::string>& names) {
  const std::string suggested = is_pattern(wrong) ? "" : suggestion(wrong, names);
  return suggested.empty() ? nearest_names(wrong, names) : suggested;
}

std::vector<ChosenValue> choose_values(Model& model, std::string_view flag, const std::vector<std::string>& words) {
  std::unordered_map<std::string_view, Value*> by_name;
  Values results;
  for_each_value(model.graph, [&](Value& value) {
    by_name[value.name] = &value;
    if (value.producer() != nullptr && !value.data && !value.name.empty()) results.push_back(&value);
  });
  std::vector<ChosenValue> chosen;
  std::unordered_set<const Value*> seen;
  std::unordered_set<const Value*> named;
  for (const std::string& word : words) {
    if (by_name.contains(word) || !is_pattern(word)) {
      Value* value = by_name.contains(word) ? by_name.at(word) : &main_graph_value(model, flag, word);
      if (!named.insert(value).second) throw InputError(cat(flag, ": ", quote(word), " is given twice"));
      if (seen.insert(value).second) chosen.push_back({value, false});
      continue;
    }
    bool has_match = false;
    for (Value* value : results) {
      if (!matches_pattern(word, value->name)) continue;
      has_match = true;
      if (seen.insert(value).second) chosen.push_back({value, true});
    }
    if (has_match) continue;
    std::vector<std::string> names;
    for (const Value* value : results) names.push_back(value->name);
    throw InputError(cat(flag, ": no result of a node matches ", quote(word), nearest_names(word, names)));
  }
  return chosen;
}

}  // namespace tensoropt
