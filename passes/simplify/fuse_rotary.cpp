// RotaryEmbedding turns each pair of a head's two halves by an angle.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

constexpr std::string_view kContribRotary = "com.microsoft.RotaryEmbedding";

struct Rotation {
  Value* x = nullptr;
  // As wide as a half, or with that half twice.
  Value* cos = nullptr;
  Value* sin = nullptr;
};

bool joins_two_along_last_axis(const Node* concat) {
  return concat != nullptr && concat->inputs().size() == 2 && concat->output().has_shape() &&
         normalize_axis(concat->int_attr("axis"), concat->output().rank()) == concat->output().rank() - 1;
}

// What the two are the halves of, in that order.
Value* halved(const Value& first, const Value& second) {
  const Node* split = producer_if(first, Op::Split);
  const bool fits = split != nullptr && split->outputs().size() == 2 && &split->output(0) == &first &&
                    &split->output(1) == &second && first.has_rank(4) && same_shape(first, second) &&
                    normalize_axis(split->int_attr("axis"), 4) == 3;
  return fits ? &split->input(0) : nullptr;
}

bool rows_repeat_their_half(const Tensor& table) {
  const Blob bytes = table.bytes().load();
  const size_t half = packed_size(table.elem, table.dims.back() / 2);
  for (std::string_view rest = bytes.view(); !rest.empty(); rest.remove_prefix(2 * half)) {
    if (rest.substr(0, half) != rest.substr(half, half)) return false;
  }
  return true;
}

// Where the halves of the last axis come from: a Concat of one value twice, or a constant. Null if neither.
const Value* origin_of_halves(const Value& table) {
  const Value* value = &table;
  while (value->constant() == nullptr) {
    const Node* node = value->producer() != nullptr ? producer_if(*value, value->producer()->op) : nullptr;
    if (node == nullptr || node->inputs().empty()) return nullptr;
    if (node->op == Op::Concat)
      return joins_two_along_last_axis(node) && &node->input(0) == &node->input(1) ? value : nullptr;
    const Value* scaled = split_off_factor(node).first;
    const Value& source = scaled != nullptr ? *scaled : node->input(0);
    if (!source.has_shape() || source.is_scalar() || source.shape().back() != table.shape().back()) return nullptr;
    const size_t last = source.rank() - 1;
    const auto sliced = node->op == Op::Slice ? slice_axes(*node, source.rank()) : std::nullopt;
    const bool keeps_columns =
        scaled != nullptr || is_among(node->op, {Op::Cos, Op::Sin, Op::Cast, Op::Expand}) ||
        has_trait(node->op, kReshaping) ||
        (node->op == Op::Gather && normalize_axis(node->int_attr("axis"), source.rank()) != last) ||
        (sliced && std::ranges::count(*sliced, last, &SliceAxis::axis) == 0);
    if (!keeps_columns) return nullptr;
    value = &source;
  }
  return value;
}

// x * cos + concat(-second, first) * sin
Rotation match_turned_halves(const Node& add) {
  for (const size_t side : {0U, 1U}) {
    const Node* straight = private_producer(add.input(side), Op::Mul);
    const Node* turned = private_producer(add.input(1 - side), Op::Mul);
    for (size_t i = 0; straight != nullptr && turned != nullptr && i < 2; ++i) {
      const Node* concat = private_producer(turned->input(i), Op::Concat);
      const Node* minus = joins_two_along_last_axis(concat) ? private_producer(concat->input(0), Op::Neg) : nullptr;
      Value* x = minus != nullptr ? halved(concat->input(1), minus->input(0)) : nullptr;
      if (x != nullptr) return {x, other_operand(*straight, *x), &turned->input(1 - i)};
    }
  }
  return {};
}

// concat(first * cos - second * sin, second * cos + first * sin)
Rotation match_turned_pairs(const Node& concat) {
  const Node* left = joins_two_along_last_axis(&concat) ? private_producer(concat.input(0), Op::Sub) : nullptr;
  const Node* right = left != nullptr ? private_producer(concat.input(1), Op::Add) : nullptr;
  if (right == nullptr) return {};
  const std::array terms{private_producer(left->input(0), Op::Mul), private_producer(left->input(1), Op::Mul),
                         private_producer(right->input(0), Op::Mul), private_producer(right->input(1), Op::Mul)};
  if (std::ranges::count(terms, nullptr) > 0) return {};
  for (Value* first : terms[0]->inputs()) {
    for (Value* second : terms[1]->inputs()) {
      const Rotation found{halved(*first, *second), other_operand(*terms[0], *first),
                           other_operand(*terms[1], *second)};
      for (const size_t side : {2U, 3U}) {
        if (found.x != nullptr && other_operand(*terms[side], *second) == found.cos &&
            other_operand(*terms[5 - side], *first) == found.sin)
          return found;
      }
    }
  }
  return {};
}

// 1 or 2: the axis of x along which neither table varies. 0 if there is none.
size_t head_axis_of(const Rotation& found) {
  for (const size_t axis : {1U, 2U}) {
    if (aligned_dim(found.cos->shape(), axis, 4).is(1) && aligned_dim(found.sin->shape(), axis, 4).is(1) &&
        found.x->shape()[axis].is_constant())
      return axis;
  }
  return 0;
}

