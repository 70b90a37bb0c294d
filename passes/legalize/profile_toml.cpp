// Reads the format that docs/profiles.md describes.
#include <algorithm>
#include <filesystem>

#include "ir/text.h"
#include "passes/legalize/profile_readers.h"
#include "passes/toml_text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

std::string qualified_name(const Schema& schema) {
  return schema.domain.empty() ? std::string(schema.name) : cat(schema.domain, '.', schema.name);
}

std::vector<std::string> operand_names(std::span<const Schema> history) {
  if (history.empty()) return {"input0", "output0"};
  std::vector<std::string> names;
  for (const auto operands : {history.back().inputs, history.back().outputs}) {
    for (const OperandSchema& operand : operands) names.emplace_back(operand.name);
  }
  return names;
}

std::optional<Operand> operand_by_position(const std::string& wanted, std::span<const Schema> history) {
  const bool is_output = wanted.starts_with("output");
  int64_t number = 0;
  if ((!is_output && !wanted.starts_with("input")) || !parse_integer(wanted.substr(is_output ? 6 : 5), number) ||
      number < 0)
    return std::nullopt;
  const auto index = static_cast<size_t>(number);
  const auto has_it = [&](const Schema& schema) {
    return (is_output ? schema.output(index) : schema.input(index)) != nullptr;
  };
  if (!history.empty() && std::ranges::none_of(history, has_it)) return std::nullopt;
  return Operand{index, is_output};
}

class ProfileReader {
 public:
  ProfileReader(std::string path, const BaseLoader& load_base) : path_(std::move(path)), load_base_(load_base) {}

  Profile read(std::string_view text) {
    const toml::table table = parse_toml(text, path_);
    Profile profile = base_of(table);
    profile.name = fs::path(path_).stem();
    profile.description.clear();
    provenance_ = read_provenance(table, {});
    if (speaks_of_scalars(table) || find_key(table, "unlisted") != nullptr) profile.provenance = provenance_;
    provenance_.reason.clear();
    for (const auto& [key, node] : table) read_profile_key(lowercase(key.str()), node, profile);
    apply_limits(table, profile.limits);
    return profile;
  }

 private:
  inline static const std::vector<std::string> kLimitKeys{
      "scalar",           "min_rank",          "max_rank",         "broadcast", "constant_broadcast", "column_vectors",
      "single_broadcast", "channel_broadcast", "vector_broadcast", "types",     "constant",           "empty"};
  inline static const std::vector<std::string> kProvenanceKeys{"evidence", "source", "reason"};
  inline static const std::vector<std::string> kProfileKeys{
      "format", "name", "description", "extends", "wrap", "scalar_io", "static_shapes", "max_opset", "unlisted", "ops"};

  [[noreturn]] void fail(const toml::node& node, std::string_view problem) const {
    throw InputError(cat(printable(path_), ':', node.source().begin.line, ": ", problem));
  }

  [[noreturn]] void unknown_key(const std::string& key, const toml::node& node, std::vector<std::string> others) const {
    if (std::ranges::count(kProfileKeys, key) > 0 && key != "wrap")
      fail(node, cat(quote(key), " is a key of the whole profile; move it above the first [table]"));
    others.insert(others.end(), kLimitKeys.begin(), kLimitKeys.end());
    others.insert(others.end(), kProvenanceKeys.begin(), kProvenanceKeys.end());
    fail(node, cat("unknown key ", quote(key), suggestion(key, others)));
  }

  template <typename T>
  T value(const toml::node& node, std::string_view key, std::string_view expected) const {
    const auto found = node.value_exact<T>();
    if (!found) fail(node, cat(quote(key), " must be ", expected));
    return *found;
  }
  std::string text(const toml::node& node, std::string_view key) const {
    return value<std::string>(node, key, "text in quotes");
  }
  bool flag(const toml::node& node, std::string_view key) const {
    return value<bool>(node, key, "true or false, without quotes");
  }

  int64_t count(const toml::node& node, std::string_view key) const {
    const auto number = value<int64_t>(node, key, "a whole number, without quotes");
    if (number < 0) fail(node, cat(quote(key), " cannot be negative"));
    return number;
  }

  const toml::table& table_of(const toml::node& node, std::string_view key) const {
    if (!node.is_table()) fail(node, cat(quote(key), " must be a table, as in [ops.Relu]"));
    return *node.as_table();
  }

