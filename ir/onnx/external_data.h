#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/blob.h"

namespace tensoropt {

struct ExternalReference {
  std::string location;
  std::optional<std::string> offset;
  std::optional<std::string> length;
};

// Finds a model's external data, and nothing outside its folder.
class ExternalData {
 public:
  // The path is empty for a model that is not a file.
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // With no `size`, as for a type that this release does not know, any length is taken. Throws InputError.
  Blob find(const ExternalReference& reference, std::optional<uint64_t> size);
  // The real paths of the files found so far.
  const std::vector<std::string>& files() const { return files_; }

 private:
  std::string checked_path(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, Blob> by_location_;
  std::vector<std::string> files_;
};

}  // namespace tensoropt
