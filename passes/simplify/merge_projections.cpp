// MatMuls of one input with constant weights, such as attention's q, k and v, are one MatMul and a Split.
// The Split then sinks below what all of its parts go through.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/folding.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

using Replacements = std::vector<std::pair<Value*, Value*>>;

// Larger products keep a processor busy as they are, and their weights can stay on disk.
constexpr uint64_t kLargestMergedWeight = 16 << 20;
constexpr size_t kMostUses = 16;

struct Projection {
  Node* product;
  Value* bias;
  Value* result;
};

std::optional<Projection> as_projection(Node& node) {
  if (node.op != Op::MatMul || node.is_kept || node.cannot_run || !node.input(0).has_shape() ||
      !is_float(node.output().elem()))
    return std::nullopt;
  const Tensor* weight = node.input(1).constant();
  if (weight == nullptr || weight->dims.size() != 2 || weight->count() == 0 || !has_one_use(node.input(1)))
    return std::nullopt;
  Node* add = only_user_if(node.output(), Op::Add);
  Value* bias = add != nullptr && add->role(0) == Role::kBothWays ? other_operand(*add, node.output()) : nullptr;
  if (bias != nullptr && bias->constant() != nullptr && bias->constant()->dims == Ints{weight->dims[1]})
    return Projection{&node, bias, &add->output()};
  return Projection{&node, nullptr, &node.output()};
}

// `siblings` are in order, and all have a bias or none has.
Outcome merge_siblings(const std::vector<Projection>& siblings, Rewriter& rewriter) {
  Values weights;
  Values biases;
  Ints sizes;
  uint64_t bytes = 0;
  for (const Projection& sibling : siblings) {
    weights.push_back(&sibling.product->input(1));
    if (sibling.bias != nullptr) biases.push_back(sibling.bias);
    sizes.push_back(weights.back()->constant()->dims[1]);
    bytes += weights.back()->constant()->byte_size();
  }
  if (siblings.size() < (biases.empty() ? 3U : 2U) || bytes > kLargestMergedWeight || !rewriter.can_emit(Op::Split))
    return declined();
  Value* weight = fold_now(rewriter.concat(weights, 1), rewriter);
  Value* bias = biases.empty() ? nullptr : fold_now(rewriter.concat(biases, 0), rewriter);
  if (weight == nullptr || (bias == nullptr && !biases.empty())) return declined();
  Value* merged = &rewriter.emit(Op::MatMul, {&siblings[0].product->input(0), weight});
  if (bias != nullptr) merged = &rewriter.emit(Op::Add, {merged, bias});
  const Node& split = rewriter.split(*merged, std::ssize(merged->shape()) - 1, sizes);
  Replacements replacements;
  for (size_t i = 0; i < siblings.size(); ++i) replacements.emplace_back(siblings[i].result, &split.output(i));
  return rewriter.replace_values(replacements);
}

// Last, since a Split hides each projection's weights from the scale that might go into them.
void merge_all_projections(Model& model, Rewriter& rewriter) {
  std::vector<std::vector<Projection>> groups;
  for_each_graph(model, [&](Graph& graph) {
    std::map<std::pair<uint64_t, bool>, size_t> index;
    for (Node& node : graph.nodes()) {
      const auto projection =
          node.op == Op::MatMul && node.input(0).uses().size() <= kMostUses ? as_projection(node) : std::nullopt;
      if (!projection) continue;
      const auto [entry, is_new] = index.try_emplace({node.input(0).id(), projection->bias != nullptr}, groups.size());
      (is_new ? groups.emplace_back() : groups[entry->second]).push_back(*projection);
    }
  });
  for (const auto& group : groups) {
    if (group.size() > 1)
      static_cast<void>(
          rewriter.attempt("merge-projections", *group[0].product, [&] { return merge_siblings(group, rewriter); }));
  }
}

// The one user of each part, if all are that operator and have known shapes.
std::vector<Node*> users_of_parts(const Node& split, Op op) {
  std::vector<Node*> users;
  for (const Value* part : split.outputs()) {
    users.push_back(only_user_if(*part, op));
    if (users.back() == nullptr || &users.back()->input(0) != part || !part->has_shape() ||
        !users.back()->output().has_shape())
      return {};
  }
  return users.size() > 1 ? users : std::vector<Node*>();
}

// Each part's last dim is cut into heads of one size.
Outcome sink_split_below_reshapes(Node& split, Rewriter& rewriter) {
  const std::vector<Node*> reshapes = users_of_parts(split, Op::Reshape);
  if (reshapes.empty()) return declined();
  Shape whole = split.input(0).shape();
  const size_t axis = whole.size() - 1;
  if (normalize_axis(split.int_attr("axis"), whole.size()) != axis || !reshapes[0]->output().has_rank(axis + 2))
    return declined();
  whole.push_back(reshapes[0]->output().shape().back());
  Ints heads;
  int64_t total = 0;
  for (const Node* reshape : reshapes) {
    if (!reshape->output().has_rank(axis + 2)) return declined();
    whole[axis] = reshape->output().shape()[axis];
    const bool cuts_last_dim = proven_equal(whole, reshape->output().shape()) &&
                               proven_equal(whole[axis] * whole.back(), reshape->input(0).shape()[axis]);
    if (!whole[axis].is_constant() || !cuts_last_dim) return declined();
    total += heads.emplace_back(whole[axis].value());
  }
  whole[axis] = total;
  Value* reshaped = rewriter.reshape_to(split.input(0), whole, wildcard_axis(*reshapes[0]));
  if (reshaped == nullptr) return declined();
  const Node& lower = rewriter.split(*reshaped, static_cast<int64_t>(axis), heads);
  Replacements replacements;
  for (size_t i = 0; i < reshapes.size(); ++i) replacements.emplace_back(&reshapes[i]->output(), &lower.output(i));
  return rewriter.replace_values(replacements);
}

Outcome sink_split_below_transposes(Node& split, Rewriter& rewriter) {
  const std::vector<Node*> transposes = users_of_parts(split, Op::Transpose);
  if (transposes.empty()) return declined();
  const size_t rank = split.input(0).rank();
  const auto axis = static_cast<int64_t>(*normalize_axis(split.int_attr("axis"), rank));
  const Ints order = *permutation(*transposes[0], rank);
  Ints sizes;
  for (const Node* transpose : transposes) {
    const Dim size = transpose->input(0).shape()[static_cast<size_t>(axis)];
    if (!size.is_constant() || permutation(*transpose, rank) != order) return declined();
    sizes.push_back(size.value());
  }
  const Node& lower =
      rewriter.split(rewriter.transpose(split.input(0), order), std::ranges::find(order, axis) - order.begin(), sizes);
  Replacements replacements;
  for (size_t i = 0; i < transposes.size(); ++i) replacements.emplace_back(&transposes[i]->output(), &lower.output(i));
  return rewriter.replace_values(replacements);
}

}  // namespace

const Pass& merge_projections_pass() {
  static const Pass kPass{"merge-projections",
                          "Merge sibling MatMuls on one input, and the Reshapes and Transposes after them",
                          {{"sink-split-below-reshapes", {Op::Split}, sink_split_below_reshapes},
                           {"sink-split-below-transposes", {Op::Split}, sink_split_below_transposes}},
                          Pass::Stage::kSimplify,
                          {merge_all_projections, {"merge-projections"}, true}};
  return kPass;
}

}  // namespace tensoropt
