// One node for an attention: the standard's from opset 23, or one of ONNX Runtime's that the profile prefers.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/simplify/attention_operands.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/weights.h"

namespace tensoropt {
namespace {

constexpr std::string_view kPackedAttention = "com.microsoft.Attention";
constexpr std::string_view kMultiHeadAttention = "com.microsoft.MultiHeadAttention";
constexpr std::string_view kGroupQueryAttention = "com.microsoft.GroupQueryAttention";

// As far as masks are made: of numbers, choices among them, and integers.
bool is_proven_finite(const Value& value, int depth = 0) {
  constexpr int kDeepest = 8;
  if (const Tensor* tensor = value.constant()) return std::isfinite(peak_magnitude(*tensor));
  const Node* node = value.producer();
  if (node == nullptr || depth == kDeepest) return false;
  const auto is_whole = [](const Value& each) {
    const Node* cast = producer_if(each, Op::Cast);
    return cast != nullptr && (is_integer(cast->input(0).elem()) || cast->input(0).elem() == ElemType::kBool);
  };
  if (node->op == Op::Where)
    return is_proven_finite(node->input(1), depth + 1) && is_proven_finite(node->input(2), depth + 1);
  if (node->op == Op::Sub) return single_value(node->input(0)) == 1.0 && is_whole(node->input(1));
  const bool moves =
      has_trait(node->op, kReshaping) || is_among(node->op, {Op::Expand, Op::Slice, Op::Transpose, Op::Trilu});
  return moves ? is_proven_finite(node->input(0), depth + 1) : is_whole(value);
}

class AttentionFusion {
 public:
  AttentionFusion(AttentionMatch found, Rewriter& rewriter) : found_(std::move(found)), rewriter_(rewriter) {}

  // Projections and all.
  Outcome as_packed() {
    // Without a mask, MultiHeadAttention works in tiles, which pays once the scores outgrow the caches.
    constexpr int64_t kLongSequence = 1024;
    const bool is_long =
        proven_at_least(found_.queries.dim(2), kLongSequence) && rewriter_.prefers(kMultiHeadAttention);
    if (!rewriter_.prefers(kPackedAttention) || !is_plain() || !take_bias() || (is_long && bias_.mask == nullptr))
      return declined();
    const auto layer = joint_projection(found_, rewriter_);
    if (!layer) return declined();
    Ints sizes;
    for (const Heads* each : {&found_.queries, &found_.keys, &found_.values})
      sizes.push_back(heads() * each->dim(3).value());
    Value* mask = full_mask(bias_.mask, *layer->input, 1, found_, rewriter_);
    return finish(rewriter_.insert_contrib(
        kPackedAttention, {layer->input, layer->weight, layer->bias, nullptr, nullptr, mask},
        {Attribute::of_int("num_heads", heads()), Attribute::of_ints("qkv_hidden_sizes", sizes), scale()}));
  }

  Outcome as_multi_head() {
    if (!rewriter_.prefers(kMultiHeadAttention) || found_.is_grouped() || !found_.queries.is_packed())
      return declined();
    // It has no gain to show on a cache, so a standard node goes first there.
    if (!is_plain() && (rewriter_.awaits(Op::Attention) || has_standard())) return declined();
    if (!is_never_empty()) return declined_as_maybe_empty();
    found_.keys = found_.keys.whole();
    found_.values = found_.values.whole();
    const bool are_packed = found_.keys.is_packed() && found_.values.is_packed();
    if ((!are_packed && found_.values.dim(3) != found_.keys.dim(3)) || !take_bias()) return declined();
    Values inputs = operands(true, are_packed);
    if (inputs.empty()) return declined();
    inputs.insert(inputs.end(), {nullptr, nullptr, full_mask(bias_.mask, *inputs[0], 1, found_, rewriter_)});
    return finish(
        rewriter_.insert_contrib(kMultiHeadAttention, inputs, {Attribute::of_int("num_heads", heads()), scale()}));
  }

  Outcome as_standard() { return standard(true); }

