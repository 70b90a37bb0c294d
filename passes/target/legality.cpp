#include "passes/target/legality.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "passes/target/clauses.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// The values whose shapes, broadcast together, are this value's. It proves two shapes equal where neither is known.
void collect_shape_sources(const Value& value, std::vector<uint64_t>& sources, int depth) {
  const Node* expand = value.producer();
  const Node* shape = expand != nullptr && expand->op == Op::Expand ? expand->input(1).producer() : nullptr;
  if (depth > 0 && shape != nullptr && shape->op == Op::Shape && shape->attributes.empty()) {
    collect_shape_sources(expand->input(0), sources, depth - 1);
    collect_shape_sources(shape->input(0), sources, depth - 1);
  } else if (!value.is_scalar() && std::ranges::count(sources, value.id()) == 0) {
    sources.push_back(value.id());
  }
}

bool covers(const Value& wide, const Value& other) {
  constexpr int kDepth = 12;
  std::vector<uint64_t> sources;
  collect_shape_sources(wide, sources, kDepth);
  const size_t own = sources.size();
  collect_shape_sources(other, sources, kDepth);
  return sources.size() == own;
}

bool batch_meets_form(const Node& node, const Value& operand, BroadcastForm form) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.role(i) != Role::kBatch) continue;
    // A vector has no batch dims, and nothing can be said or done at an unknown rank.
    if (!node.input(i).has_shape() || node.input(i).rank() < 2) return true;
  }
  if (!node.output().has_shape()) return true;
  const Shape& result = node.output().shape();
  if (operand.rank() != result.size()) return false;
  return form == BroadcastForm::kSameRank ||
         proven_equal(std::span(operand.shape()).first(result.size() - 2), std::span(result).first(result.size() - 2));
}

bool is_single(const Node& node, size_t input) {
  const Value& operand = node.input(input);
  if (!operand.has_shape()) return false;
  const size_t matrix_axes = node.role(input) == Role::kBatch ? std::min<size_t>(operand.rank(), 2) : 0;
  return element_count(std::span(operand.shape()).first(operand.rank() - matrix_axes)).is(1);
}

bool is_per_channel(const Node& node, size_t input) {
  const Value& operand = node.input(input);
  if (!operand.has_shape() || !node.output().has_shape() || node.role(input) == Role::kBatch) return false;
  const size_t rank = node.output().rank();
  for (size_t axis = 0; axis < rank; ++axis) {
    if (aligned_dim(operand.shape(), axis, rank).is(1) == (axis == 1)) return false;
  }
  return rank >= 3;
}

// Whether the node would work on the wrong axis, or give the wrong rank, if its vector were a column [n,1].
bool tells_column_from_vector(const Node& node) {
  // An input is a column, but what a Reshape or a reduction makes is a true vector, and the two do not fit.
  if (has_trait(node.op, kElementwise) || node.op == Op::Concat) {
    bool has_column = false;
    bool has_true_vector = false;
    for (const Value* input : node.inputs()) {
      if (input == nullptr || input->constant() != nullptr || !input->has_rank(1) || input->shape()[0].is(1)) continue;
      const Node* maker = input->producer();
      has_column |= maker == nullptr;
      has_true_vector |= maker != nullptr && (maker->op == Op::Reshape || has_trait(maker->op, kReduction));
    }
    if (has_column && has_true_vector && node.output().has_rank(1)) return true;
    if (node.op != Op::Concat) return false;
  }
  if (node.op == Op::Gather && node.input(1).has_shape() && node.input(1).rank() > 1) return true;
  if (node.schema->attribute("axis") != nullptr) return node.int_attr("axis") < 0;
  return has_trait(node.op, kReduction) && ints_parameter(node, "axes", 1).values == Ints{-1};
}

bool is_stretched(const Node& node, size_t input) {
  return broadcasts(node.role(input)) || (node.op == Op::Expand && input == 0);
}

