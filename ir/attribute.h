#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"

namespace tensoropt {

// The numbers are ONNX's.
enum class AttrKind : uint8_t {
  kUndefined = 0,
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
  kTensors = 9,
  kGraphs = 10,
  kSparseTensor = 11,
  kSparseTensors = 12,
  kType = 13,
  kTypes = 14,
};

// A single value is a list of one. Graphs are indices into the node's subgraphs; types are serialized.
struct Attribute {
  using Floats = std::vector<float>;
  using Strings = std::vector<std::string>;
  using Tensors = std::vector<TensorPtr>;
  using SparseTensors = std::vector<SparseTensor>;

  std::string name;
  AttrKind kind = AttrKind::kUndefined;
  std::variant<Ints, Floats, Strings, Tensors, SparseTensors> values;
  // In a function: the caller's attribute that gives the value. There is then none here.
  std::string reference;
  std::string extras;

  static Attribute of_int(std::string name, int64_t value);
  static Attribute of_ints(std::string name, Ints values);
  static Attribute of_float(std::string name, float value);
  static Attribute of_floats(std::string name, Floats values);
  static Attribute of_string(std::string name, std::string value);
  static Attribute of_tensor(std::string name, TensorPtr value);

  // Empty if the attribute is of another kind.
  template <typename List>
  const List& list() const {
    static const List kNone;
    const List* held = std::get_if<List>(&values);
    return held != nullptr ? *held : kNone;
  }

  bool holds_graphs() const { return kind == AttrKind::kGraph || kind == AttrKind::kGraphs; }
  // By bits. Graphs and sparse tensors are never the same.
  bool same_value(const Attribute& other) const;
  uint64_t hash() const;
};

using Attributes = std::vector<Attribute>;

}  // namespace tensoropt
