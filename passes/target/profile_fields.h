// Reads the values of a profile's keys. Each mistake throws InputError, with the file, the line and what was expected.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "ir/schema.h"
#include "passes/target/profile.h"
#include "passes/target/profile_readers.h"
#include "passes/target/toml_text.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

class ProfileFields {
 public:
  explicit ProfileFields(std::string path) : path_(std::move(path)) {}

  [[noreturn]] void fail(const toml::node& node, std::string_view problem) const {
    throw InputError(cat(printable(path_), ':', node.source().begin.line, ": ", problem));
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
    for (const toml::node& item : *node.as_array()) mask |= type_bit(elem_type(item, "types"));
    return mask;
  }

  ElemType elem_type(const toml::node& node, std::string_view key) const {
    const std::string name = lowercase(trim(text(node, key)));
    if (const auto type = parse_elem_type(name)) return *type;
    std::vector<std::string> names;
    for (int code = 1; code < kElemTypeCount; ++code) names.push_back(to_string(static_cast<ElemType>(code)));
    fail(node, cat("there is no element type ", quote(name), suggestion(name, names)));
  }

  // Its proper spelling, and its versions if it is a standard operator.
  std::pair<std::string, std::span<const Schema>> find_operator(const std::string& written,
                                                                const toml::node& node) const {
    if (const auto history = schema_history("", written); !history.empty()) return {written, history};
    const std::string wanted = lowercase(trim(written));
    std::vector<std::string> names;
    for (const Schema& schema : all_schemas()) {
      names.push_back(schema.domain.empty() ? std::string(schema.name) : cat(schema.domain, '.', schema.name));
      if (lowercase(names.back()) == wanted || "ai.onnx." + lowercase(names.back()) == wanted)
        return {names.back(), schema_history(schema.domain, schema.name)};
    }
    // ONNX Runtime keeps this one of its own in the default domain.
    if (wanted == "simplifiedlayernormalization") return {"SimplifiedLayerNormalization", {}};
    if (wanted.find('.') != std::string::npos && !wanted.starts_with("ai.onnx.")) return {written, {}};
    fail(node, cat("ONNX has no operator ", quote(written), suggestion(written, names)));
  }

  Operand operand_named(std::string_view name, const toml::node& node, std::span<const Schema> history) const {
    if (const std::optional<Operand> position = find_operand(name, history)) return *position;
    std::vector<std::string> names =
        history.empty() ? std::vector<std::string>{"input0", "output0"} : std::vector<std::string>();
    for (size_t side = 0; side < 2 && !history.empty(); ++side) {
      for (const OperandSchema& operand : side == 0 ? history.back().inputs : history.back().outputs)
        names.emplace_back(operand.name);
    }
    fail(node, cat("the operator has no operand ", quote(name), suggestion(name, names)));
  }

 protected:
  std::string path_;
};

// The [[ops.NAME.refuse]] tables of an operator with these versions.
std::vector<Clause> read_clauses(const ProfileFields& fields, const toml::node& node, std::span<const Schema> history,
                                 const Provenance& inherited);

}  // namespace tensoropt
