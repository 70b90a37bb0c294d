// ONNX Runtime's attention operators, as its CPU kernels compute them.
#include "passes/lower/formulas.h"
#include "passes/lower/heads.h"

namespace tensoropt {
namespace {

void refuse_inputs_from(const Node& node, size_t first) {
  for (size_t i = first; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] != nullptr) throw Refusal(cat("no lowering takes its input ", quote(node.input(i).name)));
  }
}

// True for padding, in a shape that broadcasts to the scores. A vector holds each row's end, and then perhaps its
// start.
Value& padded_keys(Builder& b, Value& mask, Value& scores) {
  if (rank_of(mask) == 2 || mask.rank() == 3)
    return b.less(b.unsqueeze(mask, mask.rank() == 2 ? Ints{1, 2} : Ints{1}), 1);
  if (mask.rank() != 1) throw Refusal("its mask has rank 4");
  const Extent batch = extent(scores, 0);
  const auto bound = [&](int64_t which) -> Value& {
    return b.unsqueeze(part(b, mask, 0, batch * which, batch * (which + 1)), {1, 2, 3});
  };
  Value& places = positions(b, extent(scores, 3), needed_elem(mask));
  const bool has_starts = proven_equal(extent(mask, 0).dim(), batch.dim() * 2);
  if (!has_starts && proven_different(extent(mask, 0).dim(), batch.dim()))
    throw Refusal("its mask holds neither ends nor ends and starts");
  if (has_starts) return b.either(b.is_not(b.less(places, bound(0))), b.less(places, bound(1)));
  Value& is_late = b.is_not(b.less(places, bound(0)));
  if (proven_equal(extent(mask, 0).dim(), batch.dim())) return is_late;
  // Only a run tells whether starts follow. Zeros stand in for them.
  Value& starts = part(b, b.concat({&mask, &b.mul(mask, 0)}), 0, batch, batch * 2);
  return b.either(is_late, b.less(places, b.unsqueeze(starts, {1, 2, 3})));
}

struct Masks {
  Value* padding;
  Value* bias;
  Extent past;
};

Value& attend(const Node& node, Builder& b, Value& queries, Value& keys, Value& values, const Masks& masks) {
  Value* scores = &attention_scores(b, queries, keys, node.float_attr("scale", 0));
  const ElemType elem = scores->elem();
  Value* added = nullptr;
  if (masks.padding != nullptr)
    added = &b.where(
        padded_keys(b, *masks.padding, *scores),
        b.scalar(elem, std::max<double>(node.float_attr("mask_filter_value", -10000), -largest_finite(elem))), 0);
  if (node.int_attr("unidirectional") != 0) {
    if (!proven_equal(extent(queries, 2).dim() + masks.past.dim(), extent(keys, 2).dim()))
      throw Refusal("it is causal, and its keys may not be as many as its queries");
    added = &b.where(b.greater(key_distances(b, *scores, masks.past.scalar(b)), 0), -largest_finite(elem),
                     added != nullptr ? *added : b.scalar(elem, 0));
  }
  for (Value* more : {masks.bias, added}) scores = more != nullptr ? &b.add(*scores, *more) : scores;
  return merge_heads(b, weighted_values(b, b.emit(Op::Softmax, {scores}), values));
}

Spelled packed_attention_by_matmul(const Node& node, Builder& b) {
  refuse_inputs_from(node, 6);
  if (node.int_attr("do_rotary") != 0 || node.int_attr("past_present_share_buffer") != 0)
    throw Refusal("it rotates its heads or shares its cache");
  Value& weight = needed_input(node, 1);
  const Ints sizes = node.ints_attr("qkv_hidden_sizes") != nullptr ? *node.ints_attr("qkv_hidden_sizes")
                                                                   : Ints(3, needed_size(weight, 1) / 3);
  if (sizes.size() != 3) throw Refusal("it has not three hidden sizes");
  Value* projected = &b.matmul(needed_input(node, 0), weight);
  if (Value* bias = node.optional_input(2)) projected = &b.add(*projected, *bias);
  Values heads = b.split(*projected, 2, sizes).outputs();
  Value* past = node.optional_input(4);
  for (int64_t i = 0; i < 3; ++i)
    heads[i] = &after_past(b, i > 0 && past != nullptr ? &b.gather(*past, b.index(i - 1), 0) : nullptr,
                           split_heads(b, *heads[i], node.int_attr("num_heads")));
  Spelled results = attend(node, b, *heads[0], *heads[1], *heads[2],
                           {node.optional_input(3), node.optional_input(5), past != nullptr ? extent(*past, 3) : 0});
  if (node.optional_output(1) != nullptr)
    results.push_back(&b.concat({&b.unsqueeze(*heads[1], {0}), &b.unsqueeze(*heads[2], {0})}));
  return results;
}

