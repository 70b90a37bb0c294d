// ai.onnx.ml. Its runtimes treat a vector as one row, so most rules speak only of matrices.
#include <algorithm>

#include "ir/shapes/rules.h"

namespace tensoropt {
namespace {

constexpr std::string_view kDomain = "ai.onnx.ml";

int64_t list_size(const Node& node, std::string_view name) {
  const Attribute* attribute = node.attribute(name);
  return attribute == nullptr ? 0 : std::visit([](const auto& list) { return std::ssize(list); }, attribute->values);
}

Dim rows(const ShapeContext& context) {
  return context.shape(0) != nullptr && context.shape(0)->size() == 2 ? context.dim(0, 0) : Dim::unknown();
}

void infer_classifier(ShapeContext& context) {
  const Node& node = context.node();
  const int64_t names = list_size(node, "classlabels_strings");
  const int64_t classes = std::max({names, list_size(node, "classlabels_ints"), list_size(node, "classlabels_int64s")});
  context.output(0) = Type::tensor(names > 0 ? ElemType::kString : ElemType::kInt64, Shape{rows(context)});
  // How many scores a binary classifier or a support vector machine gives depends on its weights.
  const bool one_score_a_class = classes > 2 && node.op_type != "SVMClassifier";
  context.set_shape(Shape{rows(context), one_score_a_class ? classes : Dim::unknown()}, 1);
}

void infer_feature_extractor(ShapeContext& context) {
  if (context.shape(0) == nullptr || context.shape(0)->size() < 2) return;
  Shape result = *context.shape(0);
  result.back() = context.shape(1) != nullptr ? element_count(*context.shape(1)) : Dim::unknown();
  context.set_shape(std::move(result));
}

void infer_one_hot_encoder(ShapeContext& context) {
  std::optional<Shape> result = context.type(0).shape;
  if (result)
    result->emplace_back(std::max(list_size(context.node(), "cats_int64s"), list_size(context.node(), "cats_strings")));
  context.set_shape(std::move(result));
}

}  // namespace

void add_machine_learning_rules(ShapeRules& rules) {
  rules.add(kDomain, {"Binarizer", "Imputer", "Normalizer", "Scaler"}, same_as_first_input);
  rules.add(kDomain, {"LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier"}, infer_classifier);
  rules.add(kDomain, {"LinearRegressor"}, [](ShapeContext& context) {
    context.set_shape(Shape{rows(context), context.node().int_attr("targets", 1)});
  });
  rules.add(kDomain, {"SVMRegressor"}, [](ShapeContext& context) { context.set_shape(Shape{rows(context), 1}); });
  rules.add(kDomain, {"TreeEnsembleRegressor", "TreeEnsemble"}, [](ShapeContext& context) {
    const int64_t targets = context.node().int_attr("n_targets", 0);
    context.set_shape(Shape{rows(context), targets > 0 ? targets : Dim::unknown()});
  });
  rules.add(kDomain, {"ArrayFeatureExtractor"}, infer_feature_extractor);
  rules.add(kDomain, {"OneHotEncoder"}, infer_one_hot_encoder);
}

}  // namespace tensoropt
