#include "passes/simplify/attention_operands.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/folding.h"
#include "passes/simplify/matching.h"

namespace tensoropt {
namespace {

Value& with_head_axis(const Heads& heads, Rewriter& rewriter) {
  return heads.value->rank() == 3 ? rewriter.unsqueeze(*heads.value, {1}) : *heads.value;
}

Value* by_batch_and_heads(const ScoreStep& step, const AttentionMatch& found, Rewriter& rewriter) {
  Value& mask = *step.operand;
  if (step.rank == 4 || mask.rank() < 3 || mask.shape()[0].is(1))
    return &rewriter.unsqueeze(mask, axis_range(0, 4 - mask.rank()));
  if (found.queries.dim(1).is(1)) return &rewriter.unsqueeze(mask, {1});
  const Shape parted{found.queries.dim(0), found.queries.dim(1), mask.shape()[1], mask.shape()[2]};
  Value& source = unreshaped(mask);
  if (source.has_shape() && proven_equal(source.shape(), parted)) return &source;
  if (!proven_equal(mask.shape()[0], parted[0] * parted[1])) return nullptr;
  return &rewriter.emit(
      Op::Reshape, {&mask, &rewriter.concat({&rewriter.ints({-1, parted[1].value()}), &rewriter.sizes(mask, 1, 3)})});
}

Value& length_of(const Heads& heads, Rewriter& rewriter) {
  const auto axis = static_cast<size_t>(heads.order[2]) - (heads.value->rank() == 3 ? 1 : 0);
  Value& own = rewriter.sizes(*heads.value, axis, axis + 1);
  return heads.cache != nullptr ? rewriter.add(rewriter.sizes(heads.cache->input(0), 2, 3), own) : own;
}

// Some columns of x * weight + bias.
struct Columns {
  Value* input = nullptr;
  Value* weight = nullptr;
  Value* bias = nullptr;
  int64_t first = 0;
  int64_t count = 0;
};

// Through reshapes that nothing else reads.
Value* private_source(Value* value) {
  for (const Node* node = nullptr; (node = private_producer(*value)) != nullptr && has_trait(node->op, kReshaping);)
    value = &node->input(0);
  return value;
}

Columns columns_of(const Heads& heads) {
  const Ints& order = heads.order;
  const bool is_in_order = order == Ints{0, 2, 1, 3} || (std::ranges::is_sorted(order) && heads.is_packed());
  if (!is_in_order) return {};
  Columns columns{.count = heads.dim(1).value() * heads.dim(3).value()};
  const Dim rows = heads.dim(0) * heads.dim(2);
  Value* value = private_source(heads.value);
  if (const Node* split = private_producer(*value, Op::Split); split != nullptr && value->has_shape()) {
    const size_t axis = *normalize_axis(split->int_attr("axis"), value->rank());
    if (split->outputs().size() > 3 || !proven_equal(element_count(std::span(value->shape()).first(axis)), rows))
      return {};
    for (size_t i = 0; &split->output(i) != value; ++i) {
      const Dim width = split->output(i).has_shape() ? element_count(std::span(split->output(i).shape()).subspan(axis))
                                                     : Dim::unknown();
      if (!width.is_constant()) return {};
      columns.first += width.value();
    }
    value = private_source(&split->input(0));
  }
  if (const Node* add = private_producer(*value, Op::Add)) {
    const size_t side = add->input(0).constant() != nullptr ? 0 : 1;
    columns.bias = &add->input(side);
    value = &add->input(1 - side);
  }
  const Node* layer = private_producer(*value, Op::MatMul);
  if (layer == nullptr || !layer->input(0).has_rank(3) || layer->input(1).constant() == nullptr ||
      layer->input(1).rank() != 2 ||
      !proven_equal(std::span(layer->input(0).shape()).first(2), Shape{heads.dim(0), heads.dim(2)}))
    return {};
  columns.weight = &layer->input(1);
  if (columns.bias != nullptr && (columns.bias->constant() == nullptr ||
                                  columns.bias->constant()->dims != Ints{columns.weight->constant()->dims[1]}))
    return {};
  columns.input = &layer->input(0);
  return columns;
}

}  // namespace

Value* packed_heads(const Heads& heads, Rewriter& rewriter) {
  const Ints& order = heads.order;
  return rewriter.reshape_to(
      rewriter.transpose(with_head_axis(heads, rewriter), {order[0], order[2], order[1], order[3]}),
      {heads.dim(0), heads.dim(2), heads.dim(1) * heads.dim(3)});
}

Value& parted_heads(const Heads& heads, Rewriter& rewriter) {
  return rewriter.transpose(with_head_axis(heads, rewriter), heads.order);
}

std::optional<ScoreBias> score_bias(const AttentionMatch& found, Rewriter& rewriter) {
  ScoreBias bias{found.scale};
  const auto number = [&](double value) -> Value& { return rewriter.scalar(found.last->output().elem(), value); };
  for (const ScoreStep& step : found.steps) {
    Value* operand = step.operand != nullptr ? by_batch_and_heads(step, found, rewriter) : nullptr;
    if (operand == nullptr && step.operand != nullptr) return std::nullopt;
    Value*& mask = bias.mask;
    switch (step.kind) {
      case ScoreStep::Kind::kScale:
        bias.scale *= step.number;
        if (mask != nullptr) mask = &rewriter.mul(*mask, step.number);
        break;
      case ScoreStep::Kind::kAdd: mask = mask != nullptr ? &rewriter.add(*mask, *operand) : operand; break;
      case ScoreStep::Kind::kHideWhere:
        mask = &rewriter.where(*operand, step.number, mask != nullptr ? *mask : number(0));
        break;
      case ScoreStep::Kind::kHideUnless:
        mask = &rewriter.where(*operand, mask != nullptr ? *mask : number(0), step.number);
        break;
      case ScoreStep::Kind::kClamp:
        if (mask != nullptr) mask = &rewriter.max(*mask, step.number);
    }
  }
  return bias.mask == nullptr || bias.mask->has_rank(4) ? std::optional(bias) : std::nullopt;
}

Value* full_mask(Value* mask, Value& queries, size_t length_axis, const AttentionMatch& found, Rewriter& rewriter) {
  if (mask == nullptr) return nullptr;
  const bool has_rows = proven_equal(mask->shape()[2], found.queries.dim(2));
  const bool has_columns = proven_equal(mask->shape()[3], found.keys.length());
  if (has_rows && has_columns) return mask;
  Value& one = rewriter.ints({1});
  Value& rows = has_rows ? one : rewriter.sizes(queries, length_axis, length_axis + 1);
  return &rewriter.emit(Op::Expand,
                        {mask, &rewriter.concat({&rows, has_columns ? &one : &length_of(found.keys, rewriter)})});
}

bool is_causal_mask(Value& mask, const AttentionMatch& found) {
  const Shape square{found.queries.dim(2), found.keys.length()};
  Value& source = unreshaped(mask);
  if (!proven_equal(std::span(mask.shape()).last(2), square) || !source.has_shape() || source.rank() < 2 ||
      !proven_equal(std::span(source.shape()).last(2), square))
    return false;
  const Dim first_hidden = square[1] - square[0] + 1;
  if (const Node* upper = producer_if(source, Op::Trilu)) {
    const Value* offset = upper->optional_input(1);
    return upper->int_attr("upper") != 0 && uniform_value(upper->input(0)).value_or(0) <= kAbsorbsScores &&
           offset != nullptr && offset->type.elements && proven_equal(offset->type.elements->at(0), first_hidden);
  }
  if (source.constant() == nullptr) return false;
  const std::vector<double> numbers = source.constant()->doubles();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const bool is_later = i % square[1].value() - i / square[1].value() % square[0].value() >= first_hidden.value();
    if (const double number = numbers[static_cast<size_t>(i)]; !(is_later ? number <= kAbsorbsScores : number == 0))
      return false;
  }
  return true;
}

