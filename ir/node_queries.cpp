#include "ir/node_queries.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "ir/model.h"

namespace tensoropt {
namespace {

// The elements of a 1-D parameter, unknown where they are not known.
std::optional<std::vector<Dim>> dims_parameter(const Node& node, std::string_view attribute, size_t index) {
  if (const Ints* listed = node.ints_attr(attribute)) return std::vector<Dim>(listed->begin(), listed->end());
  const Value* input = node.optional_input(index);
  if (input == nullptr || !is_integer(input->elem())) return std::nullopt;
  if (input->type.elements) {
    std::vector<Dim> elements = *input->type.elements;
    std::ranges::transform(elements, elements.begin(), resolve);
    return elements;
  }
  if (!input->has_rank(1) || !input->shape()[0].is_constant() || input->shape()[0].value() > Type::kMaxElements) {
    return std::nullopt;
  }
  return std::vector<Dim>(static_cast<size_t>(input->shape()[0].value()), Dim::unknown());
}

// Exporters write either for "to the end", and runtimes read both so.
bool means_the_end(Dim bound) { return bound.is(INT32_MAX) || (bound.is_constant() && bound.value() >= INT64_MAX / 4); }

Dim clamp_index(Dim index, Dim size, Dim low, Dim high) {
  if (means_the_end(index)) return high;
  if (index.is_constant() && (index.value() <= INT64_MIN / 4 || index.is(INT32_MIN) || index.is(-INT32_MAX)))
    return low;
  if (proven_at_least(index, 0)) return min(index, high);
  if (proven_at_least(-1, index)) return max(index + size, low);
  return Dim::unknown();
}

bool is_deterministic(const Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const Node& node) { return is_deterministic(node); });
}

bool sizes_follow_from_values(const Use& use) {
  const Op op = use.node->op;
  if (op == Op::kReturn) return use.node->graph().parent() != nullptr;
  if (op == Op::kUnknown || has_trait(op, kControlFlow) || has_trait(op, kSizedByData)) return true;
  return !has_trait(op, kElementwise) && !has_trait(op, kQuantization) && !carries_data(use.node->role(use.index));
}

}  // namespace

std::optional<Ints> known_ints(const Value& value) {
  if (!is_integer(value.elem()) && value.elem() != ElemType::kBool) return std::nullopt;
  if (value.type.elements) return constant_values(*value.type.elements);
  constexpr int64_t kLongestParameter = 1 << 16;
  const Tensor* tensor = value.constant();
  return tensor != nullptr && tensor->count() <= kLongestParameter ? std::optional(tensor->ints()) : std::nullopt;
}

IntsParameter ints_parameter(const Node& node, std::string_view attribute, size_t input) {
  if (const Ints* listed = node.ints_attr(attribute)) return {true, *listed};
  const Value* operand = node.optional_input(input);
  return operand == nullptr ? IntsParameter{} : IntsParameter{true, known_ints(*operand)};
}

std::optional<std::vector<bool>> axis_mask(const Ints& axes, size_t rank) {
  std::vector<bool> mask(rank);
  for (const int64_t listed : axes) {
    const auto axis = normalize_axis(listed, rank);
    if (!axis || mask[*axis]) return std::nullopt;
    mask[*axis] = true;
  }
  return mask;
}

std::optional<std::vector<bool>> reduced_axes(const Node& node, size_t rank) {
  if (node.op == Op::ArgMax || node.op == Op::ArgMin) return axis_mask({node.int_attr("axis")}, rank);
  const IntsParameter axes = ints_parameter(node, "axes", 1);
  if (axes.is_given && !axes.values) return std::nullopt;
  if (axes.values && !axes.values->empty()) return axis_mask(*axes.values, rank);
  return std::vector<bool>(rank, node.int_attr("noop_with_empty_axes", 0) == 0);
}

std::optional<Ints> permutation(const Node& transpose, size_t rank) {
  Ints reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints* listed = transpose.ints_attr("perm");
  if (listed == nullptr) return reversed;
  return std::ranges::is_permutation(*listed, reversed) ? std::optional(*listed) : std::nullopt;
}

std::pair<size_t, size_t> shape_span(const Node& shape, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  const auto clamped = [&](int64_t axis) {
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + count : axis, 0, count));
  };
  const size_t begin = clamped(shape.int_attr("start", 0));
  return {begin, std::max(begin, clamped(shape.int_attr("end", count)))};
}

std::optional<std::vector<SliceAxis>> slice_axes(const Node& slice, size_t rank) {
  const auto starts = dims_parameter(slice, "starts", 1);
  const auto ends = dims_parameter(slice, "ends", 2);
  const auto steps = dims_parameter(slice, "steps", 4);
  IntsParameter axes = ints_parameter(slice, "axes", 3);
  if (!axes.is_given && starts) {
    axes.values.emplace(starts->size());
    std::iota(axes.values->begin(), axes.values->end(), 0);
  }
  if (!axes.values || !axis_mask(*axes.values, rank)) return std::nullopt;
  const auto element = [&](const std::optional<std::vector<Dim>>& list, size_t i) {
    return list && list->size() == axes.values->size() ? (*list)[i] : Dim::unknown();
  };
  std::vector<SliceAxis> result;
  for (size_t i = 0; i < axes.values->size(); ++i) {
    const Dim step = slice.optional_input(4) != nullptr ? element(steps, i) : 1;
    result.push_back({*normalize_axis((*axes.values)[i], rank), element(starts, i), element(ends, i), step});
  }
  return result;
}