  template <typename Enum, size_t kCount>
  Enum choice(const toml::node& node, std::string_view key, const std::array<std::string_view, kCount>& names) const {
    std::string word = node.is_boolean() ? (flag(node, key) ? "true" : "false") : lowercase(trim(text(node, key)));
    std::ranges::replace(word, '_', '-');
    const auto found = std::ranges::find(names, word);
    if (found == names.end())
      fail(node, cat(quote(key), " cannot be ", quote(word), suggestion(word, {names.begin(), names.end()})));
    return static_cast<Enum>(found - names.begin());
  }

  static const toml::node* find_key(const toml::table& table, std::string_view wanted) {
    for (const auto& [key, node] : table) {
      if (lowercase(key.str()) == wanted) return &node;
    }
    return nullptr;
  }

  // Provenance is that of the fact which reports show, so a table that adds another limit leaves it alone.
  static bool speaks_of_scalars(const toml::table& table) {
    return find_key(table, "scalar") != nullptr || find_key(table, "min_rank") != nullptr;
  }

  Profile base_of(const toml::table& table) const {
    if (const toml::node* format = find_key(table, "format"); format != nullptr && count(*format, "format") != 1) {
      fail(*format, "this release reads only format = 1; a newer tensoropt may read this file");
    }
    const toml::node* extends = find_key(table, "extends");
    if (extends == nullptr) return load_base_("onnx");
    const std::string base = text(*extends, "extends");
    try {
      return load_base_(base);
    } catch (const NoSuchProfile& error) {
      fail(*extends, error.what());
    }
  }

  Provenance read_provenance(const toml::table& table, Provenance inherited) const {
    if (const toml::node* node = find_key(table, "evidence"))
      inherited.evidence = choice<Evidence>(*node, "evidence", kEvidences);
    if (const toml::node* node = find_key(table, "source")) inherited.source = text(*node, "source");
    if (const toml::node* node = find_key(table, "reason")) inherited.reason = text(*node, "reason");
    return inherited;
  }

  uint32_t types(const toml::node& node) const {
    if (!node.is_array()) fail(node, R"('types' must be a list, as in ["float", "int64"])");
    uint32_t mask = 0;
    for (const toml::node& item : *node.as_array()) {
      const std::string name = lowercase(trim(text(item, "types")));
      const auto type = parse_elem_type(name);
      std::vector<std::string> names;
      for (int code = 1; !type && code < kElemTypeCount; ++code)
        names.push_back(to_string(static_cast<ElemType>(code)));
      if (!type) fail(item, cat("there is no element type ", quote(name), suggestion(name, names)));
      mask |= type_bit(*type);
    }
    return mask;
  }

  static bool is_limit_or_provenance(const std::string& key) {
    return std::ranges::count(kLimitKeys, key) + std::ranges::count(kProvenanceKeys, key) > 0;
  }

  // All of a table's limits at once, so that their order cannot matter.
  void apply_limits(const toml::table& table, Limits& limits) const {
    Limits stated;
    for (const auto& [written_key, node] : table) {
      const std::string key = lowercase(written_key.str());
      if (key == "scalar") stated.scalar = choice<ScalarSupport>(node, key, kScalarSupports);
      if (key == "min_rank") stated.min_rank = count(node, key);
      if (key == "max_rank") stated.max_rank = count(node, key);
      if (key == "broadcast") stated.broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
      if (key == "constant_broadcast") stated.constant_broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
      if (key == "single_broadcast") stated.single_broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
      if (key == "channel_broadcast") stated.channel_broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
      if (key == "vector_broadcast") stated.vector_broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
      if (key == "types") stated.types = types(node);
      if (key == "constant") stated.constant = flag(node, key);
      if (key == "empty") stated.empty = flag(node, key);
      if (key == "column_vectors") stated.column_vectors = flag(node, key);
    }
    limits.override_with(stated);
    if (limits.min_rank.value_or(0) > limits.max_rank.value_or(INT64_MAX)) {
      fail(*find_key(table, stated.min_rank ? "min_rank" : "max_rank"),
           cat("min_rank (", *limits.min_rank, ") is above max_rank (", *limits.max_rank, ')'));
    }
  }

