#include "passes/interface/rename.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "passes/interface/lookup.h"
#include "passes/interface/patterns.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using ValuesByName = std::unordered_map<std::string_view, Value*>;

struct Rename {
  Value* value;
  std::string name;
};

// "a=b,c=d" is two, but a name may hold a comma.
std::vector<std::string> items_of(const std::string& text) {
  const std::vector<std::string> parts = split(text, ',');
  const auto is_pair = [](const std::string& part) { return part.find('=') != std::string::npos; };
  return std::ranges::all_of(parts, is_pair) ? parts : std::vector{text};
}

// The old name may hold a '=' too.
Rename read_rename(Model& model, const ValuesByName& values, std::string_view text) {
  size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || equals == 0 || trim(text.substr(equals + 1)).empty())
    throw InputError(cat("--rename needs the form OLD=NEW, not ", quote(text)));
  while (!values.contains(text.substr(0, equals)) && equals != text.find('=')) equals = text.rfind('=', equals - 1);
  const std::string_view old = text.substr(0, equals);
  return {values.contains(old) ? values.at(old) : &main_graph_value(model, "--rename", trim(old)),
          std::string(trim(text.substr(equals + 1)))};
}

std::string role_of(const Value& value) {
  if (value.graph().parent() != nullptr) return "a value inside " + describe(*value.graph().parent());
  if (value.is_output()) return "an output";
  if (value.producer() != nullptr) return "a result of the " + describe(*value.producer());
  return value.is_input ? "an input" : "a weight";
}

void refuse_clashes(Model& model, const std::vector<Rename>& renames) {
  std::unordered_set<const Value*> renamed;
  std::unordered_map<std::string_view, const Value*> claims;
  for (const auto& [value, name] : renames) {
    if (!renamed.insert(value).second) throw InputError(cat("--rename: ", quote(value->name), " is given twice"));
    if (const Value* rival = claims.emplace(name, value).first->second; rival != value) {
      throw InputError(
          cat("--rename: ", quote(rival->name), " and ", quote(value->name), " cannot both be named ", quote(name)));
    }
  }
  const Value* holder = nullptr;
  std::vector<std::string> names;
  for_each_graph(model.graph, [&](Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (renamed.contains(&value) || value.name.empty()) return;
      names.push_back(value.name);
      if (holder == nullptr && claims.contains(value.name)) holder = &value;
    });
  });
  if (holder == nullptr) return;
  throw InputError(cat("--rename: ", quote(claims.at(holder->name)->name), " cannot be named ", quote(holder->name),
                       ", which already is ", role_of(*holder), "; choose a free name, or rename that one too",
                       nearest_names(holder->name, names)));
}

}  // namespace

void rename_values(Model& model, const std::vector<std::string>& renames) {
  ValuesByName values;
  for_each_value(model.graph, [&](Value& value) { values[value.name] = &value; });
  std::vector<Rename> planned;
  for (const std::string& text : renames) {
    for (const std::string& item : items_of(text)) planned.push_back(read_rename(model, values, item));
  }
  refuse_clashes(model, planned);
  for (const auto& [value, name] : planned) {
    if (value->is_pinned && value->name != name) {
      throw InputError(cat("--rename: an annotation, a sharding spec or a training graph refers to ",
                           quote(value->name), " by that name"));
    }
    value->name = name;
    if (value->declared) value->declared->name = name;
  }
}

}  // namespace tensoropt
