// The text of a profile, with what a diagnosis adds to it. Nothing that it held is lost.
#pragma once

#include <map>

#include "backends/diagnose/conditions.h"
#include "passes/target/profile.h"

namespace tensoropt::diagnosis {

struct Lesson {
  std::string op;
  // With none, the operator is absent.
  Conditions conditions;
  // "error" or "wrong"
  std::string effect;
  std::string reason;
  std::vector<std::string> avoided;
};

class LearnedProfile {
 public:
  // `path` is where the text is, or will be. `source` is the backend and its version.
  LearnedProfile(std::string text, std::string path, std::string source)
      : start_(std::move(text)), path_(std::move(path)), source_(std::move(source)) {}

  std::vector<Lesson> lessons;
  // Of the whole profile: each key's line of TOML, with its reason as a comment.
  std::map<std::string, std::string> keys;

  std::string text() const;
  // Throws InputError.
  Profile profile() const { return parse_profile(text(), path_); }
  // As it stands in the text.
  std::string block(const Lesson& lesson, const std::string& table, bool as_clause = false) const;

 private:
  std::string start_;
  std::string path_;
  std::string source_;
};

}  // namespace tensoropt::diagnosis
