#include "tests/differential/legacy.h"

#include <algorithm>

#include "ir/onnx/decode.h"
#include "ir/shapes/inference.h"
#include "ir/structure.h"
#include "support/text.h"
#include "tests/helpers/shape_witness.h"

namespace tensoropt::fuzz {
namespace {

void align_second_operand(Node& node) {
  const Value& a = node.input(0);
  Value& b = node.input(1);
  if (!a.has_shape() || !b.has_shape()) return;
  if (node.int_attr("broadcast", 0) == 0 && !std::ranges::equal(a.shape(), b.shape(), std::not_fn(proven_different)))
    throw RunError(cat(describe(node), " stretches an operand without broadcast=1"));
  const auto rank = static_cast<int64_t>(b.rank());
  const int64_t last_axis = static_cast<int64_t>(a.rank()) - rank;
  Ints axes;
  for (int64_t axis = node.int_attr("axis", last_axis); axis < last_axis; ++axis)
    axes.push_back(rank + std::ssize(axes));
  if (axes.empty()) return;
  Node& unsqueeze = node.graph().insert_node(&node);
  unsqueeze.op_type = "Unsqueeze";
  unsqueeze.set_attribute(Attribute::of_ints("axes", axes));
  unsqueeze.set_inputs({&b});
  node.set_input(1, &unsqueeze.add_output());
}

}  // namespace

std::string runnable(const std::string& bytes) {
  const auto model = decode_model(Blob(bytes));
  if (opset_of(model->opsets) >= 7 || opset_of(model->opsets) == 0) return bytes;
  infer_shapes(*model);
  const std::vector<Op> flagged{Op::Add, Op::Sub, Op::Mul,   Op::Div,  Op::Pow,    Op::And,
                                Op::Or,  Op::Xor, Op::Equal, Op::Less, Op::Greater};
  for_each_node(*model, [&](Node& node) {
    if (std::ranges::count(flagged, node.op) > 0) {
      align_second_operand(node);
      node.remove_attribute("axis");
    }
    // A vector of slopes has one for each channel.
    if (node.op == Op::PRelu && node.input(1).has_rank(1)) {
      node.set_attribute(Attribute::of_int("broadcast", 1));
      node.set_attribute(Attribute::of_int("axis", 1));
      align_second_operand(node);
      node.remove_attribute("axis");
    }
    node.remove_attribute("broadcast");
    node.remove_attribute("is_test");
    node.remove_attribute("output_sequence");
  });
  set_opset(model->opsets, "", 7);
  for (const auto& function : model->functions) set_opset(function->opsets, "", 7);
  assign_names(*model);
  return test::bytes_of(*model);
}

}  // namespace tensoropt::fuzz