// A profile that forbids scalars everywhere must still leave a way to get them in and out.
bool only_passes_values_on(const Node& node) {
  if (has_trait(node.op, kReshaping)) return node.op != Op::Flatten;
  if (has_trait(node.op, kControlFlow)) return true;
  const auto is_container = [](const OperandSchema& operand) { return operand.takes_containers; };
  return std::ranges::any_of(node.schema->inputs, is_container) ||
         std::ranges::any_of(node.schema->outputs, is_container);
}

bool carries_data(const Node& node, Operand operand) {
  if (!operand.is_output) return carries_data(node.role(operand.index));
  return node.op != Op::DynamicQuantizeLinear || operand.index == 0;
}

// Slice's bounds, Pad's axes and the like, which ONNX takes as int32 too.
bool offers_integer_types(const Node& node, Operand operand) {
  const OperandSchema* formal =
      node.schema != nullptr && !operand.is_output ? node.schema->input(operand.index) : nullptr;
  return formal != nullptr && formal->tensor_types == (type_bit(ElemType::kInt32) | type_bit(ElemType::kInt64));
}

BroadcastForm form_under(const Limits& limits, const Node& node, size_t input) {
  const BroadcastForm usual = limits.broadcast.value_or(BroadcastForm::kImplicit);
  const Value& operand = node.input(input);
  if (limits.single_broadcast && is_single(node, input)) return *limits.single_broadcast;
  if (limits.channel_broadcast && is_per_channel(node, input)) return *limits.channel_broadcast;
  if (operand.constant() != nullptr) return limits.constant_broadcast.value_or(usual);
  return operand.has_rank(1) ? limits.vector_broadcast.value_or(usual) : usual;
}

// Each key is short for a clause with one condition on one operand.
template <typename Visit>
void for_each_shorthand(const Limits& limits, Visit visit) {
  if (limits.constant.value_or(false)) visit(Violation::kNotConstant, OperandCondition{.constant = false});
  if (limits.types) visit(Violation::kElementType, OperandCondition{.types = ~*limits.types});
  const ScalarSupport scalar = limits.scalar.value_or(ScalarSupport::kYes);
  if (scalar != ScalarSupport::kYes && scalar != ScalarSupport::kUnknown) {
    const auto constant =
        scalar == ScalarSupport::kNo ? std::nullopt : std::optional(scalar == ScalarSupport::kComputedOnly);
    visit(Violation::kScalar, OperandCondition{.ranks = RankSet(1), .constant = constant});
  }
  if (limits.min_rank || limits.max_rank) {
    const auto from = [](int64_t rank) { return ~RankSet() << static_cast<size_t>(rank); };
    const RankSet too_high = limits.max_rank ? from(*limits.max_rank) << 1 : RankSet();
    visit(Violation::kRank, OperandCondition{.ranks = too_high | (from(1) & ~from(limits.min_rank.value_or(0)))});
  }
  if (!limits.empty.value_or(true)) visit(Violation::kEmpty, OperandCondition{.empty = true});
}

bool is_unlimited(const Limits& limits) {
  const auto is_implicit = [](std::optional<BroadcastForm> form) {
    return form.value_or(BroadcastForm::kImplicit) == BroadcastForm::kImplicit;
  };
  return limits.scalar.value_or(ScalarSupport::kYes) == ScalarSupport::kYes && !limits.min_rank && !limits.max_rank &&
         is_implicit(limits.broadcast) && is_implicit(limits.single_broadcast) &&
         is_implicit(limits.channel_broadcast) && is_implicit(limits.constant_broadcast) &&
         is_implicit(limits.vector_broadcast) && !limits.types && !limits.constant && !limits.empty &&
         !limits.column_vectors;
}

}  // namespace

