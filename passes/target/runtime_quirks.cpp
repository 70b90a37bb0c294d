#include "passes/target/runtime_quirks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/model.h"
#include "ir/node_queries.h"

namespace tensoropt {
namespace {

bool casts_to_bool(const Node* node) { return node->op == Op::Cast && node->output().elem() == ElemType::kBool; }

// The runtime inlines a call before it looks at the Casts.
bool feeds_a_cast_to_bool(const Use& use) {
  const Function* callee = use.node->callee;
  if (callee == nullptr || use.index >= callee->body.inputs().size()) return casts_to_bool(use.node);
  return std::ranges::any_of(callee->body.inputs()[use.index]->uses(), [](const Use& inner) {
    return casts_to_bool(inner.node) || inner.node->callee != nullptr;
  });
}

// Whether a Cast made it, and may have turned a number into 0.
bool is_narrowed(const Value& value) {
  const Node* cast = value.producer();
  return cast != nullptr && cast->op == Op::Cast && is_integer(value.elem()) &&
         !holds_all_of(value.elem(), cast->input(0).elem());
}

// Whether a narrow type meets an operator that it did not meet before.
bool needs_a_new_kernel(const Node& node, const Node& root) {
  const auto is_new = [&](const Value* input) {
    const auto is_alike = [&](const Value* other) { return other != nullptr && other->elem() == input->elem(); };
    return input != nullptr && is_narrow(input->elem()) &&
           (node.op != root.op || std::ranges::none_of(root.inputs(), is_alike));
  };
  return std::ranges::any_of(node.inputs(), is_new);
}

// Whether no sum, square or product of its integers can pass 31 bits.
bool stays_small(const Tensor& tensor, Op op) {
  double total = op == Op::ReduceProd ? 1 : 0;
  for (const double element : tensor.doubles()) {
    const double size = std::abs(element);
    if (op == Op::ReduceProd) {
      total *= std::max(size, 1.0);
    } else if (op == Op::ReduceMax || op == Op::ReduceMin) {
      total = std::max(total, size);
    } else {
      total += op == Op::ReduceL2 || op == Op::ReduceSumSquare ? size * size : size;
    }
  }
  return total <= INT32_MAX;
}

// Its vector code for these clamps or multiplies by 0, and so loses a NaN or makes one of an infinity.
bool is_an_approximated_curve(Op op) {
  constexpr std::array kCurves{Op::Celu,      Op::Elu,       Op::Erf,      Op::Gelu,     Op::HardSigmoid,
                               Op::HardSwish, Op::LeakyRelu, Op::Mish,     Op::PRelu,    Op::Selu,
                               Op::Sigmoid,   Op::Sign,      Op::Softplus, Op::Softsign, Op::Tanh};
  return std::ranges::count(kCurves, op) > 0;
}

bool compares_elements(Op op) {
  return op == Op::Sign || op == Op::Abs || op == Op::Relu || op == Op::PRelu || op == Op::ArgMax || op == Op::ArgMin;
}

bool reflects_past_the_edge(const Node& pad, const Tensor& data) {
  const std::string_view mode = pad.string_attr("mode");
  if (mode != "reflect" && mode != "wrap") return false;
  const auto amounts = pad_amounts(pad, data.dims.size());
  for (size_t i = 0; amounts && i < amounts->size(); ++i) {
    const Dim amount = (*amounts)[i];
    if (!amount.is(0) && !(proven_at_least(amount, 0) && proven_at_least(data.dims[i % data.dims.size()] - 1, amount)))
      return true;
  }
  return !amounts;
}

}  // namespace

bool joins_hazardous_casts(const std::vector<Node*>& inserted,
                           const std::vector<std::pair<Value*, Value*>>& replacements) {
  const auto is_hazard = [](const Node* node) { return casts_to_bool(node) && is_narrowed(node->input(0)); };
  for (const auto& [old, replacement] : replacements) {
    // The model had the pair already.
    if (old->producer() != nullptr && is_hazard(old->producer())) return false;
    if (is_narrowed(*replacement) && !is_narrowed(*old) && std::ranges::any_of(old->uses(), feeds_a_cast_to_bool))
      return true;
  }
  return std::ranges::any_of(inserted, is_hazard);
}

std::string_view runtime_objection(const Node& root, const std::vector<Node*>& inserted,
                                   const std::vector<std::pair<Value*, Value*>>& replacements) {
  if (std::ranges::any_of(inserted, [&](const Node* node) { return needs_a_new_kernel(*node, root); }))
    return "runtimes may lack the other form for this element type";
  if (root.callee == nullptr && joins_hazardous_casts(inserted, replacements))
    return "ONNX Runtime would merge the Casts on its two sides wrongly";
  return {};
}

bool is_misfused_reciprocal(const Node& divide) {
  const Tensor* dividend = divide.input(0).constant();
  const std::vector<Use>& uses = divide.output().uses();
  if (dividend == nullptr || !is_signed_integer(dividend->elem) || dividend->count() != 1 || dividend->ints()[0] != 1)
    return false;
  // The runtime looks through what it removes or inlines.
  return uses.size() == 1 && (uses[0].node->op == Op::Mul || uses[0].node->callee != nullptr ||
                              (uses[0].node->op == Op::kReturn && divide.graph().function != nullptr));
}

bool is_mistaken_for_no_op(const Node& node) {
  if (node.op == Op::Expand) return std::ranges::count(known_ints(node.input(1)).value_or(Ints()), 0) > 0;
  // One that is not yet a constant may be folded to one.
  const auto is_empty = [](const Value* input) {
    return input->has_shape() && constant_values(input->shape()) && element_count(input->shape()).is(0);
  };
  return (node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul || node.op == Op::Div) &&
         std::ranges::any_of(node.inputs(), is_empty);
}

bool gathers_wrongly(const Value& data) { return data.elem() == ElemType::kString && !data.has_rank(1); }

bool stretches_left_batch(const Shape& wide, const Shape& narrow) {
  const bool has_rows = proven_at_least(resolve(wide.back()), 1);
  const size_t rank = std::max(wide.size(), narrow.size());
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    const Dim dim = aligned_dim(wide, axis, rank);
    if (!proven_equal(dim, aligned_dim(narrow, axis, rank)) && !(has_rows && proven_at_least(resolve(dim), 1)))
      return false;
  }
  return true;
}

