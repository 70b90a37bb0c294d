// Conv and ConvTranspose.
#include "passes/lower/formulas.h"
#include "passes/lower/window.h"

namespace tensoropt {
namespace {

Window window_of(const Node& node) { return {node, kernel_of_weight(node.input(1))}; }

Value& with_bias(const Node& node, Builder& b, Value& result) {
  return node.optional_input(2) != nullptr ? b.add(result, along(b, node.input(2), 1, rank_of(result))) : result;
}

Spelled conv_with_stated_pads(const Node& node, Builder& b) {
  if (node.string_attr("auto_pad") == "NOTSET" && node.attribute("kernel_shape") != nullptr) return {};
  const Window window = window_of(node);
  Attributes attributes = window.attributes(node, window.pads);
  if (node.attribute("kernel_shape") == nullptr)
    attributes.push_back(Attribute::of_ints("kernel_shape", window.kernel));
  return b.emit(Op::Conv, node.inputs(), std::move(attributes));
}

Spelled conv_after_pad(const Node& node, Builder& b) {
  const Window window = window_of(node);
  if (!window.is_padded()) return {};
  return b.emit(Op::Conv, {&pad(b, node.input(0), window.amounts()), &node.input(1), node.optional_input(2)},
                window.attributes(node, {}));
}

Spelled conv_for_each_group(const Node& node, Builder& b) {
  constexpr int64_t kMostGroups = 1024;
  const int64_t groups = node.int_attr("group");
  if (groups <= 1) return {};
  if (groups > kMostGroups) throw Refusal(cat("it has more than ", kMostGroups, " groups"));
  const auto parts = [&](size_t input, size_t axis) {
    if (node.optional_input(input) == nullptr) return Values(groups);
    return b.split(node.input(input), axis, Ints(groups, needed_size(node.input(input), axis) / groups)).outputs();
  };
  const Values images = parts(0, 1), weights = parts(1, 0), biases = parts(2, 0);
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "group"; });
  Values results;
  for (int64_t i = 0; i < groups; ++i)
    results.push_back(&b.emit(node.op, {images[i], weights[i], biases[i]}, attributes));
  return b.concat(results, 1);
}

// Every position of the kernel becomes more channels, the last axis' outermost.
Spelled conv_by_matmul(const Node& node, Builder& b) {
  const Window window = window_of(node);
  Value& weight = node.input(1);
  Value* patches = &pad(b, node.input(0), window.amounts());
  for (size_t axis = 0; axis < window.rank(); ++axis) patches = &b.concat(window.taps(b, *patches, axis), 1);
  const Extent batch = extent(*patches, 0), groups = node.int_attr("group"), taps = product(extents(weight, 2));
  const Extent depth = extent(weight, 1), width = extent(weight, 0);
  const Extents image = extents(*patches, 2);
  if (!groups.is(1))
    patches = &b.transpose(reshape(b, *patches, {batch, taps, groups, depth * product(image)}), {0, 2, 1, 3});
  Ints order = axis_range(0, weight.rank());
  std::reverse(order.begin() + 1, order.end());
  Value& rows = reshape(b, b.transpose(weight, order), {groups, width / groups, taps * depth});
  Value& columns = reshape(b, *patches, {batch, groups, taps * depth, product(image)});
  if (proven_at_least(batch.dim(), 1))
    return with_bias(node, b, reshape(b, b.matmul(rows, columns), Extents{batch, width} + image));
  // ONNX Runtime stretches no operand over an empty batch.
  Value& all = reshape(b, move_axis(b, columns, 0, 2), {groups, taps * depth, batch * product(image)});
  return with_bias(node, b, move_axis(b, reshape(b, b.matmul(rows, all), Extents{width, batch} + image), 0, 1));
}

// What is taken off each end of the full result, `output_padding` and `output_shape` included.
Ints crops_of(const Node& node, const Window& window) {
  const size_t rank = window.rank();
  const Ints extra = list_or(node, "output_padding", rank, 0);
  const Ints* wanted = node.ints_attr("output_shape");
  const std::string_view padding = node.string_attr("auto_pad");
  if (wanted != nullptr && wanted->size() < rank) throw Refusal("its output_shape does not fit its axes");
  Ints crops = window.pads;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (wanted != nullptr || padding.starts_with("SAME")) {
      int64_t total = extra[axis] + window.reach(axis) - window.strides[axis];
      if (wanted != nullptr)
        total += needed_size(node.input(0), axis + 2) * window.strides[axis] - (*wanted)[wanted->size() - rank + axis];
      if (total < 0 && wanted == nullptr) throw Refusal("runtimes differ on this automatic padding");
      const int64_t cut = std::max<int64_t>(total, 0);
      crops[axis] = padding == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
      crops[rank + axis] = total - crops[axis];
    }
    crops[rank + axis] -= extra[axis];
  }
  return crops;
}

// Puts stride - 1 zeros after each element.
Value& spread_out(Builder& b, Value& x, size_t axis, int64_t stride) {
  if (stride == 1) return x;
  Value& rows = reshape(b, x, {product(extents(x, 0, axis + 1)), 1, product(extents(x, axis + 1))});
  return reshape(b, pad(b, rows, {0, 0, 0, 0, stride - 1, 0}),
                 extents(x, 0, axis) + Extents{extent(x, axis) * stride} + extents(x, axis + 1));
}