bool meets_form(const Node& node, size_t input, BroadcastForm form) {
  const Role role = node.role(input);
  // The flag form is met by converting the opset.
  if (!is_stretched(node, input) || form == BroadcastForm::kImplicit || form == BroadcastForm::kFlag) return true;
  const Value& operand = node.input(input);
  const Value& result = node.output();
  if (role == Role::kBatch) return batch_meets_form(node, operand, form);
  // Stretching is what an Expand is for, so no form asks more of it than one rank.
  if (node.op == Op::Expand) return !operand.has_shape() || !result.has_shape() || operand.rank() == result.rank();
  const std::optional<Shape> scores = node.op == Op::Attention ? stretched_shape(node, input) : std::nullopt;
  const std::optional<Shape>& full = node.op == Op::Attention ? scores : result.type.shape;
  if (operand.has_shape() && full) {
    if (form == BroadcastForm::kSameRank ? operand.rank() == full->size() : proven_equal(operand.shape(), *full))
      return true;
  }
  // A one-way operand cannot outgrow the result, so a dim that is not 1 is the result's.
  const auto cannot_stretch = [](Dim own, Dim wide) { return proven_different(own, 1) || proven_equal(own, wide); };
  if (role == Role::kOneWay && operand.has_shape() && full &&
      std::ranges::equal(operand.shape(), *full, cannot_stretch))
    return true;
  // And an Expand of it to the result's dims gives just those, from any rank.
  if (const Node* expand = operand.producer(); role == Role::kOneWay && expand != nullptr && expand->op == Op::Expand) {
    const auto& target = expand->input(1).type.elements;
    if (target && full && proven_equal(*target, *full)) return true;
  }
  if (!has_trait(node.op, kElementwise)) return !operand.has_shape();
  return std::ranges::all_of(node.inputs(), [&](const Value* other) { return covers(operand, *other); });
}

Legality::Legality(Profile profile)
    : profile_(std::move(profile)),
      allows_everything_(is_unlimited(profile_.limits) && profile_.operators.empty() && profile_.scalar_io &&
                         !profile_.static_shapes && profile_.unlisted != Unlisted::kAbsent && profile_.functions &&
                         profile_.subgraphs && !profile_.io_types && profile_.unused_inputs) {
  for (const auto& [name, entry] : profile_.operators) {
    has_clauses_ |= !entry.clauses.empty();
    if (const Op op = find_op(name); op != Op::kUnknown) entries_[static_cast<size_t>(op)] = &entry;
  }
}

const OperatorProfile* Legality::entry_for(const Node& node) const {
  if (node.op != Op::kUnknown) return entries_[static_cast<size_t>(node.op)];
  const auto found = profile_.operators.find(qualified_op(node));
  return found == profile_.operators.end() ? nullptr : &found->second;
}

bool Legality::has_operator(Op op) const {
  const OperatorProfile* entry = entries_[static_cast<size_t>(op)];
  return op == Op::Constant || (entry != nullptr ? !entry->absent : profile_.unlisted != Unlisted::kAbsent);
}

bool Legality::prefers(std::string_view op) const {
  const auto found = profile_.operators.find(op);
  return found != profile_.operators.end() && found->second.prefer == true && !found->second.absent;
}

bool Legality::shuns(std::string_view op) const {
  const auto found = profile_.operators.find(op);
  return found != profile_.operators.end() && found->second.prefer == false;
}

int64_t Legality::opset_for(const Node& node) const {
  return opset_ > 0 && canonical_domain(node.domain).empty() ? opset_ : node.version();
}

bool Legality::refuses(const Clause& clause, const Node& node) const {
  return holds(clause, node, opset_for(node)) == Truth::kTrue;
}

Limits Legality::limits_for(const Node& node, Operand operand) const {
  Limits limits = stated_limits(node, operand);
  const OperatorProfile* entry = has_clauses_ ? entry_for(node) : nullptr;
  const Value* value = operand.is_output ? node.optional_output(operand.index) : node.optional_input(operand.index);
  for (size_t i = 0; entry != nullptr && value != nullptr && i < entry->clauses.size(); ++i) {
    const Clause& clause = entry->clauses[i];
    if (clause.operands.contains(operand) && refuses(clause, node))
      limits.override_with(limits_that_escape(clause.operands.at(operand), *value));
  }
  return limits;
}

