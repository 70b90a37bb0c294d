// Each node whose type the target refuses runs in another, between Casts. The Cast out of one node and the Cast into
// the next cancel, so that only a region's borders keep theirs.
#include "passes/types/element_types.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/node_queries.h"
#include "passes/rewrite/intervals.h"
#include "passes/rewrite/rewriter.h"
#include "passes/types/edits.h"
#include "passes/types/retype_node.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using enum ElemType;

bool has_refused_type(const Node& node, const Builder& b) {
  return (b.legality().violated(node) & Violation::kElementType) != 0;
}

template <ElemType kTo>
Spelled retype_as(const Node& node, Builder& b) {
  return retype_node(node, b, kTo);
}

template <ElemType kMiddle>
Spelled cast_through(const Node& cast, Builder& b) {
  Value& x = cast.input(0);
  const ElemType to = cast.output().elem();
  if (!is_number(x.elem()) || !is_number(to) || x.elem() == kMiddle || to == kMiddle || cast.version() < 6) return {};
  const Interval range = b.intervals().of(x);
  const bool keeps_values = holds_all_of(kMiddle, x.elem()) || range.fits(kMiddle);
  // Out of range, an integer wraps and a float does not.
  const bool ends_alike = !is_float(kMiddle) || is_float(x.elem()) || !is_integer(to) || range.fits(to);
  const bool keeps_zeros = to == kBool && is_float(kMiddle) && is_integer(x.elem());
  const bool cuts_alike = is_integer(kMiddle) && is_integer(to) && holds_all_of(kMiddle, to);
  if (!(keeps_values && ends_alike) && !keeps_zeros && !cuts_alike) throw Refusal(misfit_text(x, b, kMiddle));
  Value& middle = b.cast(x, kMiddle);
  Value& result = b.cast(middle, to);
  if (has_refused_type(*middle.producer(), b) || has_refused_type(*result.producer(), b)) return {};
  return result;
}

// Cast(Cast(x, bool), T), with no bool.
Spelled truth_as_number(const Node& cast, Builder& b) {
  const Node* test = producer_if(cast.input(0), Op::Cast);
  if (test == nullptr || cast.input(0).elem() != kBool || !is_number(test->input(0).elem()) ||
      !is_number(cast.output().elem()))
    return {};
  Value& x = test->input(0);
  const Interval range = b.intervals().of(x);
  if (!std::isfinite(range.magnitude())) b.approximate("its operand is taken to be no NaN");
  if (range.is_whole && range.low >= 0) return b.cast(b.min(x, 1), cast.output().elem());
  if (b.legality().has_operator(Op::Sign) || !b.options().approximate)
    return b.cast(b.abs(b.emit(Op::Sign, {&x})), cast.output().elem());
  // An approximated Sign may end in just such a test, which would call for another Sign without end.
  b.approximate("it assumes an operand that is 0 or 1e-37 from it");
  return b.cast(b.min(b.mul(b.abs(b.cast(x, kFloat)), 0x1p126), 1), cast.output().elem());
}

constexpr unsigned kTypes = Violation::kElementType;
const std::array kRetypes{
    Spelling{.name = "retype-as-uint8", .spell = retype_as<kUint8>, .cures = kTypes},
    Spelling{.name = "retype-as-int32", .spell = retype_as<kInt32>, .cures = kTypes},
    Spelling{.name = "retype-as-int64", .spell = retype_as<kInt64>, .cures = kTypes},
    Spelling{.name = "retype-as-float", .spell = retype_as<kFloat>, .cures = kTypes},
    Spelling{.name = "retype-as-double", .spell = retype_as<kDouble>, .deviation = kRounds, .cures = kTypes},
    Spelling{.name = "cast-through-int32", .ops = {"Cast"}, .spell = cast_through<kInt32>, .cures = kTypes},
    Spelling{.name = "cast-through-float", .ops = {"Cast"}, .spell = cast_through<kFloat>, .cures = kTypes},
    Spelling{.name = "truth-as-number", .ops = {"Cast"}, .spell = truth_as_number, .cures = kTypes}};

Outcome retype(Node& node, Rewriter& rewriter) {
  return has_refused_type(node, rewriter) ? rewriter.legalize(node, kRetypes) : declined();
}

