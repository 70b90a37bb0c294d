#include "passes/target/scalar_support.h"

#include <algorithm>

#include "support/text.h"

namespace tensoropt {
namespace {

const Provenance kNobodyKnows{Evidence::kNone, "", "neither measured nor documented"};

Provenance from_onnx(std::string reason) {
  return {Evidence::kDocumented, "ONNX 1.22 operator schemas", std::move(reason)};
}

bool onnx_refuses_scalar(const Node& node, Operand operand) {
  if (operand.is_output || least_rank(node.op) == 0) return false;
  const Role role = node.role(operand.index);
  const bool is_one_update = node.op == Op::ScatterND && operand.index == 2;
  return (role == Role::kData || role == Role::kBatch) && !is_one_update;
}

std::string why_onnx_refuses(const Node& node) {
  const bool has_axis = node.schema->attribute("axis") != nullptr ||
                        std::ranges::count(node.schema->inputs, "axis", &OperandSchema::name) > 0;
  return has_axis && least_rank(node.op) == 1
             ? "needs an axis"
             : cat("needs rank ", least_rank(node.op), least_rank(node.op) < 4 ? " or more" : "");
}

std::string why_onnx_allows(const Node& node, Operand operand) {
  if (has_trait(node.op, kElementwise)) return "elementwise";
  if (has_trait(node.op, kReduction)) return "an empty list of axes is a no-op";
  if (has_trait(node.op, kReshaping)) return "it only changes the shape";
  if (operand.is_output) return "the result may have any rank";
  switch (node.role(operand.index)) {
    case Role::kScalar: return "ONNX requires a scalar here";
    case Role::kIndices: return "a scalar index drops the axis";
    case Role::kOneWay: return "broadcast to the result";
    default: return "ONNX sets no least rank";
  }
}

struct Statement {
  ScalarSupport support;
  const Provenance* provenance;  // null if only ONNX speaks
  bool names_the_operator;
  bool has_other_reason = false;
};

// What the profile says of one operand, from the most specific level that speaks of it.
Statement statement_on(const Node& node, Operand operand, const Legality& legality) {
  const Profile& profile = legality.profile();
  const OperatorProfile* entry = legality.entry_for(node);
  if (entry != nullptr) {
    for (const Clause& clause : entry->clauses) {
      const auto condition = clause.operands.find(operand);
      if (clause.is_of_shape_alone && condition != clause.operands.end() &&
          condition->second.ranks.value_or(RankSet()).test(0))
        return {ScalarSupport::kNo, &clause.provenance, true};
    }
    const auto own = entry->operands.find(operand);
    if (own != entry->operands.end() && own->second.limits.scalar)
      return {*own->second.limits.scalar, &own->second.provenance, true};
    // A probe says yes if the cases that it could try passed, and has reasons only for what failed, such as a rank.
    if (entry->limits.scalar == ScalarSupport::kYes && entry->provenance.evidence == Evidence::kMeasured)
      return {ScalarSupport::kYes, &entry->provenance, false, true};
    if (entry->limits.scalar) return {*entry->limits.scalar, &entry->provenance, true};
  }
  const ScalarSupport overall = profile.limits.scalar.value_or(ScalarSupport::kYes);
  const bool applies = node.op != Op::Constant && legality.limits_for(node, operand).scalar.has_value();
  if (applies && overall != ScalarSupport::kYes) return {overall, &profile.provenance, false};
  const bool may_be_absent = entry == nullptr && profile.unlisted == Unlisted::kUnknown;
  if (overall == ScalarSupport::kUnknown || may_be_absent || node.schema == nullptr)
    return {ScalarSupport::kUnknown, nullptr, false};
  return {ScalarSupport::kYes, overall == ScalarSupport::kYes ? &profile.provenance : nullptr, false};
}

OperandSupport judge_operand(const Node& node, Operand operand, const Legality& legality) {
  const OperandSchema* schema = node.schema == nullptr ? nullptr
                                                       : (operand.is_output ? node.schema->output(operand.index)
                                                                            : node.schema->input(operand.index));
  const auto judged = [&](Verdict verdict, Provenance provenance, const std::string& usual_reason = "") {
    if (provenance.reason.empty()) provenance.reason = usual_reason;
    const std::string name =
        schema != nullptr ? std::string(schema->name) : cat(operand.is_output ? "output" : "input", operand.index);
    return OperandSupport{name, operand.is_output, verdict, std::move(provenance)};
  };
  const Statement stated = statement_on(node, operand, legality);
  const bool is_known = stated.support != ScalarSupport::kUnknown;
  const bool impossible = onnx_refuses_scalar(node, operand);
  // A backend's own operator may take what ONNX's does not, but only a fact about that operator can say so.
  if (impossible && !(is_known && stated.names_the_operator))
    return judged(Verdict::kNo, from_onnx(why_onnx_refuses(node)));
  if (!is_known) return judged(Verdict::kUnknown, kNobodyKnows);
  Provenance provenance = stated.provenance != nullptr ? *stated.provenance : from_onnx("");
  if (stated.has_other_reason) provenance.reason.clear();
  if (stated.support == ScalarSupport::kYes) {
    return judged(Verdict::kYes, provenance,
                  impossible || node.schema == nullptr ? "the backend takes it" : why_onnx_allows(node, operand));
  }
  if (stated.support == ScalarSupport::kNo)
    return judged(Verdict::kNo, provenance, impossible ? why_onnx_refuses(node) : "a backend limit");
  provenance.reason = cat(stated.support == ScalarSupport::kConstantOnly ? "only as a constant" : "not as a constant",
                          provenance.reason.empty() ? "" : ": ", provenance.reason);
  return judged(Verdict::kPartly, provenance);
}

// The inputs that carry data; failing those, the inputs that must be scalars; failing those, the result.
std::vector<Operand> subjects_of(const Node& node) {
  if (node.schema == nullptr) return {Operand{}};
  std::vector<Operand> data;
  std::vector<Operand> scalars;
  for (size_t i = 0; i < node.schema->inputs.size(); ++i) {
    if (carries_data(node.role(i))) data.push_back({i});
    if (node.role(i) == Role::kScalar) scalars.push_back({i});
  }
  return !data.empty() ? data : (!scalars.empty() ? scalars : std::vector{Operand{0, true}});
}

// A scalar bias does not make Gemm an operator on scalars.
bool is_accessory(const Node& node, Operand operand) {
  if (operand.index == 0) return false;
  return node.schema->inputs[operand.index].arity == OperandSchema::Arity::kOptional ||
         (node.role(operand.index) == Role::kOneWay && least_rank(node.op) > 0);
}

void sum_up(const std::vector<OperandSupport>& deciding, OperatorSupport& support) {
  const auto count = [&](Verdict verdict) { return std::ranges::count(deciding, verdict, &OperandSupport::verdict); };
  const OperandSupport& first = deciding.front();
  if (count(first.verdict) == std::ssize(deciding)) {
    support.verdict = first.verdict;
    support.provenance = first.provenance;
    return;
  }
  const bool some_take_it = count(Verdict::kYes) + count(Verdict::kPartly) > 0;
  support.verdict = some_take_it ? Verdict::kPartly : Verdict::kUnknown;
  std::vector<std::string> reasons;
  std::vector<std::string> sources;
  for (const OperandSupport& operand : deciding) {
    const Provenance& provenance = operand.provenance;
    reasons.push_back(cat(operand.name, ": ", kVerdicts[static_cast<size_t>(operand.verdict)]));
    if (operand.verdict == Verdict::kUnknown) continue;
    reasons.back() += cat(" (", provenance.reason, ')');
    if (!some_take_it) continue;
    support.provenance.evidence = std::max(support.provenance.evidence, provenance.evidence);
    if (!provenance.source.empty() && std::ranges::count(sources, provenance.source) == 0)
      sources.push_back(provenance.source);
  }
  support.provenance.reason = join(reasons, "; ");
  support.provenance.source = join(sources, "; ");
}

std::optional<Provenance> why_absent(const Node& node, const Legality& legality) {
  const Profile& profile = legality.profile();
  const OperatorProfile* entry = legality.entry_for(node);
  if (node.op == Op::Constant) return std::nullopt;
  if (entry != nullptr ? entry->absent : profile.unlisted == Unlisted::kAbsent) {
    Provenance provenance = entry != nullptr ? entry->provenance : profile.provenance;
    const bool has_reason = entry != nullptr && !provenance.reason.empty();
    provenance.reason = cat("the target lacks this operator", has_reason ? ": " + provenance.reason : "");
    return provenance;
  }
  if (node.op == Op::kUnknown || node.schema != nullptr) return std::nullopt;
  return from_onnx(cat("the target reads up to opset ", *profile.max_opset, ", which lacks this operator"));
}

}  // namespace

std::vector<std::string> standard_operators() {
  std::vector<std::string> names;
  for (const Schema& schema : all_schemas()) {
    if (schema.domain.empty() && (names.empty() || names.back() != schema.name)) names.emplace_back(schema.name);
  }
  return names;
}

OperatorSupport scalar_support(const std::string& op, const Legality& legality) {
  // A node with no operands is enough to ask which limits hold.
  Graph graph;
  Node& node = graph.insert_node();
  node.op_type = op;
  node.op = find_op(op);
  for (const Schema& schema : schema_history("", op)) {
    if (schema.since <= legality.profile().max_opset.value_or(INT64_MAX)) node.schema = &schema;
  }
  const OperatorProfile* entry = legality.entry_for(node);
  OperatorSupport support{op, entry != nullptr ? entry->native : ""};
  if (const auto provenance = why_absent(node, legality)) {
    support.verdict = Verdict::kNo;
    support.absent = true;
    support.provenance = *provenance;
    return support;
  }

  std::vector<OperandSupport> deciding;
  for (const Operand operand : subjects_of(node)) {
    support.operands.push_back(judge_operand(node, operand, legality));
    if (deciding.empty() || !is_accessory(node, operand)) deciding.push_back(support.operands.back());
  }
  sum_up(deciding, support);

  const Operand result{0, true};
  if (entry == nullptr || deciding[0].is_output || !entry->operands.contains(result) ||
      !entry->operands.at(result).limits.scalar)
    return support;
  support.operands.push_back(judge_operand(node, result, legality));
  if (support.verdict == Verdict::kYes && support.operands.back().verdict == Verdict::kNo) {
    deciding.push_back(support.operands.back());
    support.provenance = {};
    sum_up(deciding, support);
  }
  return support;
}

}  // namespace tensoropt
