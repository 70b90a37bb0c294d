// Parameters that moved between attributes and inputs, or changed their spelling.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "passes/opset/step.h"

namespace tensoropt {
namespace {

void ints_to_input(Step& step, std::string_view name, size_t input) {
  if (const Ints* values = step.node.ints_attr(name)) step.node.set_input(input, &step.ints(*values));
  step.node.remove_attribute(name);
}

// The input must be the last.
void input_to_ints(Step& step, const std::string& name, size_t input) {
  Node& node = step.node;
  if (node.optional_input(input) != nullptr) node.set_attribute(Attribute::of_ints(name, needed_ints(node, input)));
  keep_first_inputs(node, input);
}

void input_to_float(Node& node, const std::string& name, size_t input) {
  if (node.optional_input(input) == nullptr) return;
  const std::vector<double> values = needed_numbers(node, input);
  if (values.size() != 1 || (static_cast<float>(values[0]) != values[0] && !std::isnan(values[0])))
    throw Refusal(cat("its ", name, " is not one float"));
  node.set_attribute(Attribute::of_float(name, static_cast<float>(values[0])));
}

void rename_attribute(Node& node, std::string_view from, std::string_view to) {
  for (Attribute& attribute : node.attributes) {
    if (attribute.name == from) attribute.name = to;
  }
}

void axes_to_input(Step& step) { ints_to_input(step, "axes", 1); }

void axes_to_attribute(Step& step) {
  input_to_ints(step, "axes", 1);
  const Ints* axes = step.node.ints_attr("axes");
  if (axes != nullptr && axes->empty()) throw Refusal("its list of axes is empty");
}

void reduction_axes_to_attribute(Step& step) {
  Node& node = step.node;
  const bool skips = node.int_attr("noop_with_empty_axes") != 0;
  node.remove_attribute("noop_with_empty_axes");
  input_to_ints(step, "axes", 1);
  if (node.ints_attr("axes") != nullptr && !node.ints_attr("axes")->empty()) return;
  node.remove_attribute("axes");
  if (!skips) return;
  // Reducing a new axis of size 1 keeps what the operator does to each element, such as ReduceL1's Abs.
  node.set_input(0, &step.unsqueeze(node.input(0), {0}));
  node.set_attribute(Attribute::of_ints("axes", {0}));
  node.set_attribute(Attribute::of_int("keepdims", 0));
}

void slice_to_inputs(Step& step) {
  ints_to_input(step, "starts", 1);
  ints_to_input(step, "ends", 2);
  ints_to_input(step, "axes", 3);
}

void slice_to_attributes(Step& step) {
  if (step.node.optional_input(4) != nullptr &&
      std::ranges::any_of(needed_ints(step.node, 4), [](int64_t stride) { return stride != 1; }))
    throw Refusal("it has a step other than 1");
  input_to_ints(step, "axes", 3);
  input_to_ints(step, "ends", 2);
  input_to_ints(step, "starts", 1);
}

// An absent bound is the limit of float as an attribute, and of the element type as an input.
void clip_to_inputs(Step& step) {
  Node& node = step.node;
  const ElemType elem = needed_elem(node.input(0));
  if (node.attribute("min") != nullptr || elem != ElemType::kFloat)
    node.set_input(1, &step.scalar(elem, node.float_attr("min", -FLT_MAX)));
  if (node.attribute("max") != nullptr || elem != ElemType::kFloat)
    node.set_input(2, &step.scalar(elem, node.float_attr("max", FLT_MAX)));
  node.attributes.clear();
}

void clip_to_attributes(Step& step) {
  Node& node = step.node;
  if (needed_elem(node.input(0)) == ElemType::kDouble) throw Refusal("its bounds would be rounded to float");
  if (const ElemType elem = node.input(0).elem(); is_half(elem)) {
    node.set_attribute(Attribute::of_float("min", static_cast<float>(-largest_finite(elem))));
    node.set_attribute(Attribute::of_float("max", static_cast<float>(largest_finite(elem))));
  }
  input_to_float(node, "min", 1);
  input_to_float(node, "max", 2);
  if (std::isnan(node.float_attr("min", 0)) || std::isnan(node.float_attr("max", 0)))
    throw Refusal("a bound is NaN, on which runtimes differ");
  // Crossed bounds give the upper one, but the older operator refuses them.
  const float upper = node.float_attr("max", FLT_MAX);
  if (node.float_attr("min", -FLT_MAX) > upper) node.set_attribute(Attribute::of_float("min", upper));
  keep_first_inputs(node, 1);
}

void pad_to_inputs(Step& step) {
  Node& node = step.node;
  ints_to_input(step, "pads", 1);
  const float value = node.float_attr("value", 0);
  if (value != 0 || std::signbit(value)) node.set_input(2, &step.scalar(needed_elem(node.input(0)), value));
  node.remove_attribute("value");
}

void pad_to_attributes(Step& step) {
  input_to_float(step.node, "value", 2);
  input_to_ints(step, "pads", 1);
}

void pad_all_axes(Step& step) {
  Node& node = step.node;
  if (node.optional_input(3) == nullptr) return;
  const size_t rank = needed_shape(node.input(0)).size();
  const Ints axes = needed_ints(node, 3);
  // Each amount is picked from the given ones, or from a 0 after them.
  const int64_t count = std::ssize(axes);
  Ints picks(2 * rank, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    picks[needed_axis(axes[i], rank)] = i;
    picks[rank + needed_axis(axes[i], rank)] = count + i;
  }
  Value& amounts = step.emit(Op::Gather, {&step.concat({&node.input(1), &step.ints({0})}), &step.ints(picks)});
  node.set_input(1, &amounts);
  keep_first_inputs(node, node.optional_input(2) != nullptr ? 3 : 2);
}

// All parts but the last have the size rounded up.
void list_split_sizes(Step& step, size_t axis) {
  Node& node = step.node;
  const int64_t parts = std::ssize(node.outputs());
  if (const Dim size = node.input(0).shape()[axis]; size.is_constant()) {
    Ints sizes(parts, ceil_div(size, parts).value());
    sizes.back() = size.value() - sizes.back() * (parts - 1);
    return node.set_input(1, &step.ints(sizes));
  }
  Value& size = step.sizes(node.input(0), axis, axis + 1);
  Value& part = step.emit(Op::Div, {&step.emit(Op::Add, {&size, &step.ints({parts - 1})}), &step.ints({parts})});
  Values sizes(parts, &part);
  sizes.back() = &step.emit(Op::Sub, {&size, &step.emit(Op::Mul, {&part, &step.ints({parts - 1})})});
  node.set_input(1, &step.concat(sizes));
}

void count_split_outputs(Step& step) {
  Node& node = step.node;
  if (node.optional_input(1) != nullptr) return;
  if (node.input(0).has_shape()) {
    const size_t axis = needed_axis(node.int_attr("axis", 0), node.input(0).rank());
    // ONNX Runtime refuses num_outputs on an empty axis.
    if (!proven_at_least(node.input(0).shape()[axis], 1)) return list_split_sizes(step, axis);
  }
  node.set_attribute(Attribute::of_int("num_outputs", std::ssize(node.outputs())));
}

void uncount_split_outputs(Step& step) {
  Node& node = step.node;
  node.remove_attribute("num_outputs");
  if (node.optional_input(1) != nullptr) return;
  const size_t axis = needed_axis(node.int_attr("axis", 0), needed_shape(node.input(0)).size());
  if (!floor_mod(node.input(0).shape()[axis], std::ssize(node.outputs())).is(0)) list_split_sizes(step, axis);
}

Ints whole_numbers(const Node& node, size_t input) {
  Ints values;
  for (const double value : needed_numbers(node, input)) {
    if (!(std::abs(value) < INT32_MAX))
      throw Refusal(cat("its input ", quote(node.input(input).name), " is out of range"));
    values.push_back(static_cast<int64_t>(value));
  }
  return values;
}

void split_sizes_to_attribute(Step& step) {
  if (step.node.optional_input(1) != nullptr)
    step.node.set_attribute(Attribute::of_ints("split", whole_numbers(step.node, 1)));
  keep_first_inputs(step.node, 1);
}

void tile_all_axes(Step& step) {
  Node& node = step.node;
  Ints repeats(needed_shape(node.input(0)).size(), 1);
  const Ints count = whole_numbers(node, 1);
  const Ints axis = whole_numbers(node, 2);
  if (count.size() != 1 || axis.size() != 1) throw Refusal("it needs one count and one axis");
  repeats[needed_axis(axis[0], repeats.size())] = count[0];
  node.set_inputs({&node.input(0), &step.ints(repeats)});
}

void tile_axis_by_axis(Step& step) {
  const Ints repeats = needed_ints(step.node, 1);
  Value* result = &step.node.input(0);
  const ElemType elem = needed_elem(*result);
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Value& count = step.scalar(elem, static_cast<double>(repeats[axis]));
    if (count.data->doubles()[0] != static_cast<double>(repeats[axis]))
      throw Refusal(cat(elem, " cannot hold its count"));
    result = &step.insert(1, Op::Tile, {result, &count, &step.scalar(elem, static_cast<double>(axis))}).output();
  }
  step.replace(step.emit(Op::Identity, {result}));
}

void k_to_input(Step& step) {
  step.node.set_input(1, &step.ints({step.node.int_attr("k", 0)}));
  step.node.remove_attribute("k");
}

void input_to_int(Node& node, const std::string& name, size_t input) {
  const Ints values = needed_ints(node, input);
  if (values.size() != 1) throw Refusal(cat("its ", name, " is not one number"));
  node.set_attribute(Attribute::of_int(name, values[0]));
  keep_first_inputs(node, input);
}

void dft_axis_to_input(Step& step) {
  step.node.set_input(2, &step.scalar(ElemType::kInt64, static_cast<double>(step.node.int_attr("axis", 1))));
  step.node.remove_attribute("axis");
}

void dft_axis_to_attribute(Step& step) {
  Node& node = step.node;
  if (node.optional_input(2) != nullptr) input_to_int(node, "axis", 2);
  node.set_attribute(
      Attribute::of_int("axis", needed_axis(node.int_attr("axis", -2), needed_shape(node.input(0)).size())));
}

void cast_by_number(Step& step) {
  const auto to = parse_elem_type(lowercase(step.node.string_attr("to", "")));
  if (!to) throw Refusal("it casts to an unknown type");
  step.node.set_attribute(Attribute::of_int("to", static_cast<int64_t>(*to)));
}

void cast_by_name(Step& step) {
  std::string name = to_string(static_cast<ElemType>(step.node.int_attr("to", 0)));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  step.node.set_attribute(Attribute::of_string("to", name));
}

}  // namespace

