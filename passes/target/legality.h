// The one test of whether a target accepts a node. It serves check, report, the rewriter, the repairs and the last
// gate.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/model.h"
#include "passes/target/profile.h"

namespace tensoropt {

struct Violation {
  enum Kind : uint16_t {
    kScalar = 1 << 0,
    kBroadcast = 1 << 1,
    kRank = 1 << 2,
    kAbsent = 1 << 3,
    kElementType = 1 << 4,
    kNotConstant = 1 << 5,
    kEmpty = 1 << 6,
    kDynamicShape = 1 << 7,
    kUnknownRank = 1 << 8,
    kRefused = 1 << 9,  // by a clause
  };
  // The kinds that tensoropt promises to repair, or else to write nothing. The rest are warnings.
  static constexpr unsigned kBlocking = kScalar | kBroadcast | kRank;

  Kind kind;
  const Node* node;    // null for a graph input or output
  const Value* value;  // null for an absent operator
  Operand operand;

  // A clause that holds gives one kRefused, and one of each other kind whose repair would escape it.
  const Clause* clause = nullptr;

  bool is_hint() const { return clause != nullptr && kind != kRefused; }
  bool is_blocking() const {
    return clause != nullptr ? kind == kRefused && clause->is_of_shape_alone : (kind & kBlocking) != 0;
  }
};

class Legality {
 public:
  explicit Legality(Profile profile);
  Legality(const Legality&) = delete;
  Legality& operator=(const Legality&) = delete;

  const Profile& profile() const { return profile_; }
  // Whether the target takes all of ONNX.
  bool allows_everything() const { return allows_everything_; }

  std::vector<Violation> violations(const Node& node) const;
  // Of every node, and of the graph's inputs and outputs. Shapes must be inferred.
  std::vector<Violation> violations(Model& model) const;
  // The union of the node's violations' kinds.
  unsigned violated(const Node& node) const;

  const OperatorProfile* entry_for(const Node& node) const;
  // The limits in force for one operand, from all three levels.
  Limits limits_for(const Node& node, Operand operand) const;
  BroadcastForm broadcast_form(const Node& node, size_t input) const;
  WrapStyle wrap_style(const Node& node) const;
  bool has_operator(Op op) const;
  // What the profile's `prefer` says of "Attention" or "com.microsoft.Attention".
  bool prefers(std::string_view op) const;
  bool shuns(std::string_view op) const;
  bool has_clauses() const { return has_clauses_; }
  // Why the profile says nothing of the node, or too little to judge it; "" if it does say.
  std::string_view why_unjudged(const Node& node) const;
  // The opset of the default domain, for the clauses that speak of it. Until it is set, a node's version stands in.
  void set_opset(int64_t opset) { opset_ = opset; }

 private:
  void check_operand(const Node& node, Operand operand, const Value& value, std::vector<Violation>& found) const;

  Limits stated_limits(const Node& node, Operand operand) const;
  void check_clause(const Node& node, const Clause& clause, std::vector<Violation>& found) const;
  bool refuses(const Clause& clause, const Node& node) const;
  int64_t opset_for(const Node& node) const;

  Profile profile_;
  std::array<const OperatorProfile*, kOpCount> entries_{};
  bool allows_everything_;
  bool has_clauses_ = false;
  int64_t opset_ = 0;
};

// Whether the input already is as wide as the form demands.
bool meets_form(const Node& node, size_t input, BroadcastForm form);

}  // namespace tensoropt
