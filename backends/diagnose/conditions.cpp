#include "backends/diagnose/conditions.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "backends/probe/facts.h"
#include "ir/node_queries.h"
#include "passes/target/clauses.h"
#include "passes/target/legality.h"
#include "passes/target/profile_readers.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

using probe::toml_string;

struct Candidate {
  std::string key;
  std::string value;
  // It takes one of several values, so that failing examples can widen it.
  bool is_single = false;
  // True of few nodes, and so chosen only where nothing else tells them apart.
  bool is_last_resort = false;

  std::string line() const { return cat(key, " = ", value); }
};
using Candidates = std::vector<Candidate>;

std::string operand_key(const Node& node, Operand operand, std::string_view condition) {
  std::string name = cat(operand.is_output ? "output" : "input", operand.index);
  if (node.schema != nullptr) {
    const std::string_view own =
        (operand.is_output ? node.schema->output(operand.index) : node.schema->input(operand.index))->name;
    if (find_operand(own, schema_history(node.schema->domain, node.schema->name)) == operand) name = own;
  }
  return cat("operands.", name, '.', condition);
}

std::string number_text(double number) {
  const bool is_whole = number == std::floor(number) && std::abs(number) < 1e15;
  return is_whole ? absl::StrFormat("%.0f", number) : absl::StrFormat("%.9g", number);
}

void add_numbers(Candidates& all, const std::string& key, const std::vector<double>& numbers, bool is_list,
                 bool is_data = false) {
  if (numbers.empty() || !std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); })) return;
  std::vector<std::string> texts;
  for (const double number : numbers) texts.push_back(number_text(number));
  if (key.ends_with("axis") || key.ends_with("axes")) all.insert(all.end(), {{key, "\"last\""}, {key, "\"inner\""}});
  if (key.ends_with("pads")) all.push_back({key, "\"uneven\""});
  if (!is_list) all.push_back({key, texts[0], true, is_data});
  for (const char* usual : {"0", "1"}) all.push_back({key, cat("{ not = ", usual, " }"), false, is_data});
  all.push_back({key, "{ max = -1 }", false, is_data});
  if (!is_list) return;
  all.insert(all.end(), {{key, "{ length = { min = 2 } }"}, {key, cat("{ length = ", numbers.size(), " }")}});
  for (const std::string& text : std::set(texts.begin(), texts.end())) all.push_back({key, text, false, true});
  all.push_back({key, cat('[', join(texts, ", "), ']'), false, true});
}

void add_attributes(Candidates& all, const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    const std::string key =
        "attributes." +
        toml_string(attribute.name)
            .substr(node.schema != nullptr ? 1 : 0, node.schema != nullptr ? attribute.name.size() : std::string::npos);
    std::vector<double> numbers(attribute.list<Attribute::Floats>().begin(), attribute.list<Attribute::Floats>().end());
    if (!attribute.holds_graphs())
      numbers.insert(numbers.end(), attribute.list<Ints>().begin(), attribute.list<Ints>().end());
    if (node.op == Op::Cast && attribute.name == "to") continue;
    add_numbers(all, key, numbers, attribute.kind == AttrKind::kInts || attribute.kind == AttrKind::kFloats);
    if (attribute.kind == AttrKind::kString) all.push_back({key, toml_string(node.string_attr(attribute.name)), true});
  }
  for (const AttributeSchema& each :
       node.schema != nullptr ? node.schema->attributes : std::span<const AttributeSchema>()) {
    if (node.attribute(each.name) != nullptr || each.fallback.empty()) continue;
    const std::string key = cat("attributes.", each.name);
    if (each.kind == AttrKind::kString) all.push_back({key, toml_string(each.fallback), true});
    if (each.kind == AttrKind::kInt || each.kind == AttrKind::kFloat)
      add_numbers(all, key, {std::stod(std::string(each.fallback))}, false);
  }
}

void add_links(Candidates& all, const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    if (input == nullptr) continue;
    if (input->producer() != nullptr && input->constant() == nullptr)
      all.push_back({operand_key(node, {i}, "producer"), toml_string(qualified_op(*input->producer())), true});
    if (input->uses().size() > 1) all.push_back({operand_key(node, {i}, "shared"), "true"});
  }
}

