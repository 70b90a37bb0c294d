#include "tests/differential/program.h"

#include <cmath>
#include <functional>
#include <set>

#include "support/text.h"
#include "tests/helpers/random.h"

namespace tensoropt::fuzz {
namespace {

using Words = std::set<std::string>;

void add_words(std::string text, Words& words) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  for (std::string& word : split(text, ' ')) words.insert(std::move(word));
}

Words words_in(const Program& program) {
  Words words;
  add_words(names_of(program.outputs), words);
  for (const Step& step : program.steps) add_words(step.text, words);
  return words;
}

Operands used_inputs(const Program& program) {
  Operands inputs = program.inputs;
  std::erase_if(inputs, [words = words_in(program)](const Operand& input) { return !words.contains(input.name); });
  return inputs;
}

std::string dim_text(const Size& size, const Program& program) {
  if (size.is_fixed()) return cat(size.in[0]);
  for (const auto& [name, symbol] : program.symbols) {
    if (symbol == size) return name;
  }
  return size.least() < 0 ? "?" : "d" + join(size.in, "_");
}

double element_for(const Operand& input, test::Random& random) {
  if (input.elem == ElemType::kBool) return random.chance(50) ? 1 : 0;
  if (!is_float(input.elem)) return static_cast<double>(random.between(is_signed_integer(input.elem) ? -5 : 0, 5));
  if (input.is_wild && random.chance(25)) return random.pick<double>({NAN, INFINITY, -INFINITY});
  // Quarters, so that sums and products are exact in any order.
  return random.chance(20) ? random.pick({0.0, -0.0}) : static_cast<double>(random.between(-10, 10)) / 4;
}

}  // namespace

Size operator+(const Size& a, const Size& b) { return combine(a, b, std::plus()); }
Size operator-(const Size& a, const Size& b) { return combine(a, b, std::minus()); }
Size operator*(const Size& a, const Size& b) { return combine(a, b, std::multiplies()); }
Size operator/(const Size& a, const Size& b) {
  return combine(a, b, [](int64_t x, int64_t y) { return y == 0 ? 0 : x / y; });
}

Size product(const Sizes& sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

bool are_fixed(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::is_fixed); }

Ints in_scenario(const Sizes& sizes, size_t scenario) {
  Ints dims;
  for (const Size& size : sizes) dims.push_back(size.in[scenario]);
  return dims;
}

std::string names_of(const Operands& operands) {
  std::vector<std::string> names;
  for (const Operand& operand : operands) names.push_back(operand.name);
  return join(names, ", ");
}

std::string declarations_of(const Operands& operands, const Program& program) {
  std::vector<std::string> declarations;
  for (const Operand& operand : operands) {
    std::vector<std::string> dims;
    for (const Size& size : operand.shape) dims.push_back(operand.hides_dims ? "?" : dim_text(size, program));
    const std::string shape = dims.empty() ? "" : cat('[', join(dims, ","), ']');
    declarations.push_back(cat(operand.elem, operand.hides_rank ? "[]" : shape, ' ', operand.name));
  }
  return join(declarations, ", ");
}

void prune(Steps& steps, const Operands& outputs) {
  Words needed;
  add_words(names_of(outputs), needed);
  for (size_t i = steps.size(); i-- > 0;) {
    if (std::ranges::any_of(steps[i].results, [&](const Operand& result) { return needed.contains(result.name); })) {
      add_words(steps[i].text, needed);
    } else {
      steps.erase(steps.begin() + static_cast<ptrdiff_t>(i));
    }
  }
}

std::string text_of(const Steps& steps, std::string_view indent) {
  std::string text;
  for (const Step& step : steps) text += cat(indent, names_of(step.results), " = ", step.text, '\n');
  return text;
}

std::string text_of(const Program& program) {
  const Words words = words_in(program);
  Operands inputs = used_inputs(program);
  std::vector<std::string> initializers;
  for (const Step& each : program.initializers) {
    if (!words.contains(each.results[0].name) && !program.keeps_unused_initializers) continue;
    initializers.push_back(cat(declarations_of(each.results, program), " = ", each.text));
    if (program.is_ir_3) inputs.push_back(each.results[0]);
  }
  std::string functions;
  for (const auto& [name, text] : program.functions) functions += words.contains(name) ? text : "";
  return cat("<ir_version: ", program.is_ir_3 ? 3 : 10, ", opset_import: [\"\" : ", program.opset,
             functions.empty() ? "" : ", \"local\" : 1",
             words.contains("SkipLayerNormalization") ? ", \"com.microsoft\" : 1" : "", "]>\ng (",
             declarations_of(inputs, program), ") => (", declarations_of(program.outputs, program), ")\n",
             initializers.empty() ? "" : cat('<', join(initializers, ",\n "), ">\n"), "{\n",
             text_of(program.steps, "  "), "}\n", functions);
}

Feed feed_for(const Program& program, size_t scenario) {
  Feed feed;
  for (const Operand& input : used_inputs(program)) {
    test::Random random(program.seed * 100'000 + std::stoul(input.name.substr(1)) * kScenarios + scenario);
    std::vector<double> values(product(input.shape).in[scenario]);
    for (double& value : values) value = element_for(input, random);
    if (!input.elements.empty()) {
      const Ints elements = in_scenario(input.elements, scenario);
      feed[input.name].tensor = Tensor::from_ints(input.elem, in_scenario(input.shape), elements);
      continue;
    }
    feed[input.name].tensor = Tensor::from_doubles(input.elem, in_scenario(input.shape, scenario), values);
  }
  return feed;
}

}  // namespace tensoropt::fuzz
