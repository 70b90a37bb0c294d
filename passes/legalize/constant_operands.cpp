// Where the target takes an operand only as a constant: keeps it one while it is widened, or does without the operator.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/legalize/passes.h"
#include "passes/lower/table.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

// Not through an Expand node and the folder, since the target may lack Expand.
Tensor expanded(const Tensor& tensor, const Ints& dims) {
  const auto width = static_cast<size_t>(bit_width(tensor.elem) / 8);
  const Blob source = tensor.bytes().load();
  std::string bytes;
  for (int64_t element = 0, count = *checked_count(dims); element < count; ++element) {
    int64_t from = 0;
    int64_t stride = 1;
    int64_t rest = element;
    for (size_t back = 1; back <= tensor.dims.size(); ++back) {
      const int64_t own = tensor.dims[tensor.dims.size() - back];
      const int64_t full = dims[dims.size() - back];
      from += rest % full % own * stride;
      stride *= own;
      rest /= full;
    }
    bytes += source.view().substr(static_cast<size_t>(from) * width, width);
  }
  return Tensor::from_bytes(tensor.elem, dims, Blob(std::move(bytes)));
}

// Expanding by a node would make it a computed operand. What the constant grows by counts against --fold-limit.
Spelled expand_constant_operand(const Node& node, Builder& builder) {
  const Legality& legality = builder.legality();
  for (const Violation& violation : legality.violations(node)) {
    if (violation.kind != Violation::kBroadcast || !node.output().has_shape() || node.op == Op::Attention) continue;
    const size_t index = violation.operand.index;
    Value& operand = node.input(index);
    if (operand.constant() == nullptr || !broadcasts(node.role(index)) ||
        legality.broadcast_form(node, index) != BroadcastForm::kExplicit ||
        !legality.limits_for(node, {index}).constant.value_or(false))
      continue;
    Shape wanted = node.output().shape();
    if (node.role(index) == Role::kBatch) std::ranges::copy(std::span(operand.shape()).last(2), wanted.end() - 2);
    const auto dims = constant_values(wanted);
    if (!dims) throw Refusal("a constant cannot be expanded to dynamic dims");
    const auto count = checked_count(*dims);
    if (!count || !is_number(operand.elem())) continue;
    if (!builder.spend(static_cast<int64_t>(packed_size(operand.elem(), *count))))
      throw Refusal("the expanded constant would pass --fold-limit");
    Values inputs = node.inputs();
    inputs[index] = &builder.constant(expanded(*operand.constant(), *dims));
    return builder.insert_like(node, inputs).outputs();
  }
  return {};
}

const std::array kExpandConstant{
    Spelling{.name = "expand-constant-operand", .spell = expand_constant_operand, .cures = Violation::kBroadcast}};

Outcome clip_to_max_min(Node& clip, Rewriter& rewriter) {
  if ((rewriter.legality().violated(clip) & Violation::kNotConstant) == 0) return declined();
  return rewriter.legalize(clip, lowering_named("clip-to-max-min"));
}

// For a slope that cannot be the constant that the target wants.
Outcome prelu_to_where(Node& prelu, Rewriter& rewriter) {
  const Legality& legality = rewriter.legality();
  if (!legality.limits_for(prelu, {1}).constant.value_or(false) || prelu.role(1) != Role::kOneWay ||
      (legality.violated(prelu) & (Violation::kNotConstant | Violation::kBroadcast)) == 0)
    return declined();
  return rewriter.legalize(prelu, lowering_named("prelu-to-where"));
}

}  // namespace

const Pass& constant_operands_pass() {
  static const Pass kPass{
      "constant-operands",
      "Meet a target that takes an operand only as a constant",
      {{"expand-constant-operand", {Op::MatMul, Op::Gemm}, legalize_by<kExpandConstant>, kElementwise},
       {"clip-to-max-min", {Op::Clip}, clip_to_max_min},
       {"prelu-to-where", {Op::PRelu}, prelu_to_where}},
      Pass::Stage::kLegalize,
      {},
      kExpandConstant};
  return kPass;
}

}  // namespace tensoropt
