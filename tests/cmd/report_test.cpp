#include <algorithm>

#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Json = nlohmann::json;

namespace {

Json row(const Json& target, const std::string& op) {
  for (const Json& each : target["operators"]) {
    if (each["op"] == op) return each;
  }
  return {};
}

constexpr std::string_view kModel = R"(g (float[2,3] a, float s) => (float[2,3] y) {
  n = Neg(s) r = Relu(n) shape = Shape(a) e = Expand(r, shape) sum = Add(a, e) y = Relu(sum) })";

}  // namespace

TEST_CASE("targets lists the built-in profiles") {
  const Json targets = json_output({"targets"})["targets"];
  const auto tosa = std::ranges::find_if(targets, [](const Json& target) { return target["name"] == "tosa"; });
  REQUIRE(tosa != targets.end());
  CHECK((*tosa)["broadcast"] == "same-rank");
  CHECK(split(run_tensoropt({"targets"}).out, '\n').size() == targets.size() + 2);
  CHECK(json_output({"report"})["targets"].size() == targets.size());
}

TEST_CASE("The report gives every operator a verdict, a reason and evidence") {
  const Json json = json_output({"report", "--target", "webnn", "--target", "onnx"});
  CHECK(json["format"] == 1);
  CHECK(json["targets"][0]["name"] == "webnn");
  for (const Json& target : json["targets"]) {
    CHECK(target["operators"].size() == kOpCount - 2);
    const Json softmax = row(target, "Softmax");
    CHECK(softmax["scalar"] == "no");
    CHECK(softmax["reason"] == "needs an axis");
    CHECK(softmax["evidence"] == "documented");
  }
  CHECK(row(json["targets"][0], "Clip")["native"] == "clamp");
  CHECK(row(json["targets"][0], "Mish")["scalar"] == "unknown");
  CHECK(row(json["targets"][0], "Mish")["evidence"] == "none");
}

TEST_CASE("The report's format follows the file's extension, and spares the inputs") {
  const TempFolder folder;
  const auto written = [&](std::string_view name) {
    CHECK(run_tensoropt({"report", "--target", "onnx", "--op", "relu", "-o", folder.path(name)}).out.empty());
    return read_file(folder.path(name));
  };
  CHECK(written("r.csv") ==
        "target,op,native,scalar,reason,evidence,source\nonnx,Relu,,yes,elementwise,documented,ONNX 1.22 operator "
        "schemas\n");
  CHECK(written("r.md").find("|---|\n| Relu | yes | documented (1) | elementwise |\n") != std::string::npos);
  CHECK(written("r.html").starts_with("<!DOCTYPE html>"));
  const std::string model = folder.write("m.onnxtxt", at_opset(18, kModel));
  CHECK(run_tensoropt({"report", model, "-o", model}).status == 2);
  CHECK(read_file(model) == at_opset(18, kModel));
  CHECK(run_tensoropt({"report", model, "--op", "Tanh"}).status == 0);
  CHECK(run_tensoropt({"report", "--op", "Sofmax"}).err.find("did you mean 'Softmax'?") != std::string::npos);
}

TEST_CASE("With a model, the report counts nodes and tells what optimizing does to them") {
  const Ran ran = run_tensoropt({"report", "-", "--target", "no-scalars", "--target", "onnx", "--format", "json"},
                                at_opset(18, kModel));
  const Json targets = Json::parse(ran.out)["targets"];
  const Json relu = row(targets[0], "Relu");
  CHECK(relu["nodes"] == 2);
  CHECK(relu["scalar_nodes"] == 1);
  CHECK(relu["illegal_nodes"] == 1);
  CHECK(relu["outcomes"] == Json{{"repaired", 1}});
  CHECK(row(targets[0], "Neg")["outcomes"] == Json{{"repaired", 1}});
  CHECK(targets[0]["remaining"].empty());
  CHECK(row(targets[1], "Relu")["outcomes"] == Json{{"unchanged", 1}});
  CHECK(row(targets[1], "Expand")["broadcast_nodes"] == 1);
  CHECK(row(targets[1], "Expand")["outcomes"] == Json{{"removed", 1}});
  CHECK(row(targets[1], "Softmax").is_null());
}

TEST_CASE("The table lets one illegal node stand for those like it, unless -v asks for all") {
  const std::string model =
      at_opset(18, "g (float x) => (float y) { first = Tanh(x) second = Tanh(first) y = Neg(second) }");
  const TempFolder folder;
  const std::string profile = folder.write("t.toml", "[ops.Tanh]\nabsent = true");
  CHECK(run_tensoropt({"report", "-", "--target", profile}, model).out.find("first and 1 more") != std::string::npos);
  CHECK(run_tensoropt({"report", "-", "--target", profile, "-v"}, model).out.find("second") != std::string::npos);
}

TEST_CASE("A node that is wrapped but keeps another fault stays illegal") {
  const TempFolder folder;
  const Json target = json_output(
      {"report", folder.write("m.onnxtxt", at_opset(18, kModel)), "--target",
       folder.write(
           "t.toml",
           "scalar = false\n[ops.Neg]\ntypes = ['int32']\n[ops.Mul]\nabsent = true\n[ops.Sub]\nabsent = true")})
      ["targets"][0];
  CHECK(row(target, "Neg")["outcomes"] == Json{{"stays illegal", 1}});
  CHECK(row(target, "Relu")["outcomes"] == Json{{"repaired", 1}});
  REQUIRE(!target["remaining"].empty());
  for (const Json& finding : target["remaining"]) CHECK(finding["node"] == "n");
}

TEST_CASE("The report leaves a large weight unread, and claims nothing that depends on it") {
  const TempFolder folder;
  const auto model =
      model_from("g (float[2,1024] x) => (float[2,1024] y) <float[1] w = {1}> { t = Sqrt(w) y = MatMul(x, t) }");
  Value& weight = *model->graph.initializers()[0];
  weight.data =
      std::make_shared<Tensor>(Tensor::from_bytes(ElemType::kFloat, {1024, 1024}, Blob(std::string(4 << 20, '\1'))));
  weight.declared = nullptr;
  write_model(*model, folder.path("m.onnx"));
  const std::string profile =
      folder.write("t.toml",
                   "[ops.Sqrt]\nabsent = true\n[ops.MatMul]\noperands.B.constant = true\n[ops.Gemm]\nabsent = "
                   "true\n[ops.Mul]\nabsent = true\n[ops.Conv]\nabsent = true\n[ops.Pow]\nabsent = true");
  const Json target = json_output({"report", folder.path("m.onnx"), "--target", profile})["targets"][0];
  CHECK(target["unread_weights"] == 1);
  CHECK(row(target, "Sqrt")["outcomes"] == Json{{"not tried", 1}});
  CHECK(row(target, "MatMul")["outcomes"] == Json{{"not tried", 1}});
  CHECK(target["remaining"].empty());
}

TEST_CASE("A measured yes is about scalars alone, and only about those that ONNX allows") {
  const TempFolder folder;
  const Json target = json_output({"report", "--target", folder.write("t.toml", R"(evidence = 'measured'
    ops.Abs = { scalar = true, max_rank = 8, reason = 'rank 9: fallback' }
    ops.ArgMax.scalar = true)")})["targets"][0];
  CHECK(row(target, "Abs")["reason"] == "elementwise");
  CHECK(row(target, "ArgMax")["scalar"] == "no");
}
