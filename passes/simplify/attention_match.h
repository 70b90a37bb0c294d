// Recognizes softmax(scale * Q K^T + mask) V by proven shapes, however an exporter has laid out the heads.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// Transpose(value, order) is [batch, heads, length, width]. A value of rank 3 is one head, and lacks that axis.
struct Heads {
  Value* value = nullptr;
  Ints order{0, 1, 2, 3};
  // The Concat that puts a cache in front of it.
  Node* cache = nullptr;

  Dim dim(size_t axis) const;
  // With the cache.
  Dim length() const { return cache != nullptr ? cache->output().shape()[2] : dim(2); }
  // Whether [batch, length, heads * width] is as near at hand as the heads apart.
  bool is_packed() const;
  // The same heads, with the cache left as it is.
  Heads whole() const { return cache != nullptr ? Heads{&cache->output()} : *this; }
};

// What happens to the scores on their way to the Softmax.
struct ScoreStep {
  enum class Kind : uint8_t { kScale, kAdd, kHideWhere, kHideUnless, kClamp };
  Kind kind;
  Value* operand = nullptr;
  double number = 0;
  // 3 where batch and heads are one axis.
  size_t rank = 4;
};

struct AttentionMatch {
  // Its result is [batch, heads, length, width], or lacks the axis of its one head.
  Node* last = nullptr;
  Heads queries;
  // Grouped heads stand here once.
  Heads keys;
  Heads values;
  // What was taken off the queries and the keys.
  double scale = 1;
  std::vector<ScoreStep> steps;
  // A query that sees no key gets zeros, and not NaN.
  bool zeroes_empty_rows = false;

  bool is_grouped() const { return keys.dim(1) != queries.dim(1); }
  // Whether adding a mask does what the steps do, on a row with every key hidden too.
  bool is_exact() const;
};

// `product` is the MatMul by the values.
std::optional<AttentionMatch> match_attention(Node& product);

// A score of this size is lost in the sum with it.
inline constexpr double kAbsorbsScores = -1e30;

}  // namespace tensoropt
