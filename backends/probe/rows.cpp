#include "backends/probe/rows.h"

#include <array>
#include <cctype>

#include "support/text.h"

namespace tensoropt::probe {
namespace {

Argument parse_argument(std::string_view text) {
  if (text == "-") return {Source::kOmitted};
  if (text == "flattened") return {Source::kFlattened, ElemType::kFloat, {4}};
  constexpr std::string_view kLetters = "fpinucbh";
  constexpr std::array kTypes{ElemType::kFloat, ElemType::kFloat, ElemType::kInt64, ElemType::kInt32,
                              ElemType::kUint8, ElemType::kInt8,  ElemType::kBool,  ElemType::kFloat16};
  const auto letter = static_cast<char>(std::tolower(text[0]));
  Argument argument{letter == text[0] ? Source::kInput : Source::kConstant, kTypes.at(kLetters.find(letter))};
  argument.is_positive = letter == 'p';
  argument.is_free = text[1] == '*';
  if (!argument.is_free && text[2] != ']') {
    for (const std::string& dim : split(text.substr(2, text.find(']') - 2), ','))
      argument.dims.push_back(std::stoll(dim));
  }
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    for (const std::string& value : split(text.substr(equals + 1), ',')) argument.values.push_back(std::stod(value));
  }
  return argument;
}

}  // namespace

Case case_of(const Row& row, Op op) {
  Case sample{op, std::string(row.attributes), {}, row.opset};
  for (const std::string& word : split(row.arguments, ' '))
    sample.arguments.push_back(parse_argument(word.substr(word[0] == '!' ? 1 : 0)));
  return sample;
}

}  // namespace tensoropt::probe
