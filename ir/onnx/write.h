#pragma once

#include <optional>

#include "ir/model.h"
#include "support/staging.h"

namespace tensoropt {

struct WriteOptions {
  // Data also goes to a file of its own if it came from one, or if the model would pass protobuf's 2 GB.
  bool external_data = false;
  // The path that the model was read from. Its data files are replaced only if it is.
  std::string source;
};

// A model that is written in full, and can be run, but is not yet at its destination.
class StagedModel {
 public:
  // With an empty destination it only makes a runnable copy. Throws InputError.
  StagedModel(Model& model, std::string destination, WriteOptions options = {});

  // Binary ONNX, whatever the destination's format.
  std::string path() const;
  // With its external data.
  uint64_t size() const { return size_; }
  // Empty if all data is inline.
  const std::string& data_name() const { return data_name_; }

  // At every moment the destination holds the old model, none, or the new one, each with its own weights.
  void commit();

 private:
  std::string choose_data_name() const;
  void write_with_data();
  void write_graph(std::string_view name, const std::string& data_name) const;
  void replace_source();

  Model& model_;
  std::string destination_;
  WriteOptions options_;
  StagingFolder folder_;
  std::string data_name_;
  uint64_t size_ = 0;
};

// By that path or through a link.
bool reads_data_from(const Model& model, const std::string& path);

void write_model(Model& model, const std::string& path, WriteOptions options = {});

}  // namespace tensoropt
