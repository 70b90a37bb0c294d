// MaxPool and AveragePool.
#include "passes/lower/formulas.h"
#include "passes/lower/window.h"

namespace tensoropt {
namespace {

Window pool_window(const Node& node) {
  if (node.optional_output(1) != nullptr && node.output(1).is_used()) throw Refusal("its indices are read");
  return {node, *node.ints_attr("kernel_shape")};
}

// MaxPool pads with what never wins.
Value& padded_image(const Node& node, Builder& b, const Window& window) {
  Value& x = node.input(0);
  if (node.op != Op::MaxPool) return pad(b, x, window.amounts());
  return pad(b, x, window.amounts(),
             &b.scalar(needed_elem(x), holds_floats(x) ? -kInfinity : (is_signed_integer(x.elem()) ? INT8_MIN : 0)));
}

// From the sums over whole windows, or their means, to the averages that the node asks for.
Value& averaged(const Node& node, Builder& b, const Window& window, Value& sums, bool is_divided) {
  const Ints* pads = node.ints_attr("pads");
  const bool is_even = pads == nullptr || std::equal(pads->begin(), pads->begin() + std::ssize(*pads) / 2,
                                                     pads->begin() + std::ssize(*pads) / 2);
  if (node.int_attr("ceil_mode") != 0 && node.int_attr("count_include_pad") != 0 && (node.version() < 19 || !is_even))
    throw Refusal("runtimes differ on whether it counts what ceil_mode adds");
  const bool counts_pads = node.int_attr("count_include_pad") != 0;
  Value* result = &sums;
  double common = 1;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t before = window.pads[axis], after = window.pads[window.rank() + axis], kernel = window.kernel[axis];
    const double whole = is_divided ? static_cast<double>(kernel) : 1;
    if (window.overhang[axis] == 0 && (counts_pads || before + after == 0)) {
      common *= static_cast<double>(kernel) / whole;
      continue;
    }
    // How many of each window's places count.
    Value& starts = b.unsqueeze(b.mul(positions(b, extent(sums, axis + 2)), b.index(window.strides[axis])), {1});
    Value& places = b.add(starts, b.mul(positions(b, kernel), b.index(window.dilations[axis])));
    Value& end = (extent(node.input(0), axis + 2) + before + (counts_pads ? after : 0)).scalar(b);
    Value& counts = b.both(b.greater(places, b.index(counts_pads ? -1 : before - 1)), b.less(places, end));
    Value& divisors = b.div(b.reduce(Op::ReduceSum, b.cast(counts, ElemType::kFloat), {1}, false), whole);
    result = &b.div(*result, along(b, b.cast(divisors, sums.elem()), axis + 2, sums.rank()));
  }
  return common == 1 ? *result : b.div(*result, common);
}

Spelled pool_with_stated_pads(const Node& node, Builder& b) {
  Window window = pool_window(node);
  const bool counts_pads = node.int_attr("count_include_pad") != 0 && window.is_padded();
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    int64_t& after = window.pads[window.rank() + axis];
    after += window.overhang[axis];
    if (after >= window.kernel[axis] || (counts_pads && window.overhang[axis] > 0))
      throw Refusal("its last window cannot be had by padding");
  }
  Attributes attributes = window.attributes(node, window.pads);
  if (counts_pads) attributes.push_back(Attribute::of_int("count_include_pad", 1));
  return b.emit(node.op, {&node.input(0)}, std::move(attributes));
}

Spelled pool_after_pad(const Node& node, Builder& b) {
  const Window window = pool_window(node);
  Value& image = padded_image(node, b, window);
  if (&image == &node.input(0)) return {};
  Value& pooled = b.emit(node.op, {&image}, window.attributes(node, {}));
  return node.op == Op::MaxPool ? pooled : averaged(node, b, window, pooled, true);
}

Spelled average_pool_by_conv(const Node& node, Builder& b) {
  Window window = pool_window(node);
  const int64_t channels = needed_size(node.input(0), 1);
  if (node.input(0).elem() == ElemType::kDouble || channels == 0) return {};
  Ints pads = window.pads;
  for (size_t axis = 0; axis < window.rank(); ++axis) pads[window.rank() + axis] += window.overhang[axis];
  Attributes attributes = window.attributes(node, pads);
  attributes.push_back(Attribute::of_int("group", channels));
  const Extents kernel(window.kernel.begin(), window.kernel.end());
  limit_elements(product(kernel) * channels);
  Value& shares = expand(b, b.scalar(needed_elem(node.input(0)), 1 / static_cast<double>(product(kernel).fixed())),
                         Extents{channels, 1} + kernel);
  return averaged(node, b, window, b.emit(Op::Conv, {&node.input(0), &shares}, std::move(attributes)), true);
}

// One axis after the other, so that it takes the sum of the kernel's sizes in Slices, not their product.
Spelled pool_by_slices(const Node& node, Builder& b) {
  const Window window = pool_window(node);
  Value* result = &widened(b, padded_image(node, b, window));
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const Values taps = window.taps(b, *result, axis);
    result = taps.size() == 1 ? taps[0] : &b.emit(node.op == Op::MaxPool ? Op::Max : Op::Sum, taps);
  }
  return node.op == Op::MaxPool ? b.cast(*result, node.input(0).elem()) : averaged(node, b, window, *result, false);
}

}  // namespace

void add_pooling_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"pool-with-stated-pads",
                                 {"AveragePool", "MaxPool"},
                                 pool_with_stated_pads,
                                 kExact,
                                 "Itself, with `pads` for `auto_pad` and `ceil_mode`",
                                 "A fixed image size, or strides of 1"},
                                {"pool-after-pad",
                                 {"AveragePool", "MaxPool"},
                                 pool_after_pad,
                                 kRounds,
                                 "Pad, and itself without pads",
                                 "MaxPool's indices are not read"},
                                {"average-pool-by-conv",
                                 {"AveragePool"},
                                 average_pool_by_conv,
                                 kRounds,
                                 "A depthwise Conv",
                                 "Fixed channels"},
                                {"pool-by-slices",
                                 {"AveragePool", "MaxPool"},
                                 pool_by_slices,
                                 kRounds,
                                 "Slices, and Sum or Max",
                                 "MaxPool's indices are not read"},
                            });
}

}  // namespace tensoropt