  // Its proper spelling, and its versions if it is a standard operator.
  std::pair<std::string, std::span<const Schema>> find_operator(const std::string& written,
                                                                const toml::node& node) const {
    if (const auto history = schema_history("", written); !history.empty()) return {written, history};
    const std::string wanted = lowercase(trim(written));
    std::vector<std::string> names;
    for (const Schema& schema : all_schemas()) {
      names.push_back(qualified_name(schema));
      if (lowercase(names.back()) == wanted || "ai.onnx." + lowercase(names.back()) == wanted)
        return {names.back(), schema_history(schema.domain, schema.name)};
    }
    if (wanted.find('.') != std::string::npos && !wanted.starts_with("ai.onnx.")) return {written, {}};
    fail(node, cat("ONNX has no operator ", quote(written), suggestion(written, names)));
  }

  void read_operands(const toml::table& table, std::span<const Schema> history, const Provenance& inherited,
                     OperatorProfile& entry) const {
    for (const auto& [name, node] : table) {
      const std::optional<Operand> position = find_operand(name.str(), history);
      if (!position)
        fail(node,
             cat("the operator has no operand ", quote(name.str()), suggestion(name.str(), operand_names(history))));
      const auto [found, is_new] = entry.operands.try_emplace(*position);
      OperandProfile& operand = found->second;
      const toml::table& keys = table_of(node, name.str());
      const Provenance provenance = read_provenance(keys, inherited);
      if (is_new || speaks_of_scalars(keys)) operand.provenance = provenance;
      for (const auto& [key, item] : keys) {
        if (!is_limit_or_provenance(lowercase(key.str()))) unknown_key(lowercase(key.str()), item, {});
      }
      apply_limits(keys, operand.limits);
    }
  }

  void read_operator(const std::string& written, const toml::table& table, Profile& profile) const {
    const auto [name, history] = find_operator(written, table);
    const auto [found, is_new] = profile.operators.try_emplace(name);
    OperatorProfile& entry = found->second;
    const Provenance provenance = read_provenance(table, provenance_);
    if (is_new || speaks_of_scalars(table) || find_key(table, "absent") != nullptr) entry.provenance = provenance;
    for (const auto& [written_key, node] : table) {
      const std::string key = lowercase(written_key.str());
      if (key == "absent") {
        entry.absent = flag(node, key);
      } else if (key == "wrap") {
        entry.wrap = choice<WrapStyle>(node, key, kWrapStyles);
      } else if (key == "native") {
        entry.native = text(node, key);
      } else if (key == "operands") {
        read_operands(table_of(node, key), history, provenance, entry);
      } else if (!is_limit_or_provenance(key)) {
        unknown_key(key, node, {"absent", "wrap", "native", "operands"});
      }
    }
    apply_limits(table, entry.limits);
  }

  void read_profile_key(const std::string& key, const toml::node& node, Profile& profile) const {
    if (key == "name" || key == "description") {
      (key == "name" ? profile.name : profile.description) = text(node, key);
    } else if (key == "wrap") {
      profile.wrap = choice<WrapStyle>(node, key, kWrapStyles);
    } else if (key == "scalar_io" || key == "static_shapes") {
      (key == "scalar_io" ? profile.scalar_io : profile.static_shapes) = flag(node, key);
    } else if (key == "max_opset") {
      profile.max_opset = count(node, key);
    } else if (key == "unlisted") {
      profile.unlisted = choice<Unlisted>(node, key, kUnlisteds);
    } else if (key == "ops") {
      for (const auto& [name, entry] : table_of(node, key))
        read_operator(std::string(name.str()), table_of(entry, name.str()), profile);
    } else if (key != "format" && key != "extends" && !is_limit_or_provenance(key)) {
      unknown_key(key, node, kProfileKeys);
    }
  }

  std::string path_;
  const BaseLoader& load_base_;
  Provenance provenance_;
};

}  // namespace

std::optional<Operand> find_operand(std::string_view written, std::span<const Schema> history) {
  const std::string wanted = lowercase(trim(written));
  for (const bool exact : {true, false}) {
    for (auto schema = history.rbegin(); schema != history.rend(); ++schema) {
      for (const bool is_output : {false, true}) {
        const auto operands = is_output ? schema->outputs : schema->inputs;
        for (size_t i = 0; i < operands.size(); ++i) {
          if (exact ? operands[i].name == written : lowercase(operands[i].name) == wanted) return Operand{i, is_output};
        }
      }
    }
  }
  return operand_by_position(wanted, history);
}

Profile read_toml_profile(std::string_view text, const std::string& path, const BaseLoader& load_base) {
  return ProfileReader(path, load_base).read(text);
}

}  // namespace tensoropt
