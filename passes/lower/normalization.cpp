// Normalizations.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

struct Moments {
  Value* mean;
  Value* centered;
  Value* variance;
};

// The standard's own expansions take the variance as E[x*x] - E[x]*E[x], which cancels badly.
Moments moments_of(Builder& b, Value& x, const Ints& axes) {
  Value& mean = b.reduce(Op::ReduceMean, x, axes);
  Value& centered = b.sub(x, mean);
  return {&mean, &centered, &b.reduce(Op::ReduceMean, b.mul(centered, centered), axes)};
}

double epsilon_of(const Node& node) {
  return node.schema != nullptr ? node.float_attr("epsilon") : node.float_attr("epsilon", 1e-5F);
}

// In the type that the statistics are kept in.
Value& stashed(const Node& node, Builder& b, Value& x) {
  const ElemType elem = needed_elem(x);
  return b.cast(x, elem == ElemType::kDouble ? elem : static_cast<ElemType>(node.int_attr("stash_type", 1)));
}

struct Normalized {
  Value* result;
  Value* mean;
  Value* deviation;
};

Normalized normalize(const Node& node, Builder& b, Value& x, size_t first_axis) {
  const Moments moments = moments_of(b, stashed(node, b, x), axis_range(first_axis, rank_of(x)));
  Value& deviation = b.sqrt(b.add(*moments.variance, epsilon_of(node)));
  return {&b.cast(b.div(*moments.centered, deviation), x.elem()), moments.mean, &deviation};
}

Spelled layer_norm_by_means(const Node& node, Builder& b) {
  const Normalized normal = normalize(node, b, node.input(0), axis_of(node, node.input(0)));
  Spelled results = b.mul(*normal.result, node.input(1));
  if (Value* bias = node.optional_input(2)) results[0] = &b.add(*results[0], *bias);
  const auto stash = static_cast<ElemType>(node.int_attr("stash_type"));
  if (node.outputs().size() > 1) results.push_back(&b.cast(*normal.mean, stash));
  if (node.outputs().size() > 2) results.push_back(&b.cast(b.emit(Op::Reciprocal, {normal.deviation}), stash));
  return results;
}

size_t first_rms_axis(const Node& node) { return needed_axis(node.int_attr("axis", -1), rank_of(node.input(0))); }

Spelled rms_norm_by_mean(const Node& node, Builder& b) {
  Value& x = stashed(node, b, node.input(0));
  Value& root = b.sqrt(
      b.add(b.reduce(Op::ReduceMean, b.mul(x, x), axis_range(first_rms_axis(node), x.rank())), epsilon_of(node)));
  Spelled results = b.mul(b.cast(b.div(x, root), needed_elem(node.input(1))), node.input(1));
  if (node.outputs().size() > 1) results.push_back(&b.div(1, root));
  return results;
}

// x and -x together have a mean of 0.
Spelled rms_norm_by_layer_norm(const Node& node, Builder& b) {
  Value& x = node.input(0);
  const size_t axis = first_rms_axis(node);
  Value& doubled = b.concat({&x, &b.neg(x)}, axis);
  Value& ones = expand(b, b.scalar(needed_elem(x), 1), extents(doubled, axis));
  Value& normal =
      b.emit(Op::LayerNormalization, {&doubled, &ones},
             {Attribute::of_int("axis", axis), Attribute::of_float("epsilon", static_cast<float>(epsilon_of(node)))});
  return b.mul(b.cast(part(b, normal, axis, 0, extent(x, axis)), needed_elem(node.input(1))), node.input(1));
}

Value& per_channel(Builder& b, Value& parameter, const Value& x) {
  return along(b, b.cast(parameter, needed_elem(x)), 1, std::max<size_t>(rank_of(x), 2));
}

Value& scaled_by_channel(const Node& node, Builder& b, Value& normal) {
  return b.add(b.mul(normal, per_channel(b, node.input(1), normal)), per_channel(b, node.input(2), normal));
}

// `normalize_rows` gets [N, groups, rest].
template <typename Normalize>
Spelled normalize_groups(const Node& node, Builder& b, Normalize normalize_rows) {
  Value& x = node.input(0);
  const Extent groups = node.op == Op::GroupNormalization ? node.int_attr("num_groups") : extent(x, 1);
  const Extent members = node.op == Op::GroupNormalization ? extent(x, 1) / groups : 1;
  Value& normal = normalize_rows(reshape(b, x, {extent(x, 0), groups, members * product(extents(x, 2))}));
  if (node.op == Op::InstanceNormalization || node.version() >= 21)
    return scaled_by_channel(node, b, reshape(b, normal, extents(x)));
  // In opset 18 the scale and the bias are for each group.
  return reshape(b, scaled_by_channel(node, b, normal), extents(x));
}

Spelled group_norm_by_means(const Node& node, Builder& b) {
  if (node.op == Op::InstanceNormalization)
    return scaled_by_channel(node, b, *normalize(node, b, node.input(0), 2).result);
  return normalize_groups(node, b, [&](Value& rows) -> Value& { return *normalize(node, b, rows, 2).result; });
}

