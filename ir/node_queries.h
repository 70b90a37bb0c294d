// Reading a node's parameters, whichever form its opset gives them.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace tensoropt {

// The elements of an integer or boolean value, if all are known numbers.
std::optional<Ints> known_ints(const Value& value);

// A list of integers that older opsets give as an attribute and newer ones as an input.
struct IntsParameter {
  bool is_given = false;
  std::optional<Ints> values;  // nothing if it is not given or not known
};
IntsParameter ints_parameter(const Node& node, std::string_view attribute, size_t input);

// first, first + 1, ... up to but not including `end`.
Ints axis_range(size_t first, size_t end);
// The positions that are set.
Ints listed_axes(const std::vector<bool>& mask);

// For each axis, whether it is listed; nothing if one is out of range or repeated.
std::optional<std::vector<bool>> axis_mask(const Ints& axes, size_t rank);
// The axes that a reduction, ArgMax or ArgMin works on.
std::optional<std::vector<bool>> reduced_axes(const Node& node, size_t rank);
// A Transpose's permutation; nothing if it is not one of `rank` axes.
std::optional<Ints> permutation(const Node& transpose, size_t rank);

// The axes [first, second) that a Shape node reports.
std::pair<size_t, size_t> shape_span(const Node& shape, size_t rank);

// One axis of a Slice, as written.
struct SliceAxis {
  size_t axis;
  Dim start;
  Dim end;
  Dim step;
};
// Nothing if the axes are not known.
std::optional<std::vector<SliceAxis>> slice_axes(const Node& slice, size_t rank);

// The first index and the number of elements that a slice takes from a dim of `size`.
struct SliceExtent {
  Dim first;
  Dim count;
};
SliceExtent slice_extent(const SliceAxis& slice, Dim size);

// What a Pad adds before each axis, then after each; elements may be unknown.
std::optional<Shape> pad_amounts(const Node& pad, size_t rank);

// The scale and zero point that go with an operand of a quantized matrix product, but for those of one element.
// ONNX ties their shapes to the operand's, so it cannot be reshaped or broadcast without them.
std::vector<size_t> tied_parameters(const Node& product, size_t operand);

// The shape that a broadcasting operand stretches to: the result's, but the scores' for the mask of an Attention.
std::optional<Shape> stretched_shape(const Node& node, size_t input);

// Whether an attribute takes its value from the caller of the node's function.
bool has_references(const Node& node);

// Whether its elements may reach a shape, a count of trips or an unknown operator, and so change a later size.
bool may_decide_a_size(const Value& source);

// Whether two runs on equal inputs are known to give equal results, subgraphs included.
bool is_deterministic(const Node& node);

}  // namespace tensoropt