  // For a target that takes neither packed heads nor a cache.
  Outcome as_bare_standard() {
    if (!has_standard()) return declined();
    found_.keys = found_.keys.whole();
    found_.values = found_.values.whole();
    return standard(false);
  }

  // It is always causal, which is nothing to a single query.
  Outcome as_group_query() {
    constexpr int64_t kWidthStep = 8;
    const Dim length = found_.queries.dim(2);
    const Dim width = found_.queries.dim(3);
    if (!rewriter_.prefers(kGroupQueryAttention) || rewriter_.awaits(Op::Attention) ||
        width.value() % kWidthStep != 0 || found_.values.dim(3) != width || !proven_equal(found_.keys.dim(2), length) ||
        (found_.keys.cache != nullptr && !length.is(1) && !found_.queries.dim(0).is(1)) || !take_bias())
      return declined();
    if (bias_.mask != nullptr && is_causal_mask(*bias_.mask, found_)) {
      bias_.mask = nullptr;
    } else if (!length.is(1)) {
      return declined();
    }
    if (!is_never_empty()) return declined_as_maybe_empty();
    Values inputs = operands(true, true);
    if (inputs.empty()) return declined();
    Value* total = &rewriter_.sizes(*inputs[0], 1, 2);
    if (Value* cache = past(found_.keys)) total = &rewriter_.add(*total, rewriter_.sizes(*cache, 2, 3));
    total = &rewriter_.cast(*total, ElemType::kInt32);
    Value& last_keys = rewriter_.emit(Op::Expand, {&rewriter_.sub(*total, 1), &rewriter_.sizes(*inputs[0], 0, 1)});
    inputs.insert(inputs.end(), {past(found_.keys), past(found_.values), &last_keys, &rewriter_.squeeze(*total, {0}),
                                 nullptr, nullptr, nullptr, full_mask(bias_.mask, *inputs[0], 1, found_, rewriter_)});
    return finish(rewriter_.insert_contrib(kGroupQueryAttention, inputs,
                                           {Attribute::of_int("num_heads", heads()), key_heads(), scale()}, 3));
  }

 private:
  int64_t heads() const { return found_.queries.dim(1).value(); }
  Attribute key_heads() const { return Attribute::of_int("kv_num_heads", found_.keys.dim(1).value()); }
  Attribute scale() const { return Attribute::of_float("scale", static_cast<float>(bias_.scale)); }
  bool is_plain() const { return !found_.is_grouped() && found_.keys.cache == nullptr; }
  static Value* past(const Heads& heads) { return heads.cache != nullptr ? &heads.cache->input(0) : nullptr; }

  bool has_standard() const {
    return is_vouched_for(Op::Attention, rewriter_) && rewriter_.can_emit(Op::Attention) &&
           !rewriter_.legality().shuns("Attention");
  }

  // Of ONNX Runtime's kernels, only the packed one takes an empty batch or sequence. Most exports refuse those too.
  bool is_never_empty() const {
    const auto is_full = [](Dim size) { return proven_at_least(resolve(size), 1); };
    return std::ranges::all_of(Shape{found_.queries.dim(0), found_.queries.dim(2), found_.keys.dim(2)}, is_full);
  }
  Outcome declined_as_maybe_empty() {
    rewriter_.statistics().maybe_empty_attentions.insert(found_.last->output().id());
    return declined("ONNX Runtime refuses an empty batch or sequence in it");
  }

  bool take_bias() {
    rewriter_.insert_before(*found_.last);
    const auto bias = score_bias(found_, rewriter_);
    bias_ = bias.value_or(ScoreBias());
    return bias.has_value();
  }