// Cast(Cast(x, T), U) -> Cast(x, U), where T holds each value that x can have.
Outcome skip_round_trip(Node& cast, Rewriter& rewriter) {
  const Node* inner = rewriter.legality().allows_everything() ? nullptr : producer_if(cast.input(0), Op::Cast);
  if (inner == nullptr || cast.version() < 6) return declined();
  Value& x = inner->input(0);
  const Value& middle = inner->output();
  const ElemType to = cast.output().elem();
  if (!is_number(x.elem()) || !is_number(to)) return declined();
  const Interval range = rewriter.intervals().of(x);
  const bool is_smooth = std::ranges::none_of(cast.output().uses(), [](const Use& use) { return jumps(*use.node); });
  const bool only_rounds = to == x.elem() && rewriter.intervals().needless_roundings.contains(middle.id()) &&
                           is_smooth && rewriter.may_round(cast.output());
  const bool keeps_values = holds_all_of(middle.elem(), x.elem()) || range.fits(middle.elem());
  const bool ends_alike = is_float(x.elem()) == is_float(middle.elem()) || !is_integer(to) || range.fits(to);
  const bool is_proven = only_rounds || (keeps_values && ends_alike);
  const bool only_narrows = (is_integer(x.elem()) && middle.elem() == kInt32) ||
                            (is_float(x.elem()) && is_half(middle.elem()) && is_float(to));
  // A float that stands in for an int64 may have rounded up to 2^63, so there is no proof that it fits again.
  const bool stands_in = range.is_whole && is_float(to) && to == x.elem() && middle.elem() == kInt64 &&
                         rewriter.options().approximate && has_refused_type(*inner, rewriter);
  if (!is_proven && !stands_in && !(only_narrows && rewriter.options().approximate && has_refused_type(cast, rewriter)))
    return declined();
  // The way through an integer takes the sign from a zero.
  if (is_float(x.elem()) && !is_float(middle.elem()) && is_float(to) && range.low < 0 && !stands_in &&
      rewriter.legality().violated(cast) == 0)
    return declined();
  Value& direct = rewriter.cast(x, to);
  const bool is_worse =
      &direct != &x && (rewriter.legality().violated(*direct.producer()) & ~rewriter.legality().violated(cast)) != 0;
  const std::string caveat =
      is_proven ? "" : cat("it skips a Cast to ", middle.elem(), ", which is taken to change nothing");
  const Outcome outcome = is_worse ? declined() : rewriter.replace(cast, direct);
  if (outcome.applied && !is_proven) rewriter.statistics().note_approximation("Cast", caveat, 0);
  return outcome;
}

// Cast(Reshape(x)) -> Reshape(Cast(x)). It needs no proof, so a mask of unknown range gets by.
Outcome cast_early(Node& node, Rewriter& rewriter) {
  const Value& result = node.output();
  std::map<ElemType, Value*> copies;
  for (const Use& use : result.uses()) {
    if (use.node->op != Op::Cast || use.node->is_kept || &use.node->graph() != &node.graph()) return declined();
    copies[use.node->output().elem()] = nullptr;
  }
  std::vector<size_t> data;
  Values operands{&node.output()};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] == nullptr || node.schema->input(i)->type_parameter != node.schema->outputs[0].type_parameter)
      continue;
    data.push_back(i);
    operands.push_back(node.inputs()[i]);
  }
  const auto is_provable = [&](const Value* value) { return rewriter.intervals().of(*value).fits(kInt32); };
  if (copies.empty() || result.is_pinned || (std::ranges::all_of(operands, is_provable) && !result.is_scalar()) ||
      target_takes(node, operands, result.elem(), rewriter.legality()))
    return declined();
  for (auto& [to, copy] : copies) {
    const bool commutes = only_moves_elements(node) || (to == kInt32 && result.elem() == kInt64);
    const bool is_allowed = is_number(to) && (node.schema->outputs[0].tensor_types & type_bit(to)) != 0;
    if (!commutes || !is_allowed || !target_takes(node, operands, to, rewriter.legality())) return declined();
    Values inputs = node.inputs();
    for (const size_t i : data) {
      const bool is_float_to_integer = is_float(result.elem()) && !is_float(to);
      inputs[i] = is_float_to_integer ? &rewriter.cast(*inputs[i], to) : &in_type(rewriter, *inputs[i], to);
    }
    copy = &rewriter.insert_like(node, inputs).output();
    if (lacks_kernel(*copy->producer(), node.version())) return declined();
  }
  std::vector<std::pair<Value*, Value*>> replacements;
  for (const Use& use : result.uses())
    replacements.emplace_back(&use.node->output(), copies[use.node->output().elem()]);
  return rewriter.replace_values(replacements);
}

