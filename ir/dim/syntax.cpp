#include "ir/dim/syntax.h"

#include <algorithm>

#include "ir/dim/expr.h"
#include "ir/limits.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<signed char>(c) < 0;
}

class Parser {
 public:
  Parser(std::string_view text, const DimLookup& lookup) : whole_(text), rest_(trim(text)), lookup_(lookup) {}

  Dim sum() {
    Dim result = product();
    while (true) {
      if (take("+")) {
        result = result + product();
      } else if (take("-")) {
        result = result - product();
      } else {
        return result;
      }
    }
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_ = trim(rest_.substr(token.size()));
    return true;
  }

  bool at_end() const { return rest_.empty(); }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError(
        cat("in ", quote(whole_), ": expected ", expected, at_end() ? " at the end" : " at " + quote(rest_)));
  }

 private:
  Dim product() {
    Dim result = factor();
    while (true) {
      if (take("*")) {
        result = result * factor();
      } else if (take("//")) {
        result = floor_div(result, factor());
      } else if (take("%")) {
        result = floor_mod(result, factor());
      } else {
        return result;
      }
    }
  }

  Dim factor() {
    if (++depth_ > limits::kNesting) fail("less nesting");
    const Dim result = take("-") ? -factor() : primary();
    --depth_;
    return result;
  }

  Dim primary() {
    if (take("(")) return closed(sum());
    const auto length = static_cast<size_t>(std::ranges::find_if_not(rest_, is_name_character) - rest_.begin());
    const std::string_view word = rest_.substr(0, length);
    int64_t number = 0;
    if (word.empty() || (is_digit(word[0]) && !parse_integer(word, number))) fail("a number or a dim's name");
    take(word);
    if (is_digit(word[0])) return number;
    if ((word != "min" && word != "max" && word != "broadcast") || !take("(")) return lookup_(word);
    Dim result = sum();
    while (take(",")) {
      const Dim next = sum();
      result = word == "min" ? min(result, next) : (word == "max" ? max(result, next) : broadcast(result, next));
    }
    return closed(result);
  }

  Dim closed(Dim inside) {
    if (!take(")")) fail("')'");
    return inside;
  }

  std::string_view whole_;
  std::string_view rest_;
  const DimLookup& lookup_;
  int depth_ = 0;
};

std::string grouped(Dim dim) {
  const Atom* atom = as_atom(dim);
  const bool plain = dim.is_constant() || (atom != nullptr && atom->kind != Atom::Kind::kFloorDiv);
  return plain && (atom == nullptr || atom->name.empty() || atom->name[0] == '?' || is_identifier(atom->name))
             ? to_string(dim)
             : cat('(', dim, ')');
}

std::string atom_text(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::kSymbol: return atom.name;
    case Atom::Kind::kFloorDiv: return cat(grouped(atom.arguments[0]), "//", grouped(atom.arguments[1]));
    case Atom::Kind::kMin: return cat("min(", join(atom.arguments, ", "), ')');
    case Atom::Kind::kMax: return cat("max(", join(atom.arguments, ", "), ')');
    default: return cat("broadcast(", join(atom.arguments, ", "), ')');
  }
}

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_character);
}

Dim parse_dim(std::string_view text, const DimLookup& lookup) {
  Parser parser(text, lookup);
  const Dim dim = parser.sum();
  if (!parser.at_end()) parser.fail("an operator");
  return dim;
}

std::vector<DimCondition> parse_dim_conditions(std::string_view text, const DimLookup& lookup) {
  Parser parser(text, lookup);
  std::vector<DimCondition> conditions;
  Dim left = parser.sum();
  while (conditions.empty() || !parser.at_end()) {
    const bool greater = parser.take(">");
    const bool less = !greater && parser.take("<");
    if (!greater && !less && !parser.take("=")) parser.fail("a comparison such as >=");
    const int64_t gap = parser.take("=") || (!greater && !less) ? 0 : 1;
    const Dim right = parser.sum();
    conditions.push_back({(less ? right - left : left - right) - gap, !greater && !less});
    left = right;
  }
  return conditions;
}

std::string to_string(Dim dim) {
  if (dim.is_constant()) return std::to_string(dim.value());
  if (dim.is_unknown()) return "?";
  if (const Atom* atom = as_atom(dim)) return atom_text(*atom);
  std::string text;
  for (const Term& term : dim.expr().terms) {
    const bool negative = term.coefficient < 0;
    const bool bare = term.degree == 1 && (term.coefficient == 1 || (term.coefficient == -1 && !text.empty()));
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    std::vector<std::string> factors;
    if (std::abs(term.coefficient) != 1 || term.degree == 0) factors.push_back(cat(std::abs(term.coefficient)));
    for (const Atom* atom : term.factors()) {
      factors.push_back(bare && atom->kind == Atom::Kind::kFloorDiv ? atom_text(*atom) : grouped(atom->self));
    }
    text += join(factors, "*");
  }
  return text;
}

}  // namespace tensoropt