Limits Legality::stated_limits(const Node& node, Operand operand) const {
  Limits limits;
  const OperatorProfile* entry = entry_for(node);
  if (carries_data(node, operand)) {
    // Nothing says which operands of an unknown operator carry data.
    if (node.schema != nullptr) limits = profile_.limits;
    if (node.schema != nullptr && only_passes_values_on(node)) {
      limits.scalar.reset();
      limits.min_rank.reset();
    }
    // The scale of a normalization and the mask of an attention are parameters to compilers that take them whole.
    if (!has_trait(node.op, kElementwise) && node.op != Op::Gemm && node.role(0) != Role::kBatch) {
      limits.broadcast = limits.single_broadcast = limits.channel_broadcast = std::nullopt;
      limits.constant_broadcast = limits.vector_broadcast = std::nullopt;
    }
    if (entry != nullptr) limits.override_with(entry->limits);
  } else if (offers_integer_types(node, operand)) {
    limits.types = profile_.limits.types;
  }
  if (entry != nullptr) {
    auto found = entry->operands.find(operand);
    if (found == entry->operands.end() && node.schema != nullptr) {
      const size_t listed = (operand.is_output ? node.schema->outputs : node.schema->inputs).size();
      found = entry->operands.find({std::min(operand.index, listed - 1), operand.is_output});
    }
    if (found != entry->operands.end()) limits.override_with(found->second.limits);
  }
  if (limits.column_vectors.value_or(false) && operand == Operand{0} && node.schema != nullptr &&
      node.optional_input(0) != nullptr && node.input(0).has_rank(1) && tells_column_from_vector(node))
    limits.min_rank = std::max<int64_t>(limits.min_rank.value_or(0), 2);
  return limits;
}

BroadcastForm Legality::broadcast_form(const Node& node, size_t input) const {
  return form_under(limits_for(node, {input}), node, input);
}

WrapStyle Legality::wrap_style(const Node& node) const {
  const OperatorProfile* entry = entry_for(node);
  return entry != nullptr ? entry->wrap.value_or(profile_.wrap) : profile_.wrap;
}

void Legality::check_operand(const Node& node, Operand operand, const Value& value,
                             std::vector<Violation>& found) const {
  const Limits limits = stated_limits(node, operand);
  const auto add = [&](Violation::Kind kind) { found.push_back({kind, &node, &value, operand}); };
  if (!operand.is_output) {
    if (is_stretched(node, operand.index) && !meets_form(node, operand.index, form_under(limits, node, operand.index)))
      add(Violation::kBroadcast);
    // An elementwise operator can be spelled out at an unknown rank; the others cannot.
    if (broadcasts(node.role(operand.index)) && !has_trait(node.op, kElementwise) && !value.has_shape()) {
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        const bool depends_on_it = i == operand.index || node.role(operand.index) == Role::kBatch;
        if (!depends_on_it || node.inputs()[i] == nullptr || !broadcasts(node.role(i))) continue;
        const BroadcastForm form = broadcast_form(node, i);
        if (form == BroadcastForm::kSameRank || form == BroadcastForm::kExplicit) return add(Violation::kUnknownRank);
      }
    }
    // It may turn out to be a vector.
    const BroadcastForm as_vector = limits.vector_broadcast.value_or(BroadcastForm::kImplicit);
    if (!value.has_shape() && broadcasts(node.role(operand.index)) && !meets_form(node, operand.index, as_vector) &&
        meets_form(node, operand.index, broadcast_form(node, operand.index)))
      add(Violation::kUnknownRank);
  }
  bool hides_rank = false;
  for_each_shorthand(limits, [&](Violation::Kind kind, const OperandCondition& condition) {
    if (kind == Violation::kNotConstant ? operand.is_output : !value.type.is_tensor()) return;
    const Truth truth = holds(condition, node, operand);
    if (truth == Truth::kTrue) add(kind);
    hides_rank |=
        truth == Truth::kUnknown && (kind == Violation::kScalar || (kind == Violation::kRank && limits.max_rank));
  });
  if (hides_rank) add(Violation::kUnknownRank);
}

void Legality::check_clause(const Node& node, const Clause& clause, std::vector<Violation>& found) const {
  if (!refuses(clause, node)) return;
  found.push_back({Violation::kRefused, &node, nullptr, {}, &clause});
  for (const auto& [operand, condition] : clause.operands) {
    const Value* value = operand.is_output ? node.optional_output(operand.index) : node.optional_input(operand.index);
    const Limits escape = value != nullptr ? limits_that_escape(condition, *value) : Limits();
    const auto hint = [&](Violation::Kind kind) { found.push_back({kind, &node, value, operand, &clause}); };
    if (escape.broadcast) hint(Violation::kBroadcast);
    if (escape.constant) hint(Violation::kNotConstant);
    if (escape.scalar) hint(Violation::kScalar);
    if (escape.types) hint(Violation::kElementType);
    if (escape.min_rank || escape.max_rank) hint(Violation::kRank);
  }
}