Spelled conv_transpose_by_conv(const Node& node, Builder& b) {
  const Window window = window_of(node);
  const size_t rank = window.rank();
  const Ints crops = crops_of(node, window);
  Value* image = &node.input(0);
  Ints pads(2 * rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    image = &spread_out(b, *image, axis + 2, window.strides[axis]);
    const int64_t before = window.reach(axis) - 1 - crops[axis];
    const int64_t after = window.reach(axis) - window.strides[axis] - crops[rank + axis];
    if (before < 0 || after < 0)
      image = &b.slice(*image, {std::max<int64_t>(-before, 0)}, {after < 0 ? after : INT64_MAX},
                       {static_cast<int64_t>(axis) + 2});
    pads[axis] = std::max<int64_t>(before, 0);
    pads[rank + axis] = std::max<int64_t>(after, 0);
  }
  // The kernel is flipped, and each group's two kinds of channels trade places.
  Value& weight = node.input(1);
  const Extent groups = node.int_attr("group"), taps = product(extents(weight, 2));
  Value& grouped =
      b.transpose(reshape(b, weight, {groups, extent(weight, 0) / groups, extent(weight, 1), taps}), {0, 2, 1, 3});
  Value& flipped = reshape(b, b.slice(grouped, {-1}, {INT64_MIN}, {3}, {-1}),
                           Extents{groups * extent(weight, 1), extent(weight, 0) / groups} + extents(weight, 2));
  return b.emit(Op::Conv, {image, &flipped, node.optional_input(2)},
                {Attribute::of_ints("kernel_shape", window.kernel), Attribute::of_ints("dilations", window.dilations),
                 Attribute::of_ints("pads", pads), Attribute::of_int("group", groups.fixed())});
}

Spelled conv_transpose_by_depth_to_space(const Node& node, Builder& b) {
  const Window window = window_of(node);
  const int64_t block = window.kernel[0];
  if (window.kernel != Ints(2, block) || window.strides != window.kernel || window.dilations != Ints(2, 1) ||
      node.int_attr("group") != 1 || crops_of(node, window) != Ints(4, 0))
    return {};
  Value& weight = node.input(1);
  const Extent depth = extent(weight, 0), width = product(extents(weight, 1));
  Value& rows = reshape(b, b.transpose(reshape(b, weight, {depth, width}), {1, 0}), {width, depth, 1, 1});
  Value& blocks = b.emit(Op::Conv, {&node.input(0), &rows}, {Attribute::of_ints("kernel_shape", {1, 1})});
  return with_bias(node, b,
                   b.emit(Op::DepthToSpace, {&blocks},
                          {Attribute::of_int("blocksize", block), Attribute::of_string("mode", "CRD")}));
}

Spelled causal_conv_by_conv(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const int64_t dilation = node.int_attr("dilation", 1);
  const int64_t kernel = needed_size(node.input(1), 2);
  const int64_t history = (kernel - 1) * dilation;
  Value& all =
      node.optional_input(3) != nullptr ? b.concat({&node.input(3), &x}, 2) : pad(b, x, {0, 0, history, 0, 0, 0});
  // One step more, since a Conv refuses to give nothing.
  Value& sums = b.emit(Op::Conv, {&all, &node.input(1), node.optional_input(2)},
                       {Attribute::of_int("group", needed_size(node.input(1), 0)),
                        Attribute::of_ints("dilations", {dilation}), Attribute::of_ints("pads", {0, 1})});
  Value& result = b.slice(sums, {0}, {-1}, {2});
  return {node.string_attr("activation") == "none" ? &result : &b.mul(result, b.sigmoid(result)),
          &part(b, all, 2, extent(x, 2), extent(all, 2))};
}

}  // namespace

void add_convolution_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"conv-with-stated-pads",
           {"Conv"},
           conv_with_stated_pads,
           kExact,
           "Itself, with `pads` and `kernel_shape` spelled out",
           "A fixed image size, or strides of 1"},
          {"conv-after-pad", {"Conv"}, conv_after_pad, kExact, "Pad, and itself without pads"},
          {"conv-for-each-group",
           {"Conv", "ConvTranspose"},
           conv_for_each_group,
           kRounds,
           "Split, itself for each group, and Concat",
           "Up to 1,024 groups"},
          {"conv-by-matmul", {"Conv"}, conv_by_matmul, kRounds, "Slices, Concat and MatMul"},
          {"conv-transpose-by-depth-to-space",
           {"ConvTranspose"},
           conv_transpose_by_depth_to_space,
           kRounds,
           "A 1x1 Conv and DepthToSpace",
           "A square kernel as large as its stride"},
          {"conv-transpose-by-conv",
           {"ConvTranspose"},
           conv_transpose_by_conv,
           kRounds,
           "Inserted zeros, and Conv with the kernel flipped"},
          {"causal-conv-by-conv", {"CausalConvWithState"}, causal_conv_by_conv, kRounds, "Concat, Conv and Slice"},
      });
}

}  // namespace tensoropt