// In the order in which they are preferred, other things being equal.
Candidates candidates_of(const Node& node, int64_t opset, bool with_links = true) {
  constexpr size_t kMostOperands = 8;
  constexpr int64_t kLongestParameter = 10;
  Candidates all;
  if (with_links) add_links(all, node);
  const auto for_each_operand = [&](const auto& visit) {
    for (size_t i = 0; i < std::min(node.inputs().size(), kMostOperands); ++i) {
      if (node.inputs()[i] != nullptr) visit(Operand{i}, node.input(i));
    }
    if (node.optional_output(0) != nullptr) visit(Operand{0, true}, node.output());
  };
  const auto add = [&](Operand operand, std::string_view condition, std::string value, bool is_single = false,
                       bool is_last_resort = false) {
    all.push_back({operand_key(node, operand, condition), std::move(value), is_single, is_last_resort});
  };
  for_each_operand([&](Operand operand, const Value& value) {
    if (value.type.is_tensor()) add(operand, "type", toml_string(to_string(value.elem())), true);
    if (!operand.is_output) add(operand, "constant", value.constant() != nullptr ? "true" : "false");
  });
  add_attributes(all, node);
  for_each_operand([&](Operand operand, const Value& value) {
    if (!value.has_shape()) return;
    if (!operand.is_output && !meets_form(node, operand.index, BroadcastForm::kExplicit))
      add(operand, "broadcast", "true");
    add(operand, "rank", cat(value.rank()), true);
    if (std::ranges::count(value.shape(), Dim(0)) > 0) add(operand, "empty", "true");
    if (!constant_values(value.shape())) add(operand, "dynamic", "true");
  });
  for (size_t i = 0; node.schema != nullptr && i < node.schema->inputs.size(); ++i) {
    if (node.schema->inputs[i].arity == OperandSchema::Arity::kOptional)
      add({i}, "given", node.optional_input(i) != nullptr ? "true" : "false");
    if (node.schema->inputs[i].arity == OperandSchema::Arity::kVariadic)
      all.push_back({"inputs", cat(node.inputs().size()), true});
  }
  for_each_operand([&](Operand operand, const Value& value) {
    const Tensor* tensor = value.constant();
    if (tensor != nullptr && is_number(tensor->elem) && tensor->count() <= kLongestParameter &&
        tensor->dims.size() <= 1) {
      const bool is_parameter =
          !carries_data(node.role(operand.index)) && node.schema != nullptr && !has_trait(node.op, kQuantization);
      const std::string key = is_parameter ? cat("attributes.", node.schema->input(operand.index)->name)
                                           : operand_key(node, operand, "value");
      if (is_parameter || tensor->count() == 1)
        add_numbers(all, key, tensor->doubles(), !tensor->dims.empty(),
                    !is_parameter || node.op == Op::Reshape || node.op == Op::Expand);
    }
    const auto dims = value.has_shape() ? constant_values(value.shape()) : std::nullopt;
    if (!dims || dims->empty()) return;
    if (!operand.is_output && broadcasts(node.role(operand.index))) add(operand, "varies_along", "0", false, true);
    add(operand, "shape", "1", false, true);
    add(operand, "shape", cat("{ min = ", std::ranges::max(*dims), " }"), false, true);
    add(operand, "shape", cat('[', join(*dims, ", "), ']'), false, true);
  });
  all.push_back({"opset", cat("{ min = ", node.version() > 0 ? node.version() : opset, " }")});
  all.push_back({"opset", cat("{ max = ", opset, " }")});
  return all;
}

int64_t opset_of(const Example& example) { return tensoropt::opset_of(example.specimen.model->opsets); }

// Null if the profile's format has no such condition.
const Clause* parsed(const Conditions& conditions, const Node& node) {
  thread_local std::map<std::string, std::optional<Clause>> known;
  const auto [entry, is_new] =
      known.try_emplace(cat("[[ops.", toml_string(qualified_op(node)), ".refuse]]\n", join(conditions, "\n")));
  try {
    if (is_new) entry->second = parse_profile(entry->first, "a clause").operators.begin()->second.clauses.at(0);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // Such a candidate is never chosen.
  }
  return entry->second ? &*entry->second : nullptr;
}

bool covers(const Conditions& conditions, const Example& example) {
  return hold_of(conditions, *example.node, opset_of(example));
}

// With the values that the failing examples have.
Candidates widened(const Candidate& candidate, const std::vector<Example>& examples) {
  std::set<std::string> values{candidate.value};
  std::set<std::string> passed;
  for (const Example& example : examples) {
    for (const Candidate& other : candidates_of(*example.node, opset_of(example))) {
      if (other.is_single && other.key == candidate.key) (example.fails ? values : passed).insert(other.value);
    }
  }
  std::erase_if(values, [&](const std::string& value) { return value != candidate.value && passed.contains(value); });
  if (values.size() == 1) return {};
  Candidates wider{{candidate.key, cat('[', join(values, ", "), ']'), false, candidate.is_last_resort}};
  // Sizes, such as a count of groups, fail from some number on.
  if (candidate.value[0] != '"' && values.size() > 2) {
    const double least =
        std::stod(std::ranges::min(values, {}, [](const std::string& value) { return std::stod(value); }));
    wider.insert(wider.begin(),
                 {candidate.key, cat("{ min = ", number_text(least), " }"), false, candidate.is_last_resort});
  }
  return wider;
}

}  // namespace

