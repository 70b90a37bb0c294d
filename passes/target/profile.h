// What a backend accepts. docs/profiles.md describes each field.
#pragma once

#include <array>
#include <bitset>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/elem_type.h"
#include "ir/limits.h"

namespace tensoropt {

// Each list of names is in the order of its enum.
enum class BroadcastForm : uint8_t { kImplicit, kSameRank, kExplicit, kFlag };
inline constexpr std::array<std::string_view, 4> kBroadcastForms{"implicit", "same-rank", "explicit", "flag"};
enum class WrapStyle : uint8_t { kReshape, kSqueeze, kLift };
inline constexpr std::array<std::string_view, 3> kWrapStyles{"reshape", "squeeze", "lift"};
enum class ScalarSupport : uint8_t { kYes, kNo, kConstantOnly, kComputedOnly, kUnknown };
inline constexpr std::array<std::string_view, 5> kScalarSupports{"true", "false", "constant", "computed", "unknown"};
enum class Evidence : uint8_t { kNone, kDocumented, kMeasured };
inline constexpr std::array<std::string_view, 3> kEvidences{"none", "documented", "measured"};
enum class Unlisted : uint8_t { kAllowed, kAbsent, kUnknown };
inline constexpr std::array<std::string_view, 3> kUnlisteds{"allowed", "absent", "unknown"};

// What is not set here is taken from the level above: operand, operator, profile.
struct Limits {
  std::optional<ScalarSupport> scalar;
  std::optional<int64_t> min_rank;
  std::optional<int64_t> max_rank;
  std::optional<BroadcastForm> broadcast;
  // For some kinds of operand, where it differs. The first that fits and is set counts.
  std::optional<BroadcastForm> single_broadcast;   // one element, or one matrix of a product
  std::optional<BroadcastForm> channel_broadcast;  // varies along axis 1 alone, of a result of rank 3 or more
  std::optional<BroadcastForm> constant_broadcast;
  std::optional<BroadcastForm> vector_broadcast;  // of rank 1, and no constant
  std::optional<uint32_t> types;                  // of type_bit
  std::optional<bool> constant;
  std::optional<bool> empty;
  std::optional<bool> column_vectors;

  void override_with(const Limits& specific);
};

struct Provenance {
  Evidence evidence = Evidence::kNone;
  std::string source;
  std::string reason;
};

struct OperandProfile {
  Limits limits;
  Provenance provenance;
};

struct Operand {
  size_t index = 0;
  bool is_output = false;
  auto operator<=>(const Operand&) const = default;
};

// A condition on an attribute, or on the elements of a constant operand.
struct ValueCondition {
  enum class Kind : uint8_t { kSomeElement, kList, kLength, kUneven, kLastAxis };

  Kind kind = Kind::kSomeElement;
  // For kSomeElement: one that fails the test.
  bool is_negated = false;
  // The values to compare with; with none, the bounds count.
  std::vector<double> numbers;
  std::vector<std::string> words;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

using RankSet = std::bitset<limits::kRank + 1>;

// All that are set must hold.
struct OperandCondition {
  std::optional<RankSet> ranks;
  std::optional<uint32_t> types;  // of type_bit
  std::optional<bool> constant;
  std::optional<bool> empty;
  std::optional<bool> broadcast;
  std::optional<bool> given;
  // An axis of the result.
  std::optional<int64_t> varies_along;
  // Operators, or "input".
  std::vector<std::string> producers;
  std::optional<ValueCondition> value;
  // Another operand, of any node, is this value too.
  std::optional<bool> shared;
  // Of the operand's dims.
  std::optional<ValueCondition> shape;
  // Some dim of it is no number.
  std::optional<bool> dynamic;
};

enum class Effect : uint8_t { kError, kWrong, kFallback };
inline constexpr std::array<std::string_view, 3> kEffects{"error", "wrong", "fallback"};

// The backend refuses a node of which all these conditions hold.
struct Clause {
  Effect effect = Effect::kError;
  Provenance provenance;
  std::map<std::string, ValueCondition> attributes;
  std::map<Operand, OperandCondition> operands;
  std::optional<ValueCondition> input_count;
  std::optional<ValueCondition> opset;
  // It says no more than a key for ranks or broadcasts would.
  bool is_of_shape_alone = false;
  // Spellings that are no cure for it.
  std::vector<std::string> avoided;
};

struct OperatorProfile {
  Limits limits;
  Provenance provenance;
  // A variadic operand stands under its first index.
  std::map<Operand, OperandProfile> operands;
  bool absent = false;
  std::optional<WrapStyle> wrap;
  std::string native;
  std::vector<Clause> clauses;
  // True: worth fusing into. False: its kernel is slow, and best kept clear of.
  std::optional<bool> prefer;
};

struct Profile {
  std::string name = "onnx";
  std::string description;
  Limits limits;
  Provenance provenance;
  WrapStyle wrap = WrapStyle::kReshape;
  bool scalar_io = true;
  bool static_shapes = false;
  std::optional<int64_t> max_opset;
  Unlisted unlisted = Unlisted::kAllowed;
  // By "Relu" or "com.microsoft.Gelu".
  std::map<std::string, OperatorProfile, std::less<>> operators;

  std::optional<int64_t> min_opset;
  std::optional<int64_t> max_ir_version;
  // What the backend can read.
  bool functions = true;
  bool subgraphs = true;
  bool stored_shapes = true;
  bool dim_expressions = true;
  // The files that it was read from, through `extends` too.
  std::vector<std::string> files;
  // Of the graph's inputs and outputs, as type_bit.
  std::optional<uint32_t> io_types;
  bool unused_inputs = true;
  // The opset may be raised this far, where that lets nodes fuse.
  std::optional<int64_t> fusing_opset;

  BroadcastForm broadcast() const { return limits.broadcast.value_or(BroadcastForm::kImplicit); }
};

// A built-in profile by name, or a file. Throws InputError.
Profile load_profile(const std::string& name_or_path);
// `path` names the text in messages, and is where `extends` looks for files.
Profile parse_profile(std::string_view text, const std::string& path);
std::vector<std::string> builtin_profile_names();

}  // namespace tensoropt
