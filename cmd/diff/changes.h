// What `tensoropt diff` found, and its formats.
#pragma once

#include <array>

#include "cmd/output/section.h"
#include "ir/model.h"

namespace tensoropt {

enum class Area : uint8_t { kInterface, kOpsets, kMetadata, kOperators, kNodes, kWeights };
inline constexpr std::array<std::string_view, 6> kAreas{"interface", "opsets", "metadata",
                                                        "operators", "nodes",  "weights"};

enum class Edit : uint8_t { kAdded, kRemoved, kChanged, kRenamed };
inline constexpr std::array<std::string_view, 4> kEdits{"added", "removed", "changed", "renamed"};

// The text is raw.
struct Change {
  Area area;
  Edit edit;
  // "input", "opset", or a node's operator.
  std::string kind;
  // In the first model, if it is there.
  std::string name;
  // What of it changed, as "attribute axis"; for a weight, how much.
  std::string detail;
  std::string before;
  std::string after;
};

// By area. Inner names, the order of nodes, stored shapes and where the weights are kept make no change.
std::vector<Change> find_changes(Model& before, Model& after);

struct Comparison {
  std::string before_path;
  std::string after_path;
  std::vector<Change> changes;
};

// None if nothing changed. Long lists and texts are cut short, unless `in_full`.
std::vector<Section> comparison_sections(const Comparison& comparison, bool in_full);
std::string comparison_json(const Comparison& comparison);

}  // namespace tensoropt
