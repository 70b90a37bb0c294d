// A model in ONNX text under lines of `# key: value`, which say how to optimize it and what must hold.
// docs/testing.md lists the keys.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt::test {

class TextCase {
 public:
  explicit TextCase(const std::string& path);

  bool has(const std::string& key) const { return header_.contains(key); }
  std::vector<std::string> lines(const std::string& key) const;
  std::vector<std::string> words(const std::string& key) const;

  Model& model() const { return *model_; }
  // Empty if it names no target.
  std::string profile() const;
  // One for each binding of the dims and each line of values; none if it gives neither.
  std::vector<Feed> feeds() const;
  // For each feed, if it states them.
  std::vector<std::vector<RunValue>> expected_outputs() const;

 private:
  std::multimap<std::string, std::string> header_;
  std::unique_ptr<Model> model_;
};

}  // namespace tensoropt::test
