#include "passes/interface/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/limits.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

struct Items {
  std::vector<std::string> words;
  Ints dims;
};

bool is_quote(char c) { return c == '"' || c == '\''; }

// Where the quoted item that starts at `at` ends; `at` itself if none starts there.
size_t end_of_quoted(std::string_view text, size_t at) {
  const std::string_view before = trim(text.substr(0, at));
  if (!is_quote(text[at]) || !(before.empty() || before.ends_with(',') || before.ends_with('['))) return at;
  const size_t end = text.find(text[at], at + 1);
  return end == std::string_view::npos ? at : end;
}

std::string unquoted(std::string_view word) {
  const bool is_quoted = word.size() > 1 && end_of_quoted(word, 0) == word.size() - 1;
  return std::string(is_quoted ? word.substr(1, word.size() - 2) : word);
}

// Splits at the commas that are outside all brackets and quotes.
std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    i = end_of_quoted(text, i);
    depth += static_cast<int>(text[i] == '[') - static_cast<int>(text[i] == ']');
    if (std::cmp_greater(depth, limits::kRank)) throw InputError("its brackets are nested too deep");
    if (depth != 0 || text[i] != ',') continue;
    parts.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  if (!text.empty()) parts.push_back(trim(text.substr(start)));
  return parts;
}

Items read_items(std::string_view text) {
  std::vector<std::string_view> parts = split_list(text);
  if (parts.size() <= 1) {
    if (!text.starts_with('[') || !text.ends_with(']')) return {{unquoted(text)}, {}};
    parts = split_list(trim(text.substr(1, text.size() - 2)));
  }
  Items all;
  for (size_t i = 0; i < parts.size(); ++i) {
    Items part = read_items(parts[i]);
    if (i > 0 && part.dims != all.dims) throw InputError("its rows differ in length");
    all.dims = std::move(part.dims);
    std::ranges::move(part.words, std::back_inserter(all.words));
  }
  all.dims.insert(all.dims.begin(), std::ssize(parts));
  return all;
}

// A flat list takes the declared shape, and gives its size to the one dim that is open.
Ints fitted_dims(const Items& items, const std::vector<DeclaredDim>& shape) {
  if (std::ranges::equal(shape, items.dims, &DeclaredDim::admits)) return items.dims;
  Ints dims;
  for (const DeclaredDim& dim : shape) dims.push_back(dim.is_fixed() ? *dim.size : 1);
  const auto open_count = std::ssize(shape) - std::ranges::count_if(shape, &DeclaredDim::is_fixed);
  const int64_t fixed = checked_count(dims).value_or(INT64_MAX);
  const int64_t count = std::ssize(items.words);
  if (items.dims.size() <= 1 && open_count == 0 && (count == fixed || items.dims.empty())) return dims;
  if (items.dims.size() <= 1 && open_count == 1 && fixed > 0 && count % fixed == 0) {
    dims[static_cast<size_t>(std::ranges::find_if_not(shape, &DeclaredDim::is_fixed) - shape.begin())] = count / fixed;
    return dims;
  }
  throw InputError(cat("a value of shape [", join(items.dims, ","), "] does not fit ", shape));
}

template <typename Number>
std::errc read_number(std::string_view word, Number& value) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

[[noreturn]] void cannot_hold(ElemType elem, std::string_view word, std::string_view why) {
  throw InputError(cat(elem, " cannot hold ", printable(word), ": ", why));
}

double read_double(std::string_view word, ElemType elem) {
  double value = 0;
  const std::errc error = read_number(word, value);
  if (error == std::errc::result_out_of_range) cannot_hold(elem, word, "it is out of range");
  if (error != std::errc()) throw InputError(cat(quote(word), " is not a number"));
  return value;
}

double read_float(std::string_view word, ElemType elem) {
  const double value = read_double(word, elem);
  const double stored = Tensor::from_doubles(elem, {}, std::span(&value, 1)).doubles()[0];
  if (stored == 0 && value != 0) cannot_hold(elem, word, "it would become 0");
  if (std::isinf(stored) && !std::isinf(value)) cannot_hold(elem, word, "it would become infinite");
  return value;
}

// A uint64 comes back as its bits.
int64_t read_integer(std::string_view word, ElemType elem) {
  if (elem == ElemType::kBool) {
    const std::string lower = lowercase(word);
    if (lower != "true" && lower != "1" && lower != "false" && lower != "0")
      cannot_hold(elem, word, "write true or false");
    return lower == "true" || lower == "1" ? 1 : 0;
  }
  if (uint64_t large = 0; elem == ElemType::kUint64 && read_number(word, large) == std::errc())
    return static_cast<int64_t>(large);
  int64_t value = 0;
  if (read_number(word, value) != std::errc()) {
    constexpr double kExactUpTo = 0x1p53;
    const double number = read_double(word, elem);
    if (number != std::floor(number)) cannot_hold(elem, word, "it is not a whole number");
    if (std::abs(number) >= kExactUpTo) cannot_hold(elem, word, "it is out of range, or must be written in full");
    value = static_cast<int64_t>(number);
  }
  if ((value < 0 && !is_signed_integer(elem)) || Tensor::from_ints(elem, {}, std::span(&value, 1)).ints()[0] != value)
    cannot_hold(elem, word, "it is out of range");
  return value;
}

template <typename Read>
auto read_all(const Items& items, size_t count, Read read) {
  std::vector<decltype(read(std::string()))> values;
  for (const std::string& word : items.words) values.push_back(read(word));
  if (values.size() != count) values.resize(count, values.at(0));
  return values;
}

}  // namespace

Tensor parse_literal(std::string_view text, const DeclaredType& type) {
  const ElemType elem = type.elem;
  if (type.kind != TypeKind::kTensor) throw InputError("it is not declared as a tensor");
  if (!is_number(elem) && elem != ElemType::kString)
    throw InputError(cat("a value of type ", elem, " cannot be typed"));
  const bool is_one_string = elem == ElemType::kString && type.shape && type.shape->empty();
  const Items items = is_one_string ? Items{{std::string(text)}, {}} : read_items(text);
  const Ints dims = type.shape ? fitted_dims(items, *type.shape) : items.dims;
  constexpr int64_t kMostElements = int64_t{1} << 26;
  if (checked_count(dims).value_or(INT64_MAX) > kMostElements)
    throw InputError(cat("it has more than ", kMostElements, " elements"));
  const auto count = static_cast<size_t>(*checked_count(dims));
  if (elem == ElemType::kString)
    return Tensor::from_strings(dims, read_all(items, count, [](const std::string& word) { return word; }));
  if (is_float(elem))
    return Tensor::from_doubles(
        elem, dims, read_all(items, count, [&](const std::string& word) { return read_float(word, elem); }));
  return Tensor::from_ints(elem, dims,
                           read_all(items, count, [&](const std::string& word) { return read_integer(word, elem); }));
}

bool is_one_value(std::string_view text) { return read_items(text).dims.empty(); }

Tensor parse_element(std::string_view text, ElemType elem) {
  return parse_literal(text, declare(Type::tensor(elem, Shape{1}))).reshaped({});
}

}  // namespace tensoropt
