// Reads the clauses that docs/profiles.md describes.
#include "passes/target/profile_fields.h"

namespace tensoropt {
namespace {

using Kind = ValueCondition::Kind;
using Names = std::vector<std::string>;

// The words that attributes with a fixed choice can have, so that a misspelt one is no clause that never holds.
const std::map<std::string_view, Names> kChoices{
    {"approximate", {"none", "tanh"}},
    {"auto_pad", {"notset", "same_upper", "same_lower", "valid"}},
    {"coordinate_transformation_mode",
     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
      "tf_half_pixel_for_nn", "output_half_pixel"}},
    {"direction", {"forward", "reverse", "bidirectional", "left", "right"}},
    {"mode",
     {"constant", "reflect", "edge", "wrap", "nearest", "linear", "bilinear", "cubic", "bicubic", "dcr", "crd", "avg",
      "max", "circular"}},
    {"nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}},
    {"padding_mode", {"zeros", "border", "reflection"}},
    {"reduction", {"none", "add", "mul", "max", "min", "mean", "sum"}}};

std::vector<const toml::node*> items_of(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

class ClauseReader {
 public:
  ClauseReader(const ProfileFields& fields, std::span<const Schema> history) : fields_(fields), history_(history) {}

  Clause read(const toml::table& table, const Provenance& inherited) const {
    Clause clause{.provenance = fields_.read_provenance(table, {inherited.evidence, inherited.source})};
    for (const auto& [written, node] : table) {
      const std::string key = lowercase(written.str());
      if (key == "effect") {
        clause.effect = fields_.choice<Effect>(node, key, kEffects);
      } else if (key == "inputs" || key == "opset") {
        (key == "inputs" ? clause.input_count : clause.opset) = counts(node, key);
      } else if (key == "avoid") {
        for (const toml::node* item : items_of(node))
          clause.avoided.push_back(lowercase(trim(fields_.text(*item, key))));
      } else if (key == "attributes") {
        for (const auto& [name, item] : table_of(node, key, "attributes.mode = \"reflect\""))
          read_attribute(name.str(), item, clause);
      } else if (key == "operands") {
        for (const auto& [name, item] : table_of(node, key, "operands.X.rank = 3"))
          clause.operands[fields_.operand_named(name.str(), item, history_)] =
              operand(table_of(item, name.str(), "operands.X.rank = 3"));
      } else if (key != "evidence" && key != "source" && key != "reason") {
        unknown(node, key,
                {"effect", "reason", "evidence", "source", "attributes", "operands", "inputs", "opset", "avoid"});
      }
    }
    clause.is_of_shape_alone = is_of_shape_alone(table, clause);
    return clause;
  }

 private:
  [[noreturn]] void unknown(const toml::node& node, const std::string& key, const Names& known) const {
    fields_.fail(node, cat("unknown key ", quote(key), " in a clause", suggestion(key, known)));
  }

  const toml::table& table_of(const toml::node& node, std::string_view key, std::string_view example) const {
    if (!node.is_table() || node.as_table()->empty())
      fields_.fail(node, cat(quote(key), " must be a table of conditions, as in ", example));
    return *node.as_table();
  }

  static bool is_of_shape_alone(const toml::table& table, const Clause& clause) {
    if (clause.operands.size() != 1 || !clause.attributes.empty() || clause.input_count || clause.opset) return false;
    const OperandCondition& condition = clause.operands.begin()->second;
    const toml::table& keys = *ProfileFields::find_key(table, "operands")->as_table()->cbegin()->second.as_table();
    return keys.size() == 1 && (condition.ranks || condition.broadcast == true);
  }

  double number(const toml::node& node, std::string_view key) const {
    if (node.is_boolean()) return fields_.flag(node, key) ? 1 : 0;
    if (!node.is_number())
      fields_.fail(node,
                   cat(quote(key), " must be a number without quotes, a list of them, or bounds such as { min = 2 }"));
    return node.is_integer() ? static_cast<double>(node.as_integer()->get()) : node.as_floating_point()->get();
  }

  // `is_text` is unset where nothing says what the value holds.
  ValueCondition value(const toml::node& node, const std::string& key, std::optional<bool> is_text) const {
    if (node.is_table()) return composed(table_of(node, key, "{ min = 2 }"), key, is_text);
    const std::string word = lowercase(trim(node.value_or(std::string())));
    if (is_text != true && (word == "uneven" || word == "even")) return {Kind::kUneven, word == "even"};
    if (is_text != true && (word == "last" || word == "inner")) return {Kind::kLastAxis, word == "inner"};
    if (is_text == false && node.is_string())
      fields_.fail(node, cat(quote(key), " holds numbers, so it cannot be ", quote(word),
                             suggestion(word, {"uneven", "even", "last", "inner"})));
    ValueCondition condition{node.is_array() ? Kind::kList : Kind::kSomeElement};
    for (const toml::node* item : items_of(node)) {
      if (!is_text.value_or(item->is_string())) {
        condition.numbers.push_back(number(*item, key));
        continue;
      }
      const std::string& text = condition.words.emplace_back(lowercase(trim(fields_.text(*item, key))));
      const auto choices = history_.empty() ? kChoices.end() : kChoices.find(key);
      if (choices != kChoices.end() && std::ranges::count(choices->second, text) == 0)
        fields_.fail(*item, cat(quote(key), " cannot be ", quote(text), suggestion(text, choices->second)));
    }
    if (items_of(node).empty())
      fields_.fail(node, cat(quote(key), " lists no value; for an empty list write { length = 0 }"));
    return condition;
  }

  ValueCondition composed(const toml::table& table, const std::string& key, std::optional<bool> is_text) const {
    ValueCondition condition;
    for (const auto& [written, node] : table) {
      const std::string part = lowercase(written.str());
      if ((part == "not" || part == "length") && table.size() > 1)
        fields_.fail(node, cat(quote(part), " must stand alone in its braces"));
      if (part == "not") {
        condition = value(node, key, is_text);
        condition.is_negated = !condition.is_negated;
      } else if (part == "length") {
        condition = counts(node, part);
        condition.kind = Kind::kLength;
      } else if ((part == "min" || part == "max") && is_text != true) {
        (part == "min" ? condition.low : condition.high) = number(node, part);
      } else {
        unknown(node, part, is_text == true ? Names{"not", "length"} : Names{"min", "max", "not", "length"});
      }
    }
    if (condition.low > condition.high) fields_.fail(table, cat("the min of ", quote(key), " is above its max"));
    return condition;
  }

  ValueCondition counts(const toml::node& node, const std::string& key) const {
    for (const toml::node* item : node.is_table() ? std::vector<const toml::node*>() : items_of(node))
      fields_.count(*item, key);
    ValueCondition condition = value(node, key, false);
    if (condition.kind != Kind::kSomeElement && condition.kind != Kind::kList)
      fields_.fail(node, cat(quote(key), " must be a whole number, a list of them, or bounds such as { min = 2 }"));
    return condition;
  }

  RankSet ranks(const toml::node& node) const {
    const ValueCondition condition = counts(node, "rank");
    RankSet set;
    for (size_t rank = 0; rank < set.size(); ++rank) {
      const auto number = static_cast<double>(rank);
      const bool is_named = condition.numbers.empty() ? number >= condition.low && number <= condition.high
                                                      : std::ranges::count(condition.numbers, number) > 0;
      set[rank] = is_named != condition.is_negated;
    }
    return set;
  }

  void read_attribute(std::string_view written, const toml::node& node, Clause& clause) const {
    const std::string wanted = lowercase(trim(written));
    std::map<std::string, bool> holds_text;
    for (const Schema& schema : history_) {
      // An input may take an attribute's place in another opset.
      for (const OperandSchema& input : schema.inputs) holds_text.emplace(input.name, false);
      for (const AttributeSchema& each : schema.attributes)
        holds_text[std::string(each.name)] = each.kind == AttrKind::kString || each.kind == AttrKind::kStrings;
    }
    Names names;
    for (const auto& [name, is_text] : holds_text) {
      if (lowercase(names.emplace_back(name)) != wanted) continue;
      // Cast's target is a type's number.
      const bool is_type = name == "to" && std::ranges::all_of(items_of(node), &toml::node::is_string);
      clause.attributes[name] = is_type ? type_numbers(node) : value(node, name, is_text);
      return;
    }
    if (!history_.empty())
      fields_.fail(node, cat("the operator has no attribute ", quote(written), suggestion(written, names)));
    clause.attributes[std::string(written)] = value(node, wanted, std::nullopt);
  }

  ValueCondition type_numbers(const toml::node& node) const {
    ValueCondition condition;
    for (const toml::node* item : items_of(node))
      condition.numbers.push_back(static_cast<double>(fields_.elem_type(*item, "to")));
    return condition;
  }

  OperandCondition operand(const toml::table& table) const {
    OperandCondition condition;
    for (const auto& [written, node] : table) {
      const std::string key = lowercase(written.str());
      if (node.is_array() && node.as_array()->empty()) fields_.fail(node, cat(quote(key), " lists no value"));
      if (key == "rank") {
        condition.ranks = ranks(node);
      } else if (key == "type" || key == "types") {
        for (const toml::node* item : items_of(node))
          condition.types = condition.types.value_or(0) | type_bit(fields_.elem_type(*item, key));
      } else if (key == "constant" || key == "empty") {
        (key == "constant" ? condition.constant : condition.empty) = fields_.flag(node, key);
      } else if (key == "broadcast" || key == "given") {
        (key == "broadcast" ? condition.broadcast : condition.given) = fields_.flag(node, key);
      } else if (key == "shared" || key == "dynamic") {
        (key == "shared" ? condition.shared : condition.dynamic) = fields_.flag(node, key);
      } else if (key == "shape") {
        condition.shape = value(node, key, false);
      } else if (key == "varies_along") {
        condition.varies_along = fields_.value<int64_t>(node, key, "an axis of the result, without quotes");
      } else if (key == "producer") {
        for (const toml::node* item : items_of(node)) {
          const std::string name = fields_.text(*item, key);
          condition.producers.push_back(lowercase(trim(name)) == "input" ? "input"
                                                                         : fields_.find_operator(name, *item).first);
        }
      } else if (key == "value") {
        condition.value = value(node, key, false);
      } else {
        unknown(node, key,
                {"rank", "type", "constant", "empty", "broadcast", "given", "varies_along", "producer", "value",
                 "shared", "dynamic", "shape"});
      }
    }
    return condition;
  }

  const ProfileFields& fields_;
  std::span<const Schema> history_;
};

}  // namespace

std::vector<Clause> read_clauses(const ProfileFields& fields, const toml::node& node, std::span<const Schema> history,
                                 const Provenance& inherited) {
  std::vector<Clause> clauses;
  for (const toml::node* item : items_of(node)) {
    if (!item->is_table())
      fields.fail(*item, "'refuse' must be a list of tables, each under a line such as [[ops.Pad.refuse]]");
    clauses.push_back(ClauseReader(fields, history).read(*item->as_table(), inherited));
  }
  return clauses;
}

}  // namespace tensoropt
