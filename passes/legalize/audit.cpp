#include "passes/legalize/audit.h"

#include <algorithm>

#include "ir/text.h"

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
  return std::nullopt;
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
  for (const Violation& violation : legality.violations(model))
    complaints.push_back({violation.node, put_in_words(violation, legality)});
  for_each_node(model, [&](const Node& node) {
    if (auto finding = form_finding(node, legality.profile().broadcast()))
      complaints.push_back({&node, std::move(*finding)});
  });
  return complaints;
}

}  // namespace tensoropt
