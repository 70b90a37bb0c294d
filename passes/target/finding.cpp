#include "passes/target/finding.h"

#include "support/text.h"

namespace tensoropt {
namespace {

std::string operand_text(const Violation& violation) {
  const std::string_view side = violation.operand.is_output ? "output" : "input";
  return cat(violation.node == nullptr ? "the graph " : "its ", side, " '", violation.value->name, "' (",
             violation.value->type, ')');
}

std::string static_shape_remedy(const Violation& violation) {
  if (violation.node != nullptr)
    return "fix the inputs' dims with --dim or, if the size depends on the data, cut the model before it with "
           "--outputs";
  std::vector<std::string> flags;
  for (const Dim dim : violation.value->type.shape.value_or(Shape{Dim::unknown()})) {
    if (!is_nameable(dim)) return cat("fix it with --input-shape ", violation.value->name, ":SIZES");
    if (!dim.is_constant()) flags.push_back(cat("--dim ", dim, "=1"));
  }
  return "fix it, for example with " + join(flags, " ");
}

}  // namespace

std::string finding_name(const Node& node) {
  const Value* result = node.optional_output(0);
  return node.name.empty() && result != nullptr ? result->name : node.name;
}

Finding put_in_words(const Violation& violation, const Legality& legality) {
  const Node* node = violation.node;
  const auto finding = [&](std::string kind, std::string reason, std::string remedy) {
    const std::string name = node != nullptr ? finding_name(*node) : violation.value->name;
    return Finding{std::move(kind),   violation.is_blocking(), node != nullptr ? node->op_type : "", name,
                   std::move(reason), std::move(remedy)};
  };
  const std::string other_way = "express this step another way in the source model, or run it outside the backend";
  if (violation.kind == Violation::kAbsent) {
    if (node->callee != nullptr)
      return finding("absent", "the target reads no functions", "inline them with --inline-functions");
    const bool reads_its_graphs = node->subgraphs.empty() || legality.profile().subgraphs;
    return finding("absent", reads_its_graphs ? "the target lacks this operator" : "the target reads no subgraphs",
                   other_way);
  }
  if (const Clause* clause = violation.clause) {
    constexpr std::array kWords{"the target fails on this form", "the target computes this form wrongly",
                                "the target hands this form to a slower fallback"};
    const std::string& why = clause->provenance.reason;
    Finding refused =
        finding("refused", cat(kWords[static_cast<size_t>(clause->effect)], why.empty() ? "" : ": ", why), other_way);
    refused.effect = kEffects[static_cast<size_t>(clause->effect)];
    return refused;
  }
  const std::string operand = operand_text(violation);
  switch (violation.kind) {
    case Violation::kScalar: {
      const bool at_boundary = violation.value->is_input || violation.value->is_output();
      return finding("scalar", operand + " is a scalar",
                     at_boundary ? "let it become [1] with --lift-io" : "keep it at [1] in the source model");
    }
    case Violation::kBroadcast: {
      const auto form = static_cast<size_t>(legality.broadcast_form(*node, violation.operand.index));
      return finding("broadcast",
                     cat(operand, " is not in ", kBroadcastForms[form], " form for ",
                         node->op == Op::Attention ? "the scores" : cat("the result ", node->output().type)),
                     "fix the dims with --dim, or broadcast it in the source model");
    }
    case Violation::kRank: {
      const Limits limits = legality.limits_for(*node, violation.operand);
      const bool too_high = std::cmp_greater(violation.value->rank(), limits.max_rank.value_or(INT64_MAX));
      return finding(
          "rank",
          cat(operand, too_high ? " is over rank " : " is under rank ", too_high ? *limits.max_rank : *limits.min_rank),
          "fix the dims with --dim, or reshape it in the source model");
    }
    case Violation::kElementType:
      return finding("type", operand + " has an element type that the target lacks",
                     violation.value->is_input || violation.value->is_output() ? "let it change with --retype-io"
                                                                               : "export it in another type");
    case Violation::kNotConstant:
      return finding("constant", operand + " must be a constant",
                     "fix what it depends on with --dim, --bind or --freeze-initializers");
    case Violation::kEmpty: return finding("empty", operand + " has no elements", other_way);
    case Violation::kDynamicShape:
      return finding("dynamic", operand + " has a dynamic shape", static_shape_remedy(violation));
    default:
      return finding("unknown-rank", operand + " has an unknown rank, which may be illegal",
                     "see where it is lost with 'tensoropt shapes'");
  }
}

}  // namespace tensoropt
