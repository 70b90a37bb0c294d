// Fourier transforms, as products with tables that are computed in double.
#include <numbers>

#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

using std::numbers::pi;

struct Transform {
  int64_t length;
  // How many complex or real numbers go in, and how many complex ones come out.
  int64_t inputs;
  int64_t input_parts;
  int64_t outputs;

  bool is_inverse = false;

  // [inputs * input_parts, outputs * 2]
  std::vector<double> table() const {
    limit_elements(Extent(inputs) * input_parts * outputs * 2 * 4);
    std::vector<double> entries;
    for (int64_t j = 0; j < inputs; ++j) {
      const double weight = is_inverse ? 1 / static_cast<double>(length) : 1;
      for (int64_t part = 0; part < input_parts; ++part) {
        for (int64_t k = 0; k < outputs; ++k) {
          const double angle =
              (is_inverse ? 2 : -2) * pi * static_cast<double>(j * k % length) / static_cast<double>(length);
          entries.push_back(weight * (part == 0 ? std::cos(angle) : -std::sin(angle)));
          entries.push_back(weight * (part == 0 ? std::sin(angle) : std::cos(angle)));
        }
      }
    }
    return entries;
  }

  // Along the last axis but one.
  Value& apply(Builder& b, Value& x) const {
    const Extents batch = extents(x, 0, x.rank() - 2);
    Value& weights = b.constant(Tensor::from_doubles(needed_elem(x), {inputs * input_parts, outputs * 2}, table()));
    return reshape(b, b.matmul(reshape(b, x, {product(batch), inputs * input_parts}), weights),
                   batch + Extents{outputs, 2});
  }
};

int64_t needed_length(int64_t length) {
  if (length < 1 || length > INT32_MAX) throw Refusal("its length is out of range");
  return length;
}

Spelled dft_by_matmul(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const int64_t written = node.version() < 20 ? node.int_attr("axis")
                                              : (node.optional_input(2) != nullptr ? needed_ints(node, 2).at(0) : -2);
  const size_t axis = needed_axis(written, rank_of(x));
  if (axis + 1 == x.rank()) throw Refusal("its axis is the last");
  const bool is_inverse = node.int_attr("inverse") != 0;
  const bool is_onesided = node.int_attr("onesided") != 0;
  if (is_inverse && is_onesided) throw Refusal("runtimes differ on what a one-sided inverse is");
  const int64_t size = needed_size(x, axis);
  const int64_t length = needed_length(node.optional_input(1) != nullptr ? needed_ints(node, 1).at(0) : size);
  const Transform transform{length, std::min(size, length), needed_size(x, x.rank() - 1),
                            is_onesided ? length / 2 + 1 : length, is_inverse};
  Value& rows = move_axis(b, part(b, x, axis, 0, transform.inputs), axis, x.rank() - 2);
  return move_axis(b, transform.apply(b, rows), x.rank() - 2, axis);
}

Transform frame_transform(const Node& node) {
  const int64_t length = needed_length(node.optional_input(3) != nullptr ? needed_ints(node, 3).at(0)
                                                                         : needed_size(needed_input(node, 2), 0));
  return {length, length, rank_of(node.input(0)) == 3 ? needed_size(node.input(0), 2) : 1,
          node.int_attr("onesided") != 0 ? length / 2 + 1 : length};
}

Spelled stft_by_conv(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Transform transform = frame_transform(node);
  if (transform.input_parts != 1 || needed_elem(x) == ElemType::kDouble) return {};
  const int64_t channels = 2 * transform.outputs;
  Value* kernels =
      &b.transpose(b.constant(Tensor::from_doubles(x.elem(), {transform.length, channels}, transform.table())), {1, 0});
  if (Value* window = node.optional_input(2)) kernels = &b.mul(*kernels, *window);
  Value& bins = b.emit(Op::Conv, {&reshape(b, x, {extent(x, 0), 1, extent(x, 1)}), &b.unsqueeze(*kernels, {1})},
                       {Attribute::of_ints("kernel_shape", {transform.length}),
                        Attribute::of_ints("strides", {needed_length(needed_ints(node, 1).at(0))})});
  return reshape(b, b.transpose(bins, {0, 2, 1}), {extent(x, 0), extent(bins, 2), transform.outputs, 2});
}

Spelled stft_by_matmul(const Node& node, Builder& b) {
  Value& x = rank_of(node.input(0)) == 3 ? node.input(0) : b.unsqueeze(node.input(0), {2});
  const Transform transform = frame_transform(node);
  const Extent step = extents_in(node.input(1)).at(0);
  Value& starts = b.mul(positions(b, (extent(x, 1) - transform.length) / step + 1), step.scalar(b));
  Value* frames = &b.gather(x, b.add(b.unsqueeze(starts, {1}), positions(b, transform.length)), 1);
  if (Value* window = node.optional_input(2)) frames = &b.mul(*frames, b.unsqueeze(*window, {1}));
  return transform.apply(b, *frames);
}

Spelled hamming_by_cos(const Node& node, Builder& b) {
  if (node.version() < 29) return {};
  const Extent size = extents_in(node.input(0)).at(0);
  Value& period = (size - (node.int_attr("periodic") != 0 ? 0 : 1)).scalar(b, ElemType::kFloat);
  Value& wave = b.emit(Op::Cos, {&b.div(b.mul(positions(b, size, ElemType::kFloat), 2 * pi), period)});
  return b.cast(b.sub(node.float_attr("alpha"), b.mul(wave, node.float_attr("beta"))),
                static_cast<ElemType>(node.int_attr("output_datatype")));
}

}  // namespace

void add_signal_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"dft-by-matmul",
                                 {"DFT"},
                                 dft_by_matmul,
                                 kRoundsAndZero,
                                 "MatMul with cosines and sines",
                                 "A fixed length, to about 2,000; no one-sided inverse"},
                                {"stft-by-conv",
                                 {"STFT"},
                                 stft_by_conv,
                                 kRoundsAndZero,
                                 "A strided Conv",
                                 "A real signal, and a fixed frame and step"},
                                {"stft-by-matmul",
                                 {"STFT"},
                                 stft_by_matmul,
                                 kRoundsAndZero,
                                 "Gather of the frames, and MatMul",
                                 "A fixed frame"},
                                {"hamming-by-cos", {"HammingWindow"}, hamming_by_cos, kRounds, "Cos", "From opset 29"},
                            });
}

}  // namespace tensoropt
