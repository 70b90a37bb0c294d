// An Expand or a Tile whose result has the shape of its input is that input.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Outcome drop_noop_expand(Node& expand, Rewriter& rewriter) {
  Value& x = expand.input(0);
  const Node* shape = producer_if(expand.input(1), Op::Shape);
  const bool to_own_shape = shape != nullptr && shape->attributes.empty() && &shape->input(0) == &x;
  const bool to_no_shape = known_ints(expand.input(1)) == Ints();
  if (!to_own_shape && !to_no_shape && !same_shape(x, expand.output()))
    return declined("the result may be larger than the input");
  return rewriter.replace(expand, x);
}

Outcome drop_noop_tile(Node& tile, Rewriter& rewriter) {
  const auto repeats = tile.version() >= 6 ? known_ints(tile.input(1)) : std::nullopt;
  const bool once = repeats && std::ranges::count(*repeats, 1) == std::ssize(*repeats);
  if (!once && !same_shape(tile.input(0), tile.output())) return declined("the result may be larger than the input");
  return rewriter.replace(tile, tile.input(0));
}

// Expand(Expand(x, a), b) -> Expand(x, b), when b alone gets there.
Outcome merge_expands(Node& expand, Rewriter& rewriter) {
  const Node* inner = producer_if(expand.input(0), Op::Expand);
  if (inner == nullptr || !expand.output().has_shape()) return declined();
  Value& merged = rewriter.emit(Op::Expand, {&inner->input(0), &expand.input(1)});
  if (same_shape(merged, expand.output())) return rewriter.replace(expand, merged);
  const auto dims = constant_values(expand.output().shape());
  if (!dims) return declined();
  return rewriter.replace(expand, rewriter.emit(Op::Expand, {&inner->input(0), &rewriter.ints(*dims)}));
}

// A dim of the target that the input already has may as well be 1, which often makes the target a constant.
Outcome make_expand_target_constant(Node& expand, Rewriter& rewriter) {
  const Value& x = expand.input(0);
  if (expand.input(1).constant() != nullptr || !x.has_shape() || !expand.output().has_shape()) return declined();
  Shape target = expand.output().shape();
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (!target[axis].is_constant() && proven_equal(target[axis], aligned_dim(x.shape(), axis, target.size())))
      target[axis] = 1;
  }
  const auto dims = constant_values(target);
  return dims ? rewriter.replace_input(expand, 1, rewriter.ints(*dims)) : declined();
}

}  // namespace

const Pass& no_op_broadcasts_pass() {
  static const Pass kPass{"no-op-broadcasts",
                          "Remove each Expand and Tile that changes nothing",
                          {{"drop-noop-expand", {Op::Expand}, drop_noop_expand},
                           {"drop-noop-tile", {Op::Tile}, drop_noop_tile},
                           {"merge-expands", {Op::Expand}, merge_expands},
                           {"make-expand-target-constant", {Op::Expand}, make_expand_target_constant}}};
  return kPass;
}

}  // namespace tensoropt
