// Constants, casts, quantization, and element types that an older version lacks.
#include <algorithm>

#include "passes/opset/step.h"

namespace tensoropt {
namespace {

void constant_as_tensor(Step& step) {
  if (const TensorPtr data = step.node.output().data) step.node.attributes = {Attribute::of_tensor("value", data)};
}

// Before opset 9 a Constant holds only floats, but an initializer anything.
void constant_as_initializer(Step& step) {
  const TensorPtr data = step.node.output().data;
  if (!data || is_float(data->elem) || step.node.graph().root().function != nullptr) return;
  step.replace(step.emit(Op::Identity, {&step.constant(data->reshaped(data->dims))}));
}

void refuse_changed_saturation(Step& step) {
  const ElemType to = step.node.output().elem();
  if ((to == ElemType::kFloat8E4M3Fnuz || to == ElemType::kFloat8E5M2Fnuz) && step.node.int_attr("saturate", 1) != 0)
    throw Refusal(cat("an infinity cast to ", to, " is NaN before opset 24, and the largest number from then on"));
}

// Only where the base's type holds the exponent exactly.
void give_exponent_the_base_type(Step& step) {
  const ElemType elem = step.node.input(0).elem();
  Value& exponent = step.node.input(1);
  if (!is_float(elem) || !is_number(exponent.elem()) || exponent.elem() == elem) return;
  bool is_exact = holds_all_of(elem, exponent.elem());
  if (const Tensor* fixed = exponent.constant())
    is_exact = Tensor::from_doubles(elem, fixed->dims, fixed->doubles()).doubles() == fixed->doubles();
  if (is_exact) step.node.set_input(1, &step.cast(exponent, elem));
}

void quantize_per_tensor(Step& step) {
  Node& node = step.node;
  if (!element_count(needed_shape(node.input(1))).is(1)) throw Refusal("it has a scale for each channel");
  node.remove_attribute("axis");
}

void type_by_zero_point(Step& step) {
  Node& node = step.node;
  const auto elem = static_cast<ElemType>(node.int_attr("output_dtype", 0));
  node.remove_attribute("output_dtype");
  if (elem == ElemType::kUndefined || elem == ElemType::kUint8 || node.optional_input(2) != nullptr) return;
  const auto dims = constant_values(needed_shape(node.input(1)));
  if (!dims || !is_integer(elem)) throw Refusal("it has no attribute 'output_dtype'");
  node.set_input(2, &step.constant(Tensor::from_ints(elem, *dims, Ints(checked_count(*dims).value_or(0), 0))));
}

void type_by_scale(Step& step) {
  for (const std::string_view name : {"output_dtype", "precision"}) {
    const bool is_of_scale = name == "precision" || step.node.op == Op::DequantizeLinear;
    if (is_of_scale && step.node.int_attr(name, 0) == static_cast<int64_t>(step.node.input(1).elem()))
      step.node.remove_attribute(name);
  }
}

}  // namespace

void add_value_adapters(Adapters& adapters) {
  adapters.insert(adapters.end(),
                  {
                      {{Op::Cast, Op::CastLike}, 24, refuse_changed_saturation, refuse_changed_saturation},

                      {{Op::Constant}, 9, nullptr, constant_as_initializer},
                      {{Op::Constant}, 12, nullptr, constant_as_tensor},

                      {{Op::DequantizeLinear, Op::QuantizeLinear}, 13, nullptr, quantize_per_tensor},
                      {{Op::DequantizeLinear, Op::QuantizeLinear}, 23, nullptr, type_by_scale},

                      {{Op::Pow}, 12, nullptr, give_exponent_the_base_type},
                      {{Op::QuantizeLinear}, 21, nullptr, type_by_zero_point},
                  });
}

}  // namespace tensoropt
