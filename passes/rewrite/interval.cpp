#include "passes/rewrite/interval.h"

#include <absl/strings/str_format.h>

#include "ir/node_queries.h"

namespace tensoropt {
namespace {

constexpr Interval kZero{0, 0, true};

// Up to this, a float type holds every whole number.
double exact_limit(ElemType elem) {
  if (is_half(elem)) return elem == ElemType::kFloat16 ? 0x1p11 : 0x1p8;
  return elem == ElemType::kFloat ? 0x1p24 : 0x1p52;
}

Interval absolute(const Interval& x) { return {std::max({x.low, -x.high, 0.0}), x.magnitude(), x.is_whole}; }

Interval extreme(const Interval& a, const Interval& b, bool is_max) {
  const auto pick = [&](double x, double y) { return is_max ? std::max(x, y) : std::min(x, y); };
  return {pick(a.low, b.low), pick(a.high, b.high), a.is_whole && b.is_whole};
}

Interval rounded(const Interval& x, double (*round)(double)) { return Interval::whole(round(x.low), round(x.high)); }

Interval quotient(const Interval& a, const Interval& b, bool truncates) {
  if (b.low <= 0 && b.high >= 0) return truncates ? Interval::whole(-a.magnitude(), a.magnitude()) : Interval();
  const auto [low, high] = std::minmax({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
  return truncates ? rounded({low, high}, std::trunc) : Interval{low, high};
}

Interval remainder(const Node& mod, const Interval& a, const Interval& b) {
  if (!a.is_whole || !b.is_whole || (is_float(mod.output().elem()) && b.low <= 0 && b.high >= 0)) return {};
  const double most = std::max(b.magnitude() - 1, 0.0);
  const Interval& signed_as = mod.int_attr("fmod") != 0 ? a : b;
  const bool stays = a.low >= 0 && b.low >= 0;
  return Interval::whole(signed_as.low < 0 ? -most : 0,
                         signed_as.high > 0 ? (stays ? std::min(most, a.high) : most) : 0);
}

Interval bitwise(Op op, const Interval& a, const Interval& b) {
  if (op == Op::BitwiseAnd && (a.low >= 0 || b.low >= 0))
    return Interval::whole(0, std::min(a.low >= 0 ? a.high : HUGE_VAL, b.low >= 0 ? b.high : HUGE_VAL));
  const double power = std::exp2(std::ceil(std::log2(std::max({a.high + 1, b.high + 1, -a.low, -b.low, 1.0}))));
  return Interval::whole(a.low >= 0 && b.low >= 0 ? 0 : -power, power - 1);
}

Interval cast(const Interval& x, ElemType from, ElemType to) {
  if (!is_number(from) || to == ElemType::kBool) return {};
  return is_float(from) && is_integer(to) ? rounded(x, std::trunc) : x;
}

Interval axis_size(const Value& value, int64_t axis, const IntervalContext& context) {
  const auto index = value.has_shape() ? normalize_axis(axis, value.rank()) : std::nullopt;
  return context.size(index ? value.shape()[*index] : Dim::unknown());
}

Interval count_of(const Value& value, const IntervalContext& context) {
  return context.size(value.has_shape() ? element_count(value.shape()) : Dim::unknown());
}

Interval largest_dim(const Value& value, const IntervalContext& context) {
  Interval all = kZero;
  for (const Dim dim : value.type.shape.value_or(Shape{Dim::unknown()})) all = hull(all, context.size(dim));
  return all;
}

Interval index_below(const Interval& size) { return Interval::whole(0, std::max(size.high - 1, 0.0)); }

Interval reduced_count(const Node& node, const IntervalContext& context) {
  const Value& x = node.input(0);
  const auto axes = x.has_shape() ? reduced_axes(node, x.rank()) : std::nullopt;
  if (!axes) return hull(count_of(x, context), Interval::whole(0, largest_dim(x, context).high + 1));
  Dim count = 1;
  for (const int64_t axis : listed_axes(*axes)) count = count * x.shape()[static_cast<size_t>(axis)];
  return context.size(count);
}

// It holds the partial sums too.
Interval sum_of(const Interval& term, const Interval& count) { return hull(term, kZero) * hull(count, kZero); }

Interval moved(const Node& node, const IntervalContext& context) {
  std::optional<Interval> all;
  if (node.op == Op::Pad || node.op == Op::Trilu || node.op == Op::CenterCropPad) all = kZero;
  if (const double fill = node.float_attr("value", 0); node.op == Op::Pad && fill != 0) return {};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] == nullptr || node.schema->input(i)->type_parameter != node.schema->outputs[0].type_parameter)
      continue;
    all = hull(all.value_or(context.of(node.input(i))), context.of(node.input(i)));
  }
  return all.value_or(Interval());
}

Interval of_reduction(const Node& node, const Interval& x, const IntervalContext& context) {
  const Interval count = reduced_count(node, context);
  switch (node.op) {
    case Op::ArgMax:
    case Op::ArgMin: return index_below(count);
    // Of no elements, they give the type's own extreme.
    case Op::ReduceMax:
    case Op::ReduceMin: return count.low >= 1 ? x : Interval();
    case Op::ReduceSum: return sum_of(x, count);
    case Op::ReduceL1: return sum_of(absolute(x), count);
    case Op::ReduceSumSquare: return sum_of(absolute(x) * absolute(x), count);
    case Op::ReduceProd: {
      const double most = std::pow(std::max(x.magnitude(), 1.0), count.high);
      return {x.low >= 0 ? 0 : -most, most, x.is_whole};
    }
    default: return {};
  }
}

}  // namespace

