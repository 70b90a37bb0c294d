#include "passes/lower/window.h"

namespace tensoropt {

Ints list_or(const Node& node, std::string_view name, size_t count, int64_t fallback) {
  const Ints* listed = node.ints_attr(name);
  if (listed == nullptr) return Ints(count, fallback);  // NOLINT(modernize-return-braced-init-list)
  const auto is_sane = [&](int64_t entry) { return entry >= fallback && entry <= INT32_MAX; };
  if (listed->size() != count || !std::ranges::all_of(*listed, is_sane))
    throw Refusal(cat("its ", name, " do not fit its axes"));
  return *listed;
}

Ints kernel_of_weight(const Value& weight) {
  Ints kernel;
  for (size_t axis = 2; axis < rank_of(weight); ++axis) kernel.push_back(needed_size(weight, axis));
  return kernel;
}

Window::Window(const Node& node, Ints kernel_shape)
    : kernel(std::move(kernel_shape)),
      strides(list_or(node, "strides", rank(), 1)),
      dilations(list_or(node, "dilations", rank(), 1)),
      pads(list_or(node, "pads", 2 * rank(), 0)),
      overhang(rank()) {
  const std::string_view padding = node.string_attr("auto_pad");
  const auto is_sane = [](int64_t size) { return size >= 1 && size <= INT32_MAX; };
  if (rank() == 0 || rank_of(node.input(0)) != rank() + 2 || !std::ranges::all_of(kernel, is_sane))
    throw Refusal("its kernel does not fit its input");
  if (padding == "VALID") pads.assign(2 * rank(), 0);
  for (size_t axis = 0; axis < rank() && node.op != Op::ConvTranspose; ++axis) {
    const int64_t stride = strides[axis];
    if (padding.starts_with("SAME")) {
      const int64_t size = stride == 1 ? 1 : needed_size(node.input(0), axis + 2);
      const int64_t total = ((size + stride - 1) / stride - 1) * stride + reach(axis) - size;
      if (total < 0 || dilations[axis] > 1) throw Refusal("runtimes differ on this automatic padding");
      pads[axis] = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      pads[rank() + axis] = total - pads[axis];
    } else if (node.int_attr("ceil_mode") != 0 && stride > 1) {
      const int64_t size = needed_size(node.input(0), axis + 2);
      const int64_t room = size + pads[axis] + pads[rank() + axis] - reach(axis);
      // No window starts in the padding at the end.
      const int64_t last = std::min((room + stride - 1) / stride, (size + pads[axis] - 1) / stride);
      overhang[axis] = std::max<int64_t>(last * stride - room, 0);
    }
  }
}

Ints Window::amounts() const {
  Ints all(2 * (rank() + 2));
  for (size_t axis = 0; axis < rank(); ++axis) {
    all[axis + 2] = pads[axis];
    all[rank() + axis + 4] = pads[rank() + axis] + overhang[axis];
  }
  return all;
}

Attributes Window::attributes(const Node& node, const Ints& new_pads) const {
  Attributes all = node.attributes;
  std::erase_if(all, [](const Attribute& each) {
    return each.name == "pads" || each.name == "auto_pad" || each.name == "ceil_mode" ||
           each.name == "count_include_pad";
  });
  if (std::ranges::count(new_pads, 0) != std::ssize(new_pads)) all.push_back(Attribute::of_ints("pads", new_pads));
  return all;
}

Values Window::taps(Builder& b, Value& padded, size_t axis) const {
  limit_nodes(kernel[axis]);
  if (kernel[axis] == 1 && strides[axis] == 1) return {&padded};
  Values all;
  for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
    const int64_t after = (kernel[axis] - 1 - tap) * dilations[axis];
    all.push_back(&b.slice(padded, {tap * dilations[axis]}, {after > 0 ? -after : INT64_MAX},
                           {static_cast<int64_t>(axis) + 2}, {strides[axis]}));
  }
  return all;
}

}  // namespace tensoropt
