// A small model around one operator.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt::probe {

// Backends treat a scalar or a vector differently by where it comes from.
enum class Source : uint8_t { kInput, kConstant, kReduced, kGathered, kFlattened, kSized, kOmitted };

struct Argument {
  Source source = Source::kInput;
  ElemType elem = ElemType::kFloat;
  Ints dims;
  // Repeated to fill it. With none, values are made up.
  std::vector<double> values;
  bool is_positive = false;
  // It takes whatever shape is under test.
  bool is_free = false;
  bool has_dynamic_dim = false;
};

struct Case {
  Op op = Op::kUnknown;
  // In ONNX text: "axis = 1, keepdims = 0".
  std::string attributes;
  std::vector<Argument> arguments;
  // 0 for the usual one.
  int opset = 0;

  const Schema& schema() const;
  // "Add(float[2,3], constant float[3])"
  std::string describe() const;
};

struct BuiltCase {
  std::unique_ptr<Model> model;
  Feed inputs;
  // What ONNX Runtime gives.
  std::vector<RunValue> outputs;
};

// Throws RunError if ONNX Runtime cannot run the case, so that nothing is known to be right.
BuiltCase build(const Case& sample);

}  // namespace tensoropt::probe
