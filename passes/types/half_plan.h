// Which parts of a model --float16 converts.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "passes/types/edits.h"

namespace tensoropt {

// The floats of a node, or of one slot of a node with subgraphs, or of a graph input that may change its type.
struct HalfUnit : Slot {
  Node* node = nullptr;
  // Why it stays in float; empty if it does not.
  std::string reason;

  bool is_half() const { return reason.empty(); }
};

class HalfPlan {
 public:
  // Every unit is half, but for what the schema, the target or the options rule out.
  HalfPlan(Model& model, const Options& options, const Legality& legality);

  // In topological order.
  std::vector<HalfUnit> units;
  // Floats that are read as sizes or coordinates, whatever becomes of their readers.
  Values parameters;

  // Null for what is no float, or stays one for certain.
  HalfUnit* reader(const Use& use);
  HalfUnit* writer(const Value& value);
  bool is_half(const Value& value) { return writer(value) != nullptr && writer(value)->is_half(); }
  // Whether the use is content with either type.
  static bool takes_any_type(const Use& use);

  // Keeps in float what shares a sequence with a float node, and what only moves values between float nodes.
  void close();

 private:
  void add(HalfUnit unit);
  void add_node(Node& node, const Legality& legality);
  void close_containers();
  void close_moves();

  bool converts_outputs_;
  std::map<std::pair<const Node*, uint32_t>, size_t> readers_;
  std::unordered_map<const Value*, size_t> writers_;
};

// Keeps in float what would overflow, vanish or lose its digits. `observed` has largest magnitudes by name.
// Returns the values that half cannot hold.
std::unordered_set<const Value*> keep_hazards_in_float(HalfPlan& plan, Builder& builder,
                                                       const std::map<std::string, double>& observed);

}  // namespace tensoropt
