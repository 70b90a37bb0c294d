// ONNX Runtime's fused layers, for a profile that prefers them. Each starts from the standard's Gelu or
// LayerNormalization.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

bool is_float_or_half(const Value& value) {
  return value.elem() == ElemType::kFloat || value.elem() == ElemType::kFloat16;
}

bool is_vector_for(const Value* vector, const Value& rows) {
  return vector != nullptr && vector->has_rank(1) && rows.has_shape() && !rows.is_scalar() &&
         vector->shape()[0].is_constant() && !vector->shape()[0].is(0) && vector->shape()[0] == rows.shape().back();
}

// The rows and the bias of an Add that alone makes the value; or else the value, and null.
std::pair<Value*, Value*> split_off_bias(Value& value) {
  const Node* add = private_producer(value, Op::Add);
  for (size_t side = 0; add != nullptr && side < 2; ++side) {
    if (is_vector_for(&add->input(side), value) && same_shape(add->input(1 - side), value))
      return {&add->input(1 - side), &add->input(side)};
  }
  return {&value, nullptr};
}

Outcome fuse_bias_gelu(Node& gelu, Rewriter& rewriter) {
  const std::string_view op =
      gelu.string_attr("approximate") == "tanh" ? "com.microsoft.FastGelu" : "com.microsoft.BiasGelu";
  if (!rewriter.prefers(op) || !is_float_or_half(gelu.output())) return declined();
  const auto [rows, bias] = split_off_bias(gelu.input(0));
  if (bias == nullptr) return declined();
  if (!rewriter.may_round(gelu.output())) return declined(kRoundingIsAmplified);
  return rewriter.replace(gelu, rewriter.insert_contrib(op, {rows, bias}).output());
}

// The Add before a LayerNormalization that both fused forms can stand for.
Node* sum_before(const Node& norm, std::string_view op, Rewriter& rewriter) {
  const Value& x = norm.input(0);
  const bool fits = rewriter.prefers(op) && x.has_rank(3) && is_float_or_half(x) && norm.outputs().size() == 1 &&
                    normalize_axis(norm.int_attr("axis"), 3) == 2 && is_vector_for(&norm.input(1), x) &&
                    is_vector_for(norm.optional_input(2), x) && rewriter.may_round(norm.output());
  return fits ? private_producer(x, Op::Add) : nullptr;
}

struct Lookup {
  Value* table = nullptr;
  Value* indices = nullptr;
};

// The rows of a constant matrix for [batch, length] indices, or for [1, length] ones.
Lookup as_lookup(const Value& value, const Shape& sum) {
  const Node* gather = private_producer(value, Op::Gather);
  if (gather == nullptr || gather->input(0).constant() == nullptr || !gather->input(0).has_rank(2) ||
      gather->int_attr("axis") != 0 || !value.has_rank(3) ||
      !proven_equal(std::span(value.shape()).last(2), std::span(sum).last(2)) ||
      (!value.shape()[0].is(1) && !proven_equal(value.shape()[0], sum[0])))
    return {};
  return {&gather->input(0), &gather->input(1)};
}

// Words, positions and perhaps segments. The kernel takes no negative index, which counts from the end in a Gather.
Outcome fuse_embedding(Node& norm, Rewriter& rewriter) {
  constexpr std::string_view kOp = "com.microsoft.EmbedLayerNormalization";
  const Node* add = sum_before(norm, kOp, rewriter);
  if (add == nullptr) return declined();
  std::vector<Lookup> lookups;
  for (Value* term : add->inputs()) {
    const Node* inner = private_producer(*term, Op::Add);
    for (const Value* each : inner != nullptr ? inner->inputs() : Values{term})
      lookups.push_back(as_lookup(*each, norm.input(0).shape()));
  }
  if (lookups.size() > 3 || std::ranges::count(lookups, nullptr, &Lookup::table) > 0) return declined();
  // The kernel treats the three alike, but for positions that the batch shares.
  const auto is_shared = [&](const Lookup& each) {
    return !proven_equal(each.indices->shape()[0], norm.input(0).shape()[0]);
  };
  if (std::ranges::count_if(lookups, is_shared) > 1) return declined();
  std::ranges::stable_partition(lookups, [&](const Lookup& each) { return !is_shared(each); });
  for (Lookup& each : lookups) {
    Value& wrapped = rewriter.add(*each.indices, static_cast<double>(each.table->shape()[0].value()));
    each.indices =
        &rewriter.cast(rewriter.where(rewriter.less(*each.indices, 0), wrapped, *each.indices), ElemType::kInt32);
  }
  const Lookup segments = lookups.size() == 3 ? lookups[1] : Lookup();
  const Values inputs{lookups[0].indices, segments.indices, lookups[0].table, lookups.back().table,  segments.table,
                      &norm.input(1),     &norm.input(2),   nullptr,          lookups.back().indices};
  return rewriter.replace(
      norm,
      rewriter.insert_contrib(kOp, inputs, {Attribute::of_float("epsilon", norm.float_attr("epsilon"))}, 2).output());
}

Outcome fuse_skip(Node& norm, Rewriter& rewriter) {
  constexpr std::string_view kOp = "com.microsoft.SkipLayerNormalization";
  const Node* add = sum_before(norm, kOp, rewriter);
  if (add == nullptr || !same_shape(add->input(0), add->input(1))) return declined();
  const size_t side = split_off_bias(add->input(1)).second != nullptr ? 1 : 0;
  const auto [rows, bias] = split_off_bias(add->input(side));
  return rewriter.replace(norm,
                          rewriter
                              .insert_contrib(kOp, {rows, &add->input(1 - side), &norm.input(1), &norm.input(2), bias},
                                              {Attribute::of_float("epsilon", norm.float_attr("epsilon"))})
                              .output());
}

}  // namespace

const Pass& fuse_contrib_pass() {
  static const Pass kPass{
      "fuse-contrib",
      "Fuse BiasGelu, FastGelu, EmbedLayerNormalization and SkipLayerNormalization, if the target prefers them",
      {{"fuse-bias-gelu", {Op::Gelu}, fuse_bias_gelu},
       {"fuse-embedding", {Op::LayerNormalization}, fuse_embedding},
       {"fuse-skip-normalization", {Op::LayerNormalization}, fuse_skip}}};
  return kPass;
}

}  // namespace tensoropt
