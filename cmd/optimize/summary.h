// What one run of the optimizer did, as a table or as JSON.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/bisect.h"
#include "backends/verification.h"
#include "passes/pipeline.h"
#include "passes/target/partitions.h"

namespace tensoropt {

struct Summary {
  struct Side {
    std::string path;
    std::map<std::string, int64_t> nodes;
    uint64_t bytes = 0;
    Partitions partitions;

    int64_t node_count() const;
  };

  Side before;
  Side after;
  bool is_written = false;
  std::string data_file;
  std::string target;
  Result result;
  std::optional<Verification> verification;
  std::optional<Culprit> culprit;
  std::vector<std::string> warnings;
  double seconds = 0;
  // It was written, with nothing that --strict objects to.
  bool succeeded = false;
};

std::string summary_text(const Summary& summary);
std::string summary_json(const Summary& summary);
// --explain and --time-passes.
std::string details_text(const Result& result);

}  // namespace tensoropt
