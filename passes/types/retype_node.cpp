#include "passes/types/retype_node.h"

#include <algorithm>
#include <map>

#include "ir/converted.h"
#include "ir/node_queries.h"
#include "passes/rewrite/intervals.h"
#include "passes/types/edits.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using enum ElemType;

bool compares(Op op) { return is_among(op, {Op::Equal, Op::Less, Op::LessOrEqual, Op::Greater, Op::GreaterOrEqual}); }
bool bounds(Op op) { return is_among(op, {Op::Min, Op::Max, Op::Clip}); }
bool reads_only_sizes(Op op) { return op == Op::Shape || op == Op::Size; }
bool picks_elements(const Node& node) {
  return only_moves_elements(node) || compares(node.op) || bounds(node.op) ||
         is_among(node.op,
                  {Op::ArgMax, Op::ArgMin, Op::TopK, Op::NonZero, Op::Unique, Op::MaxPool, Op::IsNaN, Op::IsInf});
}
// Their low bits depend on the operands' low bits alone.
bool is_modular(Op op) {
  return is_among(op, {Op::Add, Op::Sub, Op::Mul, Op::Neg, Op::MatMul, Op::CumSum, Op::ReduceSum, Op::ReduceProd,
                       Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor, Op::BitwiseNot});
}

// The operands that share a type parameter.
struct TypeGroup {
  ElemType from = kUndefined;
  uint32_t choices = 0;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  Values values;
};

std::vector<TypeGroup> refused_groups(const Node& node, const Legality& legality) {
  std::vector<TypeGroup> groups;
  // Their types are their meaning.
  if (node.op == Op::kUnknown || !node.subgraphs.empty() || has_references(node) ||
      is_among(node.op, {Op::Cast, Op::CastLike, Op::BitCast}) ||
      (has_trait(node.op, kRandom) && node.op != Op::Dropout))
    return groups;
  std::vector<std::string_view> seen;
  for (const Violation& violation : legality.violations(node)) {
    if (violation.kind != Violation::kElementType || !is_number(violation.value->elem())) continue;
    const auto [index, is_output] = violation.operand;
    const OperandSchema& refused = *(is_output ? node.schema->output(index) : node.schema->input(index));
    if (std::ranges::count(seen, refused.type_parameter) > 0) continue;
    seen.push_back(refused.type_parameter);
    TypeGroup& group = groups.emplace_back(violation.value->elem(), refused.tensor_types);
    for (const bool side : {false, true}) {
      const Values& operands = side ? node.outputs() : node.inputs();
      for (size_t i = 0; i < operands.size(); ++i) {
        if (operands[i] == nullptr ||
            (side ? node.schema->output(i) : node.schema->input(i))->type_parameter != refused.type_parameter)
          continue;
        (side ? group.outputs : group.inputs).push_back(i);
        group.values.push_back(operands[i]);
      }
    }
    const auto has_container = [](const Value* value) { return value != nullptr && !value->type.is_tensor(); };
    if (std::ranges::any_of(node.inputs(), has_container) || std::ranges::any_of(node.outputs(), has_container))
      groups.pop_back();
  }
  return groups;
}

// Most models are tried in ONNX Runtime, so none may lose its kernel there.
bool loses_its_kernel(const Node& node, const Node& made) {
  thread_local std::map<std::string, bool> known;
  const auto lacks = [](const Node& each) {
    std::string key = cat(each.op_type, each.version());
    for (const Value* input : each.inputs()) key += cat(' ', input != nullptr ? input->elem() : kUndefined);
    const auto [entry, is_new] = known.try_emplace(key);
    if (is_new) entry->second = lacks_kernel(each, each.version());
    return entry->second;
  };
  return !has_trait(node.op, kReshaping) && lacks(made) && !lacks(node);
}

bool came_from_float(const Value& value, Builder& b) {
  if (const Tensor* tensor = value.constant())
    return converted(converted(*tensor, kFloat), tensor->elem).same_value(*tensor);
  const Node* cast = value.producer();
  return (cast != nullptr && cast->op == Op::Cast && holds_all_of(kFloat, cast->input(0).elem())) ||
         b.intervals().of(value).fits(kFloat);
}

// A Cast would turn "to the end" into -1. In a Slice, ONNX Runtime reads the two largest ints apart from their
// neighbours.
Value& saturated(Builder& b, const Tensor& tensor, ElemType to, bool is_for_slice) {
  Ints numbers = tensor.ints();
  for (int64_t& number : numbers) {
    const bool is_sentinel = number == INT32_MAX || number >= INT64_MAX / 4;
    number = is_for_slice ? std::clamp<int64_t>(number, -INT32_MAX, is_sentinel ? INT32_MAX : INT32_MAX - 1)
                          : std::clamp<int64_t>(number, INT32_MIN, INT32_MAX);
  }
  return b.constant(Tensor::from_ints(to, tensor.dims, numbers));
}