std::optional<JointProjection> joint_projection(const AttentionMatch& found, Rewriter& rewriter) {
  // Larger weights can stay on disk as they are.
  constexpr uint64_t kLargestWeight = 16 << 20;
  const std::array parts{columns_of(found.queries), columns_of(found.keys), columns_of(found.values)};
  Value* input = parts[0].input;
  if (input == nullptr || parts[1].input != input || parts[2].input != input) return std::nullopt;
  const int64_t total = parts[0].count + parts[1].count + parts[2].count;
  if (parts[0].weight == parts[1].weight && parts[0].weight == parts[2].weight && parts[0].bias != nullptr &&
      parts[0].bias == parts[1].bias && parts[0].bias == parts[2].bias && parts[0].weight->shape()[1].is(total) &&
      parts[0].first == 0 && parts[1].first == parts[0].count && parts[2].first == total - parts[2].count)
    return JointProjection{input, parts[0].weight, parts[0].bias};
  if (packed_size(input->elem(), total * parts[0].weight->constant()->dims[0]) > kLargestWeight) return std::nullopt;
  Values weights;
  Values biases;
  for (const Columns& part : parts) {
    if (!may_replace_weight(*part.weight, rewriter)) return std::nullopt;
    const auto cut = [&](Value& whole, int64_t axis) {
      return whole.shape().back().is(part.count)
                 ? &whole
                 : &rewriter.slice(whole, {part.first}, {part.first + part.count}, {axis});
    };
    weights.push_back(cut(*part.weight, 1));
    biases.push_back(part.bias != nullptr
                         ? cut(*part.bias, 0)
                         : &rewriter.constant(Tensor::from_doubles(
                               input->elem(), {part.count}, std::vector<double>(static_cast<size_t>(part.count)))));
  }
  Value* weight = fold_now(rewriter.concat(weights, 1), rewriter);
  Value* bias = fold_now(rewriter.concat(biases), rewriter);
  return weight != nullptr && bias != nullptr ? std::optional(JointProjection{input, weight, bias}) : std::nullopt;
}

}  // namespace tensoropt