bool hold_of(const Conditions& conditions, const Node& node, int64_t opset) {
  const Clause* clause = parsed(conditions, node);
  return clause != nullptr && holds(*clause, node, opset) == Truth::kTrue;
}

Conditions links_of(const Node& node) {
  Candidates links;
  add_links(links, node);
  Conditions lines;
  for (const Candidate& link : links) lines.push_back(link.line());
  return lines;
}

Conditions narrowest_conditions(const Node& node) {
  const Value* result = node.optional_output(0);
  const auto dims = result != nullptr && result->has_shape() ? constant_values(result->shape()) : std::nullopt;
  if (Conditions links = links_of(node); !links.empty() || !dims) return links;
  return {dims->empty() ? operand_key(node, {0, true}, "rank = 0")
                        : operand_key(node, {0, true}, cat("shape = [", join(*dims, ", "), ']'))};
}

std::string kind_of(const Node& node, int64_t opset) {
  std::string kind = qualified_op(node);
  for (const Candidate& candidate : candidates_of(node, opset, false))
    kind += candidate.is_last_resort && candidate.key.starts_with("operands") ? "" : candidate.line();
  return kind;
}

Conditions conditions_for(const Example& origin, const std::vector<Example>& examples) {
  Candidates candidates;
  for (const Candidate& candidate : candidates_of(*origin.node, opset_of(origin))) {
    candidates.push_back(candidate);
    if (candidate.is_single) std::ranges::copy(widened(candidate, examples), std::back_inserter(candidates));
  }
  std::erase_if(candidates, [&](const Candidate& candidate) { return !covers({candidate.line()}, origin); });
  const auto count = [&](const Conditions& conditions, bool failing) {
    return std::ranges::count_if(examples, [&](const Example& example) {
      return example.fails == failing &&
             std::ranges::all_of(conditions, [&](const std::string& line) { return covers({line}, example); });
    });
  };
  Conditions chosen;
  for (;;) {
    const Candidate* best = nullptr;
    std::tuple<bool, bool, double> best_score;
    for (const Candidate& candidate : candidates) {
      Conditions more = chosen;
      more.push_back(candidate.line());
      const auto excluded = static_cast<double>(count(chosen, false) - count(more, false));
      const auto lost = static_cast<double>(count(chosen, true) - count(more, true));
      const std::tuple score(
          !candidate.is_last_resort || (lost == 0 && count(more, true) > 3 && count(more, false) == 0), lost == 0,
          excluded / (1 + lost));
      if (excluded > 0 && (best == nullptr || score > best_score))
        std::tie(best, best_score) = std::pair(&candidate, score);
    }
    if (best == nullptr) break;
    chosen.push_back(best->line());
    std::erase_if(candidates, [key = best->key](const Candidate& candidate) { return candidate.key == key; });
  }
  // A later condition may do an earlier one's work.
  for (size_t i = chosen.size(); i-- > 0;) {
    Conditions fewer = chosen;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    if (count(fewer, false) == count(chosen, false)) chosen = std::move(fewer);
  }
  // Nor does one that was seen only on empty operands say anything of others.
  for (const Candidate& candidate : candidates) {
    Conditions more = chosen;
    more.push_back(candidate.line());
    if ((candidate.key.ends_with(".empty") || (chosen.empty() && candidate.key.ends_with(".dynamic"))) &&
        count(more, true) == count(chosen, true))
      chosen = std::move(more);
  }
  // A fault that was seen in one rare type alone says nothing of float.
  for (size_t i = 0; origin.node->schema != nullptr && i < origin.node->inputs().size(); ++i) {
    const Value* input = origin.node->inputs()[i];
    if (input == nullptr || input->elem() == ElemType::kFloat ||
        (origin.node->schema->input(i)->tensor_types & type_bit(ElemType::kFloat)) == 0)
      continue;
    Conditions more = chosen;
    more.push_back(cat(operand_key(*origin.node, {i}, "type"), " = ", toml_string(to_string(input->elem()))));
    const bool names_a_type =
        std::ranges::any_of(chosen, [](const std::string& line) { return line.find(".type = ") != std::string::npos; });
    if (!names_a_type && covers(more, origin) && count(more, true) == count(chosen, true)) chosen = std::move(more);
  }
  return chosen;
}

}  // namespace tensoropt::diagnosis