bool runtime_misjudges(const Node& node) {
  switch (node.op) {
    case Op::Attention: return true;
    case Op::AveragePool: return node.version() >= 19 && node.int_attr("count_include_pad") != 0;
    case Op::Shrink: return node.input(0).elem() != ElemType::kFloat;
    case Op::ConvTranspose: return node.string_attr("auto_pad").starts_with("SAME");
    case Op::GridSample:
      return node.string_attr("mode").ends_with("cubic") && node.string_attr("padding_mode") != "zeros";
    case Op::DFT: return node.int_attr("inverse") != 0 && node.int_attr("onesided") != 0;
    case Op::Gather: return gathers_wrongly(node.input(0));
    case Op::Resize:
      return node.string_attr("coordinate_transformation_mode") == "align_corners" && node.optional_input(3) == nullptr;
    // It knows only older versions of these, and would silently compute those.
    case Op::HammingWindow:
    case Op::MeanVarianceNormalization: return node.version() >= 29;
    case Op::ScatterElements:
    case Op::ScatterND: return node.string_attr("reduction") == "mean";
    // It does not check their indices or their equation, and a bad one ends the process.
    case Op::MaxUnpool:
    case Op::RotaryEmbedding: return true;
    case Op::Einsum: return !node.output().has_shape();
    default: return false;
  }
}

bool runtime_misjudges(const Node& node, const std::vector<TensorPtr>& operands) {
  if (operands.empty() || !operands[0]) return false;
  const Tensor& data = *operands[0];
  // It gives 0 for the maximum of no integers, and crashes on the squares of no half floats.
  if (node.op_type.starts_with("Reduce") && data.count() == 0)
    return node.op != Op::ReduceSum && node.op != Op::ReduceProd;
  // It forgets beta where the product has no terms.
  if (node.op == Op::Gemm) return data.count() == 0;
  // It reads past the end of a complex signal.
  if (node.op == Op::STFT) return data.dims.size() == 3 && data.dims[2] == 2;
  // It reduces integers in double, and compares int64 by 32 bits.
  if (node.op_type.starts_with("Reduce") && is_integer(data.elem)) return !stays_small(data, node.op);
  if (data.elem == ElemType::kInt64 && compares_elements(node.op)) return !stays_small(data, Op::ReduceMax);
  if (is_an_approximated_curve(node.op)) {
    return std::ranges::any_of(operands, [](const TensorPtr& operand) {
      return is_float(operand->elem) &&
             !std::ranges::all_of(operand->doubles(), [](double x) { return std::isfinite(x); });
    });
  }

  return node.op == Op::Pad && reflects_past_the_edge(node, data);
}

}  // namespace tensoropt