Interval Interval::of_type(ElemType elem) {
  if (elem == ElemType::kBool) return whole(0, 1);
  if (!is_integer(elem)) return {};
  const double span = std::exp2(bit_width(elem));
  return is_signed_integer(elem) ? whole(-span / 2, span / 2 - 1) : whole(0, span - 1);
}

bool Interval::fits(ElemType elem) const {
  // A double cannot tell the ends of the widest types from their neighbours.
  constexpr double kSure = 0x1p62;
  if (!is_number(elem) || magnitude() > kSure) return false;
  return lies_in(is_float(elem) ? whole(-exact_limit(elem), exact_limit(elem)) : of_type(elem));
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_whole && b.is_whole};
}

Interval meet(const Interval& a, const Interval& b) {
  const Interval both{std::max(a.low, b.low), std::min(a.high, b.high), a.is_whole || b.is_whole};
  // Only a value with no elements can meet both.
  return both.low <= both.high ? both : a;
}

Interval operator+(const Interval& a, const Interval& b) {
  return {a.low + b.low, a.high + b.high, a.is_whole && b.is_whole};
}

Interval operator-(const Interval& a) { return {-a.high, -a.low, a.is_whole}; }

Interval operator*(const Interval& a, const Interval& b) {
  if (!std::isfinite(a.magnitude()) || !std::isfinite(b.magnitude())) return {};
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high, a.is_whole && b.is_whole};
}

std::string to_string(const Interval& interval) {
  return absl::StrFormat("from %.10g to %.10g", interval.low, interval.high);
}

bool only_moves_elements(const Node& node) {
  switch (node.op) {
    case Op::CenterCropPad:
    case Op::Compress:
    case Op::Concat:
    case Op::DepthToSpace:
    case Op::Expand:
    case Op::Gather:
    case Op::GatherElements:
    case Op::GatherND:
    case Op::OneHot:
    case Op::Pad:
    case Op::ReverseSequence:
    case Op::Slice:
    case Op::SpaceToDepth:
    case Op::Split:
    case Op::TensorScatter:
    case Op::Tile:
    case Op::Transpose:
    case Op::Trilu:
    case Op::Where: return true;
    case Op::Scatter:
    case Op::ScatterElements:
    case Op::ScatterND: return node.string_attr("reduction", "none") == "none";
    default: return has_trait(node.op, kReshaping);
  }
}

