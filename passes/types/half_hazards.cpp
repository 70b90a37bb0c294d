// Finds the values that half cannot hold, and follows each to the node that brings it back into range.
#include <algorithm>
#include <ranges>
#include <set>

#include "ir/converted.h"
#include "ir/node_queries.h"
#include "passes/rewrite/intervals.h"
#include "passes/types/half_plan.h"

namespace tensoropt {
namespace {

constexpr double kLargestHalf = 65504;
// Below it, a backend may flush to 0.
constexpr double kLeastNormalHalf = 0x1p-14;
// Masks start here, and other inputs may give several times what a run has shown.
constexpr double kNearTheTop = 1e4;
constexpr double kExactCounts = 2048;
constexpr double kLongSum = 1024;

bool has_weights(const Node& node) {
  return is_among(node.op, {Op::Conv, Op::ConvTranspose, Op::DeformConv, Op::MatMul, Op::Gemm, Op::Einsum, Op::LSTM,
                            Op::GRU, Op::RNN, Op::Attention, Op::kUnknown});
}

std::optional<double> uniform(const Value* value) {
  return value != nullptr && value->constant() != nullptr ? value->constant()->uniform_value() : std::nullopt;
}

struct Hazard {
  // In the order in which they outweigh each other.
  enum Kind : uint8_t { kNone, kSmall, kCount, kLarge, kMask };
  Kind kind = kNone;
  std::string_view reason;
};

class Hazards {
 public:
  Hazards(HalfPlan& plan, Builder& builder, const std::map<std::string, double>& observed)
      : plan_(plan), builder_(builder), observed_(observed) {}

  std::unordered_set<const Value*> run() {
    for (size_t i = 0; i < plan_.units.size(); ++i) pending_.insert(i);
    while (!pending_.empty()) visit(plan_.units[pending_.extract(pending_.begin()).value()]);
    for (const auto& [value, hazard] : hazards_) {
      if (hazard.kind != Hazard::kNone) unfit_.insert(value);
    }
    keep_what_needs_every_digit();
    return std::move(unfit_);
  }

 private:
  std::optional<double> seen(const Value& value) const {
    const auto found = observed_.find(value.name);
    return found != observed_.end() ? std::optional(found->second) : std::nullopt;
  }

  static Hazard of_constant(const Tensor& tensor) {
    constexpr int64_t kWeights = 1024;
    const double largest = tensor.elem == ElemType::kFloat ? largest_magnitude(tensor) : 1;
    if (largest > kLargestHalf || (largest >= kNearTheTop && tensor.count() < kWeights))
      return {Hazard::kMask, "a mask, or another constant near or past the top of float16"};
    return largest > 0 && largest < kLeastNormalHalf ? Hazard{Hazard::kSmall, "a constant that would vanish"}
                                                     : Hazard();
  }

  // Whether the value is only added to far larger ones, so that losing it changes nothing.
  bool is_negligible(const Value& value, int depth = 0) const {
    constexpr int kDeepest = 4;
    constexpr double kFarLarger = 1000;
    const auto own = seen(value);
    return own && depth < kDeepest &&
           std::ranges::all_of(
               value.uses(),
               [&](const Use& use) {
                 if (use.node->op == Op::Shape) return true;
                 const bool adds = is_among(use.node->op, {Op::Add, Op::Sub, Op::Sum});
                 if (!adds && !only_moves_elements(*use.node) && use.node->op != Op::Mul) return false;
                 const double result = seen(use.node->output()).value_or(0);
                 return adds && result >= kFarLarger * *own
                            ? result >= kFarLarger * kLeastNormalHalf
                            : result < kFarLarger * *own && is_negligible(use.node->output(), depth + 1);
               });
  }

  Hazard as_observed(const Value& value) const {
    const double largest = seen(value).value_or(0);
    if (largest >= kNearTheTop) return {Hazard::kLarge, "a run showed values near or past the top of float16"};
    constexpr double kFewDigitsLeft = 4 * kLeastNormalHalf;
    if (largest > 0 && largest < kFewDigitsLeft && !is_negligible(value))
      return {Hazard::kSmall, "a run showed values that would vanish"};
    return {};
  }

  Hazard of(const Value& value) {
    const auto [entry, is_new] = hazards_.try_emplace(&value);
    if (is_new && value.data) entry->second = of_constant(*value.data);
    if (is_new && !value.data && value.producer() == nullptr) entry->second = as_observed(value);
    return entry->second;
  }

  double terms_of(const Node& node) {
    const Value& x = node.input(0);
    const auto axes = x.has_shape() && node.op != Op::CumSum ? reduced_axes(node, x.rank()) : std::nullopt;
    if (!axes) return HUGE_VAL;
    Dim count = 1;
    for (const int64_t axis : listed_axes(*axes)) count = count * x.shape()[static_cast<size_t>(axis)];
    return static_cast<double>(bounds(resolve(count)).high);
  }