class Retyping {
 public:
  Retyping(const Node& node, Builder& b, bool trusts)
      : node_(node), b_(b), trusts_(trusts), inputs_(node.inputs()), attributes_(node.attributes) {}

  // False if the schema or the target leaves no room for that type. Throws Refusal if the values may not fit.
  bool add(const TypeGroup& group, ElemType to) {
    if (!is_stand_in(to, group.from) || (group.choices & type_bit(to)) == 0 ||
        !target_takes(node_, group.values, to, b_.legality()))
      return false;
    // The type of a quantized value sets its range, and that of a scale how it rounds.
    if (has_trait(node_.op, kQuantization) && !is_half(group.from)) return false;
    const bool has_result = std::ranges::count(group.outputs, 0) > 0;
    // The schemas allow more, but ONNX's own inference and function bodies work in these types alone.
    if (!has_result && is_among(node_.op, {Op::Pad, Op::CenterCropPad}) && to != kInt64) return false;
    if (node_.op == Op::MeanVarianceNormalization && to != kFloat) return false;
    // ONNX Runtime seems to have these in double, and fails when it loads or runs them.
    if (is_among(node_.op, {Op::GRU, Op::LSTM, Op::RNN, Op::Attention}) && to == kDouble) return false;
    if (is_float(group.from)) prove_floats(group, to);
    if (!is_float(group.from)) prove_integers(group, to, has_result);
    for (const size_t i : group.inputs) inputs_[i] = &operand(i, to);
    if (has_result && group.inputs.empty()) attributes_ = with_result_type(node_, group.from, to);
    for (const size_t i : group.outputs) results_[i] = to;
    if (has_result && node_.op == Op::Clip && is_float(group.from) && node_.version() >= 11)
      state_bounds(group.from, to);
    return true;
  }

