// Lays the limits that one browser advertises over the specification's profile, which still says what a dump cannot:
// which operands must be constants, and that shapes are static.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "passes/target/embedded_files.h"
#include "passes/target/profile_readers.h"
#include "passes/target/toml_text.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Json = nlohmann::json;

const Json* member(const Json& object, std::string_view key) {
  if (const auto exact = object.find(key); exact != object.end()) return &*exact;
  for (auto item = object.begin(); item != object.end(); ++item) {
    if (lowercase(trim(item.key())) == lowercase(key)) return &*item;
  }
  return nullptr;
}

class LimitsReader {
 public:
  explicit LimitsReader(std::string path) : path_(std::move(path)) {}

  Profile read(std::string_view text) const {
    const Json dump = parse(text);
    const toml::table map = parse_toml(
        std::ranges::find(embedded_files(), "targets/maps/webnn.toml", &EmbeddedFile::path)->text, "webnn.toml");
    Profile profile = load_profile("webnn");
    profile.name = std::filesystem::path(path_).stem();
    profile.description = "The WebNN API of one browser, as its opSupportLimits() describes it";
    // Both spellings are WebNN's reshape, but onnxruntime-web cannot pass it a Reshape to [].
    profile.wrap = WrapStyle::kSqueeze;

    bool has_operators = false;
    for (const auto& [native, row] : map) {
      const Json* operands = dump.is_object() ? member(dump, native.str()) : nullptr;
      has_operators |= operands != nullptr;
      for (const toml::node& op : *row.at_path("onnx").as_array()) {
        const std::string& name = op.as_string()->get();
        read_operator(operands, *row.as_table(), schema_history("", name), profile.operators.at(name));
      }
    }
    if (!has_operators) {
      fail(
          "this is not what WebNN's opSupportLimits() returns: it has no key such as 'add' or 'relu'; a profile of "
          "your own is written in TOML");
    }
    for (const std::string side : {"input", "output"}) {
      if (const Json* limits = member(dump, side))
        profile.scalar_io &= tensor_limits(*limits, side).min_rank.value_or(0) == 0;
    }
    return profile;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const { throw InputError(cat(printable(path_), ": ", problem)); }

  Json parse(std::string_view text) const {
    try {
      return Json::parse(text, nullptr, true, true);
    } catch (const Json::exception& error) {
      // What follows the library's own error code has the line and the column.
      const std::string_view message = error.what();
      fail(printable(message.substr(message.find(' ') + 1)));
    }
  }

  int64_t rank(const Json& range, std::string_view end, const std::string& where) const {
    const Json* number = range.is_object() ? member(range, end) : nullptr;
    const double value = number != nullptr && number->is_number() ? number->get<double>() : -1;
    if (value < 0 || value != std::floor(value))
      fail(cat(where, ".rankRange.", end, " must be a whole number of 0 or more"));
    return static_cast<int64_t>(std::min<double>(value, INT32_MAX));
  }

  uint32_t types(const Json& names, const std::string& where) const {
    if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string))
      fail(cat(where, R"(.dataTypes must be a list, as in ["float32", "int32"])"));
    uint32_t mask = 0;
    for (const Json& name : names) {
      // A type that ONNX lacks can be in no model.
      const auto type = parse_elem_type(lowercase(trim(name.get<std::string>())));
      if (type) mask |= type_bit(*type);
      if (type == ElemType::kUint8) mask |= type_bit(ElemType::kBool);
    }
    return mask;
  }

  Limits tensor_limits(const Json& json, const std::string& where) const {
    const Json* names = json.is_object() ? member(json, "dataTypes") : nullptr;
    if (names == nullptr) fail(cat(where, " must be an object with 'dataTypes' and 'rankRange'"));
    Limits limits;
    limits.types = types(*names, where);
    // Older browsers give no ranks; the specification's then stand.
    if (const Json* range = member(json, "rankRange")) {
      limits.min_rank = rank(*range, "min", where);
      limits.max_rank = rank(*range, "max", where);
      if (limits.min_rank > limits.max_rank) fail(cat(where, ".rankRange has its min above its max"));
    }
    return limits;
  }

  Provenance advertised(std::string reason) const {
    return {Evidence::kDocumented, cat("opSupportLimits() in ", std::filesystem::path(path_).filename().string()),
            std::move(reason)};
  }

  void apply(const Limits& stated, OperatorProfile& entry, Operand position) const {
    OperandProfile& operand = entry.operands[position];
    const bool has_own_fact = operand.limits.scalar.has_value();
    const auto specified = has_own_fact ? operand.limits.scalar : entry.limits.scalar;
    const std::string reason = has_own_fact ? operand.provenance.reason : entry.provenance.reason;
    operand.limits.override_with(stated);
    if (!stated.min_rank) return;
    operand.provenance = advertised(operand.limits.scalar == specified
                                        ? reason
                                        : cat("the browser takes rank ", *stated.min_rank, " to ", *stated.max_rank));
  }

  void read_operator(const Json* operands, const toml::table& row, std::span<const Schema> history,
                     OperatorProfile& entry) const {
    if (operands != nullptr && !operands->is_object())
      fail(cat(entry.native, " must be an object with a key for each operand"));
    entry.absent = operands == nullptr;
    for (const std::string_view group : {"operands", "types_only"}) {
      if (operands == nullptr || !row.contains(group)) continue;
      for (const auto& [native_name, onnx_name] : *row[group].as_table()) {
        const Json* json = member(*operands, native_name.str());
        if (json == nullptr) continue;
        Limits stated = tensor_limits(*json, cat(entry.native, '.', native_name.str()));
        if (group == "types_only") stated.min_rank = stated.max_rank = std::nullopt;
        const Operand position = find_operand(onnx_name.as_string()->get(), history).value();
        // A browser lists an operator that it lacks with no types.
        entry.absent |= position == Operand{} && stated.types == 0U;
        apply(stated, entry, position);
      }
    }
    if (entry.absent) entry.provenance = advertised("");
  }

  std::string path_;
};

}  // namespace

Profile read_webnn_limits(std::string_view text, const std::string& path) { return LimitsReader(path).read(text); }

}  // namespace tensoropt
