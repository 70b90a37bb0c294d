#include "cmd/options/config_file.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "passes/target/toml_text.h"
#include "support/errors.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

std::string normal_form(std::string_view key) {
  std::string name = lowercase(trim(key));
  std::ranges::replace(name, '_', '-');
  return name;
}

bool is_settable(const Option& option) { return !option.is_positional && option.name != "config"; }

const Option* find_option(const CommandOptions& command, const std::string& name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found != command.options.end() && is_settable(*found) ? &*found : nullptr;
}

// A value as it would be typed; a list of lists keeps its brackets.
std::optional<std::string> as_typed(const toml::node& node, bool is_inner = false) {
  if (const auto text = node.value_exact<std::string>()) return text;
  if (const auto truth = node.value_exact<bool>()) return *truth ? "true" : "false";
  if (const auto whole = node.value_exact<int64_t>()) return cat(*whole);
  if (const auto number = node.value_exact<double>()) {
    std::array<char, 32> digits{};
    return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), *number).ptr);
  }
  if (!node.is_array()) return std::nullopt;
  Texts items;
  bool has_brackets = is_inner;
  for (const toml::node& item : *node.as_array()) {
    const auto text = as_typed(item, true);
    if (!text) return std::nullopt;
    items.push_back(*text);
    has_brackets |= item.is_array();
  }
  return has_brackets ? cat('[', join(items, ","), ']') : join(items, ",");
}

// The names that values such as "batch=1,seq=8" speak of.
Texts names_in(const Option& option, const std::string& value) {
  Texts names = option.takes_commas ? split(value, ',') : Texts{value};
  for (std::string& name : names) name = std::string(trim(name.substr(0, name.rfind(option.name_separator))));
  return names;
}

class ConfigFile {
 public:
  struct Setting {
    const Option* option;
    const toml::node* node;
    Texts values;
  };

  ConfigFile(std::string path, const std::vector<CommandOptions>& all) : path_(std::move(path)), all_(all) {
    root_ = parse_toml(read_settings_file(path_), path_);
    const toml::node* profile_key = root_["ops"].is_table() ? root_.get("ops") : root_.get("extends");
    if (profile_key != nullptr) fail(*profile_key, "this belongs in a target's profile, which goes to --target");
  }

  [[noreturn]] void fail(const toml::node& node, std::string_view problem) const {
    throw InputError(cat(printable(path_), ':', node.source().begin.line, ": ", problem));
  }

  // Those of the command's table, and then those of the top.
  std::vector<Setting> settings_for(const CommandOptions& command) const {
    std::vector<Setting> own;
    std::vector<Setting> shared;
    for (const auto& [name, node] : entries_of(root_)) {
      if (is_command_table(name, *node)) {
        if (name == command.command) own = settings_in(*node->as_table(), command);
        continue;
      }
      check_shared(name, *node);
      const Option* option = find_option(command, name);
      if (option != nullptr && option->is_shared) shared.push_back({option, node, values_of(*option, *node)});
    }
    std::erase_if(shared, [&](const Setting& setting) {
      return std::ranges::any_of(own,
                                 [&](const Setting& other) { return other.option->name == setting.option->rival; });
    });
    own.insert(own.end(), shared.begin(), shared.end());
    return own;
  }

  // A path starts from the file's folder, so that the file means the same from anywhere.
  std::string located(const Setting& setting, const std::string& value) const {
    const Option& option = *setting.option;
    if (option.path == Option::Path::kNone || value == "-") return value;
    const Texts words = option.words ? option.words() : Texts{};
    if (std::ranges::count(words, normal_form(value)) > 0) return value;
    const char* home = std::getenv("HOME");
    const std::string path = value.starts_with("~/") && home != nullptr
                                 ? cat(home, value.substr(1))
                                 : ((is_stream(path_) ? fs::path() : fs::path(path_).parent_path()) / value).string();
    std::error_code ignored;
    if (option.words && !fs::exists(path, ignored))
      fail(*setting.node,
           cat("there is no ", option.name, ' ', quote(value), " and no file ", quote(path), suggestion(value, words)));
    return path;
  }

 private:
  std::map<std::string, const toml::node*> entries_of(const toml::table& table) const {
    std::map<std::string, const toml::node*> entries;
    for (const auto& [key, node] : table) {
      if (!entries.emplace(normal_form(key.str()), &node).second)
        fail(node, cat(quote(normal_form(key.str())), " is set twice, in two spellings"));
    }
    return entries;
  }

  bool is_command_table(const std::string& name, const toml::node& node) const {
    return node.is_table() && std::ranges::count(all_, name, &CommandOptions::command) > 0;
  }

  // "[optimize] or [report]"
  std::string tables_with(const std::string& name) const {
    Texts tables;
    for (const CommandOptions& command : all_) {
      if (find_option(command, name) != nullptr) tables.push_back(cat('[', command.command, ']'));
    }
    return join(tables, " or ");
  }

