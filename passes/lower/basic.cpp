// The operators that the other lowerings are made of. No backend lacks them, but many fail on some of their forms.
#include <numbers>

#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

// Some backends take no constant with a batch axis, and a sum broadcasts one that is the same all along it.
Value& without_batch(Builder& b, Value& x) {
  const Tensor* tensor = x.constant();
  if (tensor == nullptr || tensor->count() == 0 || tensor->dims[0] == 1) return x;
  const Blob bytes = tensor->bytes();
  const uint64_t row = bytes.size() / static_cast<uint64_t>(tensor->dims[0]);
  if (!bytes.slice(row, bytes.size() - row).same_bytes(bytes.slice(0, bytes.size() - row))) return x;
  Ints dims = tensor->dims;
  dims[0] = 1;
  return b.constant(Tensor::from_bytes(tensor->elem, dims, bytes.slice(0, row)));
}

Spelled concat_by_pad(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.output());
  if (!is_float(elem) && elem != ElemType::kInt32 && elem != ElemType::kInt64) return {};
  limit_nodes(2 * std::ssize(node.inputs()));
  const size_t axis = axis_of(node, node.input(0));
  const size_t rank = rank_of(node.input(0));
  const bool has_batch =
      axis > 0 && std::ranges::any_of(node.inputs(), [](const Value* each) { return each->constant() == nullptr; });
  Extents sizes;
  for (Value* each : node.inputs()) sizes.push_back(extent(*each, static_cast<int64_t>(axis)));
  Value* sum = nullptr;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Extents amounts(2 * rank, 0);
    for (size_t other = 0; other < sizes.size(); ++other) {
      Extent& side = amounts[other < i ? axis : rank + axis];
      if (other != i) side = side + sizes[other];
    }
    Value& padded = b.emit(Op::Pad, {has_batch ? &without_batch(b, node.input(i)) : &node.input(i),
                                     &vector_of(b, amounts), &b.scalar(elem, 0)});
    sum = sum != nullptr ? &b.add(*sum, padded) : &padded;
  }
  return *sum;
}

// Each constant part is added to zeros that are cut from a computed one, and so has its axes as the backend sees them.
Spelled concat_of_computed_parts(const Node& node, Builder& b) {
  const auto is_computed = [](const Value* each) { return each->constant() == nullptr; };
  const auto computed = std::ranges::find_if(node.inputs(), is_computed);
  if (computed == node.inputs().end() || std::ranges::all_of(node.inputs(), is_computed) || !holds_floats(**computed))
    return {};
  const size_t axis = axis_of(node, **computed);
  assume_finite(b, **computed);
  Values parts = node.inputs();
  for (Value*& each : parts) {
    if (is_computed(each)) continue;
    const int64_t size = needed_size(*each, axis);
    if (!proven_at_least(resolve((*computed)->shape()[axis]), size))
      throw Refusal("the constant part may be the longer one");
    each = &b.add(b.mul(part(b, **computed, axis, 0, size), 0), axis > 0 ? without_batch(b, *each) : *each);
  }
  return b.concat(parts, static_cast<int64_t>(axis));
}

Spelled transpose_in_two_steps(const Node& node, Builder& b) {
  const size_t rank = rank_of(node.input(0));
  std::optional<Ints> first = permutation(node, rank);
  if (!first || rank < 3) return {};
  Ints second = axis_range(0, rank);
  // Unless that is all that it does, the last two axes trade places afterwards.
  std::swap(second[rank - 2], second[rank - 1]);
  const size_t place = *first == second ? rank - 3 : rank - 2;
  second = axis_range(0, rank);
  std::swap(second[place], second[place + 1]);
  std::swap((*first)[place], (*first)[place + 1]);
  return b.transpose(b.transpose(node.input(0), *first), second);
}

Spelled transpose_by_gather(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const Ints dims = needed_dims(x);
  const std::optional<Ints> order = permutation(node, dims.size());
  const Extent count = product(extents(x));
  if (!order || dims.size() < 2 || count.is(0) || !is_number(x.elem())) return {};
  if (!b.spend(static_cast<int64_t>(packed_size(ElemType::kInt64, count.fixed()))))
    throw Refusal("its table would pass --fold-limit");
  Ints places{0};
  for (const int64_t axis : *order) {
    const int64_t stride = *checked_count(std::span(dims).subspan(static_cast<size_t>(axis) + 1));
    Ints longer;
    for (const int64_t place : places) {
      for (int64_t index = 0; index < dims[static_cast<size_t>(axis)]; ++index)
        longer.push_back(place + index * stride);
    }
    places = std::move(longer);
  }
  return b.gather(b.reshape(x, {-1}),
                  b.constant(Tensor::from_ints(ElemType::kInt64, needed_dims(node.output()), places)), 0);
}

Spelled mul_by_div(const Node& node, Builder& b) {
  if (needed_elem(node.output()) != ElemType::kFloat && node.output().elem() != ElemType::kDouble) return {};
  b.approximate("it assumes that a factor is 0, or between 1e-38 and 1e38 in size");
  return b.div(node.input(0), b.div(1, node.input(1)));
}

Spelled exp_by_pow(const Node& node, Builder& b) {
  return is_half(needed_elem(node.input(0))) ? Spelled() : b.binary(Op::Pow, std::numbers::e, node.input(0));
}

}  // namespace

void add_basic_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"concat-by-pad", {"Concat"}, concat_by_pad, kLosesZeroSign, "Pad and Add", "Floats, int32 and int64"},
          {"concat-of-computed-parts",
           {"Concat"},
           concat_of_computed_parts,
           kLosesZeroSign,
           "Itself, with each constant added to `0 * Slice`",
           "Floats; finite ones, or `--approximate`"},
          {"transpose-in-two-steps",
           {"Transpose"},
           transpose_in_two_steps,
           kExact,
           "Two other Transposes",
           "Rank 3 or more"},
          {"transpose-by-gather", {"Transpose"}, transpose_by_gather, kExact, "Reshape and Gather", "Fixed dims"},
          {"mul-by-div", {"Mul"}, mul_by_div, kRounds, "`a / (1 / b)`", "float and double; needs `--approximate`"},
          {"exp-by-pow", {"Exp"}, exp_by_pow, kRounds, "`Pow(e, x)`", "float and double"},
      });
}

}  // namespace tensoropt
