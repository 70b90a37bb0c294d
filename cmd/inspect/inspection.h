// What `tensoropt inspect` found, and its formats.
#pragma once

#include "cmd/inspect/memory.h"
#include "cmd/inspect/work.h"
#include "cmd/output/section.h"
#include "ir/onnx/metadata.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

struct Storage {
  int64_t parameters = 0;
  uint64_t bytes = 0;

  void add(const Storage& other) {
    parameters += other.parameters;
    bytes += other.bytes;
  }
};

struct Weight {
  std::string name;
  Type type;
  Storage storage;
};

// It points into the model.
struct Inspection {
  std::string path;
  int64_t ir_version = 0;
  Opsets opsets;
  Metadata metadata;
  Values inputs;
  Values outputs;
  // As the file has them: a function's nodes count once.
  std::vector<std::pair<std::string, int64_t>> operators;
  int64_t nodes = 0;
  size_t functions = 0;

  Storage storage;
  std::map<std::string, Storage> storage_by_type;
  std::vector<Weight> largest_weights;

  Work work;
  std::map<std::string, Amount> work_by_operator;
  std::vector<Work::OfNode> costliest_nodes;
  PeakMemory peak;
};

// Makes the interface edits and inlines functions, but reads no weight. `top` limits the two rankings.
// Throws InputError.
Inspection inspect_model(Model& model, const Options& options, size_t top);

// Long expressions are cut short, unless `in_full`.
std::vector<Section> inspection_sections(const Inspection& inspection, bool in_full);
std::string inspection_json(const Inspection& inspection);

}  // namespace tensoropt