  // What the node makes of operands that are all in range.
  Hazard born_in(const Node& node) {
    constexpr Hazard kPower{Hazard::kLarge, "a square, a power or a norm may overflow"};
    constexpr double kShortSum = 64;
    constexpr double kHighestExponent = 9;
    switch (node.op) {
      case Op::Mul: return node.inputs()[0] == node.inputs()[1] ? kPower : Hazard();
      case Op::Pow: {
        const double exponent = uniform(node.inputs()[1]).value_or(2);
        return exponent > 1 || exponent < -1 ? kPower : Hazard();
      }
      case Op::ReduceSumSquare:
      case Op::ReduceProd: return kPower;
      case Op::Exp: return builder_.intervals().of(node.input(0)).high > kHighestExponent ? kPower : Hazard();
      case Op::Sinh:
      case Op::Cosh: return kPower;
      case Op::ReduceSum:
      case Op::ReduceL1:
      case Op::CumSum: return terms_of(node) > kShortSum ? Hazard{Hazard::kLarge, "a long sum may overflow"} : Hazard();
      case Op::ConstantOfShape:
        return node.tensor_attr("value") != nullptr ? of_constant(*node.tensor_attr("value")) : Hazard();
      case Op::Pad:
        return std::abs(node.float_attr("value", 0)) >= kNearTheTop
                   ? Hazard{Hazard::kMask, "a mask, or another constant near or past the top of float16"}
                   : Hazard();
      case Op::Range:
      case Op::Cast: return counts(node) ? Hazard{Hazard::kCount, "a count or a position may pass 2048"} : Hazard();
      default: return {};
    }
  }

  bool counts(const Node& node) {
    if (node.op == Op::Cast && !is_integer(node.input(0).elem())) return false;
    if (builder_.intervals().of(node.output()).magnitude() <= kExactCounts) return false;
    // A run shows the range of a mask, but not that of a size.
    const Value* source = &node.input(0);
    while (source->producer() != nullptr && only_moves_elements(*source->producer()))
      source = &source->producer()->input(0);
    return !source->is_input || seen(node.output()).value_or(HUGE_VAL) > kExactCounts;
  }

  // Its results are in range, but not what it computes on the way.
  std::string_view inner_hazard(const Node& node) {
    if (is_among(node.op, {Op::ReduceL2, Op::LpNormalization, Op::InstanceNormalization, Op::MeanVarianceNormalization,
                           Op::LpPool, Op::GlobalLpPool, Op::LRN, Op::ReduceLogSumExp, Op::Det}) ||
        (node.op != Op::kUnknown && node.op_type.ends_with("Normalization") && node.op != Op::BatchNormalization &&
         node.int_attr("stash_type", node.schema->attribute("stash_type") != nullptr ? 1 : 0) != 1))
      return "a square, a power or a norm may overflow";
    if (node.op == Op::ReduceMean && terms_of(node) > kLongSum) return "a long sum may overflow";
    if (node.op == Op::BatchNormalization && builder_.intervals().of(node.input(4)).low < kLeastNormalHalf)
      return "a constant that would vanish";
    return is_among(node.op, {Op::RoiAlign, Op::MaxRoiPool, Op::AffineGrid, Op::DFT, Op::STFT})
               ? "it computes positions or angles"
               : "";
  }

  // What becomes of the worst hazard among the operands.
  Hazard passed_on(const Node& node, Hazard worst) {
    const auto kind = [&](size_t i) {
      return node.optional_input(i) != nullptr ? of(node.input(i)).kind : Hazard::kNone;
    };
    const auto is_computed = [&](size_t i) { return node.input(i).constant() == nullptr; };
    const Hazard inverse{Hazard::kSmall, worst.reason};
    if (has_weights(node) || node.op_type.ends_with("Normalization") ||
        is_among(node.op, {Op::Softmax, Op::Hardmax, Op::Sigmoid, Op::HardSigmoid, Op::Tanh, Op::Softsign, Op::Erf,
                           Op::Sign, Op::Sin, Op::Cos, Op::Atan, Op::Log}))
      return {};
    switch (node.op) {
      case Op::Reciprocal: return inverse;
      case Op::Pow: return uniform(node.inputs()[1]).value_or(1) < 0 ? inverse : worst;
      case Op::Div: return kind(1) == Hazard::kNone || !is_computed(1) ? worst : (is_computed(0) ? Hazard() : inverse);
      case Op::Mul:
        for (const size_t i : {0, 1}) {
          if (kind(i) == Hazard::kSmall && is_computed(1 - i) && (is_computed(i) || kind(1 - i) > Hazard::kSmall))
            return {};
        }
        return worst;
      case Op::Add:
      case Op::Sub:
        return worst.kind == Hazard::kSmall && kind(0) != kind(1) && is_computed(0) && is_computed(1) ? Hazard()
                                                                                                      : worst;
      case Op::Clip:
      case Op::Min:
      case Op::Max: {
        if (builder_.intervals().of(node.output()).magnitude() < kNearTheTop)
          return kind(1) == Hazard::kSmall ? of(node.input(1)) : Hazard();
        const bool is_far_bound = worst.kind == Hazard::kMask && node.inputs().size() > 1 && is_computed(0) &&
                                  !is_computed(node.inputs().size() - 1);
        return is_far_bound && kind(1) != Hazard::kSmall ? of(node.input(0)) : worst;
      }
      default: return worst;
    }
  }

