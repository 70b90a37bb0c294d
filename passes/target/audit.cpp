#include "passes/target/audit.h"

#include <algorithm>

#include "ir/dim/syntax.h"
#include "passes/target/mistyped.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// MatMul's batch dims broadcast at every opset, with no flag.
bool stretches_as_numpy(const Node& node, bool count_batches) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] == nullptr || (!count_batches && node.role(i) == Role::kBatch)) continue;
    if (!meets_form(node, i, BroadcastForm::kExplicit)) return true;
  }
  return false;
}

// Whether an operand under the broadcast attribute is narrower than the form allows.
bool stretches_by_flag(const Node& node, BroadcastForm form) {
  if (!predates_broadcasting(node.op, node.version()) || node.int_attr("broadcast", 0) == 0) return false;
  const Value* operand = node.inputs().back();
  const Value& result = node.output();
  if (operand == nullptr || !operand->has_shape() || !result.has_shape()) return true;
  return form == BroadcastForm::kSameRank ? operand->rank() != result.rank()
                                          : !proven_equal(operand->shape(), result.shape());
}

std::optional<Finding> opset_finding(int64_t opset, const Profile& profile) {
  const auto finding = [&](const std::string& limit) {
    return Finding{
        "opset", true, "", "", cat("the model is at opset ", opset, ", and ", limit), "export it at an older opset"};
  };
  if (profile.broadcast() == BroadcastForm::kFlag && opset > kLastOpsetWithBroadcastFlag)
    return finding(cat("broadcasting by flag ends at opset ", kLastOpsetWithBroadcastFlag));
  if (opset > profile.max_opset.value_or(opset))
    return finding(cat("the target reads up to opset ", *profile.max_opset));
  if (opset > 0 && opset < profile.min_opset.value_or(0))
    return Finding{"opset",
                   true,
                   "",
                   "",
                   cat("the model is at opset ", opset, ", and the target needs ", *profile.min_opset, " or later"),
                   "export it at a newer opset"};
  return std::nullopt;
}

// What the file holds beside its nodes.
std::vector<Finding> file_findings(Model& model, const Profile& profile) {
  std::vector<Finding> found;
  if (model.ir_version > profile.max_ir_version.value_or(model.ir_version)) {
    found.push_back(
        {"ir-version", true, "", "",
         cat("the model has IR version ", model.ir_version, ", and the target reads up to ", *profile.max_ir_version),
         "export it with an older ONNX"});
  }
  for (const Value* input : model.graph.inputs()) {
    if (!profile.unused_inputs && !input->is_used() && !input->data)
      found.push_back({"unused-input", false, "", input->name,
                       "nothing reads this input, and the target then does not take it",
                       "remove it with --drop-unused-inputs"});
  }
  if (profile.stored_shapes && profile.dim_expressions) return found;
  const auto is_unreadable = [&](const std::shared_ptr<ValueInfo>& info) {
    if (!info->type || !info->type->shape) return false;
    const auto is_expression = [&](const DeclaredDim& dim) {
      return dim.is_named() && !model.dims->find(*dim.name) && !is_identifier(*dim.name);
    };
    return !profile.stored_shapes || std::ranges::any_of(*info->type->shape, is_expression);
  };
  bool holds_one = false;
  for_each_graph(model,
                 [&](const Graph& graph) { holds_one |= std::ranges::any_of(graph.value_infos, is_unreadable); });
  if (holds_one) {
    found.push_back({"stored-shapes", false, "", "",
                     profile.stored_shapes ? "the model stores dims as expressions, which the target cannot read"
                                           : "the model stores shapes of inner values, which the target cannot read",
                     "run tensoropt with this target"});
  }
  return found;
}

// The forms that differ by opset, which Legality leaves to the conversion.
std::optional<Finding> form_finding(const Node& node, BroadcastForm form) {
  const auto finding = [&](const std::string& reason) {
    return Finding{"broadcast", true, node.op_type, finding_name(node), reason, "broadcast it in the source model"};
  };
  if (form == BroadcastForm::kImplicit) return std::nullopt;
  if (form == BroadcastForm::kFlag) {
    if (!stretches_as_numpy(node, false)) return std::nullopt;
    return finding("it broadcasts as NumPy does, not in flag form");
  }
  if (!stretches_by_flag(node, form)) return std::nullopt;
  return finding(cat("it broadcasts by flag, not in ", kBroadcastForms[static_cast<size_t>(form)], " form"));
}

}  // namespace

bool stretches_an_operand(const Node& node) {
  return node.op == Op::Expand || stretches_as_numpy(node, true) || stretches_by_flag(node, BroadcastForm::kExplicit);
}

std::vector<Complaint> audit(Model& model, const Legality& legality) {
  std::vector<Complaint> complaints;
  if (auto finding = opset_finding(opset_of(model.opsets), legality.profile()))
    complaints.push_back({nullptr, std::move(*finding)});
  for (Finding& finding : file_findings(model, legality.profile())) complaints.push_back({nullptr, std::move(finding)});
  std::ranges::move(mistyped_nodes(model), std::back_inserter(complaints));
  for (const Violation& violation : legality.violations(model))
    complaints.push_back({violation.node, put_in_words(violation, legality)});
  for_each_node(model, [&](const Node& node) {
    if (auto finding = form_finding(node, legality.profile().broadcast()))
      complaints.push_back({&node, std::move(*finding)});
  });
  return complaints;
}

std::vector<Finding> findings(Model& model, const Legality& legality) {
  std::vector<Finding> all;
  for (Complaint& complaint : audit(model, legality)) all.push_back(std::move(complaint.finding));
  return all;
}

std::vector<Finding> unjudged_nodes(Model& model, const Legality& legality) {
  std::vector<Finding> all;
  for_each_node(model, [&](const Node& node) {
    const std::string_view why = legality.why_unjudged(node);
    if (!why.empty())
      all.push_back({"unjudged", false, qualified_op(node), finding_name(node), std::string(why),
                     "try it on the backend, and state the result in a profile that extends this one"});
  });
  return all;
}

}  // namespace tensoropt