std::string_view Legality::why_unjudged(const Node& node) const {
  if (node.callee != nullptr || (node.op_type == "Constant" && (node.op == Op::Constant || has_references(node))))
    return {};
  const OperatorProfile* entry = entry_for(node);
  if (entry != nullptr ? entry->absent : profile_.unlisted == Unlisted::kAbsent) return {};
  const bool is_standard = newest_opset(node.domain) > 0;
  if (is_standard && node.schema == nullptr && !has_references(node))
    return "it fits no schema that this release knows";
  if (entry == nullptr)
    return is_standard && profile_.unlisted == Unlisted::kAllowed ? "" : "the profile says nothing of this operator";
  const auto is_open = [&](const Clause& clause) { return holds(clause, node, opset_for(node)) == Truth::kUnknown; };
  return std::ranges::any_of(entry->clauses, is_open)
             ? "whether a clause of the profile holds depends on what only a run would show"
             : "";
}

std::vector<Violation> Legality::violations(const Node& node) const {
  std::vector<Violation> found;
  if (allows_everything_ || node.op == Op::Constant || (node.callee != nullptr && profile_.functions)) return found;
  if (node.callee != nullptr || (!node.subgraphs.empty() && !profile_.subgraphs))
    return {{Violation::kAbsent, &node, nullptr, {}}};
  const OperatorProfile* entry = entry_for(node);
  if (entry != nullptr ? entry->absent : profile_.unlisted == Unlisted::kAbsent)
    return {{Violation::kAbsent, &node, nullptr, {}}};
  for (const bool is_output : {false, true}) {
    const Values& operands = is_output ? node.outputs() : node.inputs();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != nullptr) check_operand(node, {i, is_output}, *operands[i], found);
    }
  }
  for (size_t i = 0; entry != nullptr && i < entry->clauses.size(); ++i) check_clause(node, entry->clauses[i], found);
  return found;
}

unsigned Legality::violated(const Node& node) const {
  unsigned kinds = 0;
  for (const Violation& violation : violations(node)) kinds |= violation.kind;
  return kinds;
}

std::vector<Violation> Legality::violations(Model& model) const {
  std::vector<Violation> found;
  if (allows_everything_) return found;
  const auto is_static = [](const Value* value) {
    return value == nullptr || (value->has_shape() && constant_values(value->shape()));
  };
  for (const bool is_output : {false, true}) {
    const Values& values = is_output ? model.graph.outputs() : model.graph.inputs();
    for (size_t i = 0; i < values.size(); ++i) {
      if (!is_output && values[i]->constant() != nullptr) continue;
      if (!profile_.scalar_io && values[i]->is_scalar())
        found.push_back({Violation::kScalar, nullptr, values[i], {i, is_output}});
      if (values[i]->type.is_tensor() && (type_bit(values[i]->elem()) & ~profile_.io_types.value_or(UINT32_MAX)) != 0)
        found.push_back({Violation::kElementType, nullptr, values[i], {i, is_output}});
      if (profile_.static_shapes && !is_output && !is_static(values[i]))
        found.push_back({Violation::kDynamicShape, nullptr, values[i], {i}});
    }
  }
  for_each_node(model, [&](const Node& node) {
    std::ranges::remove_copy_if(violations(node), std::back_inserter(found), &Violation::is_hint);
    // A dynamic dim is reported where it is born, not at each node that it reaches.
    const Value* result = node.optional_output(0);
    if (profile_.static_shapes && !is_static(result) && result->type.is_tensor() &&
        std::ranges::all_of(node.inputs(), is_static)) {
      found.push_back({Violation::kDynamicShape, &node, result, {0, true}});
    }
  });
  return found;
}

}  // namespace tensoropt
