// A generated model, in a form that can be printed and shrunk. It knows its shapes without asking ir/shapes.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "ir/runtime/session.h"

namespace tensoropt::fuzz {

// Each model runs on this many bindings of its dynamic dims.
inline constexpr size_t kScenarios = 6;

// A dim, as the number that it is in each scenario.
struct Size {
  Size(int64_t value = 0) { in.fill(value); }  // NOLINT(google-explicit-constructor)
  bool operator==(const Size&) const = default;
  bool is_fixed() const { return least() == most(); }
  int64_t least() const { return std::ranges::min(in); }
  int64_t most() const { return std::ranges::max(in); }

  std::array<int64_t, kScenarios> in{};
};
using Sizes = std::vector<Size>;

template <typename Function>
Size combine(Size a, const Size& b, Function function) {
  for (size_t i = 0; i < kScenarios; ++i) a.in[i] = function(a.in[i], b.in[i]);
  return a;
}
Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
// Toward zero. Where the divisor is 0 the model cannot run, and the result is 0.
Size operator/(const Size& a, const Size& b);
Size product(const Sizes& sizes);
bool are_fixed(const Sizes& sizes);
Ints in_scenario(const Sizes& sizes, size_t scenario = 0);

// How closely ONNX pins a float result down. A runtime's vector and scalar kernels differ within that.
enum class Exactness : uint8_t { kBits, kButSignOfZero, kRounded };

struct Operand {
  std::string name;  // empty if it is omitted
  ElemType elem = ElemType::kUndefined;
  Sizes shape;
  Exactness exactness = Exactness::kBits;
  // It may hold infinities and NaN.
  bool is_wild = false;
  // What its declaration leaves out.
  bool hides_dims = false;
  bool hides_rank = false;
  bool is_sequence = false;
  // Of an input that is a shape or a list of axes. Other inputs get random elements.
  Sizes elements;

  int64_t rank() const { return std::ssize(shape); }
};
using Operands = std::vector<Operand>;

// A node, or an initializer.
struct Step {
  Operands results;
  std::string text;
};
using Steps = std::vector<Step>;

struct Program {
  uint64_t seed = 0;
  int64_t opset = 0;
  // Its initializers are listed as inputs, and are constants all the same.
  bool is_ir_3 = false;
  bool keeps_unused_initializers = false;
  std::map<std::string, Size> symbols;
  Operands inputs;
  Steps initializers;
  Steps steps;
  Operands outputs;
  std::map<std::string, std::string> functions;
};

std::string names_of(const Operands& operands);
// "float[N,3] x, bool c"
std::string declarations_of(const Operands& operands, const Program& program);
// Drops the steps that no output needs.
void prune(Steps& steps, const Operands& outputs);
std::string text_of(const Steps& steps, std::string_view indent);
// ONNX text, without the inputs, initializers and functions that nothing uses.
std::string text_of(const Program& program);

// The inputs that the text has. Their values depend on the seed, the scenario and the name alone.
Feed feed_for(const Program& program, size_t scenario);

}  // namespace tensoropt::fuzz