// From the outputs to the inputs, so that one sweep moves a Cast along a whole chain.
void cast_all_early(Model& model, Rewriter& rewriter) {
  if (rewriter.legality().allows_everything()) return;
  std::vector<Node*> nodes;
  for_each_node(model, [&](Node& node) {
    if (!has_refused_type(node, rewriter)) return;
    // An index says nothing of its source once a Cast stands between them.
    rewriter.intervals().survey();
    const bool commutes = only_moves_elements(node) || node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul;
    if (commutes && node.outputs().size() == 1 && node.optional_output(0) != nullptr &&
        is_number(node.output().elem()) && !node.cannot_run && !has_references(node) &&
        node.attribute("value") == nullptr)
      nodes.push_back(&node);
  });
  for (Node* node : std::views::reverse(nodes)) {
    if (!node->is_erased())
      static_cast<void>(rewriter.attempt("cast-early", *node, [&] { return cast_early(*node, rewriter); }));
  }
}

Outcome retype_slot(Node& control, const Slot& slot, ElemType to, Rewriter& rewriter) {
  for (Value* value : slot.writes) {
    const Interval range = rewriter.intervals().of(*value);
    const Value& back = retype_behind_cast(rewriter, *value, to);
    if (range.is_whole) rewriter.intervals().learn(*value, range);
    rewriter.enqueue_users(back, false);
  }
  for (const Use& use : slot.reads) {
    rewriter.insert_before(*use.node);
    use.node->set_input(use.index, &rewriter.cast(use.node->input(use.index), to));
    if (use.node->op == Op::kReturn) declare_elem(use.node->graph().output_infos[use.index], to);
  }
  return rewriter.changed_in_place(control);
}

// A subgraph's signature changes with its node.
Outcome retype_signature(Node& control, Rewriter& rewriter) {
  if (!has_refused_type(control, rewriter) || control.graph().root().function != nullptr) return declined();
  for (const Slot& slot : slots_of(control)) {
    Values operands = slot.writes;
    for (const Use& use : slot.reads) operands.push_back(&use.node->input(use.index));
    const auto is_plain = [&](const Value* value) {
      return value->type.is_tensor() && !value->is_pinned && value->elem() == operands[0]->elem();
    };
    if (slot.writes.empty() || !std::ranges::all_of(operands, is_plain)) continue;
    const ElemType from = operands[0]->elem();
    if (target_takes(control, operands, from, rewriter.legality())) continue;
    for (const bool trusts : {false, true}) {
      for (const ElemType to : {kUint8, kInt32, kInt64, kFloat}) {
        const bool fits = holds_all_of(to, from) || std::ranges::all_of(slot.writes, [&](const Value* value) {
                            return rewriter.intervals().of(*value).fits(to);
                          });
        if (!is_stand_in(to, from) || !(fits || (trusts && rewriter.options().approximate)) ||
            !target_takes(control, operands, to, rewriter.legality()))
          continue;
        if (!fits)
          rewriter.statistics().note_approximation(control.op_type, cat("its ", from, " values are taken to fit ", to),
                                                   0);
        return retype_slot(control, slot, to, rewriter);
      }
    }
  }
  return declined();
}

}  // namespace

const Pass& element_types_pass() {
  static const Pass kPass{"element-types",
                          "Compute in a type that the target has, where the values are proven to fit",
                          {{"skip-round-trip", {Op::Cast}, skip_round_trip},
                           {"retype-signature", {Op::If, Op::Loop, Op::Scan}, retype_signature},
                           {"", {}, retype}},
                          Pass::Stage::kLegalize,
                          {cast_all_early, {"cast-early"}},
                          kRetypes};
  return kPass;
}

}  // namespace tensoropt
