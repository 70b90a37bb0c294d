#include "passes/legalize/profile.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>

#include "ir/blob.h"
#include "ir/errors.h"
#include "ir/limits.h"
#include "ir/schema.h"
#include "ir/text.h"
#include "passes/embedded_files.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

const EmbeddedFile* find_builtin(std::string_view name) {
  const auto found =
      std::ranges::find(embedded_files(), cat("targets/", lowercase(trim(name)), ".toml"), &EmbeddedFile::path);
  return found == embedded_files().end() ? nullptr : &*found;
}

std::string qualified_name(const Schema& schema) {
  return schema.domain.empty() ? std::string(schema.name) : cat(schema.domain, '.', schema.name);
}

Profile load_at_depth(const std::string& name_or_path, const fs::path& folder, int depth);

class ProfileReader {
 public:
  ProfileReader(std::string path, bool is_builtin, int depth)
      : path_(std::move(path)), is_builtin_(is_builtin), depth_(depth) {}

  Profile read(std::string_view text) {
    toml::table table;
    try {
      table = toml::parse(text);
    } catch (const toml::parse_error& error) {
      throw InputError(cat(printable(path_), ':', error.source().begin.line, ": ", printable(error.description())));
    }
    Profile profile = base_of(table);
    profile.name = fs::path(path_).stem();
    profile.description.clear();
    provenance_ = read_provenance(table, {});
    if (states_a_limit(table)) profile.provenance = provenance_;
    provenance_.reason.clear();
    for (const auto& [key, node] : table) read_profile_key(lowercase(key.str()), node, profile);
    check_ranks(table, profile.limits);
    return profile;
  }

 private:
  inline static const std::vector<std::string> kLimitKeys{
      "scalar", "min_rank", "max_rank", "broadcast", "constant_broadcast", "types", "constant", "empty"};
  inline static const std::vector<std::string> kProvenanceKeys{"evidence", "source", "reason"};

  [[noreturn]] void fail(const toml::node& node, std::string_view problem) const {
    throw InputError(cat(printable(path_), ':', node.source().begin.line, ": ", problem));
  }

