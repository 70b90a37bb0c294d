#include "passes/rewrite/scalar_forms.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool uses_axes(const Builder& builder, WrapStyle style, Op by_axes) {
  return builder.can_emit(by_axes) && (style != WrapStyle::kReshape || !builder.can_emit(Op::Reshape));
}

class ScalarForm {
 public:
  ScalarForm(const Node& node, Builder& builder)
      : node_(node), builder_(builder), style_(builder.legality().wrap_style(node)) {}

  Values emit() {
    if (has_trait(node_.op, kReduction)) return reduction();
    switch (node_.op) {
      case Op::Gather: return gather();
      case Op::GatherND: return gather_nd();
      case Op::ScatterND: return scatter_nd();
      case Op::MatMul:
      case Op::MatMulInteger: return dot_product();
      case Op::Einsum: return einsum();
      case Op::Size: return size();
      case Op::OneHot: return one_hot();
      case Op::Expand: return expand();
      case Op::ConstantOfShape: return {};
      // On a scalar these do nothing.
      case Op::Transpose:
      case Op::Tile:
      case Op::Pad:
      case Op::Slice: return node_.input(0).is_scalar() ? Values{&node_.input(0)} : Values();
      case Op::RandomNormal:
      case Op::RandomUniform: return draw();
      case Op::Gemm:
      case Op::LayerNormalization:
      case Op::RMSNormalization:
      case Op::NonZero:
      case Op::Flatten:
      case Op::QuantizeLinear:
      case Op::DequantizeLinear:
      case Op::DynamicQuantizeLinear:
      case Op::Dropout:
      case Op::Bernoulli:
      case Op::RandomNormalLike:
      case Op::RandomUniformLike: return same_operator();
      default: return has_trait(node_.op, kElementwise) ? same_operator() : Values();
    }
  }

 private:
  Value& raised(Value& value) { return value.is_scalar() ? raise_scalar(builder_, value, style_) : value; }
  Values lowered(Value& value) { return {&lower_to_scalar(builder_, value, style_)}; }

