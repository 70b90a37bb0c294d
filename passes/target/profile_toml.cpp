// Reads the format that docs/profiles.md describes.
#include <algorithm>
#include <filesystem>

#include "passes/target/profile_fields.h"
#include "passes/target/profile_readers.h"
#include "passes/target/toml_text.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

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

class ProfileReader : ProfileFields {
 public:
  ProfileReader(std::string path, const BaseLoader& load_base)
      : ProfileFields(std::move(path)), load_base_(load_base) {}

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
      "format",          "name",           "description",   "extends",     "wrap",
      "scalar_io",       "static_shapes",  "max_opset",     "unlisted",    "ops",
      "min_opset",       "max_ir_version", "functions",     "subgraphs",   "stored_shapes",
      "dim_expressions", "io_types",       "unused_inputs", "fusing_opset"};

  [[noreturn]] void unknown_key(const std::string& key, const toml::node& node, std::vector<std::string> others) const {
    if (std::ranges::count(kProfileKeys, key) > 0 && key != "wrap")
      fail(node, cat(quote(key), " is a key of the whole profile; move it above the first [table]"));
    others.insert(others.end(), kLimitKeys.begin(), kLimitKeys.end());
    others.insert(others.end(), kProvenanceKeys.begin(), kProvenanceKeys.end());
    fail(node, cat("unknown key ", quote(key), suggestion(key, others)));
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

  void read_operands(const toml::table& table, std::span<const Schema> history, const Provenance& inherited,
                     OperatorProfile& entry) const {
    for (const auto& [name, node] : table) {
      const auto [found, is_new] = entry.operands.try_emplace(operand_named(name.str(), node, history));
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
      } else if (key == "prefer") {
        entry.prefer = flag(node, key);
      } else if (key == "native") {
        entry.native = text(node, key);
      } else if (key == "refuse") {
        // They add to those of the base, and an empty list takes those back.
        const std::vector<Clause> clauses = read_clauses(*this, node, history, provenance);
        if (clauses.empty()) entry.clauses.clear();
        entry.clauses.insert(entry.clauses.end(), clauses.begin(), clauses.end());
      } else if (key == "operands") {
        read_operands(table_of(node, key), history, provenance, entry);
      } else if (!is_limit_or_provenance(key)) {
        unknown_key(key, node, {"absent", "wrap", "native", "operands", "refuse", "prefer"});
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
    } else if (key == "max_opset" || key == "min_opset") {
      (key == "max_opset" ? profile.max_opset : profile.min_opset) = count(node, key);
    } else if (key == "fusing_opset") {
      profile.fusing_opset = count(node, key);
    } else if (key == "max_ir_version") {
      profile.max_ir_version = count(node, key);
    } else if (key == "functions" || key == "subgraphs") {
      (key == "functions" ? profile.functions : profile.subgraphs) = flag(node, key);
    } else if (key == "stored_shapes" || key == "dim_expressions") {
      (key == "stored_shapes" ? profile.stored_shapes : profile.dim_expressions) = flag(node, key);
    } else if (key == "io_types") {
      profile.io_types = types(node);
    } else if (key == "unused_inputs") {
      profile.unused_inputs = flag(node, key);
    } else if (key == "unlisted") {
      profile.unlisted = choice<Unlisted>(node, key, kUnlisteds);
    } else if (key == "ops") {
      for (const auto& [name, entry] : table_of(node, key))
        read_operator(std::string(name.str()), table_of(entry, name.str()), profile);
    } else if (key != "format" && key != "extends" && !is_limit_or_provenance(key)) {
      unknown_key(key, node, kProfileKeys);
    }
  }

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
