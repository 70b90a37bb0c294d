#include "ir/onnx/text_format.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <filesystem>

#include "ir/onnx/encode.h"
#include "ir/onnx/read.h"
#include "support/errors.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

void check_weight_survives(const Tensor& weight) {
  const auto model = model_from("g () => (float w) <float w = {0}> {}");
  model->graph.initializers()[0]->data = std::make_shared<Tensor>(weight);
  INFO(to_string(weight.elem));
  CHECK(parse_model_text(model_to_text(*model))->graph.initializers()[0]->data->same_value(weight));
}

void check_text_survives(Model& model) {
  const std::string text = model_to_text(model);
  INFO(text);
  const bool same = encode_model(*parse_model_text(text)).to_string() == encode_model(model).to_string();
  CHECK(same);
}

}  // namespace

TEST_CASE("Numbers pass through text bit for bit") {
  const std::vector<double> values{0.1,  1.0 / 3, -0.0,     16777217,  1e30, 3.4028234e38,
                                   1e-7, 1.2e-38, HUGE_VAL, -HUGE_VAL, NAN,  65504};
  for (const ElemType elem : {ElemType::kFloat, ElemType::kDouble, ElemType::kFloat16, ElemType::kBfloat16})
    check_weight_survives(Tensor::from_doubles(elem, {3, 4}, values));
  for (const ElemType elem : {ElemType::kInt64, ElemType::kUint64, ElemType::kInt32, ElemType::kUint32, ElemType::kInt8,
                              ElemType::kUint8, ElemType::kInt16, ElemType::kUint16, ElemType::kBool})
    check_weight_survives(Tensor::from_ints(elem, {4}, Ints{INT64_MIN, INT64_MAX, -1, 1}));
  check_weight_survives(Tensor::from_ints(ElemType::kFloat, {0}, {}));
  check_weight_survives(Tensor::from_ints(ElemType::kFloat16, {}, Ints{3}));
  check_weight_survives(Tensor::from_bytes(ElemType::kInt4, {3}, Blob(std::string("\xf1\x03"))));
  check_weight_survives(Tensor::from_bytes(ElemType::kComplex64, {1}, Blob(std::string("abcdefgh"))));
  check_weight_survives(Tensor::from_strings({3}, std::vector<std::string>{"", "a \"b\" \\ # c", "é\n"}));
}

TEST_CASE("Names that are no identifiers pass through text") {
  check_text_survives(*model_from(R"("a graph" (float["2*n"] "input:0") => (float["n + 1"] "/out/\"y\"")
    <float "0.weight" = {1}> { ["/layer 1"] "1" = Add("input:0", "0.weight") "/out/\"y\"" = Clip("1", "", "0.weight") })"));
  check_text_survives(*model_from(R"(g (float "float") => (float "seq") { "seq" = Neg("float") })"));
}

TEST_CASE("Attributes pass through text") {
  const auto model = model_from(R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float x) => (float y) { y = my.Op<a = 1.0, b = 1, c = 0.1, d = "s", e = [1.0, 2.0], f = [1, 2], g = ["a"],
      h: ints = [], i = float[2] {1, 0.3}, j = 1e-12, k = inner () => (float z) { z = Neg(x) }>(x) })");
  const auto again = parse_model_text(model_to_text(*model));
  CHECK(operators_of(*again) == "Op Neg");
  const Attributes& before = model->graph.output(0).producer()->attributes;
  const Attributes& after = again->graph.output(0).producer()->attributes;
  REQUIRE(after.size() == 11);
  for (size_t i = 0; i < 10; ++i) CHECK((after[i].name == before[i].name && after[i].same_value(before[i])));
}

TEST_CASE("The defaults of a function's attributes pass through text") {
  const auto model = model_from(R"(<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    g (float16[2] x) => (float16[2] y) { y = my.F<needed = 1>(x) }
    <domain: "my", opset_import: ["" : 18]>
    F <needed, alpha: float = 0.3, bias: tensor = float16[2] {15360, 16384}> (a) => (b)
    { k = Constant<value: tensor = @bias>() s = Add(a, k) b = LeakyRelu<alpha: float = @alpha>(s) })");
  const auto again = parse_model_text(model_to_text(*model));
  const Function& function = *again->functions.at(0);
  CHECK(function.required_attributes == std::vector<std::string>{"needed"});
  CHECK(function.defaults.float_attr("alpha", 0) == 0.3F);
  REQUIRE(function.defaults.tensor_attr("bias") != nullptr);
  CHECK(function.defaults.tensor_attr("bias")->doubles() == std::vector<double>{1, 2});
}

TEST_CASE("Metadata passes through text, whatever it looks like") {
  const std::string range = R"("a \" x[-1000000010, 5]")";
  const auto model = model_from(R"(<ir_version: 10, opset_import: ["" : 18], metadata_props: ["range" : )" + range +
                                "]> g () => (float16[1] w) <float16[1] w = {15360}> {}");
  CHECK(contains(model_to_text(*model), range));
}

TEST_CASE("Real models pass through text") {
  for (const auto& file : std::filesystem::directory_iterator(source_path("testdata/models"))) {
    if (file.path().extension() != ".onnx") continue;
    const TempFolder folder;
    INFO(file.path());
    const Ran ran = run_tensoropt({file.path(), "-o", folder.path("m.onnxtxt"), "--passes", "none"});
    INFO(ran.err);
    REQUIRE(ran.status == 0);
    CHECK(operators_of(*read_model(folder.path("m.onnxtxt"))) == operators_of(*read_model(file.path())));
  }
}

TEST_CASE("A model that text would change is refused") {
  const auto model = model_from("g () => (float w) <float w = {0}> {}");
  const std::string nan_with_payload("\x01\x00\xc0\x7f", 4);
  model->graph.initializers()[0]->data =
      std::make_shared<Tensor>(Tensor::from_bytes(ElemType::kFloat, {}, Blob(nan_with_payload)));
  CHECK_THROWS_AS(model_to_text(*model), InputError);
  // ONNX's parser reads no subnormal float.
  model->graph.initializers()[0]->data =
      std::make_shared<Tensor>(Tensor::from_doubles(ElemType::kFloat, {}, std::vector{1e-45}));
  CHECK_THROWS_AS(model_to_text(*model), InputError);
}