  // Weights are worth halving where a run shows that a suspicion was none.
  bool is_cleared(const Value& operand, const Hazard& hazard, const Node& node) const {
    if (!has_weights(node) && node.op != Op::BatchNormalization) return false;
    if (operand.data)
      return hazard.kind == Hazard::kSmall &&
             (is_negligible(node.output()) || (operand.data->dims.size() == 1 && node.op != Op::BatchNormalization));
    return hazard.kind != Hazard::kMask && seen(operand) && as_observed(operand).kind == Hazard::kNone;
  }

  void visit(HalfUnit& unit) {
    Hazard worst;
    for (const Use& use : unit.reads) {
      const Value& operand = use.node->input(use.index);
      const Hazard hazard = of(operand);
      if (hazard.kind > worst.kind && !is_cleared(operand, hazard, *unit.node)) worst = hazard;
    }
    const bool is_plain = unit.node != nullptr && unit.node->subgraphs.empty();
    if (is_plain && unit.node->op == Op::Cast && is_float(unit.node->input(0).elem())) worst = of(unit.node->input(0));
    const auto keep = [&](std::string_view reason) {
      if (unit.is_half()) unit.reason = reason;
    };
    keep(worst.reason);
    if (is_plain) keep(inner_hazard(*unit.node));
    for (const Value* value : unit.writes) {
      Hazard result = is_plain && worst.kind != Hazard::kNone ? passed_on(*unit.node, worst) : worst;
      if (const Hazard born = is_plain ? born_in(*unit.node) : of(*value); born.kind > result.kind) result = born;
      if (result.kind == Hazard::kSmall && is_negligible(*value)) result = {};
      if (result.kind == Hazard::kNone) result = as_observed(*value);
      keep(result.reason);
      if (result.kind <= of(*value).kind) continue;
      hazards_[value] = result;
      for (const Use& use : value->uses()) {
        const HalfUnit* reader = use.node->op == Op::Cast ? plan_.writer(use.node->output()) : plan_.reader(use);
        if (reader != nullptr) pending_.insert(static_cast<size_t>(reader - plan_.units.data()));
      }
    }
  }

  // An angle, or a number that is rounded to a size, is kept from its sources on, as far as a layer with weights.
  void keep_what_needs_every_digit() {
    constexpr int64_t kWeights = 4096;
    Values pending = plan_.parameters;
    for_each_node(builder_.model().graph, [&](const Node& node) {
      const bool truncates = node.op == Op::Cast && is_integer(node.output().elem());
      if (truncates ||
          is_among(node.op, {Op::Sin, Op::Cos, Op::Tan, Op::Floor, Op::Ceil, Op::Round, Op::Mod, Op::Range}))
        pending.insert(pending.end(), node.inputs().begin(), node.inputs().end());
    });
    std::unordered_set<const Value*> visited;
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (value->elem() != ElemType::kFloat || !visited.insert(value).second) continue;
      unfit_.insert(value);
      const auto keep = [](HalfUnit* unit) {
        if (unit != nullptr && unit->is_half()) unit->reason = "it computes positions or angles";
      };
      for (const Use& use : value->uses()) {
        if (jumps(*use.node) && use.node->op != Op::kReturn && use.node->op != Op::kUnknown) keep(plan_.reader(use));
      }
      HalfUnit* unit = plan_.writer(*value);
      const auto is_weight = [](const Use& use) {
        return use.node->input(use.index).data && use.node->input(use.index).data->count() >= kWeights;
      };
      if (unit == nullptr ||
          (unit->node != nullptr && has_weights(*unit->node) && std::ranges::any_of(unit->reads, is_weight)))
        continue;
      keep(unit);
      for (const Use& use : unit->reads) pending.push_back(&use.node->input(use.index));
    }
  }

  HalfPlan& plan_;
  Builder& builder_;
  const std::map<std::string, double>& observed_;
  std::unordered_map<const Value*, Hazard> hazards_;
  std::unordered_set<const Value*> unfit_;
  // Units to visit, the earliest first. A loop brings a hazard back to earlier ones.
  std::set<size_t> pending_;
};

}  // namespace

std::unordered_set<const Value*> keep_hazards_in_float(HalfPlan& plan, Builder& builder,
                                                       const std::map<std::string, double>& observed) {
  return Hazards(plan, builder, observed).run();
}

}  // namespace tensoropt
