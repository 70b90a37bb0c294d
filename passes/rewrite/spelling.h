// Another way to write a node.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tensoropt {

class Builder;
class Node;
class Value;

// How its results may differ, as bits. Lower is better.
enum Deviation : uint8_t {
  kExact = 0,
  kRounds = 1 << 0,
  kLosesZeroSign = 1 << 1,
  // Always. A spelling that is so only at times says it through Builder::approximate alone.
  kApproximate = 1 << 2,
};

// A value for each output. None if the spelling is not about this node.
struct Spelled : std::vector<Value*> {
  using vector::vector;
  // NOLINTBEGIN(google-explicit-constructor): a spelling returns its formula
  Spelled(Value& result) : vector{&result} {}
  Spelled(std::vector<Value*> results) : vector(std::move(results)) {}
  // NOLINTEND(google-explicit-constructor)
};

// It may emit nodes that are illegal too, and knows nothing of how those are legalized.
struct Spelling {
  std::string_view name;
  // "Relu" or "com.microsoft.Gelu"; none for any.
  std::vector<std::string_view> ops;
  // Throws Refusal to say why it does not fit.
  Spelled (*spell)(const Node&, Builder&);
  // On floats. On integers it is taken to be exact.
  int deviation = kExact;
  // For the manual.
  std::string_view with;
  std::string_view conditions;
  // A repair mends these kinds of Violation, and sees and emits the model's own opset. With none it is a lowering,
  // which sees and emits the forms of Builder::kWritingOpset or later.
  unsigned cures = 0;
};

}  // namespace tensoropt
