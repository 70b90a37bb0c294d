// The standard's Attention and RotaryEmbedding.
#include "passes/lower/formulas.h"
#include "passes/lower/heads.h"

namespace tensoropt {
namespace {

class Attention {
 public:
  Attention(const Node& node, Builder& b)
      : node_(node),
        b_(b),
        mask_(node.optional_input(3)),
        past_(node.optional_input(4)),
        valid_(node.optional_input(6)) {}

  Spelled spell() {
    note_disputes();
    const bool is_packed = rank_of(node_.input(0)) == 3;
    const auto heads = [&](size_t input, std::string_view count) -> Value& {
      return is_packed ? split_heads(b_, node_.input(input), node_.int_attr(count)) : node_.input(input);
    };
    Value& queries = heads(0, "q_num_heads");
    Value& keys = after_past(b_, past_, heads(1, "kv_num_heads"));
    Value& values = after_past(b_, node_.optional_input(5), heads(2, "kv_num_heads"));
    Values stages{&attention_scores(b_, queries, keys, node_.float_attr("scale"))};
    stages.push_back(&soft_capped(b_, *stages.back(), node_.float_attr("softcap")));
    stages.push_back(&masked(*stages.back()));
    stages.push_back(&weights(*stages.back()));
    Value& result = weighted_values(b_, b_.cast(*stages.back(), needed_elem(values)), values);
    return {&b_.cast(is_packed ? merge_heads(b_, result) : result, queries.elem()), &keys, &values,
            stages[std::clamp<int64_t>(node_.int_attr("qk_matmul_output_mode"), 0, 3)]};
  }

 private:
  int64_t window(std::string_view side) const { return node_.int_attr(cat(side, "_window_size"), -1); }
  bool is_causal() const { return node_.int_attr("is_causal") != 0; }
  bool has_window() const { return window("left") >= 0 || window("right") >= 0; }

  // ONNX 1.23 settled what runtimes differed on. Only a model that needs it is sure to mean that.
  bool is_settled() const { return has_window() || b_.model().opset_in(node_.graph()) >= 28; }

  void note_disputes() const {
    if (is_settled()) return;
    const auto dispute = [&](std::string_view what) {
      b_.approximate(cat("runtimes differ on ", what, "; the standard is followed"));
    };
    const bool is_masked = is_causal() || mask_ != nullptr || valid_ != nullptr;
    const bool is_capped = node_.float_attr("softcap") != 0;
    const bool shows_scores = node_.optional_output(3) != nullptr;
    // The standard itself has had both orders under one version.
    if (is_capped && is_masked) throw Refusal("runtimes differ on whether its softcap or its mask comes first");
    if (shows_scores && is_causal() && past_ != nullptr) dispute("its scores under a causal mask with a cache");
    if (shows_scores && node_.int_attr("qk_matmul_output_mode") == 1 && (is_capped || is_masked))
      dispute("which scores its qk_matmul_output_mode of 1 gives");
    if (is_causal() && valid_ != nullptr) dispute("where its causal mask starts among the valid keys");
    const Dim queries = extent(node_.input(0), -2).dim();
    const Dim keys = extent(node_.input(1), -2).dim();
    if (is_causal() && !proven_different(queries, 1) && !proven_equal(queries, keys) && !proven_at_least(1, keys))
      dispute("which keys a single causal query sees");
  }

  // ONNX Runtime masks with the lowest finite number, so that a query which sees no key gets the mean of the values.
  double lowest(const Value& scores) const { return is_settled() ? -kInfinity : -largest_finite(scores.elem()); }

