// An operator that the older opset lacks is written in simpler ones. The standard's own definitions serve for most, but
// some give other results than the operator does in ONNX Runtime, and are mended or replaced here.
#include "passes/opset/expansions.h"

#include "ir/clone.h"
#include "ir/onnx/schema_inference.h"

namespace tensoropt {
namespace {

// Where the standard's definition and ONNX Runtime give different results, neither can stand for the node.
void refuse_disputed_attention(const Node& node) {
  const bool is_causal = node.int_attr("is_causal", 0) != 0;
  const bool is_masked = is_causal || node.optional_input(3) != nullptr;
  const bool is_capped = node.float_attr("softcap", 0) != 0;
  if (is_capped && is_masked) throw Refusal("runtimes differ on whether its softcap or its mask comes first");
  if (node.optional_output(3) == nullptr) return;
  if (is_causal && node.optional_input(4) != nullptr)
    throw Refusal("runtimes differ on its scores under a causal mask with a cache");
  if (node.int_attr("qk_matmul_output_mode", 0) == 1 && (is_capped || is_masked))
    throw Refusal("runtimes differ on which scores its qk_matmul_output_mode of 1 gives");
}

// The size of an axis that is counted from the end, as a scalar.
Value& size_from_end(Step& step, Value& value, int64_t axis) {
  const size_t index = needed_axis(axis, needed_shape(value).size());
  return step.squeeze(step.sizes(value, index, index + 1), {0});
}

Value& positions(Step& step, Value& count) {
  return step.emit(Op::Range, {&step.scalar(ElemType::kInt64, 0), &count, &step.scalar(ElemType::kInt64, 1)});
}

// True where a key comes after the query.
Value& future_keys(Step& step) {
  const Node& node = step.node;
  Value* queries = &positions(step, size_from_end(step, node.input(0), -2));
  Value* key_count = &size_from_end(step, node.input(1), -2);
  if (Value* cache = node.optional_input(4)) {
    Value& past = size_from_end(step, *cache, -2);
    queries = &step.emit(Op::Add, {queries, &past});
    key_count = &step.emit(Op::Add, {key_count, &past});
  }
  // From opset 24 the mask may stop short of the keys.
  if (node.version() >= 24) key_count = &size_from_end(step, node.input(3), -1);
  return step.emit(Op::Less, {&step.unsqueeze(*queries, {1}), &positions(step, *key_count)});
}

// The standard masks with -inf, which makes NaN of a query that sees no key, as under left padding.
// ONNX Runtime masks with the lowest finite number.
void mask_with_finite_numbers(Step& step) {
  Node& node = step.node;
  Value* mask = node.optional_input(3);
  if (mask == nullptr) return;
  const ElemType elem = needed_elem(node.input(0));
  Value& lowest = step.scalar(elem, -largest_finite(elem));
  if (needed_elem(*mask) == ElemType::kBool) mask = &step.emit(Op::Where, {mask, &step.scalar(elem, 0), &lowest});
  // The count of valid keys shifts the causal mask, so the standard's form must make that one.
  if (node.int_attr("is_causal", 0) != 0 && node.optional_input(6) == nullptr) {
    mask = &step.emit(Op::Where, {&future_keys(step), &lowest, &step.cast(*mask, elem)});
    node.remove_attribute("is_causal");
  }
  node.set_input(3, mask);
}

// The standard counts a Range's elements in float, and so may lose the last.
void count_in_double(Function& range) {
  for (Node& node : range.body.nodes()) {
    if (node.op == Op::Cast && node.int_attr("to", 0) == static_cast<int64_t>(ElemType::kFloat))
      node.set_attribute(Attribute::of_int("to", static_cast<int64_t>(ElemType::kDouble)));
  }
}

// The centres or the corners of `count` cells, from -1 to 1.
Value& grid_coordinates(Step& step, Value& count, ElemType elem) {
  Value& one = step.scalar(elem, 1);
  Value& index = step.cast(positions(step, count), elem);
  Value& cells = step.cast(count, elem);
  if (step.node.int_attr("align_corners", 0) == 0) {
    Value& odd = step.emit(Op::Add, {&step.emit(Op::Add, {&index, &index}), &one});
    return step.emit(Op::Sub, {&step.emit(Op::Div, {&odd, &cells}), &one});
  }
  // From the end, since ONNX Runtime puts a single corner at 1.
  Value& last = step.emit(Op::Sub, {&cells, &one});
  Value& part = step.emit(Op::Div, {&step.emit(Op::Sub, {&last, &index}), &step.emit(Op::Max, {&last, &one})});
  return step.emit(Op::Sub, {&one, &step.emit(Op::Add, {&part, &part})});
}

// The standard's form fails on a batch of 1.
void expand_affine_grid(Step& step) {
  Value& theta = step.node.input(0);
  Value& size = step.node.input(1);
  Dim rows = theta.has_rank(3) ? theta.shape()[1] : Dim::unknown();
  if (!rows.is_constant() && size.has_rank(1)) rows = size.shape()[0] - 2;
  if (!rows.is(2) && !rows.is(3)) throw Refusal("it is not known whether its grid is 2-D or 3-D");
  const auto rank = static_cast<size_t>(rows.value());
  const auto pick = [&](Value& from, size_t index, int64_t axis) {
    Value& position = step.scalar(ElemType::kInt64, static_cast<double>(index));
    return &step.emit(Op::Gather, {&from, &position}, {Attribute::of_int("axis", axis)});
  };
  const auto column = [&](size_t index) { return &step.unsqueeze(*pick(theta, index, 2), axis_range(1, rank + 1)); };
  Value* grid = column(rank);
  // Column 0 goes with the last axis.
  for (size_t i = 0; i < rank; ++i) {
    Value& line = grid_coordinates(step, *pick(size, rank + 1 - i, 0), needed_elem(theta));
    grid = &step.emit(Op::Add, {grid, &step.emit(Op::Mul, {&step.unsqueeze(line, axis_range(1, i + 2)), column(i)})});
  }
  step.replace(*grid);
}

// The standard's form is wrong for a negative alpha, and makes a vector of a scalar.
void expand_celu(Step& step) {
  Value& x = step.node.input(0);
  const ElemType elem = needed_elem(x);
  Value& alpha = step.scalar(elem, step.node.float_attr("alpha", 1));
  Value& curve = step.emit(Op::Sub, {&step.emit(Op::Exp, {&step.emit(Op::Div, {&x, &alpha})}), &step.scalar(elem, 1)});
  Value& negative = step.emit(Op::Min, {&step.emit(Op::Mul, {&curve, &alpha}), &step.scalar(elem, 0)});
  step.replace(step.emit(Op::Add, {&step.emit(Op::Relu, {&x}), &negative}));
}

}  // namespace

void replace_by_standard_expansion(Step& step) {
  Node& node = step.node;
  // The definition of Bernoulli compares the wrong way round, and no other random operator has one.
  const bool may_expand = !has_trait(node.op, kRandom) && node.subgraphs.empty() && !has_references(node);
  if (may_expand && node.op == Op::Attention) {
    refuse_disputed_attention(node);
    mask_with_finite_numbers(step);
  }
  if (may_expand && node.op == Op::RMSNormalization && node.input(0).elem() == ElemType::kDouble)
    node.set_attribute(Attribute::of_int("stash_type", static_cast<int64_t>(ElemType::kDouble)));
  const int opset = node.version();
  const std::unique_ptr<Model> expansion = may_expand ? standard_expansion(node, opset) : nullptr;
  if (!expansion) throw Refusal(cat("the operator first appears in opset ", schema_history("", node.op_type)[0].since));
  Function& function = *expansion->functions.at(0);
  if (node.op == Op::Range) count_in_double(function);
  node.callee = &function;
  Cloner cloner(node, function.opsets);
  for (size_t i = 0; i < function.body.inputs().size(); ++i)
    cloner.map(*function.body.inputs()[i], node.optional_input(i));
  const std::vector<Node*> copies = cloner.clone_body(function.body, node.graph(), &node);
  node.callee = nullptr;
  for (Node* copy : copies) {
    for (Value* output : copy->outputs()) {
      if (output != nullptr) output->name.clear();
    }
    step.adopt(*copy, opset);
  }
  Values results;
  for (Value* output : function.body.outputs()) results.push_back(cloner.mapped(output));
  step.replace(std::move(results));
}

void add_expansions(Adapters& adapters) {
  adapters.insert(adapters.end(),
                  {{{Op::AffineGrid}, 20, nullptr, expand_affine_grid}, {{Op::Celu}, 12, nullptr, expand_celu}});
}

}  // namespace tensoropt
