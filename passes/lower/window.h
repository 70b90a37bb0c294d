// How the kernel of a convolution or a pool slides.
#pragma once

#include "passes/lower/formulas.h"

namespace tensoropt {

struct Window {
  // Automatic padding is spelled out, which takes fixed sizes unless the stride is 1.
  Window(const Node& node, Ints kernel_shape);

  size_t rank() const { return kernel.size(); }
  int64_t reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  // For Pad, with zeros for the batch and the channels.
  Ints amounts() const;
  bool is_padded() const { return std::ranges::count(pads, 0) != std::ssize(pads); }
  // The node's, with these pads in place of its own, and with no automatic padding or rounding up.
  Attributes attributes(const Node& node, const Ints& new_pads) const;
  // For each position in the kernel along one spatial axis, the elements of a padded image that it meets.
  Values taps(Builder& b, Value& padded, size_t axis) const;

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  // What `ceil_mode` adds after each axis.
  Ints overhang;
};

Ints kernel_of_weight(const Value& weight);
// A list with an entry for each of `count` axes.
Ints list_or(const Node& node, std::string_view name, size_t count, int64_t fallback);

}  // namespace tensoropt
