// Runs an operator on [1] where the target refuses rank 0. The way out of one wrap and the way into the next
// cancel, so a chain is wrapped once.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/legalize/passes.h"
#include "passes/rewrite/rewriter.h"
#include "passes/rewrite/scalar_forms.h"

namespace tensoropt {
namespace {

bool refuses_a_scalar(const Node& node, const Builder& builder) {
  return (builder.legality().violated(node) & Violation::kScalar) != 0;
}

Spelled wrap_refused_scalar(const Node& node, Builder& builder) {
  const Values results = emit_without_scalars(node, builder);
  if (results.empty()) throw Refusal("the operator has no form without scalars");
  // Such as a bound of Clip that the target refuses and ONNX demands: wrapping again would never end.
  for (const Value* result : results) {
    const Node* maker = result != nullptr ? result->producer() : nullptr;
    if (maker != nullptr && is_scalar_wrap(*maker)) maker = maker->input(0).producer();
    if (maker != nullptr && maker->op == node.op && maker->name.empty() && maker->output().name.empty() &&
        refuses_a_scalar(*maker, builder))
      return {};
  }
  return results;
}

// Squeeze for a Reshape to [], and the like, where the target takes only one spelling.
Outcome respell_wrap(Node& node, Rewriter& rewriter) {
  if (rewriter.legality().allows_everything() || !is_scalar_wrap(node) || !refuses_a_scalar(node, rewriter))
    return declined();
  Value& x = node.input(0);
  const Value& result = node.output();
  Value* other = nullptr;
  if (node.op != Op::Reshape) {
    other = &rewriter.reshape(x, Ints(result.rank(), 1));
  } else {
    other = x.is_scalar() ? &rewriter.unsqueeze(x, axis_range(0, result.rank()))
                          : &rewriter.squeeze(x, axis_range(0, x.rank()));
  }
  return rewriter.legality().violated(*other->producer()) == 0 ? rewriter.replace(node, *other)
                                                               : declined("the target takes no spelling of it");
}

// Pushes unwanted wraps outwards, until the value is [1] from its producer to its consumers.
Outcome lift_through(Node& node, Rewriter& rewriter) {
  if (rewriter.legality().allows_everything() || node.op == Op::kUnknown) return declined();
  // It only gives an output a second name, and a second wrap would be merged with the first again.
  if (node.op == Op::Identity && node.input(0).is_output()) return declined();
  bool beside_wrap = false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    beside_wrap |= input != nullptr && input->is_scalar() && carries_data(node.role(i)) &&
                   is_unwanted_wrap(input->producer(), rewriter);
  }
  // The wrap that a value was lifted for goes too, or unwrapping would undo the lift.
  if (is_unwanted_wrap(&node, rewriter) && node.input(0).is_scalar()) {
    const Node* lowering = producer_if(node.input(0), kReshaping);
    beside_wrap |= lowering != nullptr && is_scalar_wrap(*lowering);
  }
  if (beside_wrap && has_trait(node.op, kReshaping)) {
    Value* direct = node.output().has_shape()
                        ? rewriter.reshape_to(node.input(0).producer()->input(0), Shape(node.output().rank(), 1))
                        : nullptr;
    return direct != nullptr ? rewriter.replace(node, *direct) : declined();
  }
  const Value* result = node.optional_output(0);
  beside_wrap |= result != nullptr && result->is_scalar() && std::ranges::any_of(result->uses(), [&](const Use& use) {
                   return use.index == 0 && is_unwanted_wrap(use.node, rewriter);
                 });
  if (!beside_wrap || has_trait(node.op, kReshaping)) return declined();
  const Values results = emit_without_scalars(node, rewriter);
  // Retyping such a wrap would move it back across the Cast.
  const auto has_refused_type = [&](const Node* made) {
    return made->op != Op::Cast && !made->is_erased() &&
           (rewriter.legality().violated(*made) & Violation::kElementType) != 0;
  };
  if (results.empty() || (node.op == Op::Cast && std::ranges::any_of(rewriter.draft().nodes, has_refused_type)))
    return declined();
  return rewriter.replace(node, results);
}

const std::array kWrap{
    Spelling{.name = "wrap-refused-scalar", .spell = wrap_refused_scalar, .cures = Violation::kScalar}};

}  // namespace

const Pass& wrap_scalars_pass() {
  static const Pass kPass{"wrap-scalars",
                          "Run an operator on [1] where the target refuses a scalar",
                          {{"respell-wrap", {}, respell_wrap, kReshaping},
                           {"wrap-refused-scalar", {}, legalize_by<kWrap>},
                           {"lift-through", {}, lift_through}},
                          Pass::Stage::kLegalize,
                          {},
                          kWrap};
  return kPass;
}

}  // namespace tensoropt