Spelled group_norm_by_layer_norm(const Node& node, Builder& b) {
  return normalize_groups(node, b, [&](Value& rows) -> Value& {
    Value& ones = expand(b, b.scalar(needed_elem(rows), 1), {extent(rows, 2).fixed()});
    return b.emit(Op::LayerNormalization, {&rows, &ones}, {Attribute::of_float("epsilon", node.float_attr("epsilon"))});
  });
}

Spelled group_norm_by_instance_norm(const Node& node, Builder& b) {
  if (node.input(0).elem() == ElemType::kDouble) throw Refusal("ONNX Runtime has no InstanceNormalization for double");
  return normalize_groups(node, b, [&](Value& rows) -> Value& {
    const auto filled = [&](double value) { return &expand(b, b.scalar(needed_elem(rows), value), {extent(rows, 1)}); };
    return b.emit(Op::InstanceNormalization, {&rows, filled(1), filled(0)},
                  {Attribute::of_float("epsilon", node.float_attr("epsilon"))});
  });
}

Spelled batch_norm_by_arithmetic(const Node& node, Builder& b) {
  const ElemType elem = needed_elem(node.input(0));
  Value& x = stashed(node, b, node.input(0));
  const auto parameter = [&](size_t input) -> Value& { return per_channel(b, node.input(input), x); };
  if (node.int_attr("training_mode") == 0) {
    Value& factor = b.div(parameter(1), b.sqrt(b.add(parameter(4), epsilon_of(node))));
    return b.cast(b.add(b.mul(x, factor), b.sub(parameter(2), b.mul(parameter(3), factor))), elem);
  }
  Ints axes = axis_range(0, rank_of(x));
  std::erase(axes, 1);
  const Moments moments = moments_of(b, x, axes);
  const auto running = [&](size_t input, Value& current) {
    const double momentum = node.float_attr("momentum");
    Value& blend =
        b.add(b.mul(b.cast(node.input(input), x.elem()), momentum), b.mul(b.reshape(current, {-1}), 1 - momentum));
    return &b.cast(blend, node.input(input).elem());
  };
  Value& normal = b.div(*moments.centered, b.sqrt(b.add(*moments.variance, epsilon_of(node))));
  return {&b.cast(scaled_by_channel(node, b, normal), elem), running(3, *moments.mean), running(4, *moments.variance)};
}

Spelled mean_variance_by_means(const Node& node, Builder& b) {
  const Ints* listed = node.ints_attr("axes");
  Ints axes = listed != nullptr ? *listed : Ints{0, 2, 3};
  const Moments moments = moments_of(b, stashed(node, b, node.input(0)), axes);
  Value& deviation = b.sqrt(*moments.variance);
  return b.cast(
      b.div(*moments.centered, node.version() >= 29 ? b.add(deviation, node.float_attr("epsilon")) : deviation),
      node.input(0).elem());
}

// A norm of 0 leaves its zeros as they are.
Spelled lp_norm_by_reduction(const Node& node, Builder& b) {
  Value& x = node.input(0);
  Value& norm =
      b.reduce(node.int_attr("p") == 1 ? Op::ReduceL1 : Op::ReduceL2, x, {static_cast<int64_t>(axis_of(node, x))});
  return b.div(x, b.where(b.equal(norm, 0), 1, norm));
}

}  // namespace

void add_normalization_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"layer-norm-by-means",
           {"LayerNormalization"},
           layer_norm_by_means,
           kRounds,
           "Two ReduceMeans and arithmetic"},
          {"rms-norm-by-mean",
           {"RMSNormalization", "SimplifiedLayerNormalization"},
           rms_norm_by_mean,
           kRounds,
           "ReduceMean and arithmetic"},
          {"rms-norm-by-layer-norm",
           {"RMSNormalization"},
           rms_norm_by_layer_norm,
           kRounds,
           "Half of the LayerNormalization of `Concat(x, -x)`"},
          {"group-norm-by-means",
           {"GroupNormalization", "InstanceNormalization"},
           group_norm_by_means,
           kRounds,
           "Two ReduceMeans and arithmetic"},
          {"group-norm-by-layer-norm",
           {"GroupNormalization", "InstanceNormalization"},
           group_norm_by_layer_norm,
           kRounds,
           "Reshape and LayerNormalization",
           "A fixed image size"},
          {"group-norm-by-instance-norm",
           {"GroupNormalization"},
           group_norm_by_instance_norm,
           kRounds,
           "Reshape and InstanceNormalization"},
          {"batch-norm-by-arithmetic",
           {"BatchNormalization"},
           batch_norm_by_arithmetic,
           kRounds,
           "Mul and Add; ReduceMeans in training mode"},
          {"mean-variance-by-means",
           {"MeanVarianceNormalization"},
           mean_variance_by_means,
           kRounds,
           "Two ReduceMeans and arithmetic"},
          {"lp-norm-by-reduction", {"LpNormalization"}, lp_norm_by_reduction, kRounds, "ReduceL1 or ReduceL2, and Div"},
      });
}

}  // namespace tensoropt