void add_parameter_adapters(Adapters& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{Op::Cast}, 6, cast_by_number, cast_by_name},
          {{Op::Clip}, 11, clip_to_inputs, clip_to_attributes},
          {{Op::Clip},
           12,
           nullptr,
           [](Step& step) {
             if (is_integer(step.node.input(0).elem())) throw Refusal("it takes no integers");
           }},
          {{Op::DFT}, 20, dft_axis_to_input, dft_axis_to_attribute},
          {{Op::Pad},
           2,
           [](Step& step) { rename_attribute(step.node, "paddings", "pads"); },
           [](Step& step) { rename_attribute(step.node, "pads", "paddings"); }},
          {{Op::Pad}, 11, pad_to_inputs, pad_to_attributes},
          {{Op::Pad}, 18, nullptr, pad_all_axes},
          {{Op::Pad},
           19,
           nullptr,
           [](Step& step) {
             if (step.node.string_attr("mode", "") == "wrap") throw Refusal("it has no mode 'wrap'");
           }},
          {{Op::ReduceL1, Op::ReduceL2, Op::ReduceLogSum, Op::ReduceLogSumExp, Op::ReduceMax, Op::ReduceMean,
            Op::ReduceMin, Op::ReduceProd, Op::ReduceSumSquare},
           18,
           axes_to_input,
           reduction_axes_to_attribute},
          {{Op::ReduceSum}, 13, axes_to_input, reduction_axes_to_attribute},
          {{Op::Reshape},
           5,
           [](Step& step) { ints_to_input(step, "shape", 1); },
           [](Step& step) { input_to_ints(step, "shape", 1); }},
          {{Op::Slice}, 10, slice_to_inputs, slice_to_attributes},
          {{Op::Split},
           2,
           split_sizes_to_attribute,
           [](Step& step) { step.node.set_attribute(Attribute::of_int("axis", step.node.int_attr("axis", 0))); }},
          {{Op::Split},
           13,
           [](Step& step) { ints_to_input(step, "split", 1); },
           [](Step& step) { input_to_ints(step, "split", 1); }},
          {{Op::Split}, 18, count_split_outputs, uncount_split_outputs},
          {{Op::Squeeze, Op::Unsqueeze}, 13, axes_to_input, axes_to_attribute},
          {{Op::Tile}, 6, tile_all_axes, tile_axis_by_axis},
          {{Op::TopK}, 10, k_to_input, [](Step& step) { input_to_int(step.node, "k", 1); }},
      });
}

}  // namespace tensoropt