  void check_shared(const std::string& name, const toml::node& node) const {
    Texts known;
    for (const CommandOptions& command : all_) {
      if (node.is_table()) known.push_back(command.command);
      for (const Option& option : command.options) {
        if (!is_settable(option)) continue;
        if (option.name == name && option.is_shared) return;
        if (!node.is_table() || option.name_separator != 0) known.push_back(option.name);
      }
    }
    if (const std::string tables = tables_with(name); !tables.empty())
      fail(node, cat(quote(name), " means something else to each command; move it under ", tables));
    std::ranges::sort(known);
    known.erase(std::unique(known.begin(), known.end()), known.end());
    const std::string hint = suggestion(name, known);
    fail(node, cat("unknown ", node.is_table() ? "table " : "key ", quote(name),
                   hint.empty() ? "; the keys are the long options of --help" : hint));
  }

  std::vector<Setting> settings_in(const toml::table& table, const CommandOptions& command) const {
    std::vector<Setting> settings;
    for (const auto& [name, node] : entries_of(table)) {
      if (const Option* option = find_option(command, name)) {
        settings.push_back({option, node, values_of(*option, *node)});
        continue;
      }
      Texts known;
      for (const Option& option : command.options) {
        if (is_settable(option)) known.push_back(option.name);
      }
      const std::string tables = tables_with(name);
      fail(*node, cat('[', command.command, "] has no key ", quote(name),
                      tables.empty() ? suggestion(name, known) : "; move it under " + tables));
    }
    return settings;
  }

  Texts values_of(const Option& option, const toml::node& node) const {
    const auto require = [&](bool holds, std::string_view expected) {
      if (!holds) fail(node, cat(quote(option.name), " must be ", expected));
    };
    using enum Option::Type;
    if (option.type == kList) return list_of(option, node);
    if (option.type == kFlag) require(node.is_boolean(), "true or false, without quotes");
    if (option.type == kInteger) require(node.is_integer(), "a whole number, without quotes");
    if (option.type == kNumber) require(node.is_number(), "a number, without quotes");
    if (option.type == kText) {
      const bool is_size = option.placeholder == "SIZE" && node.is_integer();
      require(is_size || !node.value_or(std::string()).empty(), "one piece of text in quotes, and not empty");
    }
    return {*as_typed(node)};
  }

  Texts list_of(const Option& option, const toml::node& node) const {
    Texts values;
    const auto add = [&](const toml::node& item) {
      const std::string text = item.value_or(std::string());
      if (text.empty())
        fail(item, cat(quote(option.name), " must be ", option.name_separator != 0 ? "a table by name, " : "",
                       "text in quotes, or a list of such; text cannot be empty"));
      for (const std::string& part : option.takes_commas ? split(text, ',') : Texts{text}) values.push_back(part);
    };
    if (node.is_table() && option.name_separator != 0) {
      add_named(option, *node.as_table(), "", values);
    } else if (node.is_array()) {
      std::ranges::for_each(*node.as_array(), add);
    } else {
      add(node);
    }
    if (values.empty() && !option.empty_list.empty()) values.push_back(option.empty_list);
    return values;
  }

  // TOML reads a bare name such as input.1 as a table within a table.
  void add_named(const Option& option, const toml::table& table, const std::string& prefix, Texts& values) const {
    for (const auto& [key, node] : table) {
      const std::string name = cat(prefix, key.str());
      if (node.is_table()) {
        add_named(option, *node.as_table(), name + '.', values);
        continue;
      }
      const auto text = as_typed(node);
      if (option.takes_commas && !node.is_integer())
        fail(node, cat(quote(name), " in ", quote(option.name), " must be a whole number, without quotes"));
      if (!text) fail(node, cat(quote(name), " in ", quote(option.name), " must be a number, text or a list"));
      values.push_back(cat(name, option.name_separator, *text));
    }
  }

  std::string path_;
  const std::vector<CommandOptions>& all_;
  toml::table root_;
};

}  // namespace

std::set<std::string> apply_config_file(const std::string& path, const CommandOptions& running,
                                        const std::map<std::string, Texts>& typed,
                                        const std::vector<CommandOptions>& all) {
  const ConfigFile file(path, all);
  // An unknown key or a wrong type shows at once, whichever command it is meant for.
  for (const CommandOptions& command : all) file.settings_for(command);

  std::map<std::string, Texts> given = typed;
  std::set<std::string> configured;
  for (const ConfigFile::Setting& setting : file.settings_for(running)) {
    const Option& option = *setting.option;
    if (typed.contains(option.rival) || (given.contains(option.name) && option.name_separator == 0)) continue;
    Texts& values = given[option.name];
    std::set<std::string> overridden;
    for (const std::string& value : values) {
      for (const std::string& name : names_in(option, value)) overridden.insert(name);
    }
    for (const std::string& written : setting.values) {
      if (trim(written).empty() || overridden.contains(names_in(option, written).front())) continue;
      values.push_back(file.located(setting, written));
      try {
        option.take(values.back());
      } catch (const InputError& error) {
        file.fail(*setting.node, error.what());
      }
    }
    configured.insert(option.name);
  }
  return configured;
}

}  // namespace tensoropt