  [[noreturn]] void unknown_key(const std::string& key, const toml::node& node, std::vector<std::string> others) const {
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

  static bool states_a_limit(const toml::table& table) {
    return find_key(table, "scalar") != nullptr || find_key(table, "min_rank") != nullptr;
  }

  Profile base_of(const toml::table& table) const {
    if (const toml::node* format = find_key(table, "format"); format != nullptr && count(*format, "format") != 1) {
      fail(*format, "this release reads only format = 1; a newer tensoropt may read this file");
    }
    const toml::node* extends = find_key(table, "extends");
    if (extends == nullptr)
      return is_builtin_ && path_ == "targets/onnx.toml" ? Profile() : load_at_depth("onnx", {}, depth_);
    constexpr int kLongestChain = 8;
    if (depth_ >= kLongestChain) fail(*extends, "the profiles extend each other in a circle");
    const std::string base = text(*extends, "extends");
    const fs::path folder = fs::path(path_).parent_path();
    std::error_code ignored;
    if (find_builtin(base) == nullptr && !fs::exists(folder / base, ignored)) {
      fail(*extends, cat("there is no target or file ", quote(base), suggestion(base, builtin_profile_names())));
    }
    return load_at_depth(base, folder, depth_ + 1);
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

  // False if the key is neither a limit nor its provenance.
  bool read_limit(const std::string& key, const toml::node& node, Limits& limits) const {
    Limits stated;
    if (key == "scalar") stated.scalar = choice<ScalarSupport>(node, key, kScalarSupports);
    if (key == "min_rank") stated.min_rank = count(node, key);
    if (key == "max_rank") stated.max_rank = count(node, key);
    if (key == "broadcast") stated.broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
    if (key == "constant_broadcast") stated.constant_broadcast = choice<BroadcastForm>(node, key, kBroadcastForms);
    if (key == "types") stated.types = types(node);
    if (key == "constant") stated.constant = flag(node, key);
    if (key == "empty") stated.empty = flag(node, key);
    limits.override_with(stated);
    return std::ranges::count(kLimitKeys, key) + std::ranges::count(kProvenanceKeys, key) > 0;
  }

  void check_ranks(const toml::table& table, const Limits& limits) const {
    if (limits.min_rank.value_or(0) > limits.max_rank.value_or(INT64_MAX)) fail(table, "min_rank is above max_rank");
  }

  // Its proper spelling, and its versions if it is a standard operator.
  std::pair<std::string, std::span<const Schema>> find_operator(const std::string& written,
                                                                const toml::node& node) const {
    if (const auto history = schema_history("", written); !history.empty()) return {written, history};
    std::vector<std::string> names;
    for (const Schema& schema : all_schemas()) {
      names.push_back(qualified_name(schema));
      if (lowercase(names.back()) == lowercase(trim(written)))
        return {names.back(), schema_history(schema.domain, schema.name)};
    }
    if (written.find('.') != std::string::npos) return {written, {}};
    fail(node, cat("ONNX has no operator ", quote(written), suggestion(written, names)));
  }

  Operand find_operand(const std::string& written, std::span<const Schema> history, const toml::node& node) const {
    const std::string wanted = lowercase(trim(written));
    std::vector<std::string> names;
    for (const bool exact : {true, false}) {
      for (auto schema = history.rbegin(); schema != history.rend(); ++schema) {
        for (const bool is_output : {false, true}) {
          const auto operands = is_output ? schema->outputs : schema->inputs;
          for (size_t i = 0; i < operands.size(); ++i) {
            if (exact ? operands[i].name == written : lowercase(operands[i].name) == wanted) return {i, is_output};
            if (std::ranges::count(names, operands[i].name) == 0) names.emplace_back(operands[i].name);
          }
        }
      }
    }
    const bool is_output = wanted.starts_with("output");
    int64_t index = 0;
    if ((is_output || wanted.starts_with("input")) && parse_integer(wanted.substr(is_output ? 6 : 5), index) &&
        index >= 0) {
      return {static_cast<size_t>(index), is_output};
    }
    fail(node, cat("the operator has no operand ", quote(written), suggestion(written, names)));
  }

  void read_operands(const toml::table& table, std::span<const Schema> history, const Provenance& inherited,
                     OperatorProfile& entry) const {
    for (const auto& [name, node] : table) {
      OperandProfile& operand = entry.operands[find_operand(std::string(name.str()), history, node)];
      const toml::table& keys = table_of(node, name.str());
      operand.provenance = read_provenance(keys, inherited);
      for (const auto& [key, item] : keys) {
        if (!read_limit(lowercase(key.str()), item, operand.limits)) unknown_key(std::string(key.str()), item, {});
      }
      check_ranks(keys, operand.limits);
    }
  }

  void read_operator(const std::string& written, const toml::table& table, Profile& profile) const {
    const auto [name, history] = find_operator(written, table);
    const auto [found, is_new] = profile.operators.try_emplace(name);
    OperatorProfile& entry = found->second;
    const Provenance provenance = read_provenance(table, provenance_);
    if (is_new || states_a_limit(table)) entry.provenance = provenance;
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
      } else if (!read_limit(key, node, entry.limits)) {
        unknown_key(key, node, {"absent", "wrap", "native", "operands"});
      }
    }
    check_ranks(table, entry.limits);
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
    } else if (key != "format" && key != "extends" && !read_limit(key, node, profile.limits)) {
      unknown_key(key, node,
                  {"format", "name", "description", "extends", "wrap", "scalar_io", "static_shapes", "max_opset",
                   "unlisted", "ops"});
    }
  }

  std::string path_;
  bool is_builtin_;
  int depth_;
  Provenance provenance_;
};

Profile load_at_depth(const std::string& name_or_path, const fs::path& folder, int depth) {
  if (const EmbeddedFile* builtin = find_builtin(name_or_path);
      builtin != nullptr && name_or_path.find('/') == std::string::npos) {
    return ProfileReader(std::string(builtin->path), true, depth).read(builtin->text);
  }
  const std::string path = folder / name_or_path;
  std::error_code ignored;
  if (!fs::exists(path, ignored))
    throw InputError(
        cat("there is no target or file ", quote(path), suggestion(name_or_path, builtin_profile_names())));
  return ProfileReader(path, false, depth).read(Blob::map_file(path).view());
}

}  // namespace

void Limits::override_with(const Limits& specific) {
  const auto take = [](auto& general, const auto& stated) {
    if (stated) general = stated;
  };
  // Each of the two keys that speak of rank 0 undoes the other from the level above.
  if (specific.scalar && specific.scalar != ScalarSupport::kNo && !specific.min_rank) min_rank.reset();
  if (specific.min_rank) scalar = *specific.min_rank > 0 ? ScalarSupport::kNo : ScalarSupport::kYes;
  if (specific.broadcast) constant_broadcast.reset();
  take(scalar, specific.scalar);
  take(min_rank, specific.min_rank);
  take(max_rank, specific.max_rank);
  take(broadcast, specific.broadcast);
  take(constant_broadcast, specific.constant_broadcast);
  take(types, specific.types);
  take(constant, specific.constant);
  take(empty, specific.empty);
}

Profile load_profile(const std::string& name_or_path) { return load_at_depth(name_or_path, {}, 0); }

Profile parse_profile(std::string_view text, const std::string& path) {
  return ProfileReader(path, false, 0).read(text);
}

std::vector<std::string> builtin_profile_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded_files()) {
    if (fs::path(file.path).parent_path() == "targets") names.push_back(fs::path(file.path).stem());
  }
  return names;
}

}  // namespace tensoropt