Spelled multi_head_attention_by_matmul(const Node& node, Builder& b) {
  refuse_inputs_from(node, 8);
  Values heads;
  Extent used = 0;
  for (size_t i = 0; i < 3; ++i) {
    // Of rank 5, the query holds all three, and the key holds the value too.
    size_t source = i;
    while (source > 0 && node.optional_input(source) == nullptr) --source;
    Value* x = &needed_input(node, source);
    if (rank_of(*x) == 5) x = &b.gather(*x, b.index(static_cast<int64_t>(i - source)), 3);
    if (node.input(source).rank() == 5)
      x = &reshape(b, *x, {extent(*x, 0), extent(*x, 1), extent(*x, 2) * extent(*x, 3)});
    // Of rank 4, it is in heads already, and has its bias.
    if (x->rank() == 3) {
      const Extent end = used + extent(*x, 2);
      if (Value* bias = node.optional_input(3)) x = &b.add(*x, part(b, *bias, 0, used, end));
      x = &split_heads(b, *x, node.int_attr("num_heads"));
      used = end;
    }
    heads.push_back(&after_past(b, i > 0 ? node.optional_input(5 + i) : nullptr, *x));
  }
  const Masks masks{node.optional_input(4), node.optional_input(5),
                    node.optional_input(6) != nullptr ? extent(node.input(6), 2) : 0};
  return {&attend(node, b, *heads[0], *heads[1], *heads[2], masks), heads[1], heads[2]};
}

Value& rotated_at(Builder& b, Value& heads, Value& cos, Value& sin, Value& places, int64_t features,
                  bool is_interleaved) {
  const auto rows = [&](Value& table) -> Value& {
    return b.unsqueeze(b.gather(features > 0 ? part(b, table, 1, 0, features / 2) : table, places, 0), {1});
  };
  Value& cosines = rows(cos);
  return rotated(b, heads, cosines, rows(sin), features > 0 ? features : extent(cos, 1) * 2, is_interleaved);
}

Spelled contrib_rotary_by_arithmetic(const Node& node, Builder& b) {
  if (node.int_attr("is_packed_batching") != 0) throw Refusal("its batch is packed");
  Value& x = needed_input(node, 0);
  Value& cos = needed_input(node, 2);
  const int64_t features = node.int_attr("rotary_embedding_dim");
  const auto count = [&] {
    return features > 0 ? node.int_attr("num_heads") : (extent(x, 2) / (extent(cos, 1) * 2)).fixed();
  };
  Value& heads = rank_of(x) == 3 ? split_heads(b, x, count()) : x;
  // One number is the first position.
  Value& given = needed_input(node, 1);
  Value& places = rank_of(given) == 2 ? given : b.unsqueeze(b.add(positions(b, extent(heads, 2)), given), {0});
  Value& result = rotated_at(b, heads, cos, needed_input(node, 3), places, features, node.int_attr("interleaved") != 0);
  return x.rank() == 3 ? merge_heads(b, result) : result;
}

// Each row of the batch keeps `kept` steps of its past, then has the new ones, and then zeros.
Value& updated_cache(Builder& b, Value* past, Value& fresh, Value& kept, const Extent& length) {
  const Extent old = past != nullptr ? extent(*past, 2) : 0;
  const Extent steps = extent(fresh, 2);
  Value& all = pad(b, after_past(b, past, fresh), {0, 0, 0, 0, 0, 0, 1, 0});
  Value& places = positions(b, length);
  Value& sources =
      b.where(b.less(places, kept), places, b.add(b.min(b.sub(places, kept), steps.scalar(b)), old.scalar(b)));
  const Extents heads = extents(fresh, 0, 2);
  const Extent stride = old + steps + 1;
  Value& firsts = reshape(b, b.mul(positions(b, product(heads)), stride.scalar(b)), heads + Extents{1});
  return b.gather(reshape(b, all, {product(heads) * stride, extent(fresh, 3)}),
                  b.add(firsts, b.unsqueeze(sources, {1})), 0);
}