  // A [1] broadcasts as a scalar does, except that it makes a scalar result [1].
  Values same_operator() {
    Values inputs = node_.inputs();
    const bool legacy_broadcast = predates_broadcasting(node_.op, node_.version());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || !inputs[i]->is_scalar()) continue;
      // A parameter such as a scale is raised only for a target that asks for it.
      const bool is_refused =
          builder_.legality().limits_for(node_, {i}).scalar == ScalarSupport::kNo && node_.role(i) != Role::kScalar;
      if (carries_data(node_.role(i)) || is_refused) inputs[i] = &raised(*inputs[i]);
    }
    if (inputs == node_.inputs() || !node_.output().has_shape() ||
        (legacy_broadcast && node_.attribute("axis") != nullptr))
      return {};
    Values results = builder_.insert_like(node_, inputs).outputs();
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != nullptr && node_.output(i).is_scalar() && !results[i]->is_scalar())
        results[i] = lowered(*results[i])[0];
    }
    return results;
  }

  Values reduction() {
    if (!node_.output().is_scalar()) return {};
    Value& data = raised(node_.input(0));
    if (least_rank(node_.op) == 0) {
      // With an empty list of axes and noop_with_empty_axes, some runtimes skip the elementwise part too.
      if (node_.input(0).is_scalar() && node_.int_attr("noop_with_empty_axes") != 0) return same_operator();
      return lowered(builder_.reduce(node_.op, data, {}, true));
    }
    Attributes attributes = node_.attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "keepdims"; });
    return lowered(builder_.emit(node_.op, {&data}, std::move(attributes)));
  }

  Values gather() {
    if (!node_.input(1).is_scalar() || !node_.input(0).has_shape()) return {};
    Value& result = builder_.insert_like(node_, {&node_.input(0), &raised(node_.input(1))}).output();
    if (node_.output().is_scalar()) return lowered(result);
    Value* reshaped = style_ == WrapStyle::kReshape ? builder_.reshape_to(result, node_.output().shape()) : nullptr;
    const auto axis = static_cast<int64_t>(*normalize_axis(node_.int_attr("axis"), node_.input(0).rank()));
    return {reshaped != nullptr ? reshaped : &builder_.squeeze(result, {axis})};
  }

  Value& as_row(Value& vector) {
    Value* row = builder_.reshape_to(vector, {1, vector.shape()[0]});
    return row != nullptr ? *row : builder_.unsqueeze(vector, {0});
  }

  Values gather_nd() {
    if (!node_.output().is_scalar() || !node_.input(1).has_rank(1)) return {};
    return lowered(builder_.insert_like(node_, {&node_.input(0), &as_row(node_.input(1))}).output());
  }

  Values scatter_nd() {
    if (!node_.input(2).is_scalar() || !node_.input(1).has_rank(1)) return {};
    return builder_.insert_like(node_, {&node_.input(0), &as_row(node_.input(1)), &raised(node_.input(2))}).outputs();
  }

  Values dot_product() {
    if (!node_.output().is_scalar()) return {};
    Values inputs = node_.inputs();
    inputs[0] = &as_row(*inputs[0]);
    inputs[1] = &builder_.unsqueeze(*inputs[1], {1});
    return lowered(builder_.insert_like(node_, inputs).output());
  }

  // A new label, of size 1, on each scalar operand and on the result.
  Values einsum() {
    std::string equation(node_.string_attr("equation", ""));
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    char label = 'z';
    while (label >= 'a' && equation.find(label) != std::string::npos) --label;
    if (label < 'a' || equation.find('.') != std::string::npos ||
        (arrow == std::string::npos && !node_.output().is_scalar()))
      return {};
    std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
    Values inputs = node_.inputs();
    if (terms.size() != inputs.size()) return {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!terms[i].empty() && (i > 0 || !node_.output().is_scalar())) continue;
      inputs[i] = terms[i].empty() ? &raised(*inputs[i]) : &builder_.unsqueeze(*inputs[i], {0});
      terms[i].insert(0, 1, label);
    }
    const std::string output = node_.output().is_scalar() ? std::string(1, label) : equation.substr(arrow + 2);
    Value& result =
        builder_.emit(Op::Einsum, inputs, {Attribute::of_string("equation", cat(join(terms, ","), "->", output))});
    return node_.output().is_scalar() ? lowered(result) : Values{&result};
  }

  Values size() {
    return lowered(builder_.reduce(Op::ReduceProd, builder_.emit(Op::Shape, {&raised(node_.input(0))}), {}, true));
  }

  Values one_hot() {
    if (!node_.input(0).is_scalar()) return {};
    Value& rows = builder_.emit(Op::OneHot, {&raised(node_.input(0)), &node_.input(1), &node_.input(2)});
    return {&builder_.squeeze(rows, {0})};
  }

  Values expand() { return node_.output().is_scalar() ? Values{&node_.input(0)} : same_operator(); }

  Values draw() {
    Attributes attributes = node_.attributes;
    std::ranges::find(attributes, "shape", &Attribute::name)->values = Ints{1};
    return lowered(builder_.emit(node_.op, {}, std::move(attributes)));
  }

  const Node& node_;
  Builder& builder_;
  WrapStyle style_;
};

}  // namespace

bool is_scalar_wrap(const Node& node) {
  return has_trait(node.op, kReshaping) && node.input(0).has_shape() && node.output().has_shape() &&
         node.input(0).is_scalar() != node.output().is_scalar();
}

bool is_unwanted_wrap(const Node* node, const Builder& builder) {
  if (node == nullptr || node->is_kept || !is_scalar_wrap(*node)) return false;
  const Legality& legality = builder.legality();
  return legality.profile().wrap == WrapStyle::kLift || (legality.violated(*node) & Violation::kScalar) != 0;
}

Value& raise_scalar(Builder& builder, Value& scalar, WrapStyle style) {
  if (Value* constant = builder.reshaped_constant(scalar, {1})) return *constant;
  if (const Node* lowering = producer_if(scalar, kReshaping); lowering != nullptr && is_scalar_wrap(*lowering)) {
    return *builder.reshape_to(lowering->input(0), {1});
  }
  return uses_axes(builder, style, Op::Unsqueeze) ? builder.unsqueeze(scalar, {0}) : builder.reshape(scalar, {1});
}

Value& lower_to_scalar(Builder& builder, Value& value, WrapStyle style) {
  if (value.is_scalar()) return value;
  if (const Node* raising = producer_if(value, kReshaping); raising != nullptr && raising->input(0).is_scalar())
    return raising->input(0);
  if (!uses_axes(builder, style, Op::Squeeze)) return builder.reshape(value, {});
  return value.has_shape() ? builder.squeeze(value, axis_range(0, value.rank())) : builder.emit(Op::Squeeze, {&value});
}

Values emit_without_scalars(const Node& node, Builder& builder) { return ScalarForm(node, builder).emit(); }

}  // namespace tensoropt