  Outcome standard(bool may_pack) {
    if (!is_vouched_for(Op::Attention, rewriter_)) return declined();
    // A target does not raise the opset for a fusion that would then be declined.
    if (!is_never_empty() && rewriter_.awaits(Op::Attention)) return declined();
    if (!rewriter_.can_fuse(Op::Attention)) return declined();
    // Whoever asks for the opset means the standard, which has no such limit.
    const bool is_proven = is_never_empty();
    if (!is_proven && !rewriter_.options().opset) return declined_as_maybe_empty();
    if (!take_bias()) return declined();
    if (found_.is_grouped() && bias_.mask != nullptr && !bias_.mask->shape()[1].is(1))
      return declined("ONNX Runtime 1.24 refuses a mask for each of grouped heads");
    const bool are_packed =
        may_pack && found_.queries.is_packed() && found_.keys.is_packed() && found_.values.is_packed();
    Values inputs = operands(are_packed, are_packed);
    if (inputs.empty()) return declined();
    inputs.push_back(full_mask(mask_that_keeps_empty_rows(), *inputs[0], are_packed ? 1 : 2, found_, rewriter_));
    inputs.insert(inputs.end(), {past(found_.keys), past(found_.values)});
    Attributes attributes{scale()};
    if (are_packed) attributes.insert(attributes.end(), {Attribute::of_int("q_num_heads", heads()), key_heads()});
    Node& node = rewriter_.insert(Op::Attention, inputs, attributes, found_.keys.cache != nullptr ? 3 : 1);
    // Whatever repaired the node would be fused again.
    if (node.schema == nullptr || rewriter_.legality().violated(node) != 0)
      return declined("the target would refuse the other form");
    const Outcome outcome = finish(node);
    rewriter_.statistics().assumes_no_empty_input |= outcome.applied && !is_proven;
    return outcome;
  }

  // Empty if one of them cannot be packed.
  Values operands(bool packs_queries, bool packs_others) {
    Values inputs;
    for (const Heads* each : {&found_.queries, &found_.keys, &found_.values}) {
      const bool packs = each == &found_.queries ? packs_queries : packs_others;
      inputs.push_back(packs ? packed_heads(*each, rewriter_) : &parted_heads(*each, rewriter_));
      if (inputs.back() == nullptr) return {};
    }
    return inputs;
  }

  // The standard node gives zeros for a row of -inf, and ONNX Runtime does so for a row of the lowest float too. The
  // nodes that it replaces give NaN for the one, and the mean of the values for the other.
  Value* mask_that_keeps_empty_rows() {
    if (bias_.mask == nullptr || rewriter_.options().fast_math) return bias_.mask;
    restores_nan_ = !is_proven_finite(*bias_.mask);
    return &rewriter_.where(rewriter_.equal(*bias_.mask, -FLT_MAX), std::nextafter(-FLT_MAX, 0.0F), *bias_.mask);
  }

  // `result` is packed, or has its heads apart.
  Value& with_empty_rows_kept(Value& result) {
    if (bias_.mask == nullptr || (!restores_nan_ && !found_.zeroes_empty_rows)) return result;
    Value* highest = &rewriter_.reduce(Op::ReduceMax, *bias_.mask, {3});
    if (result.rank() == 3) highest = &rewriter_.squeeze(*highest, {1});
    if (found_.zeroes_empty_rows) return rewriter_.where(rewriter_.less(*highest, -FLT_MAX), 0, result);
    return rewriter_.add(result, rewriter_.sub(*highest, *highest));
  }

  Outcome finish(Node& node) {
    const Value& old = found_.last->output();
    Value* result = &node.output();
    if (!result->has_shape()) return declined();
    const bool mends_packed = result->rank() == 3 && (bias_.mask == nullptr || bias_.mask->shape()[1].is(1));
    if (mends_packed) result = &with_empty_rows_kept(*result);
    if (result->rank() == 3)
      result =
          &rewriter_.transpose(rewriter_.reshape(*result, {0, 0, heads(), found_.values.dim(3).value()}), {0, 2, 1, 3});
    if (!mends_packed) result = &with_empty_rows_kept(*result);
    std::vector<std::pair<Value*, Value*>> replacements{
        {&found_.last->output(), old.rank() == 3 ? &rewriter_.squeeze(*result, {1}) : result}};
    if (found_.keys.cache != nullptr) {
      replacements.emplace_back(&found_.keys.cache->output(), &node.output(1));
      replacements.emplace_back(&found_.values.cache->output(), &node.output(2));
    }
    return rewriter_.replace_values(replacements);
  }