Interval result_interval(const Node& node, size_t output, const IntervalContext& context) {
  if (node.op == Op::kUnknown || has_references(node)) return {};
  if (only_moves_elements(node)) return moved(node, context);
  const auto in = [&](size_t index) { return context.of(node.input(index)); };
  const auto fold = [&](const auto& combine) {
    Interval all = in(0);
    for (size_t i = 1; i < node.inputs().size(); ++i) all = combine(all, in(i));
    return all;
  };
  if (has_trait(node.op, kReduction)) return of_reduction(node, in(0), context);
  switch (node.op) {
    case Op::Add:
    case Op::Sum: return fold(std::plus());
    case Op::Sub: return in(0) + -in(1);
    case Op::Mul: return in(0) * in(1);
    case Op::Div:
      return std::isfinite(in(0).magnitude() + in(1).magnitude())
                 ? quotient(in(0), in(1), !is_float(node.output().elem()))
                 : Interval();
    case Op::Mod: return remainder(node, in(0), in(1));
    case Op::Neg: return -in(0);
    case Op::Abs: return absolute(in(0));
    case Op::Relu: return extreme(in(0), kZero, true);
    case Op::Sign: return rounded(in(0), [](double x) { return static_cast<double>((x > 0) - (x < 0)); });
    case Op::Floor: return rounded(in(0), std::floor);
    case Op::Ceil: return rounded(in(0), std::ceil);
    case Op::Round: return rounded(in(0), std::nearbyint);
    case Op::Max:
    case Op::Min: return fold([&](const Interval& a, const Interval& b) { return extreme(a, b, node.op == Op::Max); });
    case Op::Clip: {
      if (node.version() < 11) return {};
      const Interval raised = node.optional_input(1) != nullptr ? extreme(in(0), in(1), true) : in(0);
      return node.optional_input(2) != nullptr ? extreme(raised, in(2), false) : raised;
    }
    case Op::BitwiseAnd:
    case Op::BitwiseOr:
    case Op::BitwiseXor: return bitwise(node.op, in(0), in(1));
    case Op::Cast:
    case Op::CastLike: return cast(in(0), node.input(0).elem(), node.output().elem());
    case Op::CumSum: {
      const auto axis = known_ints(node.input(1));
      return sum_of(in(0), axis && axis->size() == 1 ? axis_size(node.input(0), (*axis)[0], context)
                                                     : largest_dim(node.input(0), context));
    }
    case Op::MatMul: return sum_of(in(0) * in(1), axis_size(node.input(0), -1, context));
    case Op::Range: {
      const Interval span = hull(in(0), in(1));
      const bool is_whole = in(0).is_whole && in(2).is_whole;
      if (is_whole && in(1).is_whole && in(2).low > 0)
        return Interval::whole(in(0).low, std::max(in(0).low, in(1).high - 1));
      return {span.low, span.high, is_whole};
    }
    case Op::ConstantOfShape: {
      const Tensor* fill = node.tensor_attr("value");
      if (fill == nullptr) return kZero;
      const double number = fill->uniform_value().value_or(HUGE_VAL);
      return std::isfinite(number) ? Interval{number, number, number == std::floor(number)} : Interval();
    }
    case Op::EyeLike: return Interval::whole(0, 1);
    case Op::Shape: return largest_dim(node.input(0), context);
    case Op::Size: return count_of(node.input(0), context);
    case Op::NonZero: return index_below(largest_dim(node.input(0), context));
    case Op::NonMaxSuppression: return index_below(largest_dim(node.input(1), context));
    case Op::TopK: return output == 0 ? in(0) : index_below(axis_size(node.input(0), node.int_attr("axis"), context));
    case Op::Unique: return output == 0 ? in(0) : hull(kZero, count_of(node.input(0), context));
    case Op::MaxPool: return output == 0 ? Interval() : Interval::whole(-1, count_of(node.input(0), context).high);
    case Op::SequenceLength: return context.size(Dim::unknown());
    default: return {};
  }
}

}  // namespace tensoropt
