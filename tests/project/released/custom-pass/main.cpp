// Optimizes a model with the built-in passes and one more.
#include <exception>
#include <iostream>

#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "passes/pipeline.h"
#include "passes/rewriter.h"

namespace {

using tensoropt::Op;

// cos(-x) = cos(x). The rewriter removes the Neg if nothing else uses it.
tensoropt::Outcome drop_negation(tensoropt::Node& node, tensoropt::Rewriter& rewriter) {
  const tensoropt::Node* negation = tensoropt::producer_if(node.input(0), Op::Neg);
  if (negation == nullptr) return tensoropt::declined();
  return rewriter.replace_input(node, 0, negation->input(0));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "Usage: custom_pass MODEL OUT\n";
    return 2;
  }
  const tensoropt::Pass pass{.name = "even-functions",
                             .summary = "Drop a Neg before an even function",
                             .rules = {{"drop-negation", {Op::Cos, Op::Cosh}, drop_negation}}};
  tensoropt::Options options;
  options.target = tensoropt::load_profile("onnx");
  options.extra_passes = {&pass};

  const auto model = tensoropt::read_model(argv[1]);
  if (!tensoropt::optimize(*model, options).is_legal()) {
    std::cerr << "The model cannot be made legal for the target\n";
    return 1;
  }
  tensoropt::write_model(*model, argv[2], {.source = argv[1]});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
