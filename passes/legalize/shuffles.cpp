#include "passes/legalize/shuffles.h"

#include <algorithm>

#include "ir/node_queries.h"

namespace tensoropt {
namespace {

bool is_over_rank(const Node& node, const Legality& legality) {
  return (legality.violated(node) & Violation::kRank) != 0;
}

// Null if no constant Reshape gives those dims, or the target refuses the Transpose.
Value* in_axis_order(Rewriter& rewriter, Value& x, const Shape& dims, const Ints& order) {
  Value* grouped = rewriter.reshape_to(x, dims);
  Value* result = grouped != nullptr ? &rewriter.transpose(*grouped, order) : nullptr;
  return result == nullptr || (result != grouped && is_over_rank(*result->producer(), rewriter.legality())) ? nullptr
                                                                                                            : result;
}

// Brings one axis after another to its place, each by a Transpose of at most four.
Value* permuted_in_steps(Rewriter& rewriter, Value& source, Shape dims, const Ints& order) {
  Value* x = &source;
  Ints axes = axis_range(0, dims.size());
  for (size_t place = 0; x != nullptr && place < order.size(); ++place) {
    const auto from = static_cast<size_t>(std::ranges::find(axes, order[place]) - axes.begin());
    if (from == place) continue;
    const std::span<const Dim> all(dims);
    x = in_axis_order(rewriter, *x,
                      {element_count(all.first(place)), element_count(all.subspan(place, from - place)), dims[from],
                       element_count(all.subspan(from + 1))},
                      {0, 2, 1, 3});
    const auto bring = [&](auto& items) { std::rotate(&items[place], &items[from], &items[from] + 1); };
    bring(axes);
    bring(dims);
  }
  return x;
}

}  // namespace

Outcome regroup_shuffle(Node& reshape, Rewriter& rewriter) {
  const Legality& legality = rewriter.legality();
  const Node* transpose = producer_if(reshape.input(0), Op::Transpose);
  const Node* first = transpose != nullptr ? producer_if(transpose->input(0), kReshaping) : nullptr;
  if (first == nullptr || !first->output().has_shape() || !reshape.output().has_shape() ||
      !is_over_rank(*transpose, legality))
    return declined();
  const Shape& shape = first->output().shape();
  auto order = permutation(*transpose, shape.size());
  if (!order || !first->input(0).has_shape() ||
      std::max(first->input(0).rank(), reshape.output().rank()) >= shape.size())
    return declined();
  // Axes that stay neighbours move as one. Each run is named by its first axis.
  std::erase_if(*order, [&](int64_t axis) { return shape[static_cast<size_t>(axis)].is(1); });
  Ints sorted = *order;
  std::ranges::sort(sorted);
  Ints runs;
  for (size_t i = 0; i < order->size(); ++i) {
    if (i == 0 || std::ranges::find(sorted, (*order)[i]) != std::ranges::find(sorted, (*order)[i - 1]) + 1)
      runs.push_back((*order)[i]);
  }
  Shape dims;
  Ints run_order(runs.size());
  for (const int64_t axis : sorted) {
    if (const auto run = std::ranges::find(runs, axis); run != runs.end()) {
      run_order[static_cast<size_t>(run - runs.begin())] = std::ssize(dims);
      dims.emplace_back(1);
    }
    dims.back() = dims.back() * shape[static_cast<size_t>(axis)];
  }
  Value* moved = in_axis_order(rewriter, first->input(0), dims, run_order);
  if (moved == nullptr) moved = permuted_in_steps(rewriter, first->input(0), dims, run_order);
  Value* result = moved != nullptr ? rewriter.reshape_to(*moved, reshape.output().shape()) : nullptr;
  return result != nullptr ? rewriter.replace(reshape, *result)
                           : declined("it has no form at a rank that the target takes");
}

}  // namespace tensoropt
