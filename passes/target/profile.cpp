#include "passes/target/profile.h"

#include <algorithm>
#include <filesystem>

#include "passes/target/embedded_files.h"
#include "passes/target/profile_readers.h"
#include "passes/target/toml_text.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

const EmbeddedFile* find_builtin(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return nullptr;
  std::string path = cat("targets/", lowercase(trim(name)), ".toml");
  std::ranges::replace(path, '_', '-');
  const auto found = std::ranges::find(embedded_files(), path, &EmbeddedFile::path);
  return found == embedded_files().end() ? nullptr : &*found;
}

// No TOML document starts with a brace.
bool is_json(std::string_view text, const std::string& path) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return lowercase(path).ends_with(".json") || trim(text).starts_with('{');
}

Profile load_at_depth(const std::string& name_or_path, const fs::path& folder, int depth, bool is_builtin = false);

Profile parse_at_depth(std::string_view text, const std::string& path, int depth, bool is_builtin = false) {
  if (is_json(text, path)) return read_webnn_limits(text, path);
  return read_toml_profile(text, path, [&](const std::string& base) {
    constexpr int kLongestChain = 8;
    if (depth >= kLongestChain && find_builtin(base) == nullptr)
      throw NoSuchProfile("the profiles extend each other in a circle");
    return load_at_depth(base, fs::path(path).parent_path(), depth + 1, is_builtin);
  });
}

Profile load_at_depth(const std::string& name_or_path, const fs::path& folder, int depth, bool is_builtin) {
  // A built-in profile extends the built-in file beside it, whatever the working folder holds.
  const auto beside = std::ranges::find(embedded_files(), (folder / name_or_path).string(), &EmbeddedFile::path);
  if (is_builtin && beside != embedded_files().end())
    return parse_at_depth(beside->text, std::string(beside->path), depth, true);
  if (const EmbeddedFile* builtin = find_builtin(name_or_path)) {
    const std::string path(builtin->path);
    if (path != "targets/onnx.toml") return parse_at_depth(builtin->text, path, 0, true);
    return read_toml_profile(builtin->text, path, [](const std::string&) { return Profile(); });
  }
  const std::string path = folder / name_or_path;
  std::error_code ignored;
  if (name_or_path.empty() || !fs::exists(path, ignored)) {
    throw NoSuchProfile(
        cat("there is no target or file ", quote(name_or_path), suggestion(name_or_path, builtin_profile_names())));
  }
  Profile profile = parse_at_depth(read_settings_file(path), path, depth);
  profile.files.push_back(path);
  return profile;
}

}  // namespace

void Limits::override_with(const Limits& specific) {
  const auto take = [](auto& general, const auto& stated) {
    if (stated) general = stated;
  };
  // Each of the two keys that speak of rank 0 undoes the other from the level above.
  if (specific.scalar && specific.scalar != ScalarSupport::kNo && !specific.min_rank) min_rank.reset();
  if (specific.min_rank) scalar = *specific.min_rank > 0 ? ScalarSupport::kNo : ScalarSupport::kYes;
  if (specific.broadcast) single_broadcast = channel_broadcast = constant_broadcast = vector_broadcast = std::nullopt;
  take(scalar, specific.scalar);
  take(min_rank, specific.min_rank);
  take(max_rank, specific.max_rank);
  take(broadcast, specific.broadcast);
  take(constant_broadcast, specific.constant_broadcast);
  take(single_broadcast, specific.single_broadcast);
  take(channel_broadcast, specific.channel_broadcast);
  take(vector_broadcast, specific.vector_broadcast);
  take(types, specific.types);
  take(constant, specific.constant);
  take(empty, specific.empty);
  take(column_vectors, specific.column_vectors);
}

Profile load_profile(const std::string& name_or_path) { return load_at_depth(name_or_path, {}, 0); }

Profile parse_profile(std::string_view text, const std::string& path) { return parse_at_depth(text, path, 0); }

std::vector<std::string> builtin_profile_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded_files()) {
    if (fs::path(file.path).parent_path() == "targets") names.push_back(fs::path(file.path).stem());
  }
  return names;
}

}  // namespace tensoropt
