#include "backends/probe/facts.h"

#include <algorithm>

#include "support/text.h"

namespace tensoropt::probe {
namespace {

std::string table_text(const FactTable& table) {
  std::string text;
  for (const auto& [key, value] : table.keys) text += cat(key, " = ", value, '\n');
  if (!table.reasons.empty()) text += cat("reason = ", toml_string(join(table.reasons, "; ")), '\n');
  for (const std::string& comment : table.comments) text += cat("# ", printable(comment), '\n');
  return text;
}

std::string operand_name(Op op, Operand operand) {
  const Case sample{op};
  const Schema& schema = sample.schema();
  const auto listed = operand.is_output ? schema.outputs : schema.inputs;
  if (operand.index < listed.size() && listed[operand.index].arity != OperandSchema::Arity::kVariadic)
    return std::string(listed[operand.index].name);
  return cat(operand.is_output ? "output" : "input", operand.index);
}

}  // namespace

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) quoted += cat(letter == '"' || letter == '\\' ? "\\" : "", letter);
  return quoted + '"';
}

void FactTable::state(const std::string& key, std::string value, const std::string& evidence) {
  keys[key] = std::move(value);
  if (std::ranges::count(reasons, evidence) == 0) reasons.push_back(evidence);
}

bool Facts::has(Op op, Operand operand, const std::string& key) const {
  const auto entry = operators.find(op);
  if (entry == operators.end()) return false;
  const auto table = entry->second.operands.find(operand);
  return table != entry->second.operands.end() && table->second.keys.contains(key);
}

std::string Facts::to_toml() const {
  std::string text =
      "# Written by 'tensoropt probe'. Each reason is a case that failed on the backend.\n" + table_text(overall);
  for (const auto& [op, entry] : operators) {
    text += cat("\n[ops.", name_of(op), "]\n", table_text(entry.own));
    for (const auto& [operand, table] : entry.operands)
      text += cat("[ops.", name_of(op), ".operands.", operand_name(op, operand), "]\n", table_text(table));
    for (const std::string& clause : entry.clauses) text += cat("[[ops.", name_of(op), ".refuse]]\n", clause);
  }
  return text;
}

}  // namespace tensoropt::probe