SliceExtent slice_extent(const SliceAxis& slice, Dim size) {
  const SliceExtent unknown{Dim::unknown(), Dim::unknown()};
  if (!slice.step.is_constant() || slice.step.is(0)) return unknown;
  if (slice.step.value() > 0) {
    const Dim first = clamp_index(slice.start, size, 0, size);
    // A start past the end takes nothing, clamped or not, and the plain form is easier to reason about.
    const Dim from = proven_at_least(slice.start, 0) && !means_the_end(slice.start) ? slice.start : first;
    return {first, ceil_div(max(clamp_index(slice.end, size, 0, size) - from, 0), slice.step)};
  }
  // Going backwards to such an end, the specification takes nothing and ONNX Runtime everything.
  if (means_the_end(slice.end)) return unknown;
  const Dim first = min(clamp_index(slice.start, size, 0, size - 1), size - 1);
  return {first, ceil_div(max(first - clamp_index(slice.end, size, -1, size - 1), 0), -slice.step)};
}

std::optional<Shape> pad_amounts(const Node& pad, size_t rank) {
  auto listed = dims_parameter(pad, pad.version() == 1 ? "paddings" : "pads", 1);
  if (!listed) return std::nullopt;
  if (pad.optional_input(3) == nullptr) return listed->size() == 2 * rank ? listed : std::nullopt;
  const auto axes = known_ints(pad.input(3));
  if (!axes || listed->size() != 2 * axes->size() || !axis_mask(*axes, rank)) return std::nullopt;
  Shape amounts(2 * rank, 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    const size_t axis = *normalize_axis((*axes)[i], rank);
    amounts[axis] = (*listed)[i];
    amounts[rank + axis] = (*listed)[axes->size() + i];
  }
  return amounts;
}

bool is_deterministic(const Node& node) {
  if (node.schema == nullptr || has_trait(node.op, kRandom)) return false;
  if (node.op == Op::kUnknown && node.schema->domain != "ai.onnx.ml") return false;
  return std::ranges::all_of(node.subgraphs, [](const auto& subgraph) { return is_deterministic(*subgraph); });
}

Ints axis_range(size_t first, size_t end) {
  Ints axes(std::max(first, end) - first);
  std::iota(axes.begin(), axes.end(), static_cast<int64_t>(first));
  return axes;
}

Ints listed_axes(const std::vector<bool>& mask) {
  Ints axes;
  for (size_t axis = 0; axis < mask.size(); ++axis) {
    if (mask[axis]) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

std::vector<size_t> tied_parameters(const Node& product, size_t operand) {
  std::vector<size_t> tied;
  if (product.op == Op::MatMulInteger) tied = {operand + 2};
  if (product.op == Op::QLinearMatMul) tied = {operand + 1, operand + 2};
  std::erase_if(tied, [&](size_t index) {
    const Value* parameter = product.optional_input(index);
    return parameter == nullptr || parameter->is_scalar() || (parameter->has_rank(1) && parameter->shape()[0].is(1));
  });
  return tied;
}

bool has_references(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) { return !attribute.reference.empty(); });
}

bool may_decide_a_size(const Value& source) {
  std::vector<const Value*> pending{&source};
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (sizes_follow_from_values(use)) return true;
      if (use.node->op == Op::Shape || use.node->op == Op::Size || !seen.insert(use.node).second) continue;
      for (const Value* output : use.node->outputs()) {
        if (output != nullptr) pending.push_back(output);
      }
    }
  }
  return false;
}

std::optional<Shape> stretched_shape(const Node& node, size_t input) {
  if (node.op != Op::Attention) return node.output().type.shape;
  const auto dim = [&](size_t operand, int64_t axis) {
    const Value& value = node.input(operand);
    const auto index = value.has_shape() ? normalize_axis(axis, value.rank()) : std::nullopt;
    return index ? value.shape()[*index] : Dim::unknown();
  };
  if (!node.input(0).has_shape()) return std::nullopt;
  const Dim keys = dim(1, -2) + (node.optional_input(4) != nullptr ? dim(4, 2) : 0);
  // From opset 24 a mask that stops short of the keys is padded, not stretched.
  return Shape{dim(0, 0), node.input(0).rank() == 3 ? node.int_attr("q_num_heads") : dim(0, 1), dim(0, -2),
               node.version() >= 24 && !node.input(input).is_scalar() ? dim(input, -1) : keys};
}

}  // namespace tensoropt