  Spelled emit() {
    const bool counts_in_floats = results_.contains(0) && is_float(results_[0]) && !is_float(node_.output().elem());
    if (counts_in_floats && node_.op == Op::Div) return restored(0, truncated_quotient());
    if (counts_in_floats && node_.op == Op::Mod) attributes_ = {Attribute::of_int("fmod", 1)};
    Node& made = b_.insert_like(node_, inputs_, attributes_);
    if (loses_its_kernel(node_, made)) throw Refusal("ONNX Runtime has no kernel for it in that type");
    Spelled results = made.outputs();
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] == nullptr) continue;
      if (results[i]->elem() != (results_.contains(i) ? results_[i] : node_.output(i).elem()))
        throw Refusal("its result would have another type");
      if (results_.contains(i)) results[i] = &restored(i, *results[i]);
    }
    // The repair of such a Cast would be this very reshape again.
    const auto is_refused_scalar = [&](const Value* value) {
      return value != nullptr && value->id() > newest_ && value->producer() != nullptr &&
             value->producer()->op == Op::Cast &&
             (b_.legality().violated(*value->producer()) & (Violation::kScalar | Violation::kRank)) != 0;
    };
    if (has_trait(node_.op, kReshaping) && (is_refused_scalar(inputs_[0]) || is_refused_scalar(results[0])))
      throw Refusal("the target takes no Cast at that rank");
    return results;
  }

 private:
  Interval range_of(size_t input) const { return b_.intervals().of(node_.input(input)); }

  void lacks_proof(const Value& value, ElemType to) const {
    if (!trusts_ || value.constant() != nullptr) throw Refusal(misfit_text(value, b_, to));
    b_.approximate(cat("its ", value.elem(), " values are taken to fit ", to));
  }

  void prove_floats(const TypeGroup& group, ElemType to) const {
    if (holds_all_of(to, group.from) || reads_only_sizes(node_.op)) return;
    const bool is_exact = picks_elements(node_) ||
                          is_among(node_.op, {Op::Neg, Op::Abs, Op::Relu, Op::Floor, Op::Ceil, Op::Round, Op::Sign});
    const auto is_float_already = [&](size_t i) { return came_from_float(node_.input(i), b_); };
    const auto has_same_fill = [&] { return node_.op == Op::ConstantOfShape && came_from_float(node_.output(), b_); };
    if ((is_exact && std::ranges::all_of(group.inputs, is_float_already)) || has_same_fill()) return;
    if (!trusts_) throw Refusal("float holds fewer digits than double");
    for (const size_t i : group.inputs) {
      const Tensor* constant = node_.input(i).constant();
      const auto overflows = [](double x) { return std::isfinite(x) && std::abs(x) > largest_finite(kFloat); };
      if (constant != nullptr && !bounds(node_.op) && std::ranges::any_of(constant->doubles(), overflows))
        throw Refusal(cat(quote(node_.input(i).name), " is past the range of float"));
    }
    b_.approximate("it computes in float, with 7 digits for the 16 of double");
  }

  bool saturates(size_t input, ElemType to) const {
    if (to != kInt32 || node_.input(input).elem() != kInt64 || node_.input(input).constant() == nullptr) return false;
    return node_.op == Op::Slice ? input > 0
                                 : bounds(node_.op) && (trusts_ || b_.intervals().unwrapped(node_).fits(to));
  }

  // Rounding keeps the order, and so the outcome against a number that it leaves alone, with both its neighbours.
  bool is_decided_by_order(const TypeGroup& group, ElemType to) const {
    const auto is_inner = [&](const Interval& range) { return (range + Interval::whole(-1, 1)).fits(to); };
    if (!is_float(to)) return false;
    if (compares(node_.op)) return std::ranges::any_of(group.inputs, [&](size_t i) { return is_inner(range_of(i)); });
    return node_.op == Op::NonZero ||
           ((bounds(node_.op) || node_.op == Op::Sign) && is_inner(b_.intervals().unwrapped(node_)));
  }

  void prove_integers(const TypeGroup& group, ElemType to, bool has_result) {
    if (reads_only_sizes(node_.op) || is_decided_by_order(group, to)) return;
    const bool is_index =
        !has_result && is_among(node_.op, {Op::Gather, Op::GatherElements, Op::Scatter, Op::ScatterElements});
    const bool is_axis = !has_result && is_among(node_.op, {Op::CumSum, Op::CumProd, Op::Pad, Op::DFT});
    if (!has_result && !is_index && !is_axis && !picks_elements(node_) && node_.op != Op::Pow)
      throw Refusal("it is not known to mean the same in another type");
    for (const size_t i : group.inputs) {
      if (!is_index && !is_axis && !holds_all_of(to, group.from) && !saturates(i, to) && !range_of(i).fits(to))
        lacks_proof(node_.input(i), to);
    }
    if (!has_result || picks_elements(node_)) return;
    const Interval exact = b_.intervals().unwrapped(node_);
    const bool wraps_alike =
        is_modular(node_.op) && is_integer(to) && group.from != kBool && bit_width(to) > bit_width(group.from);
    const bool is_extreme = node_.op == Op::ReduceMax || node_.op == Op::ReduceMin;
    if (!exact.is_whole && !wraps_alike && !is_extreme && !(trusts_ && is_modular(node_.op)))
      throw Refusal("it is not known to mean the same in another type");
    // Operands of 32 bits cannot make 64 wrap, so what is known of the result is true of the exact one.
    const bool is_known =
        group.from == kInt64 && has_trait(node_.op, kElementwise) && b_.intervals().of(node_.output()).fits(to);
    if (!exact.fits(to) && !is_known && !wraps_alike && !(is_extreme && group.from == kBool && to == kUint8))
      lacks_proof(node_.output(), to);
    const bool may_wrap = !exact.lies_in(Interval::of_type(group.from)) && !is_extreme;
    wraps_ = may_wrap && exact.fits(to) &&
             (bit_width(group.from) < 32 || (is_float(to) && bit_width(group.from) == 32) ||
              exact.low < Interval::of_type(group.from).low);
    if (wraps_ && bit_width(group.from) >= 32) {
      if (is_float(to) || bit_width(group.from) == 64) throw Refusal("its result may wrap");
      wraps_ = false;
    }
    if (is_float(to) && node_.op == Op::Mod && node_.int_attr("fmod") == 0 &&
        (range_of(0).low < 0 || range_of(1).low < 0))
      throw Refusal("an operand may be negative");
    if (is_float(to) && node_.op == Op::Div && !(range_of(0) * Interval::whole(8, 8)).fits(to))
      lacks_proof(node_.input(0), to);
    stays_unwrapped_ = may_wrap && !wraps_ && is_integer(to) && bit_width(to) > bit_width(group.from);
  }

  Value& operand(size_t index, ElemType to) {
    Value& value = node_.input(index);
    const Node* cast = value.producer();
    if (cast != nullptr && cast->op == Op::Cast && !cast->is_kept && cast->input(0).elem() == to &&
        !is_float(value.elem()) && b_.intervals().of(cast->input(0)).fits(value.elem()))
      return cast->input(0);
    return saturates(index, to) && !range_of(index).fits(to)
               ? saturated(b_, *value.constant(), to, node_.op == Op::Slice)
               : in_type(b_, value, to);
  }

  // With none, the bound is the type's own largest number.
  void state_bounds(ElemType from, ElemType to) {
    inputs_.resize(3);
    const double largest = std::min(largest_finite(from), largest_finite(to));
    if (inputs_[1] == nullptr) inputs_[1] = &b_.scalar(to, -largest);
    if (inputs_[2] == nullptr) inputs_[2] = &b_.scalar(to, largest);
  }

  // The half keeps an exact quotient clear of the step, even where a backend multiplies by the reciprocal.
  Value& truncated_quotient() {
    Value& a = *inputs_[0];
    Value& divisor = *inputs_[1];
    if (range_of(0).low >= 0 && range_of(1).low >= 0) return b_.floor(b_.div(b_.add(a, 0.5), divisor));
    Value& quotient = b_.floor(b_.div(b_.add(b_.abs(a), 0.5), b_.abs(divisor)));
    return b_.mul(quotient, b_.emit(Op::Sign, {&b_.mul(a, divisor)}));
  }

  Value& wrapped(Value& exact, ElemType from) {
    const Interval range = Interval::of_type(from);
    const double span = range.high - range.low + 1;
    Value& shifted = range.low < 0 ? b_.sub(exact, range.low) : exact;
    if (is_float(exact.elem())) return b_.sub(exact, b_.mul(b_.floor(b_.mul(shifted, 1 / span)), span));
    Value& rest = b_.binary(Op::Mod, shifted, span);
    return range.low < 0 ? b_.add(rest, range.low) : rest;
  }

  Value& restored(size_t output, Value& result) {
    const Value& old = node_.output(output);
    Value& held = wraps_ ? wrapped(result, old.elem()) : result;
    if (!is_float(old.elem()) && !stays_unwrapped_ && node_.op != Op::ReduceMin) {
      const bool is_taken_to_fit = trusts_ && held.elem() == kFloat;
      b_.intervals().learn(
          held, meet(b_.intervals().of(old), is_taken_to_fit ? Interval::whole(-0x1p24, 0x1p24) : Interval()));
    }
    Value& back = b_.cast(held, old.elem());
    if (is_half(old.elem())) b_.intervals().needless_roundings.insert(back.id());
    return back;
  }

  const Node& node_;
  Builder& b_;
  bool trusts_;
  Values inputs_;
  Attributes attributes_;
  std::map<size_t, ElemType> results_;
  uint64_t newest_ = Value::newest_id();
  bool wraps_ = false;
  bool stays_unwrapped_ = false;
};

}  // namespace