  Value& bias_of_mask(Value& scores) const {
    Value& bias = needed_elem(*mask_) == ElemType::kBool ? b_.where(*mask_, b_.scalar(scores.elem(), 0), lowest(scores))
                                                         : b_.cast(*mask_, scores.elem());
    // From opset 24 the mask may stop short of the keys.
    if (node_.version() < 24 || rank_of(bias) == 0 || proven_equal(extent(bias, -1).dim(), extent(scores, 3).dim()))
      return bias;
    Extents amounts(2 * bias.rank());
    amounts.back() = extent(scores, 3) - extent(bias, -1);
    return b_.emit(Op::Pad, {&bias, &vector_of(b_, amounts), &b_.scalar(scores.elem(), lowest(scores))});
  }

  // Null if every query sees every key.
  Value* hidden_keys(Value& scores) const {
    Value* hidden = nullptr;
    const auto hide = [&](Value& more) { hidden = hidden != nullptr ? &b_.either(*hidden, more) : &more; };
    Value* counts = valid_ != nullptr ? &b_.unsqueeze(*valid_, {1, 2, 3}) : nullptr;
    if (counts != nullptr) hide(b_.is_not(b_.less(positions(b_, extent(scores, 3)), *counts)));
    Value& offset = counts != nullptr ? b_.sub(*counts, extent(scores, 2).scalar(b_))
                                      : (past_ != nullptr ? extent(*past_, 2) : 0).scalar(b_);
    Value& distances = key_distances(b_, scores, offset);
    if (is_causal() || window("right") >= 0) hide(b_.greater(distances, b_.index(is_causal() ? 0 : window("right"))));
    if (window("left") >= 0) hide(b_.less(distances, b_.index(-window("left"))));
    return hidden;
  }

  Value& masked(Value& scores) const {
    Value* bias = mask_ != nullptr ? &bias_of_mask(scores) : nullptr;
    if (Value* hidden = hidden_keys(scores))
      bias = &b_.where(*hidden, lowest(scores), bias != nullptr ? *bias : b_.scalar(scores.elem(), 0));
    return bias != nullptr ? b_.add(scores, *bias) : scores;
  }

  Value& weights(Value& scores) const {
    const auto precision =
        static_cast<ElemType>(node_.int_attr("softmax_precision", static_cast<int64_t>(scores.elem())));
    Value& shares = b_.cast(b_.emit(Op::Softmax, {&b_.cast(scores, precision)}), scores.elem());
    if (!is_settled() || (mask_ == nullptr && valid_ == nullptr && !has_window())) return shares;
    // A query that sees no key gets zeros.
    return b_.where(b_.equal(b_.reduce(Op::ReduceMax, scores, {3}), -kInfinity), 0, shares);
  }

  const Node& node_;
  Builder& b_;
  Value* mask_;
  Value* past_;
  Value* valid_;
};

Spelled attention_by_matmul(const Node& node, Builder& b) { return Attention(node, b).spell(); }

Spelled rotary_by_arithmetic(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& heads = rank_of(x) == 3 ? split_heads(b, x, node.int_attr("num_heads")) : x;
  const Extent features =
      node.int_attr("rotary_embedding_dim") > 0 ? node.int_attr("rotary_embedding_dim") : extent(heads, 3);
  const auto table = [&](size_t input) -> Value& {
    Value& rows = node.optional_input(3) != nullptr ? b.gather(node.input(input), node.input(3), 0) : node.input(input);
    return b.unsqueeze(part(b, rows, rank_of(rows) - 1, 0, features / 2), {1});
  };
  Value& cos = table(1);
  Value& result = rotated(b, heads, cos, table(2), features, node.int_attr("interleaved") != 0);
  return x.rank() == 3 ? merge_heads(b, result) : result;
}

}  // namespace

void add_attention_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"attention-by-matmul",
           {"Attention"},
           attention_by_matmul,
           kRounds,
           "MatMul, the masks, Softmax, MatMul",
           "Before opset 28, no softcap with a mask; other forms on which runtimes differ need `--approximate`"},
          {"rotary-by-arithmetic",
           {"RotaryEmbedding"},
           rotary_by_arithmetic,
           kRounds,
           "Gather, Slices, Muls and Concat"},
      });
}

}  // namespace tensoropt
