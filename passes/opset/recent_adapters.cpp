// What changed in opsets 25 to 29.
#include <algorithm>

#include "passes/opset/step.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Operands of rank 4 show their heads, and from opset 25 may not have them stated too.
void drop_head_counts(Step& step) {
  if (!step.node.input(0).has_rank(4)) return;
  step.node.remove_attribute("q_num_heads");
  step.node.remove_attribute("kv_num_heads");
}

// From opset 28 a shift by the type's width or more gives 0. Before, runtimes take the amount modulo the width.
void zero_long_shifts(Step& step) {
  Node& node = step.node;
  const ElemType elem = needed_elem(node.input(0));
  const int width = bit_width(elem);
  const auto amounts = known_ints(node.input(1));
  if (is_signed_integer(elem) ||
      (amounts && std::ranges::all_of(*amounts, [&](int64_t amount) { return amount >= 0 && amount < width; })))
    return;
  Value& is_short = step.cast(step.less(node.input(1), width), elem);
  step.replace(step.mul(step.emit(Op::BitShift, node.inputs(), node.attributes), is_short));
}

void refuse_floored_floats(Step& step) {
  if (is_float(needed_elem(step.node.input(0))) && step.node.int_attr("fmod") == 0)
    throw Refusal("it takes floats only with fmod = 1");
}

void widen_indices(Step& step) {
  if (step.node.string_attr("reduction") == "mean") throw Refusal("it has no reduction 'mean'");
  if (step.node.op != Op::ScatterElements) step.node.set_input(1, &step.cast(step.node.input(1), ElemType::kInt64));
}

void require_matrices(Step& step) {
  if (needed_shape(step.node.input(0)).size() != 2) throw Refusal("its first operand must be a matrix");
  if (step.node.float_attr("beta") == 0) keep_first_inputs(step.node, 2);
}

constexpr float kOldHammingAlpha = 25.0F / 46;
constexpr float kOldHammingBeta = 21.0F / 46;

void state_hamming_coefficients(Step& step) {
  step.node.set_attribute(Attribute::of_float("alpha", kOldHammingAlpha));
  step.node.set_attribute(Attribute::of_float("beta", kOldHammingBeta));
}

// For an attribute whose value the older version has built in.
void require_value(Node& node, std::string_view name, float fixed) {
  if (node.float_attr(name) != fixed) throw Refusal(cat("it has no attribute ", quote(name)));
  node.remove_attribute(name);
}

void imply_hamming_coefficients(Step& step) {
  require_value(step.node, "alpha", kOldHammingAlpha);
  require_value(step.node, "beta", kOldHammingBeta);
}

void refuse_newer_normalization(Step& step) {
  require_value(step.node, "epsilon", 1e-9F);
  if (needed_elem(step.node.input(0)) != ElemType::kFloat) throw Refusal("its older definition holds for float alone");
}

}  // namespace

void add_recent_adapters(Adapters& adapters) {
  adapters.insert(adapters.end(), {
                                      {{Op::Attention}, 25, drop_head_counts, nullptr},
                                      {{Op::BitShift}, 28, nullptr, zero_long_shifts},
                                      {{Op::GatherND, Op::ScatterElements, Op::ScatterND}, 29, nullptr, widen_indices},
                                      {{Op::Gemm}, 29, nullptr, require_matrices},
                                      {{Op::HammingWindow}, 29, state_hamming_coefficients, imply_hamming_coefficients},
                                      {{Op::MeanVarianceNormalization}, 29, nullptr, refuse_newer_normalization},
                                      {{Op::Mod}, 28, nullptr, refuse_floored_floats},
                                  });
}

}  // namespace tensoropt
