// A sequence that is built in plain sight is a list of values, and its readers can read those.
#include <algorithm>
#include <utility>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

constexpr size_t kLongest = 256;

// A position operand as an index from the front; nothing if it is unknown or out of range.
std::optional<ptrdiff_t> position(const Value& operand, size_t size, bool may_be_end) {
  const auto values = known_ints(operand);
  if (!values || values->size() != 1) return std::nullopt;
  if (may_be_end && std::cmp_equal(values->front(), size)) return values->front();
  const auto index = normalize_axis(values->front(), size);
  return index ? std::optional(static_cast<ptrdiff_t>(*index)) : std::nullopt;
}

std::optional<Values> members_of(const Value& sequence, size_t depth = 0) {
  if (producer_if(sequence, Op::SequenceEmpty) != nullptr) return Values();
  if (const Node* construct = producer_if(sequence, Op::SequenceConstruct)) return construct->inputs();
  const Node* edit = producer_if(sequence, Op::SequenceInsert);
  if (edit == nullptr) edit = producer_if(sequence, Op::SequenceErase);
  auto members = edit != nullptr && depth < kLongest ? members_of(edit->input(0), depth + 1) : std::nullopt;
  if (!members) return std::nullopt;
  const bool inserts = edit->op == Op::SequenceInsert;
  const Value* operand = edit->optional_input(inserts ? 2 : 1);
  const auto index =
      operand != nullptr ? position(*operand, members->size(), inserts) : std::ssize(*members) - (inserts ? 0 : 1);
  if (!index || *index < 0) return std::nullopt;
  if (inserts) members->insert(members->begin() + *index, &edit->input(1));
  if (!inserts) members->erase(members->begin() + *index);
  return members;
}

// Then it is worth resolving even at the cost of more nodes.
bool is_refused(const Node* node, const Rewriter& rewriter) {
  return node != nullptr && (rewriter.legality().violated(*node) & (Violation::kAbsent | Violation::kRefused)) != 0;
}

Outcome read_known_sequence(Node& node, Rewriter& rewriter) {
  auto members = members_of(node.input(0));
  if (!members) return declined();
  if (node.op == Op::SequenceLength)
    return rewriter.replace(node, rewriter.scalar(ElemType::kInt64, static_cast<double>(members->size())));
  if (node.op == Op::SequenceAt) {
    const auto index = position(node.input(1), members->size(), false);
    return index ? rewriter.replace(node, *members->begin()[*index]) : declined();
  }
  if (members->empty()) return declined();
  const int64_t axis = node.int_attr("axis");
  if (node.int_attr("new_axis", 0) != 0) {
    // Stacking takes an Unsqueeze for each member: no more than the inserts that it replaces, or than what folds.
    const auto computed = std::ranges::count_if(
        *members, [](const Value* member) { return !member->type.elements && member->constant() == nullptr; });
    const bool built_by_inserts = node.input(0).producer()->op == Op::SequenceInsert && has_one_use(node.input(0));
    if (computed > 1 && !built_by_inserts && !is_refused(&node, rewriter) &&
        !is_refused(node.input(0).producer(), rewriter))
      return declined();
    for (Value*& member : *members) member = &rewriter.unsqueeze(*member, {axis});
  }
  return rewriter.replace(node, rewriter.concat(*members, axis));
}

std::optional<Ints> part_sizes(const Node& split, Dim total) {
  auto given = split.optional_input(1) != nullptr ? known_ints(split.input(1)) : Ints{1};
  if (given && split.optional_input(1) != nullptr && split.input(1).rank() == 1) return given;
  if (!given || given->size() != 1 || given->front() < 1 || !total.is_constant() ||
      std::cmp_greater(total.value() / given->front(), kLongest))
    return std::nullopt;
  Ints sizes(static_cast<size_t>(total.value() / given->front()), given->front());
  if (total.value() % given->front() != 0) sizes.push_back(total.value() % given->front());
  return sizes;
}

Outcome split_to_known_sequence(Node& split, Rewriter& rewriter) {
  Value& x = split.input(0);
  const auto picks_a_member = [](const Use& use) {
    return !use.node->is_kept &&
           (use.node->op == Op::SequenceLength || (use.node->op == Op::SequenceAt && known_ints(use.node->input(1))));
  };
  const bool keeps_axis = split.int_attr("keepdims") != 0;
  if (!x.has_shape() || (!keeps_axis && split.optional_input(1) != nullptr) ||
      (!std::ranges::all_of(split.output().uses(), picks_a_member) && !is_refused(&split, rewriter) &&
       std::ranges::none_of(split.output().uses(), [&](const Use& use) { return is_refused(use.node, rewriter); })))
    return declined();
  const int64_t axis = split.int_attr("axis");
  const auto sizes = part_sizes(split, x.shape()[*normalize_axis(axis, x.rank())]);
  if (!sizes || sizes->empty()) return declined();
  Values members = rewriter.split(x, axis, *sizes).outputs();
  for (Value*& member : members) member = keeps_axis ? member : &rewriter.squeeze(*member, {axis});
  return rewriter.replace(split, rewriter.emit(Op::SequenceConstruct, members));
}

}  // namespace

const Pass& sequences_pass() {
  static const Pass kPass{
      "sequences",
      "Read the members of sequences whose members are known",
      {{"read-known-sequence", {Op::SequenceAt, Op::SequenceLength, Op::ConcatFromSequence}, read_known_sequence},
       {"split-to-known-sequence", {Op::SplitToSequence}, split_to_known_sequence}}};
  return kPass;
}

}  // namespace tensoropt
