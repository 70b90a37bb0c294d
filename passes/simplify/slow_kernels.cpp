// Ways round the operators whose profile says `prefer = false`.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

constexpr std::string_view kSkipNormalization = "com.microsoft.SkipLayerNormalization";
// Below this, the extra node costs more than it saves.
constexpr int64_t kLargeMatrix = 1 << 18;

// ONNX Runtime fuses an Add into the normalization after it as it loads a model. It leaves a Sum, which is the same.
Outcome hide_residual_add(Node& add, Rewriter& rewriter) {
  const auto normalizes = [](const Use& use) {
    return use.index == 0 && is_among(use.node->op, {Op::LayerNormalization, Op::ReduceMean});
  };
  const auto is_vector = [](const Value* input) { return input->has_shape() && input->rank() < 2; };
  if (add.output().elem() != ElemType::kFloat || rewriter.opset() < 8 ||
      std::ranges::none_of(add.output().uses(), normalizes) || (add.output().has_shape() && add.output().rank() != 3) ||
      std::ranges::any_of(add.inputs(), is_vector))
    return declined();
  return rewriter.replace(add, rewriter.emit(Op::Sum, add.inputs()));
}

// One that the model came with.
Outcome split_skip_normalization(Node& node, Rewriter& rewriter) {
  constexpr float kContribEpsilon = 1e-12F;
  if (node.op_type != "SkipLayerNormalization" || node.domain != "com.microsoft" || node.callee != nullptr ||
      node.inputs().size() < 3 || std::ranges::count(std::span(node.inputs()).first(3), nullptr) > 0 ||
      has_references(node) || !rewriter.legality().shuns(kSkipNormalization) ||
      node.input(0).elem() != ElemType::kFloat)
    return declined();
  if (!rewriter.may_round(node.output())) return declined(kRoundingIsAmplified);
  if (!rewriter.can_fuse(Op::LayerNormalization)) return declined();
  Value* sum = node.optional_input(4) != nullptr ? &rewriter.add(node.input(0), node.input(4)) : &node.input(0);
  sum = &rewriter.add(*sum, node.input(1));
  Value& normal = rewriter.emit(Op::LayerNormalization, {sum, &node.input(2), node.optional_input(3)},
                                {Attribute::of_float("epsilon", node.float_attr("epsilon", kContribEpsilon))});
  return rewriter.replace(node, {&normal, nullptr, nullptr, sum});
}

std::optional<Ints> large_matrix_dims(const Value& value) {
  constexpr int64_t kShortestSide = 64;
  const auto dims =
      value.has_rank(2) && value.elem() == ElemType::kFloat ? constant_values(value.shape()) : std::nullopt;
  return dims && std::ranges::min(*dims) >= kShortestSide && checked_count(*dims).value_or(0) >= kLargeMatrix
             ? dims
             : std::nullopt;
}

// A row of ones times the matrix adds up its columns in one vectorized pass.
Outcome sum_by_matmul(Node& sum, Rewriter& rewriter) {
  const auto dims = large_matrix_dims(sum.input(0));
  if (!dims || reduced_axes(sum, 2) != std::vector{true, true} || !rewriter.options().fast_math ||
      !rewriter.spend(4 * dims->front()))
    return declined();
  const Tensor ones = Tensor::from_doubles(ElemType::kFloat, {1, dims->front()},
                                           std::vector<double>(static_cast<size_t>(dims->front()), 1));
  return rewriter.replace_input(sum, 0, rewriter.matmul(rewriter.constant(ones), sum.input(0)));
}

struct Detour {
  std::string_view rule;
  Op op;
  std::string_view slow_kernel;
  Outcome (*apply)(Node&, Rewriter&);
};
constexpr std::array<Detour, 2> kDetours{{{"hide-residual-add", Op::Add, kSkipNormalization, hide_residual_add},
                                          {"sum-by-matmul", Op::ReduceSum, "ReduceSum", sum_by_matmul}}};

// Last of all, since no other rule looks through these forms.
void take_detours(Model& model, Rewriter& rewriter) {
  for (const Detour& detour : kDetours) {
    if (!rewriter.legality().shuns(detour.slow_kernel)) continue;
    std::vector<Node*> nodes;
    for_each_node(model, [&](Node& node) {
      if (node.op == detour.op && !node.cannot_run) nodes.push_back(&node);
    });
    for (Node* node : nodes) {
      if (!node->is_erased())
        static_cast<void>(rewriter.attempt(detour.rule, *node, [&] { return detour.apply(*node, rewriter); }));
    }
  }
}

}  // namespace

const Pass& slow_kernels_pass() {
  static const Pass kPass{"slow-kernels",
                          "Keep clear of the kernels that the target's profile calls slow",
                          {{"split-skip-normalization", {Op::kUnknown}, split_skip_normalization}},
                          Pass::Stage::kSimplify,
                          {take_detours, {kDetours[0].rule, kDetours[1].rule}, true}};
  return kPass;
}

}  // namespace tensoropt
