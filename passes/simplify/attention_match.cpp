#include "passes/simplify/attention_match.h"

#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/simplify/matching.h"

namespace tensoropt {
namespace {

bool holds_matrices(const Value& value) { return value.has_rank(3) || value.has_rank(4); }

// A reshape that only joins or parts the batch and the heads.
bool regroups_batch(const Node* node) {
  return node != nullptr && has_trait(node->op, kReshaping) && holds_matrices(node->input(0)) &&
         holds_matrices(node->output()) &&
         proven_equal(std::span(node->input(0).shape()).last(2), std::span(node->output().shape()).last(2));
}

// Finds the product of queries and keys behind the scores, and lists the steps since.
class ScoreWalk {
 public:
  ScoreWalk(Dim batch, Dim heads, std::vector<ScoreStep>& steps) : front_{batch, heads}, steps_(steps) {}

  const Node* from(const Value& scores, int depth = 0) {
    constexpr int kDeepest = 10;
    const Node* node = private_producer(scores);
    if (node == nullptr || depth == kDeepest || !holds_matrices(scores) ||
        (scores.rank() == 4 && !proven_equal(std::span(scores.shape()).first(2), front_)))
      return nullptr;
    if (node->op == Op::MatMul) return node;
    if (regroups_batch(node)) return from(node->input(0), depth + 1);
    for (auto [inner, step] : readings_of(*node)) {
      const Node* product = inner->has_rank(scores.rank()) ? from(*inner, depth + 1) : nullptr;
      if (product == nullptr) continue;
      step.rank = scores.rank();
      steps_.push_back(step);
      return product;
    }
    return nullptr;
  }

 private:
  using Kind = ScoreStep::Kind;

  // Each operand that may be the scores, with what the node then does to it.
  static std::vector<std::pair<const Value*, ScoreStep>> readings_of(const Node& node) {
    if (node.inputs().size() < 2 || node.role(0) != Role::kBothWays) return {};
    if (const auto [inner, factor] = split_off_factor(&node); inner != nullptr)
      return {{inner, {Kind::kScale, nullptr, factor}}};
    if (node.op == Op::Add)
      return {{&node.input(0), {Kind::kAdd, &node.input(1)}}, {&node.input(1), {Kind::kAdd, &node.input(0)}}};
    if (node.op == Op::Max && node.inputs().size() == 2) {
      const auto [inner, floor] = split_off_number(&node);
      if (inner != nullptr && floor <= kAbsorbsScores) return {{inner, {Kind::kClamp, nullptr, floor}}};
    }
    for (size_t side = 1; node.op == Op::Where && side < 3; ++side) {
      constexpr double kLeastMask = -1e4;
      const double filler = uniform_value(node.input(side)).value_or(0);
      if (filler <= kLeastMask)
        return {{&node.input(3 - side), {side == 1 ? Kind::kHideWhere : Kind::kHideUnless, &node.input(0), filler}}};
    }
    return {};
  }

