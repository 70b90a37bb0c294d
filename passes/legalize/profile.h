// What a backend accepts. docs/profiles.md describes each field.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/elem_type.h"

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

struct OperatorProfile {
  Limits limits;
  Provenance provenance;
  // A variadic operand stands under its first index.
  std::map<Operand, OperandProfile> operands;
  bool absent = false;
  std::optional<WrapStyle> wrap;
  std::string native;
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

  BroadcastForm broadcast() const { return limits.broadcast.value_or(BroadcastForm::kImplicit); }
};

// A built-in profile by name, or a file. Throws InputError.
Profile load_profile(const std::string& name_or_path);
// `path` names the text in messages, and is where `extends` looks for files.
Profile parse_profile(std::string_view text, const std::string& path);
std::vector<std::string> builtin_profile_names();

}  // namespace tensoropt