  AttentionMatch found_;
  Rewriter& rewriter_;
  ScoreBias bias_;
  bool restores_nan_ = false;
};

// The standard node can part and join the heads itself.
Outcome absorb_head_transposes(Node& node, Rewriter& rewriter) {
  const auto parts_heads = [](const Node* transpose) {
    return transpose != nullptr && transpose->input(0).has_rank(4) && permutation(*transpose, 4) == Ints{0, 2, 1, 3} &&
           constant_values(std::span(transpose->input(0).shape()).last(2));
  };
  const auto is_read = [](const Value* output) { return output != nullptr && output->is_used(); };
  Node* last = only_user_if(node.output(), Op::Transpose);
  if (last == nullptr || !node.output().has_rank(4) || permutation(*last, 4) != Ints{0, 2, 1, 3} ||
      std::ranges::any_of(std::span(node.outputs()).subspan(1), is_read) || node.inputs().size() > 4 ||
      node.attribute("q_num_heads") != nullptr || node.attribute("kv_num_heads") != nullptr)
    return declined();
  Values inputs = node.inputs();
  std::vector<Ints> heads;
  for (size_t i = 0; i < 3; ++i) {
    const Node* transpose = private_producer(*inputs[i], Op::Transpose);
    if (!parts_heads(transpose)) return declined();
    const Ints& dims = heads.emplace_back(*constant_values(std::span(transpose->input(0).shape()).last(2)));
    if (dims[0] * dims[1] == 0) return declined();
    inputs[i] = &rewriter.reshape(transpose->input(0), {0, 0, dims[0] * dims[1]});
  }
  Attributes attributes = node.attributes;
  attributes.insert(attributes.end(),
                    {Attribute::of_int("q_num_heads", heads[0][0]), Attribute::of_int("kv_num_heads", heads[1][0])});
  Node& packed = rewriter.insert(Op::Attention, inputs, attributes);
  if (rewriter.legality().violated(packed) != 0) return declined("the target would refuse the other form");
  return rewriter.replace(*last, rewriter.reshape(packed.output(), {0, 0, heads[0][0], heads[2][1]}));
}

// Late, when the masks and the layouts are as simple as they get; but before the projections are merged.
void fuse_all_attentions(Model& model, Rewriter& rewriter) {
  using Form = std::pair<std::string_view, Outcome (AttentionFusion::*)()>;
  constexpr std::array<Form, 5> kForms{{{"fuse-packed-attention", &AttentionFusion::as_packed},
                                        {"fuse-multi-head-attention", &AttentionFusion::as_multi_head},
                                        {"fuse-attention", &AttentionFusion::as_standard},
                                        {"fuse-attention", &AttentionFusion::as_bare_standard},
                                        {"fuse-group-query-attention", &AttentionFusion::as_group_query}}};
  std::vector<Node*> products;
  for_each_node(model, [&](Node& node) {
    if (node.op == Op::MatMul && node.input(1).constant() == nullptr && !node.cannot_run) products.push_back(&node);
  });
  for (Node* product : products) {
    const auto found = product->is_erased() ? std::nullopt : match_attention(*product);
    if (!found || rewriter.model().opset_in(product->graph()) < 11 || !rewriter.may_round(found->last->output()))
      continue;
    const ElemType elem = product->output().elem();
    if (!found->is_exact() &&
        !(rewriter.options().fast_math && (elem == ElemType::kFloat || elem == ElemType::kFloat16)))
      continue;
    for (const auto& [rule, form] : kForms) {
      if (rewriter.attempt(rule, *product, [&] { return (AttentionFusion(*found, rewriter).*form)(); }).applied) break;
    }
  }
}

}  // namespace

const Pass& fuse_attention_pass() {
  static const Pass kPass{
      "fuse-attention",
      "Fuse an attention into the standard's node, or into one that the target prefers",
      {{"absorb-head-transposes", {Op::Attention}, absorb_head_transposes}},
      Pass::Stage::kSimplify,
      {fuse_all_attentions,
       {"fuse-packed-attention", "fuse-multi-head-attention", "fuse-attention", "fuse-group-query-attention"},
       true}};
  return kPass;
}

}  // namespace tensoropt