  Shape front_;
  std::vector<ScoreStep>& steps_;
};

// Looks through Transposes and regroupings, and through factors too if there is a `scale` to take them.
void unwrap_heads(Heads& heads, bool has_one_head, double* scale) {
  while (holds_matrices(*heads.value)) {
    const Node* node = heads.value->producer();
    const size_t rank = heads.value->rank();
    if (const auto [inner, factor] = split_off_factor(node);
        scale != nullptr && inner != nullptr && inner->has_rank(rank)) {
      *scale *= factor;
      heads.value = inner;
    } else if (producer_if(*heads.value, Op::Transpose) != nullptr && node->input(0).has_rank(rank) &&
               (rank == 4 || permutation(*node, 3) == Ints{0, 2, 1})) {
      const Ints order = rank == 4 ? *permutation(*node, 4) : Ints{0, 1, 3, 2};
      for (int64_t& axis : heads.order) axis = order[static_cast<size_t>(axis)];
      heads.value = &node->input(0);
    } else if (rank == 3 && !has_one_head && regroups_batch(producer_if(*heads.value, kReshaping))) {
      heads.value = &node->input(0);
    } else {
      return;
    }
  }
}

// What a Gather repeats, each head in place.
Value* repeated_heads(const Heads& heads) {
  const Node* gather = heads.value->has_rank(4) ? producer_if(*heads.value, Op::Gather) : nullptr;
  if (gather == nullptr || !gather->input(0).has_rank(4) ||
      normalize_axis(gather->int_attr("axis"), 4) != static_cast<size_t>(heads.order[1]))
    return nullptr;
  const Dim groups = gather->input(0).shape()[static_cast<size_t>(heads.order[1])];
  const Ints indices = known_ints(gather->input(1)).value_or(Ints());
  if (indices.empty() || !groups.is_constant() || groups.is(0) || std::ssize(indices) % groups.value() != 0)
    return nullptr;
  for (int64_t head = 0; head < std::ssize(indices); ++head) {
    if (indices[static_cast<size_t>(head)] != head / (std::ssize(indices) / groups.value())) return nullptr;
  }
  return &gather->input(0);
}

// Only where the model hands the longer cache back and nothing else reads it: the fused node makes it, and comes later.
void take_cache(Heads& heads, const Graph& graph) {
  Node* concat =
      heads.value->has_rank(4) && std::ranges::is_sorted(heads.order) ? producer_if(*heads.value, Op::Concat) : nullptr;
  if (concat == nullptr || concat->inputs().size() != 2 || normalize_axis(concat->int_attr("axis"), 4) != 2 ||
      &concat->graph() != &graph || !heads.value->is_output() || heads.value->uses().size() != 2 ||
      !concat->input(0).has_rank(4) || !concat->input(1).has_rank(4))
    return;
  heads.cache = concat;
  heads.value = &concat->input(1);
  unwrap_heads(heads, false, nullptr);
}

bool has_whole_heads(const Heads& heads, Dim batch, Dim count) {
  if (!heads.value->has_rank(4) && !(heads.value->has_rank(3) && count.is(1))) return false;
  return proven_equal(heads.dim(0), batch) && heads.dim(1).is_constant() && heads.dim(1).value() > 0 &&
         count.value() % heads.dim(1).value() == 0 && heads.dim(3).is_constant() && !heads.dim(3).is(0) &&
         !heads.dim(0).is(0) && !heads.dim(2).is(0);
}

bool read_operands(AttentionMatch& found, const Node& scores, const Node& product, Dim batch, Dim count) {
  found.queries = {&scores.input(0)};
  found.keys = {&scores.input(1), {0, 1, 3, 2}};
  found.values = {&product.input(1)};
  unwrap_heads(found.queries, count.is(1), &found.scale);
  for (Heads* heads : {&found.keys, &found.values}) {
    double* scale = heads == &found.keys ? &found.scale : nullptr;
    unwrap_heads(*heads, count.is(1), scale);
    if (Value* groups = holds_matrices(*heads->value) && heads->dim(1) == count ? repeated_heads(*heads) : nullptr) {
      heads->value = groups;
      unwrap_heads(*heads, false, scale);
    } else if (holds_matrices(*heads->value) && heads->dim(1) != count && !heads->dim(1).is(1)) {
      return false;
    }
  }
  for (const Heads* heads : {&found.queries, &found.keys, &found.values}) {
    if (!has_whole_heads(*heads, batch, count)) return false;
  }
  if (found.queries.dim(1) != count || found.keys.dim(1) != found.values.dim(1) ||
      found.keys.dim(3) != found.queries.dim(3) || !proven_equal(found.keys.dim(2), found.values.dim(2)) ||
      !proven_equal(found.queries.dim(2), product.output().shape().end()[-2]))
    return false;
  Heads keys = found.keys;
  Heads values = found.values;
  take_cache(keys, product.graph());
  take_cache(values, product.graph());
  if (keys.cache != nullptr && values.cache != nullptr && keys.cache != values.cache &&
      proven_equal(keys.dim(2), values.dim(2))) {
    found.keys = keys;
    found.values = values;
  }
  return true;
}

// Through Where(IsNaN(weights), 0, weights), which PyTorch writes for rows with every key hidden.
const Node* softmax_behind(const Value& weights, bool& zeroes_empty_rows) {
  const Node* node = private_producer(weights);
  if (regroups_batch(node)) node = private_producer(node->input(0));
  if (node != nullptr && node->op == Op::Where) {
    const Node* test = private_producer(node->input(0), Op::IsNaN);
    const Value& shares = node->input(2);
    zeroes_empty_rows = test != nullptr && &test->input(0) == &shares && uniform_value(node->input(1)) == 0.0 &&
                        shares.uses().size() == 2 && same_shape(shares, node->output());
    node = zeroes_empty_rows ? producer_if(shares, Op::Softmax) : nullptr;
  }
  if (node == nullptr || node->op != Op::Softmax || !holds_matrices(node->output())) return nullptr;
  const size_t rank = node->output().rank();
  return normalize_axis(node->int_attr("axis"), rank) == rank - 1 ? node : nullptr;
}

// Whether a layer made it, so that a NaN in a hidden key would be in the hidden value too, and show either way.
bool is_computed(const Heads& heads) { return heads.value->producer() != nullptr; }

}  // namespace

Dim Heads::dim(size_t axis) const {
  const auto source = static_cast<size_t>(order[axis]);
  if (value->rank() == 4) return value->shape()[source];
  return source == 1 ? 1 : value->shape()[source == 0 ? 0 : source - 1];
}

bool Heads::is_packed() const { return !std::ranges::is_sorted(order) || dim(1).is(1) || dim(2).is(1); }

bool AttentionMatch::is_exact() const {
  bool replaces_scores = zeroes_empty_rows;
  for (const ScoreStep& step : steps) {
    if (step.kind != ScoreStep::Kind::kHideWhere && step.kind != ScoreStep::Kind::kHideUnless) continue;
    if (step.number > kAbsorbsScores) return false;
    replaces_scores = true;
  }
  return last->output().elem() == ElemType::kFloat &&
         (!replaces_scores || (is_computed(queries) && is_computed(keys) && is_computed(values)));
}

std::optional<AttentionMatch> match_attention(Node& product) {
  AttentionMatch found{&product};
  const Node* softmax =
      holds_matrices(product.output()) ? softmax_behind(product.input(0), found.zeroes_empty_rows) : nullptr;
  if (softmax == nullptr || !product.input(0).has_rank(product.output().rank()) ||
      !product.input(1).has_rank(product.output().rank()))
    return std::nullopt;
  if (product.output().rank() == 3) {
    Node* parting = only_user_if(product.output(), Op::Reshape);
    if (regroups_batch(parting) && parting->output().rank() == 4) found.last = parting;
  }
  const Shape& result = found.last->output().shape();
  const Dim heads = result.size() == 4 ? result[1] : 1;
  if (!heads.is_constant() || heads.is(0)) return std::nullopt;
  const Node* scores = ScoreWalk(result[0], heads, found.steps).from(softmax->input(0));
  if (scores == nullptr || !scores->input(0).has_rank(scores->output().rank()) ||
      !scores->input(1).has_rank(scores->output().rank()) || !read_operands(found, *scores, product, result[0], heads))
    return std::nullopt;
  constexpr double kWidestScale = 1e6;
  const auto is_tame = [&](double factor) { return factor >= 1 / kWidestScale && factor <= kWidestScale; };
  const auto fits = [&](const ScoreStep& step) {
    return step.kind == ScoreStep::Kind::kScale ? is_tame(step.number)
                                                : step.operand == nullptr || step.operand->has_shape();
  };
  return is_tame(found.scale) && std::ranges::all_of(found.steps, fits) ? std::optional(found) : std::nullopt;
}

}  // namespace tensoropt