Spelled group_query_attention_by_matmul(const Node& node, Builder& b) {
  refuse_inputs_from(node, 12);
  if (node.int_attr("qk_output") != 0) throw Refusal("it gives its scores");
  const Ints counts{node.int_attr("num_heads"), node.int_attr("kv_num_heads"), node.int_attr("kv_num_heads")};
  Values heads;
  if (node.optional_input(1) == nullptr)
    heads = b.split(split_heads(b, needed_input(node, 0), counts[0] + 2 * counts[1]), 1, counts).outputs();
  for (size_t i = heads.size(); i < 3; ++i) heads.push_back(&split_heads(b, needed_input(node, i), counts[i]));
  const Extent steps = extent(*heads[0], 2);
  Value& totals = b.add(reshape(b, b.cast(needed_input(node, 5), ElemType::kInt64), {extent(*heads[0], 0), 1}), 1);
  // A first prompt may be padded, and so be longer than its total.
  Value& kept = b.max(b.sub(totals, steps.scalar(b)), 0);
  for (size_t i = 0; i < 2 && node.int_attr("do_rotary") != 0; ++i) {
    Value& places = node.optional_input(9) != nullptr ? node.input(9) : b.add(kept, positions(b, steps));
    heads[i] = &rotated_at(b, *heads[i], needed_input(node, 7), needed_input(node, 8), places, 0,
                           node.int_attr("rotary_interleaved") != 0);
  }
  Value* past = node.optional_input(3);
  const Extent total = extents_in(needed_input(node, 6)).at(0);
  const Extent old = past != nullptr ? extent(*past, 2) : 0;
  const Extent length(max(total.dim(), old.dim()),
                      [=](Builder& at) -> Value& { return at.max(total.vector(at), old.vector(at)); });
  Value& keys = updated_cache(b, past, *heads[1], kept, length);
  Value& values = updated_cache(b, node.optional_input(4), *heads[2], kept, length);
  Value* scores =
      &soft_capped(b, attention_scores(b, *heads[0], keys, node.float_attr("scale", 0)), node.float_attr("softcap", 0));
  const ElemType elem = scores->elem();
  if (Value* bias = node.optional_input(10))
    scores = &b.add(*scores, b.emit(Op::Pad, {bias, &vector_of(b, Extents(7) + Extents{length - extent(*bias, 3)})}));
  Value& distances = key_distances(b, *scores, b.unsqueeze(kept, {2, 3}));
  Value* hidden = &b.greater(distances, 0);
  if (const int64_t window = node.int_attr("local_window_size", -1); window >= 0)
    hidden = &b.either(*hidden, b.less(distances, b.index(1 - window)));
  scores = &b.where(*hidden, -largest_finite(elem), *scores);
  // A sink is one more key, whose value is 0.
  Value* sink = node.optional_input(11) != nullptr
                    ? &along(b, node.input(11), 1, 4)
                    : (node.int_attr("smooth_softmax", -1) == 1 ? &b.scalar(elem, 0) : nullptr);
  if (sink != nullptr) scores = &b.concat({&expand(b, *sink, extents(*scores, 0, 3) + Extents{1}), scores}, 3);
  Value& shares = b.emit(Op::Softmax, {scores});
  return {
      &merge_heads(b, weighted_values(b, sink != nullptr ? b.slice(shares, {1}, {INT64_MAX}, {3}) : shares, values)),
      &keys, &values};
}

}  // namespace

void add_contrib_attention_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"packed-attention-by-matmul",
                                 {"com.microsoft.Attention"},
                                 packed_attention_by_matmul,
                                 kRounds,
                                 "MatMuls, the masks and Softmax",
                                 "No rotation, shared cache or mask of rank 4"},
                                {"multi-head-attention-by-matmul",
                                 {"com.microsoft.MultiHeadAttention"},
                                 multi_head_attention_by_matmul,
                                 kRounds,
                                 "The same",
                                 "No shared cache"},
                                {"group-query-attention-by-matmul",
                                 {"com.microsoft.GroupQueryAttention"},
                                 group_query_attention_by_matmul,
                                 kRounds,
                                 "The same, and a Gather for each cache",
                                 "No quantized cache"},
                                {"contrib-rotary-by-arithmetic",
                                 {"com.microsoft.RotaryEmbedding"},
                                 contrib_rotary_by_arithmetic,
                                 kRounds,
                                 "Gather, Slices, Muls and Concat"},
                            });
}

}  // namespace tensoropt