// `rows` is [batch, length, heads * width], or has its heads apart.
Value& rotate(Value& rows, const Rotation& found, size_t head_axis, bool is_standard, Rewriter& rewriter) {
  const int64_t half = found.x->shape()[3].value() / 2;
  const Shape front{found.x->shape()[0], found.x->shape()[3 - head_axis]};
  const size_t length_axis = rows.rank() == 3 ? 1 : 2;
  const auto sizes = [&] {
    return Values{&rewriter.sizes(rows, 0, 1), &rewriter.sizes(rows, length_axis, length_axis + 1)};
  };
  const auto table = [&](Value& given) {
    Value* each = &rewriter.squeeze(rewriter.unsqueeze(given, axis_range(0, 4 - given.rank())),
                                    {static_cast<int64_t>(head_axis)});
    if (!each->shape()[2].is(half)) each = &rewriter.slice(*each, {0}, {half}, {2});
    if (!proven_equal(std::span(each->shape()).first(2), front))
      each = &rewriter.emit(Op::Expand, {each, &rewriter.concat({&rewriter.concat(sizes()), &rewriter.ints({half})})});
    return is_standard ? each : &rewriter.reshape(*each, {-1, half});
  };
  Attributes attributes;
  if (rows.rank() == 3) attributes.push_back(Attribute::of_int("num_heads", found.x->shape()[head_axis].value()));
  const Values tables{table(*found.cos), table(*found.sin)};
  if (is_standard) return rewriter.emit(Op::RotaryEmbedding, {&rows, tables[0], tables[1]}, attributes);
  // Each position has a row of its own in the tables.
  Value& shape = rewriter.concat(sizes());
  Value& places = rewriter.emit(
      Op::Range, {&rewriter.index(0), &rewriter.reduce(Op::ReduceProd, shape, {}, false), &rewriter.index(1)});
  Value& positions = rewriter.emit(Op::Reshape, {&places, &shape});
  return rewriter.insert_contrib(kContribRotary, {&rows, &positions, tables[0], tables[1]}, attributes).output();
}

Outcome fuse_rotary(Node& node, Rewriter& rewriter) {
  const Rotation found = node.op == Op::Add ? match_turned_halves(node) : match_turned_pairs(node);
  if (found.cos == nullptr || !same_shape(*found.x, node.output()) || rewriter.opset() < 11) return declined();
  Value& x = *found.x;
  const Dim width = x.shape()[3];
  if (x.elem() != ElemType::kFloat || !width.is_constant() || element_count(x.shape()).is(0)) return declined();
  std::vector<const Tensor*> constants;
  for (const Value* table : {found.cos, found.sin}) {
    if (!table->has_shape() || table->is_scalar() ||
        !table->shape().back().is(width.value() / (node.op == Op::Add ? 1 : 2)))
      return declined();
    const Value* origin = node.op == Op::Add ? origin_of_halves(*table) : table;
    if (origin == nullptr) return declined("the two halves may turn by different angles");
    if (node.op == Op::Add && origin->constant() != nullptr) constants.push_back(origin->constant());
  }
  const size_t head_axis = head_axis_of(found);
  if (head_axis == 0 || !rewriter.may_round(node.output())) return declined();
  const bool is_standard = is_vouched_for(Op::RotaryEmbedding, rewriter) && rewriter.can_fuse(Op::RotaryEmbedding);
  if (!is_standard && (rewriter.awaits(Op::RotaryEmbedding) || !rewriter.prefers(kContribRotary))) return declined();
  if (!is_standard && !proven_at_least(resolve(x.shape()[0]), 1))
    return declined("ONNX Runtime's node refuses an empty batch");
  if (!std::ranges::all_of(constants, [](const Tensor* table) { return rows_repeat_their_half(*table); }))
    return declined("the two halves turn by different angles");

  // In front of the Transpose that parts the heads, which a fused attention then makes needless.
  const Ints parting{0, 2, 1, 3};
  const Node* transpose = head_axis == 1 ? producer_if(x, Op::Transpose) : nullptr;
  Value* by_position =
      head_axis == 2 ? &x
                     : (transpose != nullptr && permutation(*transpose, 4) == parting ? &transpose->input(0) : nullptr);
  const int64_t heads = x.shape()[head_axis].value();
  Value& turned = rotate(by_position != nullptr ? rewriter.reshape(*by_position, {0, 0, heads * width.value()}) : x,
                         found, head_axis, is_standard, rewriter);
  // Whatever repaired the node would be fused again.
  if (rewriter.legality().violated(*turned.producer()) != 0) return declined("the target would refuse the other form");
  if (by_position == nullptr) return rewriter.replace(node, turned);
  Value& parted = rewriter.reshape(turned, {0, 0, heads, width.value()});
  return rewriter.replace(node, head_axis == 1 ? rewriter.transpose(parted, parting) : parted);
}

}  // namespace

const Pass& fuse_rotary_pass() {
  static const Pass kPass{"fuse-rotary",
                          "Fuse RotaryEmbedding: the standard's, or ONNX Runtime's if the target prefers it",
                          {{"fuse-rotary", {Op::Add, Op::Concat}, fuse_rotary}}};
  return kPass;
}

}  // namespace tensoropt