bool is_stand_in(ElemType to, ElemType from) {
  if (to == from || !is_number(from)) return false;
  if (is_float(from)) return to == kFloat || (to == kDouble && from == kFloat);
  return to != kUint8 || from == kBool;
}

std::string misfit_text(const Value& value, Builder& builder, ElemType to) {
  const Interval range = builder.intervals().of(value);
  const std::string name = value.name.empty() ? "a value" : quote(value.name);
  if (range == Interval::of_type(value.elem()))
    return cat("nothing bounds ", name, ", and ", to, " does not hold every ", value.elem());
  return cat(name, " may be ", range, ", which ", to, " does not hold");
}

Spelled retype_node(const Node& node, Builder& builder, ElemType to) {
  Retyping retyping(node, builder, false);
  std::optional<Refusal> refusal;
  bool has_changed = false;
  for (const TypeGroup& group : refused_groups(node, builder.legality())) {
    try {
      has_changed |= retyping.add(group, to);
    } catch (const Refusal& why) {
      refusal = why;
    }
  }
  if (refusal && !has_changed) throw Refusal(*refusal);
  return has_changed ? retyping.emit() : Spelled();
}

Spelled retype_without_proof(const Node& node, Builder& builder) {
  std::optional<Refusal> refusal;
  const std::vector<TypeGroup> groups = refused_groups(node, builder.legality());
  for (const ElemType to : {kInt32, kFloat}) {
    try {
      builder.draft().caveats.clear();
      Retyping retyping(node, builder, true);
      bool has_changed = false;
      for (const TypeGroup& group : groups) has_changed |= retyping.add(group, to);
      if (has_changed && !builder.draft().caveats.empty()) return retyping.emit();
    } catch (const Refusal& why) {
      refusal = refusal.value_or(why);
    }
  }
  if (refusal) throw Refusal(*refusal);
  return {};
}

}  // namespace tensoropt
